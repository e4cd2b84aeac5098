import { fault, linesOf } from '../place.js';
import type { TextFile } from '../text.js';
import type { RowReader } from '../types.js';
import { arrayRows } from './array.js';
import { lineRows } from './lines.js';

const OBJECT_ON_EACH_LINE = /^[^\r\n]*\}[ \t]*[\r\n]\s*\{/;
const ONE_LINE = /^\{[^\r\n]*\}\s*$/;
const NESTED_VALUE = /"\s*:\s*[[{]/;

export function readJson(file: TextFile, format: 'json' | 'jsonl'): RowReader {
  const placeOf = linesOf(file.name);
  const split = format === 'jsonl' || holdsLines(file) ? lineRows : arrayRows;
  return { placeOf, rows: () => split(file.chunks(), placeOf) };
}

/** Many tools write JSON Lines under the name .json. */
function holdsLines({ name, opening }: TextFile): boolean {
  const start = opening.trimStart();
  if (!start.startsWith('{')) return false;
  // A lone object with nested values may be a wrapper around the rows.
  if (OBJECT_ON_EACH_LINE.test(start) || (ONE_LINE.test(start) && !NESTED_VALUE.test(start))) return true;
  throw fault(
    name,
    'it holds one JSON object, not an array of rows. If the rows are inside it, take them out (jq .rows); ' +
      'if it is one row on one line, add --format jsonl.',
  );
}
