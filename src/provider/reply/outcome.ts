import type { AdvertisedLimits, CallOutcome } from '../../core/call.js';
import type { Dialect, LimitPeriod } from '../../core/dialect.js';
import type { Json } from '../../core/json.js';
import type { AssistantMessage, ModelReply } from '../../core/run.js';
import { dialectOf } from '../../job/models.js';
import { membersOf, parseJson } from '../../schema/index.js';
import { closingBracket, outlineOf, repeatedKey } from '../../util/exact-json.js';
import { isJsonObject } from '../../util/json.js';
import { type Answered, garbage, lateError, refusal, silence } from '../failure/explain.js';
import type { Callee } from '../failure/kinds.js';
import { type Exchange, numberIn, type ReplyHeaders } from '../http/transport.js';
import type { CallContext } from '../request/prepare.js';
import { authorOf, type KeptTurn } from '../turns.js';
import { readChoice } from './choice.js';
import { confidenceOf, confidencesOf } from './confidence.js';
import { embeddingsUsage, readEmbeddings } from './embeddings.js';
import { forOneClient, forwardedRefusal, readForwarded } from './forwarded.js';
import { messageAsCompletion } from './messages.js';
import { asCompletion } from './responses.js';
import { readUsage } from './usage.js';

/** Finish reasons for an answer that the provider broke off: OpenRouter's and DeepSeek's. */
const BROKEN_OFF = new Set<Json | undefined>(['error', 'insufficient_system_resource']);

const AS_COMPLETION = { responses: asCompletion, messages: messageAsCompletion };

/** Where a server may give what the model wrote as an object, rather than as text. */
const WRITTEN = /"(?:arguments|content|input)"\s*:\s*(?=\{)/g;

const PLAIN_CHOICE_FIELDS = new Set(['index', 'message', 'finish_reason', 'logprobs']);
const STANDARD_FIELDS = new Set(['role', 'content', 'refusal', 'tool_calls']);

export function outcomeOf(exchange: Exchange, callee: Callee, context: CallContext): CallOutcome {
  if (exchange.kind !== 'reply') return { ok: false, limits: {}, failure: silence(exchange, callee) };
  return outcomeOfBody(exchange, parseBody(exchange.text), callee, context);
}

/** The reply's text is looked at only where `body` is undefined, for not being JSON. */
export function outcomeOfBody(
  exchange: Answered,
  body: Json | undefined,
  callee: Callee,
  context: CallContext,
): CallOutcome {
  const dialect = dialectOf(callee.provider, context.model);
  const limits = advertisedLimits(exchange.headers, dialect.limitHeaders);
  if (exchange.status >= 300) {
    const explain = context.isForwarded ? forwardedRefusal : refusal;
    return { ok: false, limits, failure: explain(exchange, body, callee) };
  }

  const given = membersOf(body);
  const { api } = context.model;
  const completion = api && api !== 'embeddings' ? AS_COMPLETION[api](given) : given;
  const choice = Array.isArray(completion.choices) ? completion.choices[0] : undefined;
  const { error: inChoice, finish_reason: reason } = membersOf(choice);
  // With its tokens counted, such an answer is an unfinished reply, and is booked.
  const brokenOff = !completion.usage && BROKEN_OFF.has(reason) && `finish_reason is ${reason}`;
  const error = membersOf(Array.isArray(body) ? body[0] : body).error || inChoice || brokenOff;
  if (error) {
    const failure = lateError(exchange, error, callee);
    return { ok: false, limits, failure: context.isForwarded ? forOneClient(failure) : failure };
  }
  if (context.isForwarded) {
    const read = readForwarded(given, completion, context, dialect.usageFields);
    return read ? { ok: true, limits, ...read } : { ok: false, limits, failure: garbage(exchange, body, callee) };
  }

  const reply = context.texts ? readEmbeddings(given, context.texts) : (plainAnswer(choice) ?? readChoice(choice));
  if (!reply) return { ok: false, limits, failure: garbage(exchange, body, callee) };
  if (context.texts)
    return { ok: true, limits, reply, usage: embeddingsUsage(given, context.bytes, dialect.usageFields) };
  const usage = readUsage(completion, context.bytes, reply.message, dialect.usageFields);
  if (hasExtras(reply.message)) (reply.message as KeptTurn).writtenBy = authorOf(context.model);
  const { confidenceIn, isPack } = context;
  if (confidenceIn && isPack)
    return { ok: true, limits, reply, usage, confidences: confidencesOf(choice, confidenceIn) };
  if (confidenceIn) reply.confidence = confidenceOf(choice, confidenceIn);
  return { ok: true, limits, reply, usage };
}

/** The usual choice: it stopped, with a text and nothing else. A field that is not named here makes it another kind. */
function plainAnswer(choice: Json | undefined): Omit<ModelReply, 'model'> | undefined {
  const { message, finish_reason: reason } = membersOf(choice);
  if (reason !== 'stop' || !isJsonObject(message) || typeof message.content !== 'string') return undefined;
  for (const name in membersOf(choice)) if (!PLAIN_CHOICE_FIELDS.has(name)) return undefined;
  for (const name in message) {
    const value = message[name];
    const isEmpty = value === null || (Array.isArray(value) && value.length === 0);
    if (!isEmpty && name !== 'role' && name !== 'content') return undefined;
  }
  return { message: { role: 'assistant', content: message.content }, finish: 'stop' };
}

function hasExtras(message: AssistantMessage): boolean {
  for (const name in message) if (!STANDARD_FIELDS.has(name)) return true;
  return (
    message.tool_calls?.some((call) => Object.keys(call).length > 3 || Object.keys(call.function).length > 2) ?? false
  );
}

/**
 * A reply's body, or a line of a batch's results. Undefined if it is not JSON. An object that the model wrote stays
 * text where parsing would round one of its numbers or drop a repeated key.
 */
export function parseBody(text: string): Json | undefined {
  // trimStart also removes a byte order mark, which JSON.parse refuses.
  const body = parseJson(text.trimStart());
  if (body === undefined || text.search(WRITTEN) < 0) return body;
  let kept = '';
  let copied = 0;
  let seen = 0;
  for (const found of text.matchAll(WRITTEN)) {
    const start = found.index + found[0].length;
    if (start < seen) continue;
    seen = closingBracket(text, start) + 1;
    const written = text.slice(start, seen);
    if (outlineOf(written).inexactNumbers.length === 0 && repeatedKey(written) === undefined) continue;
    kept += text.slice(copied, start) + JSON.stringify(written);
    copied = seen;
  }
  return copied === 0 ? body : parseJson((kept + text.slice(copied)).trimStart());
}

const SECONDS_IN = { minute: 60, day: 86_400 };

function advertisedLimits(headers: ReplyHeaders, periods: Dialect['limitHeaders']): AdvertisedLimits {
  const limits: AdvertisedLimits = {};
  const requests = limitIn(headers('x-ratelimit-limit-requests') ?? headers('anthropic-ratelimit-requests-limit'));
  // OpenAI reports a project's cap beside the organisation's, and both apply.
  const tokens = Math.min(
    limitIn(headers('x-ratelimit-limit-tokens')),
    limitIn(headers('x-ratelimit-limit-project-tokens')),
    limitIn(headers('anthropic-ratelimit-input-tokens-limit')),
  );
  if (Number.isFinite(requests)) {
    note(limits, ['rpm', 'rpd'], requests, periods.requests, headers('x-ratelimit-renewalperiod-requests'));
  }
  if (Number.isFinite(tokens)) {
    note(limits, ['tpm', 'tpd'], tokens, periods.tokens, headers('x-ratelimit-renewalperiod-tokens'));
  }
  const output = limitIn(headers('anthropic-ratelimit-output-tokens-limit'));
  if (Number.isFinite(output) && periods.tokens !== 'ignored') limits.outputTpm = output;
  return limits;
}

/** Azure states each limit's period, in seconds. One longer than a minute is no guide to the pace. */
function note(
  limits: AdvertisedLimits,
  [perMinute, perDay]: readonly [keyof AdvertisedLimits, keyof AdvertisedLimits],
  limit: number,
  period: LimitPeriod,
  statedPeriod: string | undefined,
): void {
  if (period === 'ignored') return;
  const stated = numberIn(statedPeriod);
  const seconds = stated > 0 ? stated : SECONDS_IN[period];
  if (seconds <= SECONDS_IN.minute) limits[perMinute] = (limit * SECONDS_IN.minute) / seconds;
  else limits[perDay] = (limit * SECONDS_IN.day) / seconds;
}

/** Zero and -1 are read as no limit: taken at their word, they would stop every call for good. */
function limitIn(header: string | undefined): number {
  const limit = numberIn(header);
  return limit > 0 ? limit : Number.POSITIVE_INFINITY;
}
