import type { Json } from '../../core/json.js';
import { outlineOf, quoteSpans } from '../../producer/input/json/outline.js';

/** As in a file, a number that JavaScript would round becomes a string of the same digits. Throws unless it is JSON. */
export function parseExactly(text: string): { value: Json; depth: number } {
  const value: Json = JSON.parse(text);
  const { depth, inexactNumbers } = outlineOf(text);
  return { value: inexactNumbers.length > 0 ? JSON.parse(quoteSpans(text, inexactNumbers)) : value, depth };
}
