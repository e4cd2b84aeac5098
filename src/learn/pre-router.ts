// The pre-router, and its estimates on the sampled rows.
import type { RiskModel } from '../core/learned.js';
import { riskOf } from '../router/learned/score.js';
import { Corpus, spaceOf, type Vector } from './corpus.js';
import { correlationZ, mean, rounded, sum } from './numbers.js';
import { predict, ridge } from './ridge.js';
import type { SampledExample } from './types.js';

const LEAST_ROWS = 50;
const FOLDS = 10;
/** Above this many features over all rows, half as many folds are used. */
const LARGE = 1_500_000;
const LEAST_TELLING_Z = 3;
const MOST_COLUMNS = 30_000;
const PENALTIES = [1, 4, 16];

export interface PreRouter {
  model: RiskModel;
  /** Whether its risks follow the losses of unseen rows more closely than chance would. */
  tells: boolean;
  /** For each sampled row, the risk by a model that was not taught it. */
  unseen: number[];
  /** For each sampled row, the risk by `model`. */
  final: number[];
}

interface Lesson {
  vector: Vector;
  loss: number;
}

/** Undefined where the rows are too few, or nothing tells them apart. */
export function fitPreRouter(sample: SampledExample[]): PreRouter | undefined {
  if (sample.length < LEAST_ROWS) return undefined;
  const corpus = new Corpus(false);
  const lessons = sample.map(({ text, sampled }) => ({
    vector: corpus.read(text),
    loss: Number(sampled.strongGood) - Number(sampled.cheapGood),
  }));
  const { penalty, risks } = crossValidate(corpus, lessons);
  const { space, bias, solve } = prepare(corpus, lessons);
  const weights = solve(penalty);
  const entries = space.columns
    .map(({ name, scale }, column) => [name, rounded((weights[column] ?? 0) * scale, 4)] as const)
    .filter(([, weight]) => weight !== 0)
    .sort(([a], [b]) => (a < b ? -1 : 1));
  if (entries.length === 0) return undefined;
  const model = { bias: rounded(bias, 4), weights: Object.fromEntries(entries) };
  // A fold's own mean loss is higher when its held-out rows' is lower, so all folds share the one bias.
  return {
    model,
    tells:
      correlationZ(
        risks,
        lessons.map(({ loss }) => loss),
      ) > LEAST_TELLING_Z,
    unseen: risks.map((risk) => model.bias + risk),
    final: sample.map(({ text }) => riskOf(model, text)),
  };
}

/** The penalty that predicts held-out rows best, with those predictions less their bias. */
function crossValidate(corpus: Corpus, lessons: Lesson[]) {
  const trials = PENALTIES.map((penalty) => ({ penalty, risks: lessons.map(() => 0) }));
  const folds = sum(lessons, ({ vector }) => vector.ids.length) > LARGE ? FOLDS / 2 : FOLDS;
  for (let fold = 0; fold < folds; fold++) {
    const { space, solve } = prepare(
      corpus,
      lessons.filter((_, index) => index % folds !== fold),
    );
    const solved = trials.map(({ penalty, risks }) => ({ risks, weights: solve(penalty) }));
    lessons.forEach(({ vector }, index) => {
      if (index % folds !== fold) return;
      const row = space.rowOf(vector);
      for (const { risks, weights } of solved) risks[index] = predict(row, weights);
    });
  }
  const bias = mean(lessons, ({ loss }) => loss);
  const errorOf = (risks: number[]) => sum(lessons, ({ loss }, index) => (loss - bias - (risks[index] ?? 0)) ** 2);
  return trials.reduce((best, trial) => (errorOf(trial.risks) < errorOf(best.risks) ? trial : best));
}

function prepare(corpus: Corpus, lessons: Lesson[]) {
  const vectors = lessons.map(({ vector }) => vector);
  const space = spaceOf(corpus, vectors, MOST_COLUMNS);
  const rows = vectors.map(space.rowOf);
  const bias = mean(lessons, ({ loss }) => loss);
  const targets = lessons.map(({ loss }) => loss - bias);
  return { space, bias, solve: (penalty: number) => ridge(rows, targets, space.columns.length, penalty) };
}
