import { format, getFormatDateInfo, getFormatFromId, isDateFormat, isValidFormat } from 'numfmt';

/** Turns a number as a sheet stores it into the text of its cell. */
export type NumberText = (stored: string) => string;

const DIGITS_THAT_EXCEL_SHOWS = 15;
const DAYS_FROM_1900_TO_1904 = 1462;
const ELAPSED_TIME = /\[(h+|m+|s+)\]/i;
const FRACTION_OF_SECOND = /(?<=s)\.0+/i;
/** The country in [$€-407], which would give one column other decimal marks than its neighbours. */
const COUNTRY = /(?<=\[\$[^\]-]*)-[^\]]*/g;

export function builtInFormat(id: number): string {
  const isEastAsianDate = (id >= 27 && id <= 36) || (id >= 50 && id <= 58);
  if (isEastAsianDate) return id === 32 || id === 33 ? 'hh:mm:ss' : 'yyyy-mm-dd';
  return getFormatFromId(id) || 'General';
}

/** Dates and times are ISO, because their look depends on the reader's country. Numbers are as they are shown. */
export function numberTextFor(pattern: string, countsFrom1904: boolean): NumberText {
  if (/^(general|@)$|e[+-]/i.test(pattern) || !isValidFormat(pattern)) return plainNumber;
  if (!isDateFormat(pattern) || ELAPSED_TIME.test(pattern)) return amountText(pattern.replace(COUNTRY, ''));
  const { year, month, day, hours, minutes, seconds } = getFormatDateInfo(pattern);
  const time = `hh:mm:ss${FRACTION_OF_SECOND.exec(pattern)?.[0] ?? ''}`;
  // numfmt reports the minutes of mm:ss as a month.
  if (!year && !day && (!month || seconds)) return (stored) => shown(time, Number(stored));
  const iso = hours || minutes || seconds ? `yyyy-mm-dd"T"${time}` : 'yyyy-mm-dd';
  return (stored) => shown(iso, Number(stored) + (countsFrom1904 ? DAYS_FROM_1900_TO_1904 : 0));
}

function amountText(pattern: string): NumberText {
  return (stored) => {
    if (/^-?\d{16,}$/.test(stored)) return stored;
    const number = Number(stored);
    const text = shown(pattern, number);
    // Some formats mark a negative number only by its colour.
    const hasLostSign = number < 0 && /[1-9]/.test(text) && text === shown(pattern, -number);
    return hasLostSign ? `-${text}` : text || plainNumber(stored);
  };
}

/** Whole numbers keep every digit; a fraction loses the noise of binary arithmetic (0.30000000000000004). */
export function plainNumber(stored: string): string {
  if (/^-?\d+$/.test(stored)) return stored;
  const number = Number(stored);
  if (!Number.isFinite(number)) return stored;
  if (Number.isInteger(number)) return number.toLocaleString('en-US', { useGrouping: false });
  return String(Number(number.toPrecision(DIGITS_THAT_EXCEL_SHOWS)));
}

function shown(pattern: string, number: number): string {
  return format(pattern, number, { nbsp: false }).trim();
}
