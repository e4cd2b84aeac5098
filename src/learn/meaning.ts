// Labels by meaning: how near a text's embedding lies to the average of each label's.
import { dot } from '../util/vector.js';

const DIMENSIONS = 256;

/** Folds a vector into 256 bytes, which keeps angles roughly as they were and 100,000 rows in 26 MB. */
export function folded(vector: Float32Array): Int8Array {
  const sums = new Float32Array(DIMENSIONS);
  vector.forEach((value, at) => {
    const sign = Math.imul(at + 1, 0x9e3779b1) < 0 ? -1 : 1;
    sums[at % DIMENSIONS] = (sums[at % DIMENSIONS] ?? 0) + sign * value;
  });
  const largest = Math.max(...sums.map(Math.abs));
  return Int8Array.from(sums, (value) => Math.round((127 * value) / largest));
}

function unit(vector: Int8Array | Float32Array, origin?: Float32Array): Float32Array {
  const moved = Float32Array.from(vector);
  if (origin) for (let at = 0; at < moved.length; at++) moved[at] = (moved[at] ?? 0) - (origin[at] ?? 0);
  const length = Math.sqrt(dot(moved, moved)) || 1;
  return moved.map((value) => value / length);
}

function average(vectors: Float32Array[]): Float32Array {
  const mean = new Float32Array(DIMENSIONS);
  for (const vector of vectors)
    for (let at = 0; at < DIMENSIONS; at++) mean[at] = (mean[at] ?? 0) + (vector[at] ?? 0) / vectors.length;
  return mean;
}

/** From the vectors of each label, a function that gives a vector's nearness to each, from -1 to 1. */
export function fitNearness(byLabel: Int8Array[][]): (vector: Int8Array) => number[] {
  const units = byLabel.map((vectors) => vectors.map((vector) => unit(vector)));
  // What all of a job's prompts share says nothing of their labels.
  const origin = average(units.flat());
  const centres = units.map((vectors) => unit(average(vectors.map((vector) => unit(vector, origin)))));
  return (vector) => {
    const own = unit(unit(vector), origin);
    return centres.map((centre) => dot(own, centre));
  };
}
