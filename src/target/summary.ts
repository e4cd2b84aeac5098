import type { BatchState } from '../flow/batch-state.js';
import { toUsd } from '../pricing/money.js';
import type { Records } from '../records/records.js';
import { progressTable } from './records.js';

export interface TargetSummary {
  wanted: number;
  /** The share of the answers that is proved to agree with the strong model, at 95% confidence. Null until the check. */
  lowerBound: number | null;
  /** The fields of the output that agreement is about; none for the whole answer. */
  fields: string[];
  /** The share of the strong model's bill that is saved, as forecast while rows are pending. Null if it is not known. */
  saved: number | null;
}

export const targetOf = ({ jobs }: BatchState) => [...jobs.values()].find(({ target }) => target)?.target;

/** Undefined for a batch without a target. The rows that finish first are the dear ones, so their average misleads. */
export async function targetSummary(
  records: Records,
  batchState: BatchState,
  pending: number,
): Promise<{ target: TargetSummary; projectedCostUsd?: number | null } | undefined> {
  const target = targetOf(batchState);
  if (!target) return undefined;
  const { verdict, forecast } = (await records.get(progressTable, batchState.batch.id)) ?? {};
  const { finishedCost = 0, allStrong = 0, cost: spent = 0, succeeded = 0 } = batchState.counters;
  const isPending = pending > 0;
  // Not the rows that were checked: one that has failed since then agrees with nothing.
  const answers = Math.max(1, succeeded + pending - (verdict?.ruled ?? 0));
  const proved = verdict && Math.max(0, (answers - verdict.differing) / answers);
  const bills = isPending ? forecast : { cost: finishedCost, allStrong };
  return {
    target: {
      wanted: target.share,
      // With no verdict, no row was given a cheaper answer.
      lowerBound: proved ?? (isPending || batchState.batch.cancelled ? null : 1),
      fields: target.fields,
      saved: bills?.allStrong ? 1 - bills.cost / bills.allStrong : null,
    },
    ...(isPending && { projectedCostUsd: forecast ? toUsd(Math.max(spent, Math.round(forecast.cost))) : null }),
  };
}
