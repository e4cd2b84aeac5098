// How much one pack may hold: by the model's context, its output cap and its token limit, and by what has failed.

import type { Model } from '../core/job.js';
import type { ModelRequest } from '../core/run.js';
import { moneyLeft } from '../flow/budget.js';
import { quotaOf } from '../flow/pace.js';
import type { TaskContext } from '../worker/context.js';
import { chooseOutputCap } from '../worker/steps/output-cap.js';
import { worstCase } from '../worker/steps/reserve.js';
import { packRequest } from './request.js';

/** On the low side, so that JSON and other scripts fit too. */
const BYTES_PER_TOKEN = 3;
/** For an item's id and the JSON around it. */
const ITEM = { bytes: 32, outputTokens: 16 };
/** The longest reply that nearly every model can write. */
const MOST_OUTPUT_TOKENS = 16_384;
/** The room that is left for a row's answer where no cap is sent, and the least where a budget calls for one. */
const LEAST_OUTPUT_TOKENS = 64;
/** Of the money that is left, what one pack's answers may reserve. */
const BUDGET_SHARE = 0.1;
/** Prices rise for longer requests, and rows this long gain little from sharing a system prompt. */
const MOST_CHAT_BYTES = 128_000;
/**
 * OpenAI's limits, but for half its texts, since 2,048 long vectors would pass the 32 MB of a reply. No token is shorter
 * than a byte, and a text of more bytes is most likely too long.
 */
const EMBEDDINGS = { texts: 1024, bytes: 300_000, bytesEach: 8192 * 4 };
/** Good packs in a row after which a size that was lowered is doubled. */
const FIRST_PATIENCE = 8;

export interface Limits {
  rows: number;
  /** The size of what the rows share. */
  shared: number;
  /** For all the rows' prompts. */
  bytes: number;
  /** For the prompts and the answers together. */
  tokens: number;
  /** The output cap for each row, where the call has one. */
  capEach: number | undefined;
  /** What each row takes of `tokens` for its answer. */
  outputEach: number;
  bytesEach: number;
}

export function limitsOf(
  context: TaskContext,
  model: Model,
  request: ModelRequest,
  rows: number,
  isBatched: boolean,
): Limits {
  const tpm = isBatched ? Infinity : quotaOf(context.gates.of(model).state.pace).tpm;
  if (model.api === 'embeddings') return limitsWithin(model, request, rows, { tpm, shared: 0 });
  const shared = Buffer.byteLength(JSON.stringify(packRequest(context.job, model, request, [])));
  const alone = chooseOutputCap(context, model, request, [], isBatched).tokens;
  const perToken = worstCase(context, model, { bytes: 0, outputCap: 1, isBatched });
  const affordable = (moneyLeft(context.batchState().budgets) * BUDGET_SHARE) / perToken || 0;
  return limitsWithin(model, request, rows, { tpm, shared, alone, affordable });
}

/**
 * `shared`: the bytes of a pack with no rows. `alone`: the output cap that a row would have in a call of its own.
 * `affordable`: the output tokens that a pack may reserve.
 */
export function limitsWithin(
  model: Model,
  request: ModelRequest,
  rows: number,
  { tpm, shared, alone, affordable = Infinity }: { tpm: number; shared: number; alone?: number; affordable?: number },
): Limits {
  if (model.api === 'embeddings') {
    const bytesEach = Math.min(EMBEDDINGS.bytesEach, (model.contextTokens ?? Infinity) * 4);
    const { texts, bytes } = EMBEDDINGS;
    return { rows: Math.min(rows, texts), shared: 0, bytes, tokens: tpm, capEach: undefined, outputEach: 0, bytesEach };
  }
  const tokens = Math.min(tpm, model.contextTokens ?? Infinity) - shared / BYTES_PER_TOKEN;
  // A cap that only a budget calls for is far more than most answers need, so the rows make do with what there is.
  const spare = Math.max(LEAST_OUTPUT_TOKENS, Math.floor(Math.min(MOST_OUTPUT_TOKENS, tokens / 2, affordable) / rows));
  const capEach = alone && (request.maxOutputTokens === undefined ? Math.min(alone, spare) : alone + ITEM.outputTokens);
  const outputEach = capEach ?? LEAST_OUTPUT_TOKENS;
  const bytes = Math.min(MOST_CHAT_BYTES, model.price?.tiers?.[0]?.above ?? Infinity) - shared;
  return {
    rows: Math.min(rows, Math.floor(MOST_OUTPUT_TOKENS / outputEach)),
    shared,
    bytes,
    tokens,
    capEach,
    outputEach,
    bytesEach: bytes,
  };
}

/** What a prompt adds to a pack's body, where it is JSON within JSON. */
export const bytesOf = (prompt: string): number =>
  Buffer.byteLength(JSON.stringify(JSON.stringify(prompt))) + ITEM.bytes;

export const fits = (limits: Limits, rows: number, bytes: number): boolean =>
  rows <= limits.rows && bytes <= limits.bytes && bytes / BYTES_PER_TOKEN + rows * limits.outputEach <= limits.tokens;

/** The size that a model's packs have shown to work, so that not every pack has to be split. */
export class WorkingSize {
  rows = Infinity;
  #patience = FIRST_PATIENCE;
  #good = 0;
  #isOnTrial = false;

  noteTooLarge(size: number): void {
    // It left before the size was lowered.
    if (size > this.rows) return;
    if (this.#isOnTrial) this.#patience *= 2;
    this.rows = Math.ceil(size / 2);
    this.#good = 0;
    this.#isOnTrial = false;
  }

  noteGood(size: number): void {
    if (size < this.rows || ++this.#good < this.#patience) return;
    this.rows *= 2;
    this.#good = 0;
    this.#isOnTrial = true;
  }
}
