import { expect, test } from 'vitest';
import type { Job } from '../../src/core/job.js';
import { Forecaster } from '../../src/lab/estimate/forecast.js';
import { jobWith, LOOKUP } from '../support/scripted-run.js';

function forecastOf(changes: Partial<Job>, prompts: string[]) {
  const forecaster = new Forecaster(jobWith(changes));
  for (const prompt of prompts) forecaster.add({ input: {}, prompt });
  return { ...forecaster.forecast([]), routes: forecaster.routes };
}

test('a price for long requests applies by the size of each call, not of the file', () => {
  const price = { input: 1, output: 0, tiers: [{ above: 1000, input: 2, output: 0 }] };
  const models = { cheap: { name: 'cheap', provider: 'main', id: 'small', price } };

  const { cost } = forecastOf({ models }, [...Array(100).fill('x'.repeat(300)), 'x'.repeat(30_000)]);

  // At the high end, 100 calls of 108 tokens and one of 10,008.
  expect(cost?.highUsd).toBeCloseTo((10_800 + 2 * 10_008) / 1e6, 9);
});

test('a rule that picks only the pipeline leaves the model to the classifier, as it does in a run', () => {
  const rules: Job['rules'] = [
    { when: { keywords: ['order'] }, pipeline: 'react' },
    { when: {}, model: 'cheap' },
  ];
  const { routes } = forecastOf({ model: 'auto', tools: [LOOKUP], rules }, ['my order', 'hello']);
  expect(routes).toEqual({ settled: { cheap: 1 }, classified: 1 });
});

test('the high end allows for the audit of a job that is not tuned', () => {
  expect(forecastOf({ model: 'auto', audit: 0.5 }, Array(10).fill('hello')).calls).toEqual({ low: 20, high: 25 });
});
