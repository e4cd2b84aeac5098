// A help desk's own payloads, as tickets.

import { messageOf, UsageError } from '../../core/errors.js';
import type { HookSettings } from '../../core/hook.js';
import type { Json } from '../../core/json.js';
import { Refusal } from '../../core/refusal.js';
import type { Environment } from '../../core/settings.js';
import type { Engine } from '../../engine/engine.js';
import { validTraceparent } from '../../tracing/traceparent.js';
import type { Ticket } from '../intake.js';
import { type Posted, type Verifier, verifierFor } from './signature.js';
import { ticketOf } from './ticket.js';

export class Hooks {
  readonly #hooks = new Map<string, { hook: HookSettings; isSigned: Verifier }>();

  /** Throws if a secret is missing, rather than turn every ticket away later. */
  constructor(
    private readonly engine: Engine,
    private readonly submit: (job: string, ticket: Ticket) => Promise<string>,
  ) {
    const { settings, env } = engine.resources.options;
    for (const [job, { hook }] of Object.entries(settings.jobs)) {
      if (hook) this.#hooks.set(job, { hook, isSigned: verifier(job, hook, env) });
    }
  }

  /** Gives the task's id once it is stored. The body is parsed only once its signature holds. */
  async accept(job: string, posted: Posted, parse: (bytes: Buffer) => Json): Promise<string> {
    const found = this.#hooks.get(job);
    if (!found) throw new Refusal('not_found', `There is no hook for a job '${job}'.`);
    if (!found.isSigned(posted)) throw new Refusal('unauthorized', 'The signature is missing, wrong or too old.');
    try {
      const ticket = ticketOf(job, found.hook, parse(posted.bytes), posted.bytes);
      return await this.submit(job, { ...ticket, traceparent: validTraceparent(posted.header('traceparent')) });
    } catch (error) {
      // The answer goes to a help desk, where nobody may read it.
      if (error instanceof Refusal && error.code === 'invalid')
        this.engine.emit({
          type: 'notice',
          level: 'warn',
          message: `A request to a hook was refused. ${error.message}`,
        });
      throw error;
    }
  }
}

function verifier(job: string, { secretEnv, signature }: HookSettings, env: Environment): Verifier {
  const secret = env[secretEnv];
  if (!secret) throw new UsageError(`The hook of the job '${job}' needs the sender's secret. Set ${secretEnv}.`);
  try {
    return verifierFor(signature, secret);
  } catch (error) {
    throw new UsageError(
      `${secretEnv} is not a Standard Webhooks secret (${messageOf(error)}). Give whsec_ and base64, or set jobs.${job}.hook.signature.`,
    );
  }
}
