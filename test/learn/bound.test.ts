import { describe, expect, it } from 'vitest';
import { lowerBound, qualityOf, rowsToShow, showsTarget } from '../../src/learn/bound.js';

const tally = (both: number, lost = 0, gained = 0, neither = 0) => ({ both, lost, gained, neither });

/** The exact chance of passing, for a policy whose quality is exactly the target. */
function chanceOfPassing(rows: number, target: number, gainRate: number): number {
  const lossRate = (1 - gainRate) * (1 - target) + gainRate;
  const logFactorial = [0];
  for (let n = 1; n <= rows; n++) logFactorial.push((logFactorial[n - 1] ?? 0) + Math.log(n));
  const term = (count: number, rate: number) => (count && count * Math.log(rate)) - (logFactorial[count] ?? 0);
  let total = 0;
  for (let lost = 0; lost <= rows; lost++) {
    for (let gained = 0; lost + gained <= rows; gained++) {
      const both = rows - lost - gained;
      const log = term(lost, lossRate) + term(gained, gainRate) + term(both, 1 - lossRate - gainRate);
      const chance = Math.exp((logFactorial[rows] ?? 0) + log);
      if (chance > 1e-9 && showsTarget(tally(both, lost, gained), target, 0.95)) total += chance;
    }
  }
  return total;
}

describe('the test of a target', () => {
  it.each([5, 20, 60, 150, 400])('passes a borderline policy at most 5 times in 100 on %i rows', (rows) => {
    for (const target of [0.7, 0.9, 0.95, 0.99]) {
      for (const gainRate of [0, 0.01, 0.05, 0.2])
        expect(chanceOfPassing(rows, target, gainRate)).toBeLessThanOrEqual(0.05);
    }
  });

  it('uses nearly all of that allowance on a large sample', () => {
    expect(chanceOfPassing(1500, 0.95, 0.03)).toBeGreaterThan(0.042);
  });

  it('bounds plain agreement as the exact binomial interval does', () => {
    expect(lowerBound(tally(960, 40), 0.95)).toBeCloseTo(0.9482, 3);
  });

  it('credits rows that only the policy got right, and ignores those that both got wrong', () => {
    expect(qualityOf(tally(70, 10, 6, 14))).toBe(0.95);
    expect(showsTarget(tally(0, 0, 0, 500), 0.5, 0.95)).toBe(false);
  });

  it('says how many rows would do, where any would', () => {
    expect(rowsToShow(tally(10), 0.95, 0.95)).toBe(70);
    expect(rowsToShow(tally(94, 6), 0.95, 0.95)).toBeUndefined();
  });
});
