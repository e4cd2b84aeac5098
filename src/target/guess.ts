// What the strong model would say to a row, and how likely that guess is to be wrong. No promise rests on this file.
import { chancesOf, fitChoice, type Options } from '../learn/choice.js';
import { Corpus } from '../learn/corpus.js';
import { MOST_LABELS, MOST_LESSONS } from '../learn/local.js';
import { type Lesson, training } from '../learn/logistic.js';
import { fitNearness } from '../learn/meaning.js';
import { countBy, sum } from '../learn/numbers.js';
import { seededRandom } from '../learn/random.js';
import { labelChances } from '../router/learned/score.js';
import { groupBy } from '../util/group.js';
import type { Pause } from './pause.js';

const FOLDS = 3;
const MOST_WEIGHED = 4000;
const LEAST_CHANCE = 1e-5;

/** Answers are known by their `answerKey`. */
export interface Evidence {
  text: string;
  vector?: Int8Array;
  /** No key if the cheap model failed. */
  cheap?: { key?: string; confidence?: number };
  strong?: { key: string };
}

export interface Guess {
  /** Absent where there is no answer to give. */
  key?: string;
  risk: number;
}

/** `alone` goes without the cheap model's answer, and `best` with it where there is one. */
export type Guesses = Record<'alone' | 'best', Guess>;

/** The answers on offer, and their signs. One more option, the last, is that none of them is right. */
interface Offer {
  keys: string[];
  options: Options;
}
type Offers = { alone: Offer; withCheap?: Offer };

/**
 * For every case that the strong model has not answered, and for those that it has as if it had not. Without `canWrite`
 * the classifiers only judge the cheap model's answer, and offer none of their own.
 */
export async function guessAll<Case extends Evidence>(
  cases: Case[],
  canWrite: boolean,
  pause: Pause,
): Promise<Map<Case, Guesses>> {
  const corpus = new Corpus(true);
  const lessons: (Lesson & { of: Case })[] = [];
  for (const each of cases) {
    if (!each.strong || lessons.length === MOST_LESSONS) continue;
    lessons.push({ of: each, label: each.strong.key, vector: corpus.read(each.text) });
    await pause();
  }

  const unseen = new Map<Case, Offers>();
  const weighed = lessons.slice(0, MOST_WEIGHED);
  for (let fold = 0; fold < FOLDS; fold++) {
    const others = lessons.filter((_, index) => index >= weighed.length || index % FOLDS !== fold);
    const offersFor = await classifiers(corpus, others, canWrite, pause);
    for (const { of } of weighed.filter((_, index) => index % FOLDS === fold)) {
      unseen.set(of, offersFor(of));
      await pause();
    }
  }
  const weightsFor = (kind: keyof Offers): number[] =>
    fitChoice(
      [...unseen].flatMap(([{ strong }, { [kind]: offer }]) => {
        const right = offer?.keys.indexOf(strong?.key ?? '') ?? -1;
        return offer ? { options: offer.options, right: right < 0 ? offer.keys.length : right } : [];
      }),
    );
  const aloneWeights = weightsFor('alone');
  await pause();
  const cheapWeights = weightsFor('withCheap');
  const guessesFrom = (offers: Offers): Guesses => {
    const alone = pick(offers.alone, aloneWeights);
    return { alone, best: offers.withCheap && cheapWeights.length > 0 ? pick(offers.withCheap, cheapWeights) : alone };
  };

  const guesses = new Map([...unseen].map(([each, offers]) => [each, guessesFrom(offers)]));
  const offersFor = await classifiers(corpus, lessons, canWrite, pause);
  for (const each of cases) {
    if (!each.strong) guesses.set(each, guessesFrom(offersFor(each)));
    await pause();
  }
  return guesses;
}

function pick({ keys, options }: Offer, weights: number[]): Guess {
  const chances = chancesOf(weights, options).slice(0, keys.length);
  const best = indexOfMost(chances);
  return { key: keys[best], risk: 1 - (chances[best] ?? 0) };
}

/** Trains the classifier of words, and that of meaning if there are vectors. */
async function classifiers(
  corpus: Corpus,
  given: (Lesson & { of: Evidence })[],
  canWrite: boolean,
  pause: Pause,
): Promise<(evidence: Evidence) => Offers> {
  const commonest = [...countBy(given, ({ label }) => label)].sort(([, a], [, b]) => b - a).slice(0, MOST_LABELS);
  const known = new Map(commonest);
  const lessons = given.filter(({ label }) => known.has(label));
  const steps = training(corpus, lessons, seededRandom(1));
  let step = steps.next();
  for (; !step.done; step = steps.next()) await pause();
  const model = step.value;
  const { labels } = model;
  const indexOf = new Map(labels.map((label, index) => [label, index]));
  const byLabel = groupBy(lessons, ({ label }) => label);
  const nearnessOf = fitNearness(labels.map((label) => byLabel.get(label)?.flatMap(({ of }) => of.vector ?? []) ?? []));

  return ({ text, vector, cheap }) => {
    const chances = labelChances(model, text);
    const nearness = vector ? nearnessOf(vector) : [];
    const own = canWrite ? [chances, nearness].flatMap((scores) => labels[indexOfMost(scores)] ?? []) : [];
    const offer = (told: Evidence['cheap']): Offer => {
      const keys = [...new Set(told?.key === undefined ? own : [...own, told.key])];
      const places = keys.map((key) => indexOf.get(key) ?? -1);
      const sureness = told?.confidence === undefined ? 0 : logOdds(told.confidence) / 4;
      const options = places.map((place, option) => {
        const isCheap = Number(keys[option] === told?.key);
        const [words, meaning] = [logOf(chances[place] ?? 0), 10 * (nearness[place] ?? 0)];
        const isUnstated = Number(told?.confidence === undefined);
        return [words, meaning, isCheap, isCheap * sureness, isCheap * isUnstated, isCheap * words, 0, 0];
      });
      const rest = logOf(1 - sum(places, (place) => chances[place] ?? 0));
      const nextNearest = Math.max(0, ...nearness.filter((_, place) => !places.includes(place)));
      return { keys, options: [...options, [rest, 10 * nextNearest, 0, 0, 0, 0, 1, rest]] };
    };
    return { alone: offer(undefined), withCheap: cheap?.key === undefined ? undefined : offer(cheap) };
  };
}

const logOf = (chance: number): number => Math.log(Math.max(LEAST_CHANCE, chance));
const logOdds = (chance: number): number => logOf(chance) - logOf(1 - chance);

/** -1 if there are no values. */
function indexOfMost(values: ArrayLike<number>): number {
  let best = values.length > 0 ? 0 : -1;
  for (let at = 1; at < values.length; at++) if ((values[at] ?? 0) > (values[best] ?? 0)) best = at;
  return best;
}
