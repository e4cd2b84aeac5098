import { stringify } from 'csv-stringify/sync';
import type { Result } from '../../core/result.js';
import { type OutputShape, type Sheet, sheetFor } from './sheet.js';

/** CSV or TSV, from pages that are not empty. */
export async function* tableText(
  pages: AsyncIterable<Result[]>,
  shape: OutputShape,
  delimiter: string,
): AsyncGenerator<string> {
  // Excel splits at a semicolon in many countries, and without the byte-order mark reads a legacy encoding.
  const options = { delimiter, record_delimiter: 'windows', quoted_match: /[\r\n;\t]/ };
  const headerOf = ({ header }: Sheet) => stringify([header], { ...options, bom: true });
  let sheet: Sheet | undefined;
  for await (const page of pages) {
    if (!sheet) {
      // A rehearsal has a store of its own, so its first result speaks for all.
      sheet = sheetFor(shape, page[0]?.simulated === true);
      yield headerOf(sheet);
    }
    yield stringify(page.map(sheet.cellsOf), options);
  }
  if (!sheet) yield headerOf(sheetFor(shape, false));
}
