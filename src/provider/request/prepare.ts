import type { Dialect, TokenCharge } from '../../core/dialect.js';
import type { Job, Model } from '../../core/job.js';
import type { Json, JsonObject } from '../../core/json.js';
import { PIPELINES } from '../../core/pipelines.js';
import type { ModelRequest } from '../../core/run.js';
import type { ProviderSettings } from '../../core/settings.js';
import { dialectOf } from '../../job/models.js';
import { asTextBytes } from '../../quirks/attachment-tokens.js';
import { unboxNumbers } from '../../util/exact-json.js';
import { mergeFields } from '../../util/json.js';
import type { Payload } from '../http/transport.js';
import { withPlainCallIds } from '../turns.js';
import { addAttachments, filled } from './attachments.js';
import { withParsableArguments } from './broken-arguments.js';
import { chatParameters } from './chat.js';
import { forwardedFields, mediaCorrection } from './forwarded.js';
import { messagesParameters } from './messages.js';
import { markForCache } from './prompt-cache.js';
import { responsesParameters } from './responses.js';

/** All that reading a call's reply needs, as plain JSON. */
export interface CallContext {
  model: Pick<Model, 'name' | 'provider' | 'id' | 'api'>;
  bytes: number;
  confidenceIn?: string[];
  /** That is asked of each item of a pack. */
  isPack?: true;
  /** The request is a client's own, and so is the reply. */
  isForwarded?: true;
  /** How many vectors it asks for. */
  texts?: number;
}

/** What shapes a request without being part of its step's hash. */
export interface CallOptions {
  /** Tells which part of the prompt all rows share. */
  job?: Job;
  isBatched?: boolean;
  /** The bytes of its attachments, in order. Without them the body cannot be sent. */
  contents?: Uint8Array[];
}

const PARAMETERS = { chat: chatParameters, responses: responsesParameters, messages: messagesParameters };
/** Anthropic adds a system prompt of several hundred tokens for tools or a schema, and bills it. */
const HIDDEN_PROMPT_TOKENS = 1000;
/** A longer body is never whole. It would outlast the call until a full garbage collection, at every turn of an agent. */
const MOST_KEPT_CHARS = 32 * 1024;
const PLACEHOLDER = '(the prompt of a row)';

/** Below the provider's baseUrl. */
export const pathOf = ({ api }: Pick<Model, 'api'>): string => `/${api ?? 'chat/completions'}`;

/** A request that is ready to send. It can be sent any number of times. */
export class PreparedCall {
  readonly payload: Payload;
  /**
   * The body's length in UTF-8, and so an upper bound for the input tokens: no token is shorter than a byte, and the
   * JSON around each message outweighs the few tokens that a chat template adds to it. An attachment counts as
   * text of as many tokens.
   */
  readonly bytes: number;
  readonly context: CallContext;
  /** How the provider counts it against the token limit. */
  readonly tokenCharge: TokenCharge;
  /** Set where the part that the job's rows share is marked for the provider's cache. The same for the same part. */
  readonly promptCacheKey: string | undefined;

  constructor(
    provider: ProviderSettings,
    readonly model: Model,
    readonly request: ModelRequest,
    readonly options: CallOptions,
  ) {
    const forwarded = request.body && forwardedFields(provider, model, request.body, request.maxOutputTokens);
    let payload: Payload | undefined = forwarded
      ? unboxNumbers(serialise(withExtraFields(forwarded, provider.body, model.body)))
      : fromTemplate(provider, model, request, options);
    if (payload === undefined) {
      const { fields, promptCacheKey } = fieldsOf(provider, model, request, options);
      this.promptCacheKey = promptCacheKey;
      const chars = request.messages.reduce((sum, { content }) => sum + (content?.length ?? 0), 0);
      payload =
        chars > MOST_KEPT_CHARS ? inPieces(fields, rebuilder(provider, model, request, options)) : serialise(fields);
    }
    this.payload = options.contents ? filled(payload.toString(), options.contents) : payload;
    const hasHiddenPrompt =
      model.api === 'messages' &&
      (request.tools?.length || request.format || forwarded?.tools || forwarded?.output_config);
    this.bytes =
      (typeof payload === 'string' ? Buffer.byteLength(payload) : payload.bytes) +
      (hasHiddenPrompt ? HIDDEN_PROMPT_TOKENS : 0) +
      (request.body ? mediaCorrection(request.body) : 0) +
      asTextBytes(model.id, request.attachments);
    this.context = { model: { name: model.name, provider: model.provider, id: model.id }, bytes: this.bytes };
    if (forwarded) this.context.isForwarded = true;
    else if (model.api === 'embeddings') this.context.texts = textsToEmbed(request).length;
    if (model.api) this.context.model.api = model.api;
    if (request.confidenceIn) this.context.confidenceIn = request.confidenceIn;
    if (request.confidenceIn && request.format?.name === 'pack') this.context.isPack = true;
    this.tokenCharge = dialectOf(provider, model).tokenCharge;
  }

  /** JSON text. */
  get body(): string {
    return this.payload.toString();
  }

  /** As the `url` of a line in a batch. */
  get endpoint(): string {
    return `/v1${pathOf(this.model)}`;
  }
}

const textsToEmbed = ({ messages }: ModelRequest): string[] =>
  messages.flatMap((message) => (message.role === 'user' ? message.content : []));

function fieldsOf(provider: ProviderSettings, model: Model, request: ModelRequest, { job, isBatched }: CallOptions) {
  if (model.api === 'embeddings') {
    const parameters = { model: model.id, input: textsToEmbed(request), encoding_format: 'base64' };
    return { fields: withExtraFields(parameters, provider.body, model.body), promptCacheKey: undefined };
  }
  const asked = sendable(request, model, dialectOf(provider, model));
  const parameters = PARAMETERS[model.api ?? 'chat'](model, asked, provider) as object as JsonObject;
  // A batch is a tier of its own.
  if (model.serviceTier && !isBatched) parameters.service_tier = model.serviceTier;
  const promptCacheKey = provider.promptCache && markForCache(parameters, provider, model, request, job);
  if (request.attachments?.length) addAttachments(parameters, model, request.attachments);
  const fields = provider.body || model.body ? withExtraFields(parameters, provider.body, model.body) : parameters;
  return { fields, promptCacheKey };
}

/** The body of a model's latest simple request, cut in two at its prompt. */
const templates = new WeakMap<Model, { provider: ProviderSettings; request: ModelRequest; parts: string[] }>();

/** A job's rows mostly differ in the prompt alone, so the rest of the body is written once. Undefined for other requests. */
function fromTemplate(
  provider: ProviderSettings,
  model: Model,
  request: ModelRequest,
  { job, isBatched }: CallOptions,
): string | undefined {
  const { messages } = request;
  const last = messages[messages.length - 1];
  const isSimple =
    !request.tools && !request.attachments && messages.length === (messages[0]?.role === 'system' ? 2 : 1);
  if (!isSimple || last?.role !== 'user' || last.content.length > MOST_KEPT_CHARS || !last.content.trim()) return;
  // A user's code may change a request that it has sent, and a mark for the cache may fall inside the prompt.
  if (!job || isBatched || PIPELINES[job.pipeline].runsCode || provider.promptCache?.models.test(model.id)) return;
  let template = templates.get(model);
  if (template?.provider !== provider || !differsInPromptAlone(template.request, request)) {
    const blank = { ...request, messages: messages.with(-1, { role: 'user', content: PLACEHOLDER }) };
    const parts = serialise(fieldsOf(provider, model, blank, {}).fields).split(serialise(PLACEHOLDER));
    template = { provider, request: blank, parts };
    templates.set(model, template);
  }
  const { parts } = template;
  return parts.length === 2 ? parts[0] + serialise(last.content) + parts[1] : undefined;
}

function differsInPromptAlone(one: ModelRequest, other: ModelRequest): boolean {
  let name: keyof ModelRequest;
  for (name in one) if (name !== 'messages' && one[name] !== other[name]) return false;
  for (name in other) if (!(name in one)) return false;
  const { length } = one.messages;
  return length === other.messages.length && (length === 1 || one.messages[0]?.content === other.messages[0]?.content);
}

/** Gives the same fields later, even if a user's code changes its messages meanwhile. */
function rebuilder(provider: ProviderSettings, model: Model, request: ModelRequest, options: CallOptions) {
  const kept = { ...request, messages: request.messages.map((message) => ({ ...message })) };
  return () => fieldsOf(provider, model, kept, options).fields;
}

/** Keeps nothing but the length, and writes the body out anew whenever it is needed. */
function inPieces(fields: JsonObject, rebuild: () => JsonObject): Payload {
  let bytes = 0;
  for (const piece of piecesOf(fields)) bytes += Buffer.byteLength(piece);
  return { bytes, [Symbol.iterator]: () => piecesOf(rebuild()), toString: () => serialise(rebuild()) };
}

function* piecesOf(fields: JsonObject): Generator<string> {
  let piece = '{';
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  for (const [place, [name, value]] of given.entries()) {
    piece += `${place > 0 ? ',' : ''}${serialise(name)}:${Array.isArray(value) ? '[' : serialise(value)}`;
    if (!Array.isArray(value)) continue;
    for (const [index, item] of value.entries()) {
      piece += (index > 0 ? ',' : '') + serialise(item ?? null);
      if (piece.length < MOST_KEPT_CHARS) continue;
      yield piece;
      piece = '';
    }
    piece += ']';
  }
  yield `${piece}}`;
}

function sendable(request: ModelRequest, { api }: Model, { plainCallIds }: Dialect): ModelRequest {
  if (!request.messages.some((message) => 'tool_calls' in message)) return request;
  const messages = withParsableArguments(request.messages);
  return { ...request, messages: plainCallIds || api === 'messages' ? messages.map(withPlainCallIds) : messages };
}

function withExtraFields(parameters: JsonObject, first: JsonObject = {}, second: JsonObject = {}): JsonObject {
  const merged = mergeFields(mergeFields(parameters, first), second);
  const isRemoved = (name: string): boolean => merged[name] === null && (name in first || name in second);
  return Object.fromEntries(Object.entries(merged).filter(([name]) => !isRemoved(name)));
}

const BACKSLASH_OR_SURROGATE = /\\\\|\\ud[89a-f][0-9a-f]{2}/g;

/**
 * Text that was cut through an emoji holds half a surrogate pair, which providers refuse. JSON.stringify writes an
 * escape for exactly those halves, so they can be found without walking the messages.
 */
function serialise(value: Json): string {
  const json = JSON.stringify(value);
  if (!json.includes('\\ud')) return json;
  return json.replace(BACKSLASH_OR_SURROGATE, (found) => (found === '\\\\' ? found : '\ufffd'));
}
