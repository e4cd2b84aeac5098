import { describe, expect, it } from 'vitest';
import { fitPolicy } from '../../src/learn/fit.js';
import { decide } from '../../src/router/learned/decide.js';
import {
  draw,
  filler,
  outcome,
  type Source,
  tellingConfidence,
  tellingLabel,
  tellingText,
  tryOut,
  word,
} from './rows.js';

const options = { target: 0.95, seed: 1 };
const ALL_STRONG = { otherwise: 'strong' };

describe('fitPolicy', { timeout: 30_000 }, () => {
  it('cascades on a telling confidence, and charges for both calls', () => {
    const { policy, shares, cost, quality, curve } = fitPolicy(draw(tellingConfidence, 2000, 1), options);
    expect(Object.keys(policy)).toEqual(['otherwise', 'cascade']);
    expect(cost).toEqual({ allStrong: 10, allCheap: 1, policy: expect.closeTo(1 + 10 * shares.escalated) });
    expect(quality.lowerBound).toBeGreaterThanOrEqual(0.95);
    expect(quality.expected).toBeGreaterThan(quality.lowerBound);
    expect(curve[0]).toMatchObject({ cost: 10, quality: 1 });
    expect(curve.at(-1)).toMatchObject({ cost: 1, quality: quality.allCheap, certified: false });
    expect(curve.filter(({ chosen }) => chosen)).toMatchObject([{ cost: cost.policy, certified: true }]);
  });

  it('does not cascade where the two calls cost more than they save', () => {
    const rows = draw(tellingConfidence, 1000, 1).map((row) => ({ ...row, sampled: { ...row.sampled, cheapCost: 8 } }));
    expect(fitPolicy(rows, options).policy).toEqual(ALL_STRONG);
  });

  it('routes on a telling text', () => {
    const { policy } = fitPolicy(draw(tellingText, 600, 1), options);
    const fresh = tryOut(policy, draw(tellingText, 2000, 2));
    expect(fresh.quality).toBeGreaterThan(0.95);
    expect(fresh.cost).toBeLessThan(4.6);
    expect(decide(policy, 'bowaa umaa umba umca')).toEqual({ to: 'cheap' });
  });

  it('learns labels from rows outside the sample, and names the confusions', () => {
    const others = draw(tellingLabel, 3000, 2).map(({ text, label }) => ({ text, label }));
    const fit = fitPolicy([...draw(tellingLabel, 400, 1), ...others], options);
    const fresh = tryOut(JSON.parse(JSON.stringify(fit.policy)), draw(tellingLabel, 2000, 3));
    expect(fresh.quality).toBeGreaterThan(0.95);
    expect(fresh.free).toBeGreaterThan(0.78);
    expect(fit.rows).toEqual({ sampled: 400, taught: 3400 });
    expect(fit.confusions.map(({ label, mistakenFor }) => `${label}>${mistakenFor}`).sort()).toEqual([
      'elm>oak',
      'oak>elm',
    ]);
  });

  it('is not fooled by an earlier batch that held the sampled rows', () => {
    const unlearnable: Source = (random) => ({
      text: [1, 2, 3, 4, 5, 6].map(() => word('', 600, random)).join(' '),
      label: word('', 3, random),
      sampled: outcome(false),
    });
    const sample = draw(unlearnable, 200, 1);
    const earlier = [...sample, ...sample].map(({ text, label }) => ({ text, label, teachOnly: true }));
    expect(fitPolicy([...sample, ...earlier], options)).toMatchObject({ policy: ALL_STRONG, rows: { taught: 0 } });
  });

  it('does not send a whole group of equal texts on the strength of a part of it', () => {
    const repeated: Source = (random) => ({ text: word('kind', 2, random), sampled: outcome(random() < 0.8) });
    for (let seed = 0; seed < 5; seed++) {
      const { policy } = fitPolicy(draw(repeated, 500, seed), options);
      expect([decide(policy, 'kindaa').to, decide(policy, 'kindba').to]).toEqual(['strong', 'strong']);
    }
  });

  it('asks for more rows, and that many are enough', () => {
    const faultless: Source = () => ({ text: 'same', sampled: outcome(true) });
    expect(fitPolicy(draw(faultless, 30, 1), options)).toMatchObject({
      saves: false,
      policy: ALL_STRONG,
      moreRows: 40,
    });
    expect(fitPolicy(draw(faultless, 70, 1), options).policy).toEqual({ otherwise: 'cheap' });
  });

  it('asks for no more rows where the cheap model is hopeless', () => {
    const fit = fitPolicy(
      draw((random) => ({ text: filler(random), sampled: outcome(false) }), 200, 1),
      options,
    );
    expect(fit.saves).toBe(false);
    expect(fit.moreRows).toBeUndefined();
  });

  it('gives the same fit for the same seed', () => {
    const rows = draw(tellingLabel, 200, 1);
    expect(fitPolicy(rows, options)).toEqual(fitPolicy(rows, options));
  });

  it('stays with the strong model without a sample', () => {
    expect(fitPolicy([], options)).toMatchObject({
      policy: ALL_STRONG,
      shares: { strong: 1 },
      quality: { expected: 1 },
    });
  });

  it('refuses percentages', () => {
    expect(() => fitPolicy([], { target: 95 })).toThrow('target must be above 0 and at most 1, not 95');
    expect(() => fitPolicy([], { target: 0.9, confidence: 95 })).toThrow('confidence must be');
  });
});
