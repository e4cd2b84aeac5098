// The local classifier, and its guesses on the sampled rows.
import type { LabelModel } from '../core/learned.js';
import { type Guess, guessLabel } from '../router/learned/score.js';
import { Corpus } from './corpus.js';
import { trainLabelModel } from './logistic.js';
import { countBy, mean, sum } from './numbers.js';
import { type Random, shuffled } from './random.js';
import type { Confusion, Example, SampledExample } from './types.js';

const LEAST_LESSONS = 20;
export const MOST_LESSONS = 20_000;
export const MOST_LABELS = 500;
/** Each model goes without one part of the lessons. Where training is slow, the parts are fewer and larger. */
const PARTS = { quick: 8, slow: 4 };
const SLOW_ABOVE_FEATURES = 500_000;
const TRIAL_LESSONS = 1500;
const TRIAL_QUESTIONS = 600;
const MOST_CONFUSIONS = 10;

type Labelled = Example & { label: string };

export interface Local {
  model: LabelModel;
  taught: number;
  /** For each sampled row, the guess of a model that was not taught it. */
  unseen: Guess[];
  /** For each sampled row, the guess of `model`. */
  final: Guess[];
}

/** Undefined where there are too few labels, or the text does not tell them. */
export function fitLocal(sample: SampledExample[], others: Example[], random: Random): Local | undefined {
  const teachers = chooseTeachers(sample, others, random);
  if (teachers.length < LEAST_LESSONS || failsTrial(teachers, random)) return undefined;

  const corpus = new Corpus(true);
  const lessons = teachers.map((example) => ({ example, label: example.label, vector: corpus.read(example.text) }));
  const parts = PARTS[sum(lessons, ({ vector }) => vector.ids.length) > SLOW_ABOVE_FEATURES ? 'slow' : 'quick'];
  const folds = Math.min(parts, Math.ceil((parts * sample.length) / lessons.length));
  const foldOf = new Map<Example, number>(sample.map((example, index) => [example, index % folds]));
  const trainWithout = (fold: number) =>
    trainLabelModel(
      corpus,
      lessons.filter(({ example }) => foldOf.get(example) !== fold),
      random,
    );

  // A model taught every row would be surer of itself than those that set the threshold, so one of them is kept.
  const model = trainWithout(0);
  const final = sample.map(({ text }) => guessLabel(model, text));
  const unseen = [...final];
  for (let fold = 1; fold < folds; fold++) {
    const blind = trainWithout(fold);
    sample.forEach(({ text }, index) => {
      if (index % folds === fold) unseen[index] = guessLabel(blind, text);
    });
  }
  return isUseful(sample, unseen) ? { model, taught: lessons.length, unseen, final } : undefined;
}

export function confusionsOf(sample: Example[], guesses: Guess[]): Confusion[] {
  const confusions = new Map<string, Confusion>();
  sample.forEach(({ label }, index) => {
    const mistakenFor = guesses[index]?.label;
    if (label === undefined || mistakenFor === undefined || label === mistakenFor) return;
    const key = JSON.stringify([label, mistakenFor]);
    confusions.set(key, { label, mistakenFor, count: (confusions.get(key)?.count ?? 0) + 1 });
  });
  return [...confusions.values()].sort((a, b) => b.count - a.count).slice(0, MOST_CONFUSIONS);
}

function chooseTeachers(sample: Example[], others: Example[], random: Random): Labelled[] {
  // An earlier batch may have held the sampled rows themselves, and would give their answers away.
  const sampledTexts = new Set(sample.map(({ text }) => text));
  const fair = others.filter(({ teachOnly, text }) => !(teachOnly && sampledTexts.has(text)));
  const labelled = [...sample, ...fair].filter((example): example is Labelled => example.label !== undefined);
  const chosen = shuffled(labelled, random).slice(0, MOST_LESSONS);
  const commonest = [...countBy(chosen, ({ label }) => label)].sort(([, a], [, b]) => b - a).slice(0, MOST_LABELS);
  const known = new Map(commonest);
  return chosen.filter(({ label }) => known.has(label));
}

/** A small model first, where the full one would take long. */
function failsTrial(teachers: Labelled[], random: Random): boolean {
  if (teachers.length < 2 * TRIAL_LESSONS) return false;
  const corpus = new Corpus(true);
  const lessons = teachers.slice(0, TRIAL_LESSONS).map(({ text, label }) => ({ label, vector: corpus.read(text) }));
  const model = trainLabelModel(corpus, lessons, random);
  const questions = teachers.slice(-TRIAL_QUESTIONS);
  return !isUseful(
    questions,
    questions.map(({ text }) => guessLabel(model, text)),
  );
}

/** Whether the surest quarter of the guesses are nearly all right, or clearly beat naming the commonest label. */
function isUseful(examples: Example[], guesses: Guess[]): boolean {
  const surest = guesses
    .map(({ label, confidence }, index) => ({ confidence, right: label === examples[index]?.label }))
    .sort((a, b) => b.confidence - a.confidence)
    .slice(0, Math.ceil(guesses.length / 4));
  const accuracy = mean(surest, ({ right }) => Number(right));
  const counts = [...countBy(examples, ({ label }) => label).values()];
  const chance = counts.reduce((most, count) => Math.max(most, count), 0) / examples.length;
  return accuracy >= 0.9 || accuracy > chance + 2.5 * Math.sqrt((chance * (1 - chance)) / surest.length);
}
