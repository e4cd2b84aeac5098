import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { afterEach, describe, expect, test, vi } from 'vitest';
import {
  assertRowWithinLimits,
  MAX_COLUMNS,
  MAX_ROW_BYTES,
  MAX_ROW_DEPTH,
} from '../../../src/producer/input/limits.js';
import { openInput } from '../../../src/producer/input/open.js';
import { faultOf, fileWith, pagesIn, rowsOf, scratchFolder, valuesOf } from './support.js';

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

describe('sources', () => {
  test('gzip is unpacked, and refused when it is cut short', async () => {
    const packed = gzipSync('a,b\nx,y\n');
    expect(await valuesOf('in.CSV.gz', packed)).toEqual([{ a: 'x', b: 'y' }]);
    expect(await faultOf('in.csv.gz', packed.subarray(0, -6))).toMatch(/gzip data is damaged or cut short/);
  });

  test.each(['a\nx\n', '{"a":"x"}\n', '[{"a":"x"}]'])(
    'standard input %j reads twice and leaves no file',
    async (text) => {
      const spools = scratchFolder();
      vi.stubEnv('TMPDIR', spools);
      vi.spyOn(process, 'stdin', 'get').mockReturnValue(Readable.from([text]) as typeof process.stdin);
      const input = await openInput('-', {});
      const values = [];
      for (const _ of [1, 2]) for await (const page of input.pages()) values.push(...page.map((row) => row.value));
      expect(values).toEqual([{ a: 'x' }, { a: 'x' }]);
      expect(readdirSync(spools)).toHaveLength(1);
      await input.close();
      expect(readdirSync(spools)).toEqual([]);
    },
  );

  test.skipIf(process.platform === 'win32')('a pipe is read', async () => {
    const pipe = join(scratchFolder(), 'pipe');
    execFileSync('mkfifo', [pipe]);
    const [pages] = await Promise.all([pagesIn(pipe), writeFile(pipe, 'a\nx\n')]);
    expect(pages).toEqual([[{ line: 2, value: { a: 'x' } }]]);
  });

  test('what is no file of rows is named', async () => {
    await expect(openInput(scratchFolder(), {})).rejects.toThrow('this is a folder');
    await expect(openInput(join(scratchFolder(), 'gone.csv'), {})).rejects.toThrow('gone.csv: there is no such file');
    expect(await faultOf('in.csv', '')).toMatch(/^in.csv: it is empty/);
    expect(await faultOf('in.jsonl', '\uFEFF\n')).toMatch(/^in.jsonl: it is empty/);
    expect(await faultOf('in.xls', Buffer.from('d0cf11e0a1b11ae1', 'hex'))).toMatch(/Save it as .xlsx or CSV/);
  });

  test('an unknown extension needs --format', async () => {
    expect(await faultOf('in.txt', 'a\nx')).toContain('--format');
    expect(await faultOf('in.txt', 'a\nx', { format: 'cvs' })).toContain("Did you mean 'csv'?");
    expect(await valuesOf('in.txt', 'a\nx', { format: 'csv' })).toEqual([{ a: 'x' }]);
  });
});

describe('encodings', () => {
  test('invalid bytes are refused, however late, and --encoding reads them', async () => {
    const bytes = Buffer.from(`a\r\n${'plain\r\n'.repeat(20_000)}\x80 5 f\xFCr\r\n`, 'latin1');
    expect(await faultOf('in.csv', bytes)).toMatch(/^in.csv: the bytes are not valid UTF-8.*--encoding/);
    expect((await valuesOf('in.csv', bytes, { encoding: 'windows-1252' })).at(-1)).toEqual({ a: '€ 5 für' });
    expect(await faultOf('in.csv', bytes, { encoding: 'klingon' })).toContain("--encoding 'klingon' is not known");
  });

  test('UTF-16 is read only when it is named', async () => {
    const bytes = Buffer.from('\uFEFFa\nx', 'utf16le');
    expect(await faultOf('in.csv', bytes)).toContain('--encoding');
    expect(await valuesOf('in.csv', bytes, { encoding: 'utf-16' })).toEqual([{ a: 'x' }]);
  });
});

describe('large files', () => {
  const texts = Array.from({ length: 30_000 }, (_, index) => `😀 "é" ${index}`);
  const objects = texts.map((a) => JSON.stringify({ a }));

  test.each([
    ['in.csv', ['a', ...texts.map((text) => `"${text.replaceAll('"', '""')}"`)].join('\r\n')],
    ['in.jsonl', ['', ...objects].join('\r\n')],
    ['in.json', `[\r\n${objects.join(',\r\n')}]`],
  ])('%s keeps every character and line across chunks', async (name, text) => {
    const pages = await pagesIn(fileWith(name, text));
    expect(pages).toHaveLength(60);
    expect(pages.flat()).toEqual(texts.map((a, index) => ({ line: index + 2, value: { a } })));
  });

  test.each([
    ['in.csv', 'a\r\n', '', '\r\ny'],
    ['in.jsonl', '\r\n{"a":"', '"}', '\r\n{"a":"y"}'],
  ])('in %s, a CRLF that two chunks share is one line break', async (name, before, after, rest) => {
    const a = 'x'.repeat(64 * 1024 - 1 - before.length - after.length);
    expect(await rowsOf(name, before + a + after + rest)).toEqual([
      { line: 2, value: { a } },
      { line: 3, value: { a: 'y' } },
    ]);
  });

  test('long rows make short pages', async () => {
    const pages = await pagesIn(fileWith('in.jsonl', `{"a":"${'x'.repeat(400_000)}"}\n`.repeat(5)));
    expect(pages.map((page) => page.length)).toEqual([2, 2, 1]);
  });
});

describe('limits', () => {
  const nested = (depth: number) => `{"a":${'['.repeat(depth - 1)}${']'.repeat(depth - 1)}}`;
  const huge = 'é'.repeat(MAX_ROW_BYTES / 2 + 1);

  test('depth', async () => {
    expect(await rowsOf('in.jsonl', nested(MAX_ROW_DEPTH))).toHaveLength(1);
    expect(await faultOf('in.jsonl', nested(MAX_ROW_DEPTH + 1))).toMatch(/line 1: .*100 levels/);
    expect(await faultOf('in.json', `[${nested(100_000)}]`)).toMatch(/line 1: .*100 levels/);
  });

  test('size', async () => {
    expect(await faultOf('in.jsonl', `{}\n{"a":"${huge}"}`)).toMatch(/line 2: .*16 MiB/);
    expect(await faultOf('in.json', `[{},\n{"a":"${huge}"}]`)).toMatch(/line 2: .*16 MiB/);
    expect(await faultOf('in.csv', `a\n${huge}`)).toMatch(/line 2: .*16 MiB/);
  });

  test('columns', async () => {
    expect(await faultOf('in.csv', `a,b\nx,y\n${','.repeat(MAX_COLUMNS)}`)).toMatch(/line 3: .*16384/);
  });

  test('rows that come from no file', () => {
    const cycle: Record<string, unknown> = {};
    cycle.self = cycle;
    expect(() => assertRowWithinLimits(JSON.parse(nested(MAX_ROW_DEPTH)), 'Row 1')).not.toThrow();
    expect(() => assertRowWithinLimits(JSON.parse(nested(MAX_ROW_DEPTH + 1)), 'Row 2')).toThrow(/^Row 2: .*100 levels/);
    expect(() => assertRowWithinLimits(cycle, 'Row 3')).toThrow(/^Row 3: .*100 levels/);
    expect(() => assertRowWithinLimits({ huge }, 'Row 4')).toThrow(/^Row 4: .*16 MiB/);
  });
});
