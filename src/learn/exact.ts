// An exact bound on the mistakes that a random check misses. docs/target.md gives the reasoning.
import { bisect } from './numbers.js';

/** Each row is checked with the chance `rate`, by itself. */
export interface Check {
  rate: number;
  confidence: number;
}

/** Whether a check could plausibly find only `found` mistakes, and pass over more than `missed`. */
function mayMissMore(missed: number, found: number, { rate, confidence }: Check): boolean {
  const mistakes = missed + 1 + found;
  // The binomial's terms, by their logarithms, since the first can be too small for a double.
  let term = mistakes * Math.log1p(-rate);
  let chance = 0;
  for (let count = 0; count <= found; count++) {
    chance += Math.exp(term);
    term += Math.log(((mistakes - count) * rate) / ((count + 1) * (1 - rate)));
  }
  return chance > 1 - confidence;
}

/** The least whole number from 0 to `most` at which `holds` is false, given that it is true only below that. */
const firstFailing = (most: number, holds: (value: number) => boolean): number =>
  holds(0) ? Math.floor(bisect(0, most, (value) => holds(Math.floor(value)))) + 1 : 0;

/** How many mistakes a check may find and still show that it missed at most `allowed`; -1 if it can never show that. */
export function mostFound(allowed: number, check: Check): number {
  const beyond = ((allowed + 1) * check.rate) / (1 - check.rate) + 1;
  return firstFailing(beyond, (found) => !mayMissMore(allowed, found, check)) - 1;
}

/**
 * Goes through the rows, the surest first, and stops before the mistake that is one too many. `found` are the places of
 * the mistakes that the check found, in rising order. Says how many rows stand, and at most how many of those are wrong.
 */
export function cutOff(
  rows: number,
  found: number[],
  allowed: number,
  check: Check,
): { standing: number; mostMissed: number } {
  const most = mostFound(allowed, check);
  if (most < 0) return { standing: 0, mostMissed: 0 };
  const passed = Math.min(most, found.length);
  return {
    standing: found[most] ?? rows,
    mostMissed: firstFailing(allowed + 1, (missed) => mayMissMore(missed, passed, check)),
  };
}
