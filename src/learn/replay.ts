// What a set of thresholds would have done with the sampled rows.
import type { Tally } from './bound.js';
import type { Sampled, Shares } from './types.js';

/** A sampled row with its three signals. A stage that was not fitted gives NaN. */
export interface ScoredRow extends Sampled {
  localConfidence: number;
  localGood: boolean;
  risk: number;
}

/** A stage without a threshold is left out. */
export interface Thresholds {
  local?: number;
  preRouter?: number;
  cascade?: number;
  otherwise: 'cheap' | 'strong';
}

export interface Replay {
  tally: Tally;
  cost: number;
  shares: Shares;
}

export function replay(rows: ScoredRow[], thresholds: Thresholds): Replay {
  const tally = { both: 0, gained: 0, lost: 0, neither: 0 };
  const counts = { local: 0, cheap: 0, escalated: 0, strong: 0 };
  let cost = 0;
  for (const row of rows) {
    const to = destination(row, thresholds);
    counts[to]++;
    if (to === 'cheap' || to === 'escalated') cost += row.cheapCost;
    if (to === 'strong' || to === 'escalated') cost += row.strongCost;
    const good = to === 'local' ? row.localGood : to === 'cheap' ? row.cheapGood : row.strongGood;
    if (row.strongGood) tally[good ? 'both' : 'lost']++;
    else tally[good ? 'gained' : 'neither']++;
  }
  const each = (total: number) => total / Math.max(1, rows.length);
  const [local, cheap, escalated] = [each(counts.local), each(counts.cheap), each(counts.escalated)];
  const strong = rows.length === 0 ? 1 : each(counts.strong);
  return { tally, cost: each(cost), shares: { local, cheap, escalated, strong } };
}

function destination(row: ScoredRow, { local, preRouter, cascade, otherwise }: Thresholds): keyof Shares {
  if (local !== undefined && row.localConfidence >= local) return 'local';
  if (otherwise === 'strong' || (preRouter !== undefined && row.risk > preRouter)) return 'strong';
  return cascade !== undefined && (row.cheapConfidence ?? -Infinity) < cascade ? 'escalated' : 'cheap';
}
