import { stringify } from 'csv-stringify/sync';
import type { Result } from '../../core/result.js';
import { type OutputShape, sheetFor } from './sheet.js';

/** CSV or TSV, from pages that are not empty. */
export async function* tableText(
  pages: AsyncIterable<Result[]>,
  shape: OutputShape,
  delimiter: string,
): AsyncGenerator<string> {
  // Excel splits at a semicolon in many countries, and without the byte-order mark reads a legacy encoding.
  const options = { delimiter, record_delimiter: 'windows', quoted_match: /[\r\n;\t]/ };
  const { header, cellsOf } = sheetFor(shape);
  yield stringify([header], { ...options, bom: true });
  for await (const page of pages) yield stringify(page.map(cellsOf), options);
}
