// Divides a pack's outcome among its rows: to each its own item, and a share of the tokens and the cost.

import type { CallFailure, CallOutcome, Share } from '../core/call.js';
import type { JsonSchema, Model } from '../core/job.js';
import type { Json } from '../core/json.js';
import type { Usage } from '../core/money.js';
import type { ModelReply } from '../core/run.js';
import { costAtPrice, portionOf } from '../pricing/money.js';
import { membersOf, readJson } from '../schema/index.js';
import { listOf } from '../schema/walk.js';
import { groupBy } from '../util/group.js';

/** All that dividing needs, as plain JSON and with no row's text, since it may wait in the store for the Batch API. */
export interface Layout {
  ids: string[];
  /** Each row's part of the request: its own prompt, and an equal share of the rest. */
  bytes: number[];
  /** Absent where the answers are text. */
  schema?: JsonSchema;
  /** A row by itself would have been asked for `{ value }`. */
  isEnveloped?: boolean;
  /** The most output tokens that one row's answer may have. */
  mostTokens?: number;
  /** The output is shared equally, so that no row pays more than it reserved. */
  isEven?: boolean;
}

type Span = Share['span'];
type Answered = CallOutcome & { ok: true };

/** Each item is judged by itself, so that one cannot spoil the others. */
const ANY_ITEMS: JsonSchema = {
  type: 'object',
  properties: { items: { type: 'array' } },
  required: ['items'],
  patternProperties: { '': {} },
};
const ANY_LIST: JsonSchema = { type: 'array' };
/** What surrounds an item's output in the reply. */
const ITEM_CHARS = 24;

/** In the order of the rows. A failure is the same for all. */
export function divide(outcome: CallOutcome, layout: Layout, model: Model): CallOutcome[] {
  if (!outcome.ok) return layout.ids.map(() => ({ ...outcome, failure: inOwnWords(outcome.failure, layout) }));
  const { reply, usage: whole, limits } = outcome;
  const answers = model.api === 'embeddings' ? (reply.message.content?.split('\n') ?? []) : answersIn(outcome, layout);
  const isUseless = answers.every((answer) => answer === undefined);
  const inputs = spansOf(layout.bytes);
  const outputs = spansOf(
    layout.ids.map((_, place) => ITEM_CHARS + (layout.isEven ? 0 : (answers[place]?.length ?? 0))),
  );
  const usages = inputs.map((input, place) => usageIn(whole, input, outputs[place] as Span));
  const { price } = model;
  const costs = spansOf(
    usages.map((usage) => (price ? costAtPrice(usage, price) : usage.inputTokens + usage.outputTokens)),
  );

  return usages.map((usage, place): Answered => {
    const answer = answers[place] ?? null;
    const content = answer !== null && layout.isEnveloped ? `{"value":${answer}}` : answer;
    const span = costs[place] as Span;
    if (whole.reportedCost !== undefined) usage.reportedCost = portionOf(whole.reportedCost, span);
    // Nothing else of the message is passed on: its reasoning or refusal may quote other rows.
    const own: Omit<ModelReply, 'model'> = { message: { role: 'assistant', content }, finish: reply.finish };
    if (outcome.confidences) own.confidence = outcome.confidences[layout.ids[place] as string];
    const fault = isUseless ? 'pack' : content === null ? 'item' : undefined;
    return { ok: true, limits, reply: own, usage, share: { whole, span, fault } };
  });
}

/** The provider's words may quote a row, and must not outlast its erasure. A limit or an account is no row's doing. */
function inOwnWords(failure: CallFailure, { ids }: Layout): CallFailure {
  if (failure.scope === 'throttled' || failure.scope === 'account') return failure;
  return { ...failure, message: `A call for ${ids.length} rows failed (${failure.code}).`, provider: undefined };
}

/** A model that is not held to the schema often leaves out the object around the list. */
function itemsIn(text: string): Json | undefined {
  const whole = readJson(text, ANY_ITEMS);
  if ('value' in whole) return membersOf(whole.value).items;
  const bare = readJson(text, ANY_LIST);
  return 'value' in bare ? bare.value : undefined;
}

/** Each row's answer as a call of its own would have given it. Undefined where it is missing, repeated or invalid. */
function answersIn({ reply, usage }: Answered, { ids, schema, mostTokens = Infinity }: Layout): (string | undefined)[] {
  const text = reply.message.content ?? '';
  if (reply.finish !== 'stop') return [];
  const byId = groupBy(listOf(itemsIn(text)).map(membersOf), ({ id }) => String(id));
  const tokensPerChar = (usage.outputTokens - usage.reasoningTokens) / text.length;
  return ids.map((id) => {
    const [item, ...repeats] = byId.get(id) ?? [];
    const answer = repeats.length === 0 ? answerOf(item?.output, schema) : undefined;
    return answer !== undefined && answer.length * tokensPerChar <= mostTokens ? answer : undefined;
  });
}

function answerOf(output: Json | undefined, schema: JsonSchema | undefined): string | undefined {
  if (output === undefined) return undefined;
  if (!schema) return typeof output === 'string' && output.trim() ? output : undefined;
  const text = JSON.stringify(output);
  return 'value' in readJson(text, schema) ? text : undefined;
}

/** Stretches from 0 to 1, one after another, in proportion to the weights. */
function spansOf(weights: number[]): Span[] {
  const total = weights.reduce((sum, weight) => sum + weight, 0);
  if (total === 0) return spansOf(weights.map(() => 1));
  let before = 0;
  return weights.map((weight) => {
    before += weight;
    return [(before - weight) / total, before / total];
  });
}

/** Each kind of token is shared by itself, so that no row has more of a part than of the whole. */
function usageIn(whole: Usage, input: Span, output: Span): Usage {
  const { cacheWriteTokens: written = 0, cacheWrite1hTokens: forAnHour = 0 } = whole;
  const cachedTokens = portionOf(whole.cachedTokens, input);
  const reasoningTokens = portionOf(whole.reasoningTokens, output);
  const cacheWrite1hTokens = portionOf(forAnHour, input);
  const cacheWriteTokens = cacheWrite1hTokens + portionOf(written - forAnHour, input);
  return {
    ...whole,
    inputTokens: cachedTokens + cacheWriteTokens + portionOf(whole.inputTokens - whole.cachedTokens - written, input),
    outputTokens: reasoningTokens + portionOf(whole.outputTokens - whole.reasoningTokens, output),
    cachedTokens,
    reasoningTokens,
    ...(written > 0 && { cacheWriteTokens, cacheWrite1hTokens }),
  };
}
