import type { IncomingMessage } from 'node:http';
import type { z } from 'zod';
import { messageOf } from '../core/errors.js';
import type { Json } from '../core/json.js';
import { Refusal } from '../core/refusal.js';
import { parseExactly } from '../util/exact-json.js';
import { LIMITS } from './limits.js';

export const tooLarge = (mostBytes: number): Refusal =>
  new Refusal('too_large', `The body is larger than the limit of ${mostBytes / 2 ** 20} MiB.`);

/** Refuses a body that is too large as soon as that is known, and keeps none of it. */
export function readBody(incoming: IncomingMessage, mostBytes: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    if (Number(incoming.headers['content-length']) > mostBytes) return reject(tooLarge(mostBytes));
    const chunks: Buffer[] = [];
    let bytes = 0;
    incoming.on('data', (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes <= mostBytes) chunks.push(chunk);
      else if (bytes - chunk.length <= mostBytes) reject(tooLarge(mostBytes));
    });
    incoming.on('end', () => resolve(Buffer.concat(chunks.splice(0))));
    incoming.on('error', () => reject(new Refusal('bad_request', 'The body was cut off.')));
  });
}

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** An empty body is an empty object. */
export function parseJson(bytes: Buffer): Json {
  const { value, depth } = decoded(bytes);
  if (depth <= LIMITS.depth) return value;
  throw new Refusal('too_large', `The body is nested deeper than the limit of ${LIMITS.depth} levels.`);
}

function decoded(bytes: Buffer): ReturnType<typeof parseExactly> {
  try {
    return parseExactly(utf8.decode(bytes) || '{}');
  } catch (error) {
    throw new Refusal('bad_request', `The body is not valid JSON in UTF-8 (${messageOf(error)}).`);
  }
}

export function checked<T>(schema: z.ZodType<T>, value: unknown, place: string): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const faults = error.issues.slice(0, 5).map(({ path, message }) => `${[place, ...path].join('.')}: ${message}`);
  if (error.issues.length > faults.length) faults.push(`and ${error.issues.length - faults.length} more`);
  throw new Refusal('invalid', `${faults.join('; ')}.`);
}
