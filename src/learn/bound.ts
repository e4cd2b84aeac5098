// A one-sided score test for the ratio of two paired proportions, with a continuity correction.
import { bisect } from './numbers.js';

/** Rows by who answered well: the policy and the strong model, only one of them, or neither. */
export interface Tally {
  both: number;
  gained: number;
  lost: number;
  neither: number;
}

export function qualityOf({ both, gained, lost }: Tally): number {
  return both + lost === 0 ? 1 : (both + gained) / (both + lost);
}

/** Whether the tally is too good to have come from a policy whose quality is under the target. */
export function showsTarget(tally: Tally, target: number, confidence: number): boolean {
  const surplus = tally.both * (1 - target) + tally.gained - tally.lost * target;
  if (surplus <= 0.5 || tally.both + tally.lost === 0) return false;
  return normalBelow((surplus - 0.5) / Math.sqrt(varianceAtTarget(tally, target))) >= confidence;
}

export function lowerBound(tally: Tally, confidence: number): number {
  return bisect(0, qualityOf(tally), (target) => showsTarget(tally, target, confidence));
}

/** How many rows like these would show the target; undefined if no likely number would. */
export function rowsToShow(tally: Tally, target: number, confidence: number): number | undefined {
  const { both, gained, lost, neither } = tally;
  const tooFew = (times: number) =>
    !showsTarget({ both: both * times, gained: gained * times, lost: lost * times, neither }, target, confidence);
  const mostTimes = 10_000;
  return tooFew(mostTimes) ? undefined : Math.ceil(bisect(0, mostTimes, tooFew) * (both + gained + lost + neither));
}

/**
 * The variance of the surplus under the likeliest policy that only just meets the target.
 * Unlike the sample's own variance, it allows for losses that a small sample happened not to contain.
 */
function varianceAtTarget({ both, gained, lost }: Tally, target: number): number {
  // That policy's counts are the observed ones over (1 + tilt × a row's surplus), at the tilt that leaves no surplus.
  const kept = (tilt: number) => ({
    both: both / (1 + tilt * (1 - target)),
    gained: gained / (1 + tilt),
  });
  const tilt = bisect(0, 1 / target, (tilt) => {
    const counts = kept(tilt);
    return counts.both * (1 - target) + counts.gained > (lost * target) / (1 - tilt * target);
  });
  const counts = kept(tilt);
  const lostAtTarget = (counts.both * (1 - target) + counts.gained) / target;
  return counts.both * (1 - target) ** 2 + counts.gained + lostAtTarget * target ** 2;
}

/** The standard normal distribution function for z of 0 or more (Abramowitz and Stegun, 26.2.17). */
function normalBelow(z: number): number {
  const t = 1 / (1 + 0.2316419 * z);
  const series = t * (0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))));
  return 1 - (series * Math.exp((-z * z) / 2)) / Math.sqrt(2 * Math.PI);
}
