// Made-up rows whose truth is known, and what a policy does with them.
import type { LearnedPolicy } from '../../src/core/learned.js';
import type { Example, Sampled } from '../../src/learn/fit.js';
import { type Random, seededRandom } from '../../src/learn/random.js';
import { decide } from '../../src/router/learned/decide.js';

export type Row = Example & { sampled: Sampled };
export type Source = (random: Random) => Row;

export function draw(source: Source, count: number, seed: number): Row[] {
  const random = seededRandom(seed);
  return Array.from({ length: count }, () => source(random));
}

export function outcome(cheapGood: boolean, more: Partial<Sampled> = {}): Sampled {
  return { cheapGood, strongGood: true, cheapConfidence: null, cheapCost: 1, strongCost: 10, ...more };
}

/** One of `size` nonsense words that begin with `stem`. */
export function word(stem: string, size: number, random: Random): string {
  const index = Math.floor(random() * size);
  return stem + String.fromCharCode(97 + (index % 26), 97 + Math.floor(index / 26));
}

export const filler = (random: Random): string => [1, 2, 3].map(() => word('um', 40, random)).join(' ');

/** The cheap model's confidence tells, on a scale that is no probability, and the strong model errs too. */
export const tellingConfidence: Source = (random) => {
  const ease = random();
  const more = { strongGood: random() < 0.8 + 0.2 * ease, cheapConfidence: Math.log(ease) };
  return { text: 'same', sampled: outcome(random() < 0.35 + 0.65 * ease, more) };
};

/** Four texts in ten have a word that marks them as hard. */
export const tellingText: Source = (random) => {
  const hard = random() < 0.4;
  const text = `${word(hard ? 'knot' : 'bow', 4, random)} ${filler(random)}`;
  return { text, sampled: outcome(random() < (hard ? 0.4 : 0.99)) };
};

/** A word gives the label away, except in one text in five, which could be either of two. */
export const tellingLabel: Source = (random) => {
  const vague = random() < 0.2;
  const label = (vague ? ['oak', 'elm'] : ['oak', 'elm', 'fir', 'yew'])[Math.floor(random() * (vague ? 2 : 4))] ?? '';
  const text = `${word(vague ? 'tree' : label, 5, random)} ${filler(random)}`;
  return { text, label, sampled: outcome(random() < 0.3) };
};

export function tryOut(policy: LearnedPolicy, rows: Row[]) {
  let [good, strongGood, cost, free] = [0, 0, 0, 0];
  for (const { text, label, sampled } of rows) {
    const decision = decide(policy, text);
    strongGood += Number(sampled.strongGood);
    if (decision.to === 'local') {
      good += Number(decision.label === label);
      free++;
      continue;
    }
    const accepted =
      decision.to === 'cheap' && (sampled.cheapConfidence ?? -Infinity) >= (decision.escalateBelow ?? -Infinity);
    good += Number(accepted ? sampled.cheapGood : sampled.strongGood);
    cost += (decision.to === 'cheap' ? sampled.cheapCost : 0) + (accepted ? 0 : sampled.strongCost);
  }
  return { quality: good / strongGood, cost: cost / rows.length, free: free / rows.length };
}
