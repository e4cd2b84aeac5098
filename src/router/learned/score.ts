import type { LabelModel, RiskModel } from '../../core/learned.js';
import { memoize } from '../../util/memoize.js';
import { featuresOf, featureValue } from './features.js';

export interface Guess {
  label: string;
  confidence: number;
}

/** By feature: a label's index, its weight, the next label's index, and so on. */
const labelWeights = memoize(
  (model: LabelModel) =>
    new Map(Object.entries(model.weights).map(([feature, pairs]) => [feature, pairs.split(/[ :]/).map(Number)])),
);
const riskWeights = memoize((model: RiskModel) => new Map(Object.entries(model.weights)));

export function guessLabel(model: LabelModel, text: string): Guess {
  const chances = labelChances(model, text);
  const confidence = Math.max(0, ...chances);
  return { label: model.labels[chances.indexOf(confidence)] ?? '', confidence };
}

/** One for each of the model's labels. */
export function labelChances(model: LabelModel, text: string): Float64Array {
  const weights = labelWeights(model);
  const features = featuresOf(text, true);
  const value = featureValue(features.size);
  const scores = Float64Array.from(model.bias);
  for (const feature of features) {
    const pairs = weights.get(feature);
    if (!pairs) continue;
    for (let at = 0; at < pairs.length; at += 2) {
      const label = pairs[at] ?? 0;
      scores[label] = (scores[label] ?? 0) + value * (pairs[at + 1] ?? 0);
    }
  }
  softmax(scores);
  return scores;
}

export function riskOf(model: RiskModel, text: string): number {
  const weights = riskWeights(model);
  const features = featuresOf(text, false);
  let sum = 0;
  for (const feature of features) sum += weights.get(feature) ?? 0;
  return model.bias + sum * featureValue(features.size);
}

/** Turns scores into probabilities in place, and returns the index of the highest. */
export function softmax(scores: Float64Array): number {
  let best = 0;
  for (let at = 1; at < scores.length; at++) if ((scores[at] ?? 0) > (scores[best] ?? 0)) best = at;
  const highest = scores[best] ?? 0;
  let total = 0;
  for (let at = 0; at < scores.length; at++) {
    const odds = Math.exp((scores[at] ?? 0) - highest);
    scores[at] = odds;
    total += odds;
  }
  for (let at = 0; at < scores.length; at++) scores[at] = (scores[at] ?? 0) / total;
  return best;
}
