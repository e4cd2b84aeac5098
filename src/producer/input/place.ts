import { UsageError } from '../../core/errors.js';

/** Names a line of a file, or a row of a sheet, for a message. */
export type PlaceOf = (line: number) => string;

export const LINE_BREAK = /\r\n|\n|\r/g;

export const linesOf =
  (name: string): PlaceOf =>
  (line) =>
    `${name}, line ${line}`;

export function fault(place: string, causeAndWayOut: string): UsageError {
  return new UsageError(`${place}: ${causeAndWayOut}`);
}

const LONGEST_EXCERPT = 60;

/** A file's text as a message may show it: short, on one line and with no control characters. */
export function excerpt(text: string): string {
  const shown = text.slice(0, LONGEST_EXCERPT).replace(/\p{Cc}+/gu, ' ');
  return `'${shown}${text.length > LONGEST_EXCERPT ? '…' : ''}'`;
}
