import type { Abortable, CallFailure, CallOutcome } from '../core/call.js';
import { messageOf } from '../core/errors.js';
import type { Model } from '../core/job.js';
import type { Json } from '../core/json.js';
import type { ModelRequest } from '../core/run.js';
import type { Environment, ProviderSettings } from '../core/settings.js';
import type { BatchApi } from './batch/api.js';
import { BatchApiError } from './batch/error.js';
import { outcomeOfLine } from './batch/line.js';
import { type Credentials, credentialsFor } from './credentials.js';
import { type Callee, failureOf } from './failure/kinds.js';
import { LeanOpenAI, type SdkOptions } from './http/sdk.js';
import { outcomeOf } from './reply/outcome.js';
import { type CallContext, type PreparedCall, pathOf, prepareCall } from './request/prepare.js';

export type { BatchApi, RemoteBatch } from './batch/api.js';
export { BatchApiError } from './batch/error.js';
export type { BatchLine } from './batch/files.js';

export type { CallContext, PreparedCall } from './request/prepare.js';

/** Stands in the wording of a failure that concerns no one model. */
const BATCHES = { name: 'NAME', id: 'its Batch API' };

/** Makes single calls to one provider. Retrying, pacing and paying are the caller's business. */
export class ProviderClient {
  readonly #settings: ProviderSettings;
  readonly #credentials: Credentials;
  readonly #options: SdkOptions;
  readonly #sdk: LeanOpenAI;
  /** Models that have refused to give log-probabilities, as reasoning models do. */
  readonly #withoutLogprobs = new Set<string>();
  #batches: Promise<BatchApi> | undefined;

  /** `env` holds the values of the provider's headers. */
  constructor(settings: ProviderSettings, apiKey: string | null, env: Environment = {}) {
    this.#settings = settings;
    this.#credentials = credentialsFor(settings, apiKey, env);
    const { headers } = this.#credentials;
    this.#options = { baseUrl: new URL(settings.baseUrl), headers, timeoutMs: settings.timeoutSeconds * 1000 };
    this.#sdk = LeanOpenAI.open(this.#options);
  }

  prepare(model: Model, request: ModelRequest): PreparedCall {
    const asked = this.#withoutLogprobs.has(model.id) ? { ...request, confidenceIn: undefined } : request;
    return prepareCall(this.#settings, model, asked);
  }

  /** Never throws: whatever goes wrong is an outcome. At most one request that it makes can be billed. */
  async send(call: PreparedCall, signal: Abortable): Promise<CallOutcome> {
    const outcome = await this.#sendOnce(call, signal);
    if (outcome.ok || !mayRefuseLogprobs(outcome.failure, call.context)) return outcome;
    this.#withoutLogprobs.add(call.model.id);
    return this.#sendOnce(this.prepare(call.model, call.request), signal);
  }

  /** Loaded on first use, since most runs never need it. */
  async batches(): Promise<BatchApi> {
    const callee = this.#callee(BATCHES);
    const { flaw } = this.#credentials;
    if (flaw) throw new BatchApiError(failureOf(flaw.code, callee, flaw.detail));
    this.#batches ??= import('./batch/api.js').then(({ BatchApi }) => new BatchApi(this.#options, callee));
    return this.#batches;
  }

  /** Never throws. Null for a line that expired, was cancelled or never ran. */
  readBatchLine(line: Json, context: CallContext, sent?: string): CallOutcome | null {
    const callee = this.#callee(context.model, sent);
    try {
      const outcome = outcomeOfLine(line, callee, context);
      if (!outcome || outcome.ok || !mayRefuseLogprobs(outcome.failure, context)) return outcome;
      // The next attempt is prepared without them.
      this.#withoutLogprobs.add(context.model.id);
      return { ...outcome, failure: { ...outcome.failure, scope: 'flaky' } };
    } catch (error) {
      return unreadable(error, callee);
    }
  }

  /** Calls that are still in flight end as `aborted`. */
  async close(): Promise<void> {
    await Promise.all([this.#sdk.close(), this.#batches?.then((batches) => batches.close())]);
  }

  async #sendOnce(call: PreparedCall, signal: Abortable): Promise<CallOutcome> {
    const callee = this.#callee(call.model, call.body);
    const { flaw } = this.#credentials;
    if (flaw) return { ok: false, limits: {}, failure: failureOf(flaw.code, callee, flaw.detail) };
    try {
      return outcomeOf(await this.#sdk.exchange(pathOf(call.model), call.body, signal), callee, call.context);
    } catch (error) {
      return unreadable(error, callee);
    }
  }

  #callee(model: Callee['model'], sent?: string): Callee {
    const { apiKey, secrets } = this.#credentials;
    return { provider: this.#settings, model, apiKey, secrets, sent };
  }
}

/** OpenRouter does not say which parameter it found no host for. */
function mayRefuseLogprobs({ possiblyBilled, message }: CallFailure, { confidenceIn }: CallContext): boolean {
  return confidenceIn !== undefined && !possiblyBilled && /log_?prob|the requested parameters/i.test(message);
}

/** Such as a reply that is nested too deeply to be written out again. */
function unreadable(error: unknown, callee: Callee): CallOutcome {
  const failure = { ...failureOf('bad_reply', callee, messageOf(error)), possiblyBilled: true };
  return { ok: false, limits: {}, failure };
}
