import { expect, test } from 'vitest';
import type { Estimate } from '../../src/lab/estimate/estimate.js';
import { ECHO_JOB, openScene, promptOf, rows } from '../support/scene.js';

const NO_KEY = { SCENE_KEY: undefined };
const LABEL = { type: 'object', properties: { label: { enum: ['refund', 'other'] } }, required: ['label'] };
const cheap = { provider: 'main', model: 'small', price: { input: 1, output: 2 } };
const strong = { provider: 'main', model: 'large', price: { input: 10, output: 20 } };

test('estimates tokens, cost, time and a month from the rows, with no key and no call', async () => {
  const models = { cheap: { ...cheap, rpm: 50 }, strong: { ...strong, tpm: 10_800 } };
  const scene = await openScene({ config: { models, jobs: { echo: { ...ECHO_JOB, maxOutputTokens: 40 } } } });
  scene.write('in.jsonl', Array(100).fill({ text: 'x'.repeat(300) }));

  const { code, value } = await scene.json<Estimate>('estimate in.jsonl --daily 1000', NO_KEY);

  // A row is 60 to 100 tokens and a frame of 8; its answer is 10 tokens, up to the cap.
  expect(code).toBe(0);
  expect(value.routed).toMatchObject({
    calls: { low: 100, high: 100 },
    inputTokens: { low: 6800, high: 10_800 },
    outputTokens: { low: 1000, high: 4000 },
    cost: { lowUsd: 0.0088, highUsd: 0.0188 },
    monthly: { lowUsd: expect.closeTo(2.64), highUsd: expect.closeTo(5.64) },
    seconds: { low: 120, high: 120 },
  });
  expect(value.allStrong).toMatchObject({
    model: 'strong',
    cost: { lowUsd: 0.088, highUsd: 0.188 },
    seconds: { high: 60 },
  });
  expect((await scene.cli('estimate in.jsonl', NO_KEY)).stdout).toMatch(/as configured +all on strong\n/);
  expect(scene.simulator.calls).toEqual([]);
});

test('applies the rules to the rows, and its ranges hold what a real run then uses', async () => {
  const rules = [{ when: { keywords: ['lawyer'] }, model: 'strong' }];
  const scene = await openScene({
    config: {
      jobs: { sort: { system: 'You sort tickets.', prompt: 'Sort this ticket: {{text}}', output: LABEL, rules } },
    },
    script: () => undefined,
  });
  scene.write('in.jsonl', [...rows(5, 'my lawyer will write about order'), ...rows(15, 'where is my order')]);

  const { value } = await scene.json<Estimate>('estimate in.jsonl');
  const { value: run } = await scene.json('run in.jsonl --out out.jsonl');

  expect(value.routes).toEqual({ settled: { strong: 5 }, classified: 15 });
  expect(value.routed.calls).toEqual({ low: 35, high: 35 });
  expect(scene.simulator.calls).toHaveLength(35);
  for (const [range, actual] of [
    [value.routed.cost, run.costUsd],
    [value.routed.classifierCost, run.classifierCostUsd],
  ] as const) {
    expect(range?.lowUsd).toBeLessThan(actual ?? 0);
    expect(range?.highUsd).toBeGreaterThan(actual ?? Infinity);
  }
});

test('a sample is measured, teaches the limits, and is reused by the full run', async () => {
  const scene = await openScene({
    limits: { small: { rpm: 6000 } },
    script: (call) => ({
      content: 'ok',
      usage: { inputTokens: /[13579]$/.test(promptOf(call)) ? 80 : 180, outputTokens: 10 },
    }),
  });
  scene.write('in.jsonl', rows(40));

  const { value, stderr } = await scene.json<Estimate>('estimate in.jsonl --sample 10');

  // Rows cost $0.0001 and $0.0002 in turn, so the reach is 40 × 2.262 × 0.00001667 × √0.75.
  expect(stderr).toContain('as the real job, side effects included');
  expect(value.measured).toMatchObject({
    rows: 10,
    spentUsd: expect.closeTo(0.0015, 9),
    costUsd: expect.closeTo(0.006, 9),
    cost: { lowUsd: expect.closeTo(0.004694, 5), highUsd: expect.closeTo(0.007306, 5) },
    outputTokens: { low: 400, high: 400 },
  });
  expect(value.limits[0]).toMatchObject({ model: 'cheap', rpm: 6000, source: 'learned' });
  expect(value.routed.seconds?.high).toBeCloseTo(0.4);

  const { value: run } = await scene.json('run in.jsonl --out out.jsonl');
  expect(run).toMatchObject({ batch: value.measured?.batch, costUsd: 0.006 });
  expect(scene.simulator.calls).toHaveLength(40);

  scene.write('in.jsonl', rows(400));
  expect((await scene.cli('estimate in.jsonl --sample 10')).stdout).toMatch(
    /10 of the sampled rows came from the cache/,
  );
});

test('says what it does not know, and where a row is bad', async () => {
  const scene = await openScene({ config: { models: { cheap: { provider: 'main', model: 'small' } } } });
  scene.write('in.jsonl', rows(3));
  scene.write('bad.jsonl', [...rows(2), { txet: 'a' }]);

  const [good, bad] = await Promise.all([scene.cli('estimate in.jsonl'), scene.cli('estimate bad.jsonl --sample 2')]);

  expect(good.stdout).toMatch(/as configured\n +cost +unknown\n/);
  expect(good.stdout).toContain('cheap has no known price');
  expect(good.stdout).toContain('No rate limit is known for cheap');
  expect(bad).toMatchObject({ code: 2, stderr: expect.stringContaining("line 3: The template needs 'text'") });
  expect(scene.simulator.calls).toEqual([]);
});

test('names the rows that cannot fit a context, wherever in the file they are', async () => {
  const scene = await openScene({ config: { models: { cheap: { ...cheap, contextTokens: 1000 }, strong } } });
  const long = (bytes: number) => ({ text: 'x'.repeat(bytes) });
  scene.write('in.jsonl', [...rows(1500), long(4000), ...Array(12).fill(long(6000))]);

  const { value } = await scene.json<Estimate>('estimate in.jsonl', NO_KEY);
  const { stdout } = await scene.cli('estimate in.jsonl', NO_KEY);

  expect(value.tooLong).toMatchObject([
    {
      model: 'cheap',
      cannotFit: { rows: 12, firstRows: Array.from({ length: 10 }, (_, n) => 1502 + n) },
      mayNotFit: { rows: 1, firstRows: [1501] },
    },
  ]);
  expect(stdout).toContain('12 rows cannot fit the context of cheap, 1,000 tokens: rows 1502, 1503');
});
