import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import type { Script } from '../../src/simulate/server.js';
import { backends } from '../support/redis.js';
import { collect, ECHO_JOB, openScene, promptOf } from '../support/scene.js';

const output = {
  type: 'object',
  properties: { team: { type: 'string', enum: ['cards', 'loans'] }, note: { type: 'string' } },
  required: ['team', 'note'],
};
const config = { jobs: { sort: { ...ECHO_JOB, output, cache: false }, say: { ...ECHO_JOB, cache: false } } };
const usage = { inputTokens: 100, outputTokens: 10 };
/** A row's text is its answer: a team and a note, or plain text. */
const script: Script = (call) => {
  const [team, note = ''] = promptOf(call).split(' ');
  if (team === 'refuse') return { refusal: 'No.', usage };
  return { content: call.format ? { team, note } : promptOf(call), usage };
};

type Row = [id: string, text: string];

async function open(backend?: 'embedded' | 'redis') {
  const scene = await openScene({ backend, config, script });
  const mill = await scene.open();
  const run = (batch: string, rows: Row[], { job = 'sort', keyed = true } = {}) =>
    collect(
      mill.map(
        job,
        rows.map(([id, text]) => ({ id, text })),
        { batch, key: keyed ? ({ id }) => id : undefined },
      ),
    );
  return { scene, mill, run };
}

test.each(backends)('every row is counted once, whatever became of it (%s)', async (backend) => {
  const { scene, mill, run } = await open(backend);
  const same = Array.from({ length: 300 }, (_, n): Row => [`s${n}`, `cards ${n}`]);
  const both: [string, string, string][] = [
    ['a', 'cards x', 'loans x'],
    ['b', 'cards x', 'loans y'],
    ['c', 'loans x', 'cards x'],
    ['broke', 'cards x', 'refuse'],
    ['mended', 'refuse', 'cards x'],
    ['never', 'refuse', 'refuse'],
  ];
  await run('old', [...both.map(([id, text]): Row => [id, text]), ['gone', 'cards'], ...same]);
  await run('new', [...same.toReversed(), ['added', 'cards'], ...both.map(([id, , text]): Row => [id, text])]);
  const calls = scene.simulator.calls.length;

  expect(await mill.diff('old', 'new', { out: scene.path('out.jsonl') })).toEqual({
    old: expect.objectContaining({
      rows: 307,
      costUsd: 0.03684,
      unpaired: 1,
      firstUnpaired: [{ row: 7, key: 'gone' }],
    }),
    new: expect.objectContaining({ rows: 307, unpaired: 1, firstUnpaired: [{ row: 301, key: 'added' }] }),
    by: 'key',
    repeatedKeys: false,
    rows: 306,
    changed: 5,
    unchanged: 300,
    newlyFailed: 1,
    newlySucceeded: 1,
    failedInBoth: 1,
    unfinished: 0,
    inputsChanged: 5,
    fields: { team: 3, note: 1 },
    labels: [
      { field: 'team', from: 'cards', to: 'loans', rows: 2 },
      { field: 'team', from: 'loans', to: 'cards', rows: 1 },
    ],
  });
  expect(scene.results()).toMatchObject([
    { key: 'a', changed: ['team'], output: { team: 'loans' }, old: { row: 1, output: { team: 'cards' } } },
    { key: 'b', changed: ['team', 'note'] },
    { key: 'c' },
    { key: 'broke', status: 'failed', old: { status: 'succeeded' } },
    { key: 'mended', status: 'succeeded', old: { status: 'failed' } },
  ]);
  expect(await mill.diff('old', 'new', { fields: ['note'] })).toMatchObject({ changed: 3, fields: { note: 1 } });
  expect(scene.simulator.calls).toHaveLength(calls);

  await mill.submit('sort', [{ id: 'a', text: 'loans' }], { batch: 'waiting', key: ({ id }) => id });
  expect(await mill.diff('old', 'waiting')).toMatchObject({
    rows: 1,
    changed: 0,
    unchanged: 0,
    unfinished: 1,
    old: { unpaired: 306, firstUnpaired: { length: 10 } },
  });
});

test('repeated keys pair in order, missing ones by their input, and a batch with none by row', async () => {
  const { mill, run } = await open();
  const rows = (text: string): Row[] => text.split(',').map((row) => row.split(':') as Row);
  await run('old', rows('k:cards 1,k:loans 2,:cards 3,:cards 4'));
  await run('new', rows(':cards 4,k:cards 1,k:loans 2,k:loans 5'));
  await run('bare', rows('k:cards 1,k:cards 2'), { keyed: false });

  expect(await mill.diff('old', 'new')).toMatchObject({
    repeatedKeys: true,
    unchanged: 3,
    changed: 0,
    old: { firstUnpaired: [{ row: 3 }] },
    new: { firstUnpaired: [{ row: 4 }] },
  });
  expect(await mill.diff('old', 'bare')).toMatchObject({ by: 'row', rows: 2, changed: 1, old: { unpaired: 2 } });
});

test('the command compares plain text, and writes tables in which an answer stays text', async () => {
  const { scene, mill, run } = await open();
  const texts = (...all: string[]) => all.map((text, n): Row => [`k${n}`, text]);
  await run('old', texts('yes', 'yes', '=1+1', 'no'), { job: 'say' });
  await run('new', texts('no', 'no', 'two', 'no'), { job: 'say' });

  const { code, stdout } = await scene.cli('diff old new --out changed.csv');
  expect(code).toBe(0);
  expect(stdout).toContain('3 of 4 rows changed (75.0%), paired by key.');
  expect(stdout).toMatch(/output +yes +no +2\n\n/);
  expect(stdout).toMatch(/new +new +4 +0 +\$0\.000480 +\$0\.1200/);
  expect(parse(scene.read('changed.csv'), { columns: true, bom: true })[2]).toMatchObject({
    millrace_key: 'k2',
    millrace_changed: 'output',
    output_old: "'=1+1",
    output_new: 'two',
  });
  for (const name of ['changed.xlsx', 'changed.parquet']) {
    await mill.diff('old', 'new', { out: scene.path(name) });
    await scene.cli(`run ${name} --job say --out out.jsonl`);
    expect(scene.results().map(({ input }) => input.output_old)).toEqual(['yes', 'yes', '=1+1']);
  }
});

test('mistakes are named, and the input of neither batch is overwritten', async () => {
  const { scene, mill, run } = await open();
  scene.write('in.jsonl', [{ text: 'cards' }]);
  await scene.cli('submit in.jsonl --job sort --batch old');
  await run('new', [['a', 'cards']]);
  await expect(mill.diff('old', 'none')).rejects.toThrow("There is no batch 'none'");
  await expect(mill.diff('old', 'new', { fields: ['taem'] })).rejects.toThrow("Did you mean 'team'");
  await expect(mill.diff('old', 'new', { out: scene.path('in.jsonl') })).rejects.toThrow('it is the input file');
});
