// Smooth estimates of what each row stands to lose. The path is designed on these and not on the outcomes
// themselves, so that it cannot pick out thresholds that were merely lucky in the sample.
import { countBy, mean, sum } from './numbers.js';
import type { ScoredRow } from './replay.js';

const SWEEPS = 8;
const PENALTY = 2;
/** No shortcut is taken to be free, so the path leaves the strong model by small steps. */
const LEAST_LOSS = 0.002;

export interface ForecastRow {
  row: ScoredRow;
  localLoss: number;
  cheapLoss: number;
}

export function forecast(rows: ScoredRow[]): ForecastRow[] {
  const local = curveTerms(rows.map((row) => row.localConfidence));
  const risk = curveTerms(rows.map((row) => row.risk));
  const confidence = curveTerms(rows.map((row) => row.cheapConfidence ?? -Infinity));
  const lossOf = (good: (row: ScoredRow) => boolean, terms: number[][]) => {
    const lost = chances(
      rows.map((row) => row.strongGood && !good(row)),
      terms,
    );
    const gained = chances(
      rows.map((row) => !row.strongGood && good(row)),
      terms,
    );
    return lost.map((chance, index) => Math.max(LEAST_LOSS, chance - (gained[index] ?? 0)));
  };
  const localLoss = lossOf((row) => row.localGood, local);
  const cheapLoss = lossOf((row) => row.cheapGood, [...local, ...risk, ...confidence]);
  return rows.map((row, index) => ({ row, localLoss: localLoss[index] ?? 1, cheapLoss: cheapLoss[index] ?? 1 }));
}

/** A line and a parabola in a signal's rank, since its scale means nothing. None for a signal that does not vary. */
function curveTerms(signal: number[]): number[][] {
  const counts = countBy(signal, (value) => value);
  if (counts.size < 2) return [];
  const rankOf = new Map<number, number>();
  let below = 0;
  for (const [value, count] of [...counts].sort(([a], [b]) => a - b)) {
    rankOf.set(value, (2 * below + count) / signal.length - 1);
    below += count;
  }
  const ranks = signal.map((value) => rankOf.get(value) ?? 0);
  return [ranks, ranks.map((rank) => rank ** 2 - 1 / 3)];
}

/** Penalised logistic regression, by a Newton step on one term at a time. */
function chances(events: boolean[], terms: number[][]): number[] {
  const rate = mean(events, Number);
  if (rate === 0 || rate === 1) return events.map(() => rate);
  const parts = [events.map(() => 1), ...terms].map((values) => ({ values, weight: 0 }));
  let logits = events.map(() => Math.log(rate / (1 - rate)));
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const [position, part] of parts.entries()) {
      const penalty = position === 0 ? 0 : PENALTY;
      const value = (index: number) => part.values[index] ?? 0;
      const now = logits.map(sigmoid);
      const slope =
        sum(now, (chance, index) => (Number(events[index]) - chance) * value(index)) - penalty * part.weight;
      const curvature = sum(now, (chance, index) => chance * (1 - chance) * value(index) ** 2) + penalty;
      const step = Math.max(-1, Math.min(1, slope / curvature));
      part.weight += step;
      logits = logits.map((logit, index) => logit + step * value(index));
    }
  }
  return logits.map(sigmoid);
}

const sigmoid = (logit: number): number => 1 / (1 + Math.exp(-logit));
