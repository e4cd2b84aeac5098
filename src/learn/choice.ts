// Weighs several signs of which answer is right: a conditional logit, fitted by Adam.
import { softmax } from '../router/learned/score.js';

const PASSES = 250;
const STEP = 0.1;
/** In rows' worth of evidence. It keeps a small sample from making it certain. */
const SHRINKAGE = 0.3;

/** The signs of each option, all of one length. */
export type Options = number[][];

export function chancesOf(weights: number[], options: Options): Float64Array {
  const scores = new Float64Array(options.length);
  for (let option = 0; option < options.length; option++) {
    const signs = options[option] ?? [];
    let score = 0;
    for (let at = 0; at < weights.length; at++) score += (signs[at] ?? 0) * (weights[at] ?? 0);
    scores[option] = score;
  }
  softmax(scores);
  return scores;
}

export function fitChoice(lessons: { options: Options; right: number }[]): number[] {
  const weights = (lessons[0]?.options[0] ?? []).map(() => 0);
  const [drift, spread] = [[...weights], [...weights]];
  for (let pass = 1; pass <= PASSES; pass++) {
    const slopes = weights.map((weight) => -SHRINKAGE * weight);
    for (const { options, right } of lessons) {
      const chances = chancesOf(weights, options);
      options.forEach((signs, option) => {
        const error = Number(option === right) - (chances[option] ?? 0);
        for (let at = 0; at < signs.length; at++) slopes[at] = (slopes[at] ?? 0) + error * (signs[at] ?? 0);
      });
    }
    slopes.forEach((slope, at) => {
      const mean = 0.9 * (drift[at] ?? 0) + 0.1 * slope;
      const square = 0.95 * (spread[at] ?? 0) + 0.05 * slope ** 2;
      [drift[at], spread[at]] = [mean, square];
      weights[at] = (weights[at] ?? 0) + (STEP * (1 - pass / PASSES) * mean) / (Math.sqrt(square) + 1e-9);
    });
  }
  return weights;
}
