// What to spend on next. These choices decide the bill, and none of them bears on the guarantee.
import type { Nanos } from '../core/money.js';
import { mostFound } from '../learn/exact.js';
import { mean, sum } from '../learn/numbers.js';
import type { Case } from './cases.js';
import { type Guess, type Guesses, guessAll } from './guess.js';
import type { Pause } from './pause.js';
import { CONFIDENCE, type Progress } from './records.js';

const LEAST_ROWS = 100;
/** The random sample that both models answer. Its first part shows how the cheap model's confidence can be told. */
const SAMPLE = { share: 0.04, first: 25, least: 100, most: 1000 };
/** Each round adds this share to the strong answers. At the Batch API a round can take a day, so they are fewer. */
const ROUNDS = { realTime: { growth: 0.35, most: 12 }, batched: { growth: 1.5, most: 3 } };
const LEAST_ROUND = 50;
const RATES = [0.002, 0.004, 0.007, 0.01, 0.015, 0.02, 0.03, 0.04, 0.05, 0.07, 0.1, 0.14, 0.2, 0.3, 0.4, 0.5];
/** No guess is taken to be surer than this. */
const LEAST_RISK = 0.002;

export interface Situation {
  cases: Case[];
  progress: Progress;
  share: number;
  canWrite: boolean;
  isBatched: boolean;
}

export type Plan = (
  | { ask: 'both' | 'cheap' | 'strong'; cases: Case[] }
  /** Learning is over. The surest come first, and those that are left out go to the strong model. */
  | { ranked: { of: Case; key: string }[]; rate: number; allowed: number }
) & {
  /** What the rows that wait are likely to cost, and all rows on the strong model alone. */
  forecast?: { rest: Nanos; allStrong: Nanos };
};

const rowsIn = (cases: Case[]): number => sum(cases, ({ held }) => held.length);

/** How many of the rows go to both models. 0 where they are too few to learn from. */
export const sampleSize = (rows: number): number =>
  rows < LEAST_ROWS ? 0 : Math.min(SAMPLE.most, rows / 4, Math.max(SAMPLE.least, SAMPLE.share * rows));

export async function plan({ cases, progress, share, canWrite, isBatched }: Situation, pause: Pause): Promise<Plan> {
  const open = cases.filter(({ held }) => held.length > 0);
  const covered = rowsIn(open) + sum(cases, ({ succeeded }) => succeeded.length);
  // 1 - 0.9 is a little under 0.1.
  const allowed = Math.floor((1 - share) * covered + 1e-9);
  const allStrong = { ranked: [], rate: 0, allowed };
  await pause();
  const checks = RATES.map((rate) => ({ rate, found: mostFound(allowed, { rate, confidence: CONFIDENCE }) })).filter(
    ({ found }) => found >= 0,
  );
  const size = sampleSize(cases.length);
  if (size === 0 || checks.length === 0) return allStrong;

  for (const end of [SAMPLE.first, size]) {
    const due = cases.slice(0, end).filter(({ held }) => held.length > 0);
    if (due.length > 0) return { ask: 'both', cases: due };
  }
  const taught = cases.filter(({ strong }) => strong);
  if (taught.length < SAMPLE.first || open.length === 0) return allStrong;

  const guesses = await guessAll(cases, canWrite, pause);
  const guessOf = (each: Case, kind: keyof Guesses): Guess => guesses.get(each)?.[kind] ?? { risk: 1 };
  const strongCost = mean(taught, ({ strong }) => strong?.cost ?? 0);
  const ranked: (Guess & { of: Case; rows: number })[] = [];
  for (const of of open) {
    const { key, risk } = guessOf(of, 'best');
    ranked.push({ of, key, risk, rows: of.held.length });
    await pause();
  }
  ranked.sort((a, b) => a.risk - b.risk);
  const now = await outlook(ranked, checks, pause);
  const { growth, most } = ROUNDS[isBatched ? 'batched' : 'realTime'];
  const step = Math.max(LEAST_ROUND, Math.round(growth * taught.length));
  const forecastOf = (rest: Nanos) => ({ rest, allStrong: cases.length * strongCost });
  // Duplicates count towards the target, and cost nothing.
  const rowCost = (strongCost * open.length) / rowsIn(open);
  let forecast = forecastOf(now.strong * rowCost);

  const sample = cases.filter((each) => each.isSampled && guesses.has(each));
  if (!progress.hasAskedCheap && sample.length > 0) {
    // Only the sample shows what the cheap model adds, so both ways are judged on that.
    const needsCheap = (each: Case): boolean => guessOf(each, 'alone').risk > (1 - share) / 5;
    const on = (kindOf: (each: Case) => keyof Guesses) => {
      const risks = sample.map((each) => ({ ...guessOf(each, kindOf(each)), rows: covered / sample.length }));
      return outlook(
        risks.sort((a, b) => a.risk - b.risk),
        checks,
        pause,
      );
    };
    const [without, withCheap] = [await on(() => 'alone'), await on((each) => (needsCheap(each) ? 'best' : 'alone'))];
    const needy = open.filter((each) => !each.cheap && needsCheap(each));
    const price = needy.length * mean(sample, ({ cheap }) => cheap?.cost ?? 0);
    const spared = Math.min(without.strong - withCheap.strong, now.strong) * rowCost;
    if (needy.length > 0 && spared > price) {
      forecast = forecastOf(forecast.rest - spared + price);
      // The classifier may yet do without it, so it waits until learning has cost as much, or has no more to do.
      const hasLearned = taught.length + step > withCheap.beyond || progress.rounds >= most - 1;
      if (!canWrite || hasLearned || taught.length * strongCost >= price)
        return { ask: 'cheap', cases: needy, forecast };
    }
  }

  // The rows beyond the likely cut would go to the strong model anyway, so learning from them is free.
  const count = Math.min(step, Math.floor(now.beyond / 2));
  if (progress.rounds < most && count >= Math.max(LEAST_ROUND, step / 4))
    return { ask: 'strong', cases: ranked.slice(-count).map(({ of }) => of), forecast };
  const guessed = ranked.flatMap(({ of, key }) => (key === undefined ? [] : { of, key }));
  return { ranked: guessed, rate: now.rate, allowed, forecast };
}

/** The rate of checking that should leave the fewest rows to the strong model: `beyond` the cut, and in all. */
async function outlook(ranked: (Guess & { rows: number })[], checks: { rate: number; found: number }[], pause: Pause) {
  const total = sum(ranked, ({ rows }) => rows);
  const rowsWithin = (mistakes: number): number => {
    let [left, within] = [mistakes, 0];
    for (const { key, risk, rows } of ranked) {
      left -= rows * Math.max(LEAST_RISK, risk);
      if (left < 0 || key === undefined) break;
      within += rows;
    }
    return within;
  };
  const outlooks = [];
  for (const { rate, found } of checks) {
    await pause();
    // With bad, middling and good luck in the draw.
    const standing = mean([-1.2, 0, 1.2], (luck) => rowsWithin((found + 1 + luck * Math.sqrt(found + 1)) / rate));
    outlooks.push({ rate, beyond: total - standing, strong: total - standing * (1 - rate) });
  }
  return outlooks.reduce((best, each) => (each.strong < best.strong ? each : best));
}
