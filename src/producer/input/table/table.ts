import type { JsonObject } from '../../../core/json.js';
import { excerpt, fault, type PlaceOf } from '../place.js';
import type { InputOptions, RowReader, SizedRow } from '../types.js';
import type { HeaderGuess } from './header.js';
import { nameColumns } from './names.js';
import { looksLikeTotal, looksLikeUnits } from './odd-rows.js';
import { isBlank, type TableRecord, widthOf } from './record.js';

interface Table extends Pick<HeaderGuess, 'header' | 'below'> {
  records(): AsyncIterable<TableRecord[]>;
  placeOf: PlaceOf;
  /** What to do about a value that has no header. */
  strayCellAdvice: string;
}

/** Gives names to the cells under a header. Empty rows are left out, and a short row's missing cells are empty. */
export function readTable(table: Table, { wanted = [], warn }: InputOptions): RowReader {
  const { header, below, records, placeOf, strayCellAdvice } = table;
  const names = nameColumns(header, below, wanted, placeOf(header.line));
  const columns = names.filter((name) => name !== undefined);
  const namesSize = columns.join().length;
  // A copy of this has every column as its own property, so that assigning to `__proto__` only sets a cell.
  const emptyRow: JsonObject = Object.fromEntries(columns.map((name) => [name, '']));

  const repeatsHeader = ({ cells }: TableRecord) =>
    columns.length > 1 && header.cells.every((cell, index) => cell.trim() === (cells[index] ?? '').trim());

  const rowOf = (record: TableRecord): SizedRow => {
    const { line, cells } = record;
    if (repeatsHeader(record))
      throw fault(placeOf(line), 'the header appears again, as in joined files. Delete it here.');
    const value = { ...emptyRow };
    let size = namesSize;
    for (const [index, cell] of cells.entries()) {
      const name = names[index];
      size += cell.length;
      if (name !== undefined) value[name] = cell;
      else if (!isBlank(cell)) {
        const cause =
          index < names.length
            ? `cell ${index + 1} (${excerpt(cell)}) has no header`
            : `the row has ${widthOf(record)} cells, but the header has ${names.length}`;
        throw fault(placeOf(line), `${cause}. ${strayCellAdvice}`);
      }
    }
    return { line, value, size };
  };

  const warnOfOddRows = (last: TableRecord | undefined) => {
    const tell = ({ line }: TableRecord, kind: string) =>
      warn?.(`${placeOf(line)}: this looks like ${kind}, and is read as a row. Delete it if it is no data.`);
    const [first, ...others] = below;
    if (first && looksLikeUnits(first, others)) tell(first, 'a row of units');
    if (last && looksLikeTotal(last)) tell(last, 'a total');
  };

  let readThrough = false;
  return {
    placeOf,
    columns,
    async *rows() {
      let last: TableRecord | undefined;
      for await (const bunch of records()) {
        const data = bunch.filter((record) => record.line > header.line && widthOf(record) > 0);
        last = data.at(-1) ?? last;
        yield data.map(rowOf);
      }
      if (!readThrough) warnOfOddRows(last);
      readThrough = true;
    },
  };
}
