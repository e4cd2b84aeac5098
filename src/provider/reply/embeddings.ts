import type { UsageFields } from '../../core/dialect.js';
import type { Json, JsonObject } from '../../core/json.js';
import type { Usage } from '../../core/money.js';
import type { ModelReply } from '../../core/run.js';
import { membersOf } from '../../util/json.js';
import { decodeVector, encodeVector } from '../../util/vector.js';
import { readUsage } from './usage.js';

/** Some servers give only the total. */
export function embeddingsUsage(given: JsonObject, bytes: number, fields: UsageFields): Usage {
  const { total_tokens = null, ...counts } = membersOf(given.usage);
  const usage = { prompt_tokens: total_tokens, ...counts, completion_tokens: 0 };
  return readUsage({ usage }, bytes, { role: 'assistant', content: null }, fields);
}

/**
 * Undefined if it is no list of embeddings. It is `unfinished`, and so booked but not used, unless each of the texts has
 * one vector and all are of one length.
 */
export function readEmbeddings({ data }: JsonObject, texts: number): Omit<ModelReply, 'model'> | undefined {
  if (!Array.isArray(data) || !data.some((item) => isEmbedding(membersOf(item).embedding))) return undefined;
  const byIndex = new Map(data.map(membersOf).map(({ index, embedding }, place) => [index ?? place, embedding]));
  const vectors = data.map((_, index) => vectorIn(byIndex.get(index)));
  if (data.length !== texts || !vectors.every((vector) => vector && vector.length === vectors[0]?.length))
    return { message: { role: 'assistant', content: null }, finish: 'unfinished' };
  return { message: { role: 'assistant', content: vectors.join('\n') }, finish: 'stop' };
}

/** JSON has no NaN, so servers write null for it. */
const isEmbedding = (value: Json | undefined): boolean =>
  typeof value === 'string' ||
  (Array.isArray(value) && value.every((each) => each === null || typeof each === 'number'));

/** A server that does not know `encoding_format` answers with numbers. */
function vectorIn(embedding: Json | undefined): string | undefined {
  const isNumbers = Array.isArray(embedding) && embedding.every((value) => typeof value === 'number');
  const text = isNumbers ? encodeVector(embedding) : embedding;
  if (typeof text !== 'string') return undefined;
  const bytes = Buffer.from(text, 'base64');
  if (bytes.length % 4 !== 0 || bytes.toString('base64') !== text) return undefined;
  const values = decodeVector(text);
  return values.every(Number.isFinite) && values.some(Boolean) ? text : undefined;
}
