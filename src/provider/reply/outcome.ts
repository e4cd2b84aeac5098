import type { CallFailure, CallOutcome } from '../../core/call.js';
import { messageOf } from '../../core/errors.js';
import { isJsonObject, type Json, type JsonObject } from '../../core/json.js';
import { classify } from '../failure/classify.js';
import { readComplaint } from '../failure/complaint.js';
import { type Callee, failureOf } from '../failure/kinds.js';
import type { Exchange, HttpReply, NoReply } from '../http/transport.js';
import type { CallContext } from '../request/prepare.js';
import { authorOf, hasExtras, type KeptTurn } from '../turns.js';
import { readChoice } from './choice.js';
import { confidenceOf } from './confidence.js';
import { advertisedLimits, first, retryAfterMs } from './limits.js';
import { asCompletion } from './responses.js';
import { readUsage } from './usage.js';

/** A gateway gave up waiting, but the model behind it may well have finished. */
const GATEWAY_TIMEOUTS = new Set([504, 524]);
/** Finish reasons for an answer that the provider broke off: OpenRouter's and DeepSeek's. */
const BROKEN_OFF = new Set<Json | undefined>(['error', 'insufficient_system_resource']);

type Answered = Omit<HttpReply, 'kind'>;

export function outcomeOf(exchange: Exchange, callee: Callee, context: CallContext): CallOutcome {
  if (exchange.kind !== 'reply') return { ok: false, limits: {}, failure: silence(exchange, callee) };
  return outcomeOfBody(exchange, parse(exchange.text), callee, context);
}

/** The reply's text is looked at only where `body` is undefined, for not being JSON. */
export function outcomeOfBody(
  exchange: Answered,
  body: Json | undefined,
  callee: Callee,
  context: CallContext,
): CallOutcome {
  const { dialect } = callee.provider;
  const limits = advertisedLimits(exchange.headers, dialect.limitHeaders);
  if (exchange.status >= 300) return { ok: false, limits, failure: refusal(exchange, body, callee) };

  const given: JsonObject = isJsonObject(body) ? body : {};
  const completion = context.model.api === 'responses' ? asCompletion(given) : given;
  const choice = Array.isArray(completion.choices) ? completion.choices[0] : undefined;
  const error = errorIn(Array.isArray(body) ? body[0] : body) ?? errorIn(choice);
  if (error) return { ok: false, limits, failure: lateError(exchange, error, callee) };

  const reply = readChoice(choice);
  if (!reply) return { ok: false, limits, failure: garbage(exchange, body, callee) };
  if (context.confidenceIn) reply.confidence = confidenceOf(choice, context.confidenceIn);
  const usage = readUsage(completion.usage, context.bytes, reply.message, dialect.usageFields);
  if (hasExtras(reply.message)) (reply.message as KeptTurn).writtenBy = authorOf(context.model);
  return { ok: true, limits, reply, usage };
}

export function silence({ kind, sent, cause }: NoReply, callee: Callee): CallFailure {
  if (sent) {
    const failure = failureOf(kind === 'broken' ? 'connection_lost' : kind, callee, describe(cause));
    return { ...failure, possiblyBilled: true };
  }
  if (kind === 'aborted') return failureOf('aborted', callee);
  return failureOf('unreachable', callee, kind === 'timeout' ? 'no connection in time' : describe(cause));
}

export function refusal({ status, headers, text }: Answered, body: Json | undefined, callee: Callee): CallFailure {
  const complaint = readComplaint(body, body === undefined ? text : JSON.stringify(body));
  const waitMs = retryAfterMs(headers) ?? complaint.retryAfterMs;
  // A redirect is not followed, since the key would travel with it.
  const said = status < 400 ? `moved to ${first(headers.location).split('?')[0]}` : complaint.message.trim();
  const code = classify(status, complaint, waitMs !== undefined, callee.provider.dialect.errors);
  const failure = failureOf(code, callee, said ? `${status}: ${said}` : String(status));
  if (waitMs !== undefined) failure.retryAfterMs = waitMs;
  if (GATEWAY_TIMEOUTS.has(status) || code === 'bad_generation') failure.possiblyBilled = true;
  return failure;
}

/** OpenRouter reports a failure after generation has begun as a 200, with the real status as the error's code. */
function lateError({ headers }: Answered, error: Json, callee: Callee): CallFailure {
  const complaint = readComplaint({ error }, JSON.stringify(error));
  const waitMs = retryAfterMs(headers);
  // Never `down`: the provider did take the call, and a request that always ends so has to run out of attempts.
  const status = /^4\d\d$/.test(complaint.code)
    ? Number(complaint.code)
    : complaint.code === 'rate_limit_exceeded'
      ? 429
      : 500;
  const code = classify(status, complaint, waitMs !== undefined, callee.provider.dialect.errors);
  const failure = failureOf(code, callee, complaint.message);
  if (waitMs !== undefined) failure.retryAfterMs = waitMs;
  if (failure.scope === 'flaky') failure.possiblyBilled = true;
  return failure;
}

function garbage({ status, text }: Answered, body: Json | undefined, callee: Callee): CallFailure {
  const said =
    (body === undefined ? readComplaint(body, text).message : JSON.stringify(body)).trim() || 'an empty body';
  return { ...failureOf('bad_reply', callee, `${status}: ${said}`), possiblyBilled: true };
}

function errorIn(value: Json | undefined): Json | undefined {
  if (!isJsonObject(value)) return undefined;
  if (value.error) return value.error;
  return BROKEN_OFF.has(value.finish_reason) ? `finish_reason is ${value.finish_reason}` : undefined;
}

function parse(text: string): Json | undefined {
  try {
    // trimStart also removes a byte order mark, which JSON.parse refuses.
    return JSON.parse(text.trimStart());
  } catch {
    return undefined;
  }
}

function describe(cause: unknown): string {
  if (cause === undefined) return '';
  // A host with several addresses fails with one error for each, and no message of its own.
  if (cause instanceof AggregateError) return describe(cause.errors[0]);
  // OpenSSL's message is a line of its internals; `reason` is the readable part.
  return cause instanceof Error && 'reason' in cause ? `TLS: ${cause.reason}` : messageOf(cause);
}
