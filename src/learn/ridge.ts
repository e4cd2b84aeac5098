// Ridge regression on sparse rows, by conjugate gradients.
import type { Row } from './corpus.js';

const MOST_STEPS = 25;
const TOLERANCE = 1e-3;

export function predict({ columns, values }: Row, weights: Float64Array): number {
  let total = 0;
  for (let at = 0; at < columns.length; at++) total += (values[at] ?? 0) * (weights[columns[at] ?? 0] ?? 0);
  return total;
}

/** The weights with the least squared error plus `penalty` times their own squared length. */
export function ridge(rows: Row[], targets: number[], width: number, penalty: number): Float64Array {
  const weights = new Float64Array(width);
  const residual = new Float64Array(width);
  for (const [index, row] of rows.entries()) addRow(residual, row, targets[index] ?? 0);
  const direction = residual.slice();
  const image = new Float64Array(width);
  let error = dot(residual, residual);
  const goodEnough = error * TOLERANCE;
  for (let step = 0; step < MOST_STEPS && error > goodEnough; step++) {
    combine(image, 0, direction, penalty);
    for (const row of rows) addRow(image, row, predict(row, direction));
    const distance = error / dot(direction, image);
    combine(weights, 1, direction, distance);
    combine(residual, 1, image, -distance);
    const before = error;
    error = dot(residual, residual);
    combine(direction, error / before, residual, 1);
  }
  return weights;
}

function addRow(into: Float64Array, { columns, values }: Row, times: number): void {
  for (let at = 0; at < columns.length; at++) {
    const column = columns[at] ?? 0;
    into[column] = (into[column] ?? 0) + times * (values[at] ?? 0);
  }
}

function combine(into: Float64Array, keep: number, other: Float64Array, times: number): void {
  for (let at = 0; at < into.length; at++) into[at] = keep * (into[at] ?? 0) + times * (other[at] ?? 0);
}

function dot(a: Float64Array, b: Float64Array): number {
  let total = 0;
  for (let at = 0; at < a.length; at++) total += (a[at] ?? 0) * (b[at] ?? 0);
  return total;
}
