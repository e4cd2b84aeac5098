// Who is calling, and what they may do.
import { hash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { isIPv4 } from 'node:net';
import { UsageError } from '../core/errors.js';
import { Refusal } from '../core/refusal.js';
import type { Environment } from '../core/settings.js';
import { digest } from '../util/json.js';

/** `anyone` is for routes that check a signature themselves, or that hold nothing secret. */
export type Audience = 'operator' | 'submitter' | 'anyone';

const SHORTEST_TOKEN = 16;

const isLoopback = (host: string): boolean =>
  ['localhost', '::1', '[::1]'].includes(host) || (isIPv4(host) && host.startsWith('127.'));

/** Hashes have one length, so comparing them tells nothing of a token's. */
const hashOf = (token: string): Buffer => hash('sha256', token, 'buffer');

const bearerOf = ({ headers }: IncomingMessage): string | undefined =>
  /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1];

export class Access {
  readonly #operator: Buffer | undefined;
  readonly #submitter: { hash: Buffer; owner: string } | undefined;

  constructor(env: Environment, host: string) {
    const [operator, submitter] = [tokenIn(env, 'MILLRACE_TOKEN'), tokenIn(env, 'MILLRACE_SUBMIT_TOKEN')];
    if (!operator && !isLoopback(host))
      throw new UsageError(`Others could reach '${host}'. Set MILLRACE_TOKEN, or leave out --host.`);
    if (submitter && (!operator || operator === submitter))
      throw new UsageError('MILLRACE_SUBMIT_TOKEN limits nothing unless MILLRACE_TOKEN is set to another value.');
    this.#operator = operator ? hashOf(operator) : undefined;
    this.#submitter = submitter ? { hash: hashOf(submitter), owner: digest(`owner ${submitter}`) } : undefined;
  }

  /** Throws unless the request may go on. For a submit-only token, gives the mark of its own tasks. */
  admit(request: IncomingMessage, audience: Audience, { takesForms = false } = {}): string | undefined {
    if (audience === 'anyone') return undefined;
    if (!this.#operator) return void refuseOtherSites(request, takesForms);
    const given = hashOf(bearerOf(request) ?? '');
    if (timingSafeEqual(given, this.#operator)) return undefined;
    if (!this.#submitter || !timingSafeEqual(given, this.#submitter.hash))
      throw new Refusal(
        'unauthorized',
        "Send the service's token as `Authorization: Bearer TOKEN`, or as an OpenAI client's API key.",
      );
    if (audience === 'submitter') return this.#submitter.owner;
    throw new Refusal('forbidden', 'This token may only submit tasks and read its own.');
  }

  /** For what needs no token even where there is one, and yet is not for other sites to read. */
  admitScraper(request: IncomingMessage): void {
    if (!this.#operator) refuseOtherHosts(request);
  }
}

function tokenIn(env: Environment, name: string): string | undefined {
  const token = env[name];
  if (!token || (token.length >= SHORTEST_TOKEN && /^[!-~]+$/.test(token))) return token;
  throw new UsageError(
    `${name} needs at least ${SHORTEST_TOKEN} ASCII characters and no spaces. \`openssl rand -hex 24\` makes one.`,
  );
}

/** A site that points its own name at 127.0.0.1 still sends that name. */
function refuseOtherHosts({ headers: { host = '' } }: IncomingMessage): void {
  if (isLoopback(host.replace(/:\d+$/, '').toLowerCase())) return;
  throw new Refusal('forbidden', 'Without MILLRACE_TOKEN, the service answers only as localhost or 127.0.0.1.');
}

/** With no token, any page in the operator's browser can send requests here. */
function refuseOtherSites(request: IncomingMessage, takesForms: boolean): void {
  refuseOtherHosts(request);
  const { host, origin, 'sec-fetch-site': site = 'none', 'content-type': type = '' } = request.headers;
  if ((origin !== undefined && origin !== `http://${host}`) || (site !== 'none' && site !== 'same-origin'))
    throw new Refusal('forbidden', 'Requests from other sites are refused.');
  // A browser sends this type, or a bearer key, to another site only after a preflight, which is never granted.
  if (request.method !== 'POST' || /^application\/json\s*(;|$)/i.test(type)) return;
  if (!takesForms) throw new Refusal('unsupported_media_type', 'Send `Content-Type: application/json`.');
  if (!bearerOf(request))
    throw new Refusal('unauthorized', 'Send `Authorization: Bearer KEY`. Without MILLRACE_TOKEN, any key will do.');
}
