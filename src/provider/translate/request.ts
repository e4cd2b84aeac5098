// The part of Chat Completions that the other APIs can say too. Whatever is not listed here is refused by name.
import * as z from 'zod';
// By name, since `z.core` would bring every locale into the command's bundle.
import { toDotPath } from 'zod/v4/core';
import { REASONING_EFFORTS } from '../../core/job.js';
import type { Json, JsonObject } from '../../core/json.js';
import { isJsonObject } from '../../util/json.js';
import type { KeptTurn } from '../turns.js';

/** `param` is the field's path, as in OpenAI's errors. */
export class Untranslatable extends Error {
  override readonly name = 'Untranslatable';

  constructor(
    readonly param: string,
    reason: string,
  ) {
    super(`"${param}" cannot be translated for this model's API: ${reason}.`);
  }
}

export const NO_SUCH_SETTING = 'it has no such setting. Leave the field out, or use a model with api: chat';

const object = z.custom<JsonObject>(isJsonObject, 'expected an object');
/** Says nothing to the model: the SDKs add it to a reply, and send it back with the turn. */
const ignored = z.unknown().optional();
const only = (value: number | boolean) => z.literal(value, `only ${value} is possible`).nullish();

const marks = { cache_control: object.optional(), prompt_cache_breakpoint: object.optional() };
const textPart = z.strictObject({ type: z.literal('text'), text: z.string(), ...marks });
const part = z.discriminatedUnion('type', [
  textPart,
  z.strictObject({
    type: z.literal('image_url'),
    image_url: z.strictObject({ url: z.string(), detail: z.string().nullish() }),
    ...marks,
  }),
  z.strictObject({
    type: z.literal('file'),
    file: z.strictObject({ file_data: z.string(), file_id: z.string(), filename: z.string() }).partial(),
    ...marks,
  }),
]);
const listOf = <Item extends z.ZodType>(item: Item) =>
  z.preprocess((given) => (typeof given === 'string' ? [{ type: 'text', text: given }] : given), z.array(item));

const assistant = z.strictObject({
  role: z.literal('assistant'),
  content: listOf(
    z.discriminatedUnion('type', [textPart, z.strictObject({ type: z.literal('refusal'), refusal: z.string() })]),
  ).nullish(),
  refusal: z.string().nullish(),
  tool_calls: z
    .array(
      z.object({
        id: z.string(),
        type: z.literal('function').default('function'),
        function: z.object({ name: z.string(), arguments: z.string() }),
      }),
    )
    .nullish(),
  provider_turn: z.object({ writtenBy: z.string(), items: z.array(object) }).nullish(),
  annotations: ignored,
  parsed: ignored,
  reasoning_content: ignored,
});

const declaration = { name: z.string(), description: z.string().nullish(), strict: z.boolean().nullish() };

const chatRequest = z.strictObject({
  model: ignored,
  // The reply is asked for whole, and streaming it is the caller's business.
  stream: ignored,
  stream_options: ignored,
  messages: z.array(
    z.discriminatedUnion('role', [
      z.strictObject({ role: z.literal(['system', 'developer']), content: listOf(textPart) }),
      z.strictObject({ role: z.literal('user'), content: listOf(part) }),
      z.strictObject({ role: z.literal('tool'), content: listOf(part), tool_call_id: z.string(), name: ignored }),
      assistant,
    ]),
  ),
  tools: z
    .array(
      z.strictObject({
        type: z.literal('function'),
        function: z.strictObject({ ...declaration, parameters: object.nullish() }),
      }),
    )
    .nullish(),
  tool_choice: z
    .union(
      [
        z.enum(['none', 'auto', 'required']),
        z.strictObject({ type: z.literal('function'), function: z.strictObject({ name: z.string() }) }),
      ],
      'expected none, auto, required or one function',
    )
    .nullish(),
  parallel_tool_calls: z.boolean().nullish(),
  response_format: z
    .discriminatedUnion('type', [
      z.strictObject({ type: z.literal('text') }),
      z.strictObject({ type: z.literal('json_object') }),
      z.strictObject({
        type: z.literal('json_schema'),
        json_schema: z.strictObject({ ...declaration, schema: object }),
      }),
    ])
    .nullish(),
  max_tokens: z.int().nullish(),
  max_completion_tokens: z.int().nullish(),
  temperature: z.number().nullish(),
  top_p: z.number().nullish(),
  stop: z.union([z.string(), z.array(z.string())]).nullish(),
  reasoning_effort: z.enum(REASONING_EFFORTS).nullish(),
  verbosity: z.string().nullish(),
  logprobs: z.boolean().nullish(),
  top_logprobs: z.int().nullish(),
  service_tier: z.string().nullish(),
  store: z.boolean().nullish(),
  metadata: object.nullish(),
  moderation: object.nullish(),
  user: z.string().nullish(),
  safety_identifier: z.string().nullish(),
  prompt_cache_key: z.string().nullish(),
  prompt_cache_options: object.nullish(),
  prompt_cache_retention: z.string().nullish(),
  // Many clients send these defaults, which ask for nothing.
  n: only(1),
  frequency_penalty: only(0),
  presence_penalty: only(0),
  modalities: z.array(z.literal('text')).nullish(),
});

export type ChatRequest = z.infer<typeof chatRequest>;
export type Part = z.infer<typeof part>;

export function readChatRequest(body: JsonObject): ChatRequest {
  const messages = Array.isArray(body.messages) ? body.messages.map(withoutNulls) : body.messages;
  const { data, error } = chatRequest.safeParse(withoutNulls({ ...body, messages: messages ?? null }));
  if (data) return data;
  const [issue] = error.issues as [z.core.$ZodIssue];
  const isUnknown = issue.code === 'unrecognized_keys';
  const param = toDotPath([...issue.path, ...(isUnknown ? issue.keys.slice(0, 1) : [])]);
  throw new Untranslatable(param, isUnknown ? NO_SUCH_SETTING : issue.message);
}

/** Python's SDK writes null for each field that is not set. */
const withoutNulls = (value: Json): Json =>
  isJsonObject(value) ? Object.fromEntries(Object.entries(value).filter(([, member]) => member !== null)) : value;

export function keptTurn({ content, refusal, tool_calls, provider_turn }: z.infer<typeof assistant>): KeptTurn {
  const said = content?.map((given) => (given.type === 'text' ? given.text : given.refusal)).join('');
  return { role: 'assistant', content: said || refusal || null, tool_calls: tool_calls ?? [], ...provider_turn };
}
