// Every interval here is a 95% one.

import { mean } from '../learn/numbers.js';

export interface Interval {
  low: number;
  high: number;
}

const Z = 1.96;
/** Student's t for 1 to 5 degrees of freedom, where the series below is too low. */
const SMALL_T = [12.706, 4.303, 3.182, 2.776, 2.571];

/** By nearest rank; null if there are no values. */
export function percentile(values: number[], share: number): number | null {
  return values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1] ?? null;
}

/** Wilson's interval, which stays honest near 0 and 100%. */
export function shareInterval(hits: number, count: number): Interval {
  const middle = (hits + Z ** 2 / 2) / (count + Z ** 2);
  const reach = (Z * Math.sqrt((hits * (count - hits)) / count + Z ** 2 / 4)) / (count + Z ** 2);
  return { low: hits === 0 ? 0 : middle - reach, high: hits === count ? 1 : middle + reach };
}

/** For the lead of one over another on the same rows, from the rows that just one got right (Agresti and Min, 2005). */
export function leadInterval(onlyOne: number, onlyOther: number, count: number): Interval {
  const [lead, split, size] = [onlyOne - onlyOther, onlyOne + onlyOther + 1, count + 2];
  const reach = Z * Math.sqrt(split - lead ** 2 / size);
  // Where the two hardly ever differ, that alone would promise more than so few rows can show.
  const high = Math.max((lead + reach) / size, shareInterval(onlyOne, count).high - onlyOther / count);
  return { low: Math.max(-1, (lead - reach) / size), high: Math.min(1, high) };
}

/** For the sum over `count` rows of a figure that is never negative, from a sample out of `population` rows. */
export function totalInterval(sample: number[], count: number, population = count): Interval {
  const [size, average] = [sample.length, mean(sample, Number)];
  const freedom = Math.max(1, size - 1);
  const variance = sample.reduce((sum, value) => sum + (value - average) ** 2, 0) / freedom;
  const t = SMALL_T[freedom - 1] ?? Z + 2.372 / freedom + 2.823 / freedom ** 2 + 2.556 / freedom ** 3;
  const reach = t * Math.sqrt((variance / size) * Math.max(0, 1 - size / population));
  const certain = population === count ? average * size : 0;
  return { low: Math.max(certain, (average - reach) * count), high: (average + reach) * count };
}
