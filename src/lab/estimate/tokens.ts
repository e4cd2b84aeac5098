// Sizes in tokens, without a tokenizer: none fits every model, so each size has a low and a high end.
import type { Job, JsonSchema } from '../../core/job.js';
import type { Json } from '../../core/json.js';
import { membersOf } from '../../schema/index.js';
import { isJsonObject } from '../../util/json.js';
import { memoize } from '../../util/memoize.js';

export type End = 'low' | 'high';
export type Range<T = number> = Record<End, T>;

export const atBothEnds = <T>(value: (end: End) => T): Range<T> => ({ low: value('low'), high: value('high') });

export const BYTES_PER_TOKEN: Range = { low: 5, high: 3 };
/** A plain answer with no cap. */
const TEXT_TOKENS: Range = { low: 10, high: 500 };
const STRING_BYTES: Range = { low: 10, high: 300 };
const NUMBER_BYTES: Range = { low: 1, high: 8 };
export const ARRAY_ITEMS: Range = { low: 1, high: 5 };

export const tokensIn = (bytes: number, end: End): number => bytes / BYTES_PER_TOKEN[end];

/** The size of the job's answer. */
export const answerTokens = memoize(({ output, maxOutputTokens }: Job) =>
  atBothEnds((end) => {
    const text = end === 'high' ? (maxOutputTokens ?? TEXT_TOKENS.high) : TEXT_TOKENS.low;
    return Math.min(maxOutputTokens ?? Infinity, output ? Math.ceil(tokensIn(bytesOfValue(output, end), end)) : text);
  }),
);

function bytesOfValue(schema: Json | undefined, end: End): number {
  if (!isJsonObject(schema)) return STRING_BYTES[end];
  const extreme = (sizes: number[]): number =>
    sizes.reduce((a, b) => (end === 'low' ? Math.min(a, b) : Math.max(a, b)));
  const values = schema.const === undefined ? schema.enum : [schema.const];
  if (Array.isArray(values) && values.length > 0) {
    return extreme(values.map((value) => Buffer.byteLength(JSON.stringify(value))));
  }
  const branches = schema.anyOf ?? schema.oneOf;
  if (Array.isArray(branches) && branches.length > 0) return extreme(branches.map((one) => bytesOfValue(one, end)));
  return extreme([schema.type ?? null].flat().map((type) => bytesOfType(type, schema, end)));
}

function bytesOfType(type: Json, schema: JsonSchema, end: End): number {
  if (type === 'null' || type === 'boolean') return 5;
  if (type === 'number' || type === 'integer') return NUMBER_BYTES[end];
  if (type === 'array') {
    return 2 + itemsIn(schema, end) * (bytesOfValue(schema.items, end) + 1);
  }
  const members = Object.entries(membersOf(schema.properties));
  if (members.length === 0) return 2 + bounded(STRING_BYTES[end], schema.minLength, schema.maxLength);
  return members.reduce((sum, [name, member]) => sum + name.length + 4 + bytesOfValue(member, end), 2);
}

export const itemsIn = (list: JsonSchema | undefined, end: End): number =>
  bounded(ARRAY_ITEMS[end], list?.minItems, list?.maxItems);

function bounded(usual: number, least: Json | undefined, most: Json | undefined): number {
  return Math.min(typeof most === 'number' ? most : Infinity, Math.max(typeof least === 'number' ? least : 0, usual));
}
