import { expect, test } from 'vitest';
import { cutOff, mostFound } from '../../src/learn/exact.js';
import { type Random, seededRandom } from '../../src/learn/random.js';
import type { Case } from '../../src/target/cases.js';
import { plan } from '../../src/target/plan.js';
import type { Progress } from '../../src/target/records.js';

const confidence = 0.95;
const route = { model: '', modelId: '', pipeline: '', reason: '' };

/** `wrong` is by place in the ranking. Gives the mistakes that stand, and the most that the cut admits to. */
function prove(wrong: boolean[], isDrawn: boolean[], allowed: number, rate: number) {
  const found = wrong.flatMap((isWrong, place) => (isWrong && isDrawn[place] ? place : []));
  const { standing, mostMissed } = cutOff(wrong.length, found, allowed, { rate, confidence });
  const kept = wrong.filter((_, place) => place < standing && !isDrawn[place]);
  return { missed: kept.filter(Boolean).length, mostMissed, kept: kept.length };
}

test('over every possible draw, the bound fails with a chance of at most 5%, and is not needlessly safe', () => {
  const [rate, allowed] = [0.5, 8];
  const chances = [5, 8, 9, 10, 11, 12].map((mistakes) => {
    const wrong = Array.from({ length: mistakes }, () => true);
    let failures = 0;
    for (let draw = 0; draw < 2 ** mistakes; draw++) {
      const isDrawn = wrong.map((_, place) => Boolean((draw >> place) & 1));
      const { missed, mostMissed } = prove(wrong, isDrawn, allowed, rate);
      if (missed > Math.min(mostMissed, allowed)) failures++;
    }
    return failures / 2 ** mistakes;
  });
  expect(Math.max(...chances)).toBeLessThanOrEqual(0.05);
  expect(Math.max(...chances)).toBeGreaterThan(0.03);
});

test('a check that is too thin proves nothing, and one of a million rows is still exact', () => {
  // 0.95 to the 58th is just over 5%, and to the 59th just under.
  expect([57, 58].map((allowed) => mostFound(allowed, { rate: 0.05, confidence }))).toEqual([-1, 0]);
  expect(cutOff(100, [], 57, { rate: 0.05, confidence }).standing).toBe(0);
  // By the normal curve: 50,001 less 1.645 times the root of 100,000.
  expect(Math.abs(mostFound(50_000, { rate: 0.5, confidence }) - 49_481)).toBeLessThan(3);
});

test.each<[string, (place: number) => boolean]>([
  ['one mistake too many', (place) => place % 19 === 0 && place < 19 * 51],
  ['twice too many', (place) => place % 10 === 0],
  ['the mistakes ranked as the surest', (place) => place < 300],
  ['the mistakes ranked last', (place) => place >= 700],
])('with %s, the target is missed in at most one in 20 of 1,500 seeds', (_, isWrong) => {
  const wrong = Array.from({ length: 1000 }, (_, place) => isWrong(place));
  let [misses, overstated] = [0, 0];
  for (let seed = 0; seed < 1500; seed++) {
    const random = seededRandom(seed);
    const isDrawn = wrong.map(() => random() < 0.15);
    const { missed, mostMissed } = prove(wrong, isDrawn, 50, 0.15);
    if (missed > 50) misses++;
    if (missed > mostMissed) overstated++;
  }
  expect(misses / 1500).toBeLessThanOrEqual(0.05);
  // The reported bound uses all of its 5%, so this allows for two standard errors of the simulation.
  expect(overstated / 1500).toBeLessThanOrEqual(0.061);
});

/** Plays every round on 500 rows whose cheap answers are right 85% of the time, with a confidence that tells a little. */
async function playBatch(random: Random) {
  const truth = new Map<Case, { right: string; said: string; confidence: number }>();
  for (let row = 1; row <= 500; row++) {
    const isRight = random() < 0.85;
    const [right, other] = random() < 0.5 ? ['yes', 'no'] : ['no', 'yes'];
    truth.set(
      { text: '', held: [{ row, epoch: 0 }], succeeded: [] },
      { right, said: isRight ? right : other, confidence: random() ** (isRight ? 0.5 : 1) },
    );
  }
  const progress: Progress = { rounds: 0 };
  for (;;) {
    const situation = { cases: [...truth.keys()], progress, share: 0.9, canWrite: false, isBatched: false };
    const next = await plan(situation, () => undefined);
    if ('ranked' in next) {
      const wrong = next.ranked.map(({ of, key }) => key !== truth.get(of)?.right);
      return prove(
        wrong,
        wrong.map(() => random() < next.rate),
        next.allowed,
        next.rate,
      );
    }
    for (const each of next.cases) {
      const { right = '', said, confidence } = truth.get(each) ?? {};
      if (next.ask !== 'strong') each.cheap = { key: said, confidence, row: 0, cost: 1 };
      if (next.ask === 'cheap') continue;
      const strong = { key: right, output: right, route, cost: 20 };
      Object.assign(each, { strong, held: [], succeeded: [0], isSampled: next.ask === 'both' || undefined });
    }
    if (next.ask === 'cheap') progress.hasAskedCheap = true;
    if (next.ask === 'strong') progress.rounds++;
  }
}

test('with the rounds and their stopping rule, the target is missed in at most 5% of seeds', async () => {
  const seeds = 60;
  const batches = [];
  for (let seed = 0; seed < seeds; seed++) batches.push(await playBatch(seededRandom(seed)));
  expect(batches.filter(({ missed }) => missed > 50).length / seeds).toBeLessThanOrEqual(0.05);
  // Or sending every row to the strong model would pass.
  expect(batches.reduce((sum, { kept }) => sum + kept, 0) / seeds).toBeGreaterThan(150);
});
