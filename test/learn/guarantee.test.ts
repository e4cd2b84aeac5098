import { describe, expect, it } from 'vitest';
import { fitPolicy } from '../../src/learn/fit.js';
import { draw, filler, outcome, type Source, tellingConfidence, tellingLabel, tellingText, tryOut } from './rows.js';

const TARGET = 0.95;

/** Tunes on many samples, and judges each policy on the same large set of fresh rows. */
function simulate(source: Source, rows: number, trials: number, freshRows: number) {
  const fresh = draw(source, freshRows, -1);
  const results = Array.from({ length: trials }, (_, seed) =>
    tryOut(fitPolicy(draw(source, rows, seed), { target: TARGET, seed }).policy, fresh),
  );
  return {
    missed: results.filter(({ quality }) => quality < TARGET).length / trials,
    cost: results.reduce((total, { cost }) => total + cost, 0) / trials,
  };
}

const confidentAndWrong: Source = (random) => ({
  text: 'same',
  sampled: outcome(random() < 0.25, { cheapConfidence: 0.99 + random() / 100 }),
});

/** Just short of the target, with every signal pure noise: the search has the most to be fooled by. */
const nearlyGoodEnough: Source = (random) => ({
  text: filler(random),
  sampled: outcome(random() < 0.93, { cheapConfidence: random() }),
});

describe('at 95% confidence, the target is missed in at most 5% of trials', { timeout: 60_000 }, () => {
  it.each([
    { name: 'a tiny sample', source: tellingConfidence, rows: 30, trials: 100, fresh: 10_000, costsUnder: 10.01 },
    { name: 'a small sample', source: tellingConfidence, rows: 150, trials: 120, fresh: 10_000, costsUnder: 9.5 },
    { name: 'a large sample', source: tellingConfidence, rows: 1000, trials: 40, fresh: 20_000, costsUnder: 7.5 },
    {
      name: 'a confident, wrong model',
      source: confidentAndWrong,
      rows: 300,
      trials: 60,
      fresh: 3000,
      costsUnder: 10.01,
    },
    { name: 'a pre-router', source: tellingText, rows: 200, trials: 40, fresh: 2000, costsUnder: 6.5 },
    { name: 'a local classifier', source: tellingLabel, rows: 200, trials: 20, fresh: 1000, costsUnder: 6 },
  ])('with $name', ({ source, rows, trials, fresh, costsUnder }) => {
    const { missed, cost } = simulate(source, rows, trials, fresh);
    expect(missed).toBeLessThanOrEqual(0.05);
    expect(cost).toBeLessThan(costsUnder);
  });

  it('with signals of noise', () => {
    // Noise cannot pick good answers, so the true loss follows exactly from the share that is accepted.
    const allBad = draw(nearlyGoodEnough, 500, -1).map((row) => ({
      ...row,
      sampled: { ...row.sampled, cheapGood: false },
    }));
    const accepted = Array.from({ length: 150 }, (_, seed) => {
      const { policy } = fitPolicy(draw(nearlyGoodEnough, 200, seed), { target: TARGET, seed });
      return 1 - tryOut(policy, allBad).quality;
    });
    expect(accepted.filter((share) => share * 0.07 > 1 - TARGET).length / 150).toBeLessThanOrEqual(0.05);
    expect(accepted.filter((share) => share > 0).length).toBeGreaterThan(75);
  });
});
