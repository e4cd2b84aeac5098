import { mean } from '../../learn/numbers.js';
import { type Interval, leadInterval, percentile, shareInterval } from '../statistics.js';
import { callsOf, type Trace } from '../trace.js';
import type { Mark } from './marks.js';

/** One variant's way through the sample. */
export interface Entrant {
  label: string;
  reference?: string;
  batch: string;
  traces: Trace[];
  marks: Mark[];
}

export interface Score {
  label: string;
  /** The label of the variant that it is held against, which may be its own. */
  reference?: string;
  batch: string;
  /** The share of the scored rows that it got right; null if none could be scored. */
  quality: ({ share: number; right: number; scored: number } & Interval) | null;
  /** How far it trails the best variant on the same rows; null for that variant. */
  behind: ({ label: string; share: number; withinNoise: boolean } & Interval) | null;
  failed: number;
  costUsdPer1000: number | null;
  latencyMs: { p50: number | null; p95: number | null };
  /** Averages. */
  perRow: { calls: number; inputTokens: number; outputTokens: number };
}

export const referencesOf = (variants: { reference?: string }[]): string[] => [
  ...new Set(variants.flatMap(({ reference }) => reference ?? [])),
];

/** Each is held against its reference if it has one, and otherwise against the highest score. */
export function scoresOf(entrants: Entrant[]): Score[] {
  const scores = entrants.map(scoreOf);
  const [best] = scores.toSorted((a, b) => (b.quality?.share ?? -1) - (a.quality?.share ?? -1) || byCost(a, b));
  return scores.map((score, index) => {
    const entrant = entrants[index];
    const leader = entrants.find(({ label }) => label === (score.reference ?? best?.label));
    return leader && entrant && entrant !== leader ? { ...score, behind: gapBetween(leader, entrant) } : score;
  });
}

/** The cheapest that the sample cannot tell from the best. Scores against different references cannot be ranked. */
export function bestValue(scores: Score[]): Score | undefined {
  if (referencesOf(scores).length > 1) return undefined;
  const close = scores.filter(({ quality, behind }) => quality && quality.right > 0 && (behind?.withinNoise ?? true));
  return close.some(({ costUsdPer1000 }) => costUsdPer1000 === null) ? undefined : close.sort(byCost)[0];
}

const byCost = (a: Score, b: Score): number =>
  (a.costUsdPer1000 ?? Number.MAX_VALUE) - (b.costUsdPer1000 ?? Number.MAX_VALUE);

function scoreOf({ label, reference, batch, traces, marks }: Entrant): Score {
  const [scored, right] = [marks.filter((mark) => mark !== null).length, marks.filter(Boolean).length];
  const costs = traces.flatMap(({ result }) => result.costUsd ?? []);
  const times = traces.filter(({ replies }) => replies.length > 0).map(({ wireMs }) => wireMs);
  return {
    label,
    reference,
    batch,
    quality: scored === 0 ? null : { share: right / scored, right, scored, ...shareInterval(right, scored) },
    behind: null,
    failed: traces.filter(({ result }) => result.status !== 'succeeded').length,
    costUsdPer1000: costs.length === traces.length ? Number((mean(costs, Number) * 1000).toFixed(9)) : null,
    latencyMs: { p50: percentile(times, 0.5), p95: percentile(times, 0.95) },
    perRow: {
      calls: mean(traces, callsOf),
      inputTokens: mean(traces, ({ result }) => result.usage.inputTokens),
      outputTokens: mean(traces, ({ result }) => result.usage.outputTokens),
    },
  };
}

/** Row by row, which tells far smaller gaps apart than the overlap of two intervals does. */
function gapBetween(leader: Entrant, other: Entrant): Score['behind'] {
  const pairs = leader.marks
    .map((mark, row) => [mark, other.marks[row] ?? null])
    .filter((pair) => !pair.includes(null));
  if (pairs.length === 0) return null;
  const won = pairs.filter(([one, another]) => one && !another).length;
  const lost = pairs.filter(([one, another]) => !one && another).length;
  const interval = leadInterval(won, lost, pairs.length);
  return { label: leader.label, share: (won - lost) / pairs.length, ...interval, withinNoise: interval.low <= 0 };
}
