import { stringify } from 'csv-stringify/sync';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { openInput } from '../../../src/producer/input/open.js';
import type { InputOptions } from '../../../src/producer/input/types.js';
import { faultOf, fileWith, rowsOf, valuesOf } from './support.js';

const wanted = ['note'];
const NOTES = [
  { sku: '0042', note: 'Größe passt' },
  { sku: '12345678901234567890', note: 'late, again' },
];
const BODY = '0042,Größe passt\n12345678901234567890,"late, again"\n';

describe('as spreadsheets save it', () => {
  test.each([
    ['a byte-order mark and CRLF', `\uFEFF"sku","note"\n${BODY}`.replaceAll('\n', '\r\n')],
    ['CR', `sku,note\n${BODY}`.replaceAll('\n', '\r')],
    ['semicolons', 'sku;note\n0042;Größe passt\n12345678901234567890;late, again'],
    ['tabs', 'sku\tnote\n0042\tGröße passt\n12345678901234567890\tlate, again'],
    ['pipes', 'sku|note\n0042|Größe passt\n12345678901234567890|late, again'],
    ['a sep= line', 'sep=^\nsku^note\n0042^Größe passt\n12345678901234567890^late, again'],
    ['a title', `Returns,\n,\nsku,note\n${BODY}`],
    ['empty rows', `\n\nsku,note\n${BODY.replace('\n', '\n,\n\n')} ,\n`],
    ['empty columns on both sides', `sku,note\n${BODY}`.replace(/^.+$/gm, ',$&,,')],
    ['padded headers', ` sku ,note\u00A0\n${BODY}`],
    ['a space after each comma', 'sku, note\n0042, Größe passt\n12345678901234567890, "late, again"'],
  ])('%s', async (_, text) => {
    expect(await valuesOf('in.csv', text, { wanted })).toEqual(NOTES);
    expect(await valuesOf('in.csv', text)).toEqual(NOTES);
  });

  test.each([
    ['a title as wide as the table', 'Returns, week 9\n\n'],
    ['details of the export', 'Exported,2025-02-01\nBy,Ines\n\n'],
    ['group names', 'Item,\n'],
  ])('the wanted names find the header under %s, where otherwise it asks', async (_, above) => {
    const text = `${above}sku,note\n${BODY}`;
    expect(await valuesOf('in.csv', text, { wanted })).toEqual(NOTES);
    expect(await faultOf('in.csv', text)).toContain('--header-row');
    expect(await valuesOf('in.csv', text, { headerRow: above.split('\n').length })).toEqual(NOTES);
  });

  test('a header in another case is read under the wanted name, unless the exact one is there', async () => {
    expect(await valuesOf('in.csv', 'SKU,NOTE \n1,a', { wanted })).toEqual([{ SKU: '1', note: 'a' }]);
    expect(await valuesOf('in.csv', 'Note,note\nb,a', { wanted })).toEqual([{ Note: 'b', note: 'a' }]);
  });

  test('cells keep their spaces and stray quotes, and a short row is filled up', async () => {
    expect(await valuesOf('in.tsv', 'a\tb\n x \t3" nail\n"Hi" he said\t""""\nalone')).toEqual([
      { a: ' x ', b: '3" nail' },
      { a: '"Hi" he said', b: '"' },
      { a: 'alone', b: '' },
    ]);
  });

  test('a single column keeps its commas', async () => {
    const text = 'note\nlate, again\n"torn, wet"\nsmall, thin\n';
    const notes = [{ note: 'late, again' }, { note: 'torn, wet' }, { note: 'small, thin' }];
    expect(await valuesOf('in.csv', text, { wanted })).toEqual(notes);
    expect(await valuesOf('in.csv', text, { headerRow: 1 })).toEqual(notes);
    expect(await faultOf('in.csv', text)).toContain('--header-row 2 or --header-row 1');
  });

  test('a row has the line on which it starts', async () => {
    const rows = await rowsOf('in.csv', 'Title\r\n\r\nsku,note\r\n1,"a\r\nb\r\nc"\r\n\r\n2,d\r\n', { wanted });
    expect(rows.map((row) => row.line)).toEqual([4, 8]);
  });

  test('columns keep their order, one with no header gets a name, and __proto__ is data', async () => {
    const text = ',note,2024,__proto__\n0,a,b,c\n';
    expect((await openInput(fileWith('in.csv', text), { wanted })).columns).toEqual([
      'column_1',
      'note',
      '2024',
      '__proto__',
    ]);
    const [row] = await valuesOf('in.csv', text, { wanted });
    expect(JSON.stringify(row)).toBe('{"2024":"b","column_1":"0","note":"a","__proto__":"c"}');
  });

  test('units and a total are read, with one warning each', async () => {
    const warnings: string[] = [];
    const path = fileWith('in.csv', 'note,weight\n,kg\nbox,2\ncrate,9\nTotal,11\n');
    const input = await openInput(path, { wanted, warn: (message) => warnings.push(message) });
    for (const _ of [1, 2]) for await (const page of input.pages()) expect(page).toHaveLength(4);
    expect(warnings).toEqual([expect.stringMatching(/line 2: .*units/), expect.stringMatching(/line 5: .*total/)]);
  });

  test('any cells survive a round trip', async () => {
    const cell = fc.string({ unit: fc.constantFrom(...'ab ,;|\t"\r\n\\é😀\u2028') });
    const tables = fc.array(fc.tuple(cell, cell), { minLength: 1 });
    const property = fc.asyncProperty(tables, fc.constantFrom(...',;\t|'), async (table, delimiter) => {
      const rows = table.map(([note, more], index) => ({ note, more, sku: `0${index}` }));
      const text = stringify(rows, { header: true, delimiter, quoted_match: /[\r\n]/ });
      expect(await valuesOf('in.csv', text, { wanted })).toEqual(rows);
    });
    await fc.assert(property, { seed: 11, numRuns: 60 });
  });
});

test.each<[string, string, RegExp, InputOptions?]>([
  ['a repeated name', 'note,sku,note \na,b,c', /^in.csv, line 1: columns 1 and 3 are both named 'note'/],
  ['a NUL in a name', 'n\0o\0t\0e\0\n\0a\0', /line 1: a column name holds a NUL.*--encoding/],
  ['two candidates', 'Note,NOTE\na,b', /line 1: both 'Note' and 'NOTE' could be the column 'note'/],
  ['an open quote', 'sku,note\n1,a\n2,"b\n3,c\n', /line 3: a quote in this row is never closed/],
  ['an open quote that a later one closes', 'sku,note\n1,"a\n2,"b"\n', /line 2: the quote that opens/],
  ['an open quote in the header', '"sku,note\n1,a\n', /line 1: a quote in this row is never closed/],
  ['too many cells', 'sku,note\n1,a\n2,b,c\n', /line 3: the row has 3 cells, but the header has 2\. Put quotes/],
  ['joined files', 'sku,note\n1,a\nsku,note\n2,b', /line 3: the header appears again/],
  ['no rows', 'sku,note\n', /has no rows/],
  ['data that spells a wanted name', 'sku,kind\n1,bill\n2,note\n3,bill', /--header-row 3 or --header-row 1/],
  ['such data after an empty row', 'sku,kind\n1,bill\n\n2,note\n3,bill', /--header-row 4 or --header-row 1/],
  ['a title that spells a wanted name', 'Note\n\nsku,note\n1,a', /--header-row 3 or --header-row 1/],
  ['no header', '1,a\n2,b\n', /line 1: '1 \| a' does not look like column names/],
  ['two delimiters that fit', 'item;price, net\ncup;1,50', /--delimiter comma or --delimiter semicolon/],
  ['JSON', '{"note":"a"}\n{"note":"b"}', /--format json/],
  ['an empty header row', 'x\n\nnote\na', /line 2: there are no column names here/, { headerRow: 2 }],
  ['a long delimiter', 'note\na', /--delimiter must be one character/, { delimiter: 'ab' }],
  ['a sheet', 'note\na', /--sheet does not apply to csv/, { sheet: 'A' }],
])('refuses %s', async (_, text, message, options) => {
  expect(await faultOf('in.csv', text, { wanted, ...options })).toMatch(message);
});

test('--delimiter settles a file that two delimiters fit', async () => {
  const values = await valuesOf('in.csv', 'item;price, net\ncup;1,50', { delimiter: 'semicolon' });
  expect(values).toEqual([{ item: 'cup', 'price, net': '1,50' }]);
});
