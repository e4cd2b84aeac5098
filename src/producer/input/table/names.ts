import { excerpt, fault } from '../place.js';
import { isBlank, type TableRecord, widthOf } from './record.js';

const INVISIBLE = /[\u200B\u2060\uFEFF]/g;

const unpadded = (cell: string): string => cell.replace(INVISIBLE, '').trim();

/** Equal for names that differ only by case or padding. */
export function foldName(name: string): string {
  return unpadded(name).normalize('NFC').replace(/\s+/g, ' ').toLowerCase();
}

/** A name for each column. Undefined for one that has no header, and no value in the rows below. */
export function nameColumns(
  header: TableRecord,
  below: TableRecord[],
  wanted: string[],
  place: string,
): (string | undefined)[] {
  const names = header.cells.slice(0, widthOf(header)).map(unpadded);
  if (names.some((name) => name.includes('\0'))) {
    throw fault(place, 'a column name holds a NUL. Delete it or, if the file is UTF-16, add --encoding utf-16.');
  }
  assertDistinct(names, place);
  for (const name of wanted) {
    if (name === '' || names.includes(name)) continue;
    const folded = foldName(name);
    const [match, rival] = names.filter((other) => foldName(other) === folded && !wanted.includes(other));
    if (match === undefined) continue;
    if (rival !== undefined) {
      throw fault(place, `both ${excerpt(match)} and ${excerpt(rival)} could be the column '${name}'. Rename one.`);
    }
    names[names.indexOf(match)] = name;
  }
  const taken = new Set(names);
  return names.map((name, index) => {
    if (name !== '') return name;
    if (below.every((record) => isBlank(record.cells[index] ?? ''))) return undefined;
    let made = `column_${index + 1}`;
    while (taken.has(made)) made += '_';
    return made;
  });
}

function assertDistinct(names: string[], place: string): void {
  const seen = new Map<string, number>();
  for (const [index, name] of names.entries()) {
    const earlier = seen.get(name);
    if (name !== '' && earlier !== undefined) {
      throw fault(
        place,
        `columns ${earlier + 1} and ${index + 1} are both named ${excerpt(name)}. Rename one, or give ` +
          '--header-row if the column names are elsewhere.',
      );
    }
    seen.set(name, index);
  }
}
