import { MAX_ROW_BYTES, rowTooLarge } from '../limits.js';
import { LINE_BREAK, type PlaceOf } from '../place.js';
import type { SizedRow } from '../types.js';
import { parseRow } from './row.js';

const WAY_OUT = 'Write one whole object on each line; for a file that is one array, add --format json.';

export async function* lineRows(chunks: AsyncIterable<string>, placeOf: PlaceOf): AsyncGenerator<SizedRow[]> {
  let line = 1;
  const rowsOf = (texts: string[]): SizedRow[] => {
    const rows: SizedRow[] = [];
    for (const text of texts) {
      const trimmed = text.trim();
      if (trimmed !== '') rows.push(parseRow(trimmed, line, placeOf, WAY_OUT));
      line++;
    }
    return rows;
  };

  let unfinished = '';
  let afterCr = false;
  for await (const chunk of chunks) {
    const texts = chunk.split(chunk.includes('\r') ? LINE_BREAK : '\n');
    // A CRLF that two chunks share is one line break.
    if (afterCr && chunk.startsWith('\n')) texts.shift();
    afterCr = chunk.endsWith('\r');
    texts[0] = unfinished + texts[0];
    unfinished = texts.pop() ?? '';
    yield rowsOf(texts);
    if (unfinished.length > MAX_ROW_BYTES) throw rowTooLarge(placeOf(line), WAY_OUT);
  }
  yield rowsOf([unfinished]);
}
