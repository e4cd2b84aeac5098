// Multinomial logistic regression by stochastic gradient descent.
import type { LabelModel } from '../core/learned.js';
import { softmax } from '../router/learned/score.js';
import { type Column, type Corpus, type Row, spaceOf, type Vector } from './corpus.js';
import { rounded, sum } from './numbers.js';
import { type Random, shuffled } from './random.js';

const MOST_COLUMNS = 40_000;
const MOST_WEIGHTS_IN_MEMORY = 4_000_000;
const MOST_WEIGHTS_SAVED = 150_000;
/** Multiplications for one model: passes over the rows are cut to fit, down to two. */
const WORK = 1e9;
const MOST_PASSES = 8;
const FIRST_STEP = 4;
/** Labels that a row barely bears on are not updated, which saves most of the work. */
const LEAST_ERROR = 0.005;

export interface Lesson {
  vector: Vector;
  label: string;
}

interface Weights {
  bias: Float64Array;
  /** Column by column, one for each label. */
  table: Float32Array;
}

export function trainLabelModel(corpus: Corpus, lessons: Lesson[], random: Random): LabelModel {
  const steps = training(corpus, lessons, random);
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

/** The same, a lesson at a time, for a caller that has other work to keep going. */
export function* training(corpus: Corpus, lessons: Lesson[], random: Random): Generator<void, LabelModel> {
  const labels = [...new Set(lessons.map(({ label }) => label))].sort();
  const indexOf = new Map(labels.map((label, index) => [label, index]));
  const mostColumns = Math.min(MOST_COLUMNS, Math.floor(MOST_WEIGHTS_IN_MEMORY / labels.length));
  const space = spaceOf(
    corpus,
    lessons.map(({ vector }) => vector),
    mostColumns,
  );
  const rows = lessons.map(({ vector, label }) => ({ row: space.rowOf(vector), label: indexOf.get(label) ?? 0 }));
  const weights = {
    bias: new Float64Array(labels.length),
    table: new Float32Array(space.columns.length * labels.length),
  };

  const workPerPass = labels.length * sum(rows, ({ row }) => row.columns.length);
  const passes = Math.max(2, Math.min(MOST_PASSES, Math.floor(WORK / workPerPass)));
  const steps = passes * rows.length;
  let left = steps;
  for (let pass = 0; pass < passes; pass++) {
    for (const { row, label } of shuffled(rows, random)) {
      learn(weights, row, label, (FIRST_STEP * left--) / steps);
      yield;
    }
  }
  return {
    labels,
    bias: Array.from(weights.bias, (bias) => rounded(bias, 2)),
    weights: pruned(weights.table, space.columns, labels.length),
  };
}

function learn({ bias, table }: Weights, { columns, values }: Row, right: number, step: number): void {
  const labels = bias.length;
  const scores = bias.slice();
  for (let at = 0; at < columns.length; at++) {
    const start = (columns[at] ?? 0) * labels;
    const value = values[at] ?? 0;
    for (let label = 0; label < labels; label++)
      scores[label] = (scores[label] ?? 0) + value * (table[start + label] ?? 0);
  }
  softmax(scores);
  for (let label = 0; label < labels; label++) {
    const error = (label === right ? 1 : 0) - (scores[label] ?? 0);
    if (Math.abs(error) < LEAST_ERROR) continue;
    // Every row moves the bias, so it takes smaller steps.
    bias[label] = (bias[label] ?? 0) + (step * error) / 50;
    for (let at = 0; at < columns.length; at++) {
      const cell = (columns[at] ?? 0) * labels + label;
      table[cell] = (table[cell] ?? 0) + step * error * (values[at] ?? 0);
    }
  }
}

/** Keeps the weights that move the most scores the furthest. */
function pruned(table: Float32Array, columns: Column[], labels: number): LabelModel['weights'] {
  const reach = columns.map(({ rows, scale }) => scale * Math.sqrt(rows));
  const effects = table.map((weight, cell) => Math.abs(weight) * (reach[Math.floor(cell / labels)] ?? 0));
  const least =
    effects
      .filter((effect) => effect > 0)
      .sort()
      .at(-MOST_WEIGHTS_SAVED) ?? 0;
  const entries = columns.flatMap(({ name, scale }, column) => {
    const pairs: string[] = [];
    for (let label = 0; label < labels; label++) {
      const cell = column * labels + label;
      const weight = (effects[cell] ?? 0) < least ? 0 : rounded((table[cell] ?? 0) * scale, 2);
      if (weight !== 0) pairs.push(`${label}:${weight}`);
    }
    return pairs.length === 0 ? [] : [[name, pairs.join(' ')] as const];
  });
  return Object.fromEntries(entries.sort(([a], [b]) => (a < b ? -1 : 1)));
}
