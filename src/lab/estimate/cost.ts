// Adds up rows' calls, and prices them. Every estimate in dollars comes from here.
import type { Job } from '../../core/job.js';
import { costAtPrice, type Rates, toUsd } from '../../core/money.js';
import type { Subject } from '../../router/index.js';
import { type Calls, callsOfRow } from './calls.js';
import { atBothEnds, type Range } from './tokens.js';

export interface CostRange {
  lowUsd: number;
  highUsd: number;
}

/** Null if a model that the rows may reach has no price. */
export function estimateCost(job: Job, rows: Subject[]): CostRange | null {
  const workload = new Workload(job);
  for (const row of rows) workload.add(row);
  return workload.cost();
}

/** Null if any of them is. */
export function sumCosts(costs: (CostRange | null)[]): CostRange | null {
  return costs.reduce<CostRange | null>(
    (sum, cost) => sum && cost && { lowUsd: sum.lowUsd + cost.lowUsd, highUsd: sum.highUsd + cost.highUsd },
    { lowUsd: 0, highUsd: 0 },
  );
}

export function scaleCost(cost: CostRange | null, factor: number): CostRange | null {
  return cost && { lowUsd: cost.lowUsd * factor, highUsd: cost.highUsd * factor };
}

/** The calls of any number of rows, in constant memory. */
export class Workload {
  readonly calls: Range<Calls[]> = { low: [], high: [] };

  constructor(readonly job: Job) {}

  add(row: Subject): void {
    for (const end of ['low', 'high'] as const) {
      for (const calls of callsOfRow(this.job, row, end)) merge(this.job, this.calls[end], calls);
    }
  }

  cost(isCounted: (calls: Calls) => boolean = () => true): CostRange | null {
    const { low, high } = atBothEnds((end) => priceOf(this.job, this.calls[end].filter(isCounted)));
    return low === null || high === null ? null : { lowUsd: low, highUsd: high };
  }

  total(figure: 'calls' | 'inputTokens' | 'outputTokens'): Range {
    return atBothEnds((end) => Math.round(this.calls[end].reduce((sum, calls) => sum + calls[figure], 0)));
  }
}

/** A price's tiers go by the size of one call, however many calls have been added up. */
function ratesOf(job: Job, { model, calls, inputTokens }: Calls): Rates | undefined {
  const price = job.models[model]?.price ?? undefined;
  return price?.tiers?.findLast(({ above }) => inputTokens / calls > above) ?? price;
}

function merge(job: Job, totals: Calls[], more: Calls): void {
  const total = totals.find(
    (calls) =>
      calls.model === more.model &&
      calls.isClassifier === more.isClassifier &&
      calls.outputCap === more.outputCap &&
      ratesOf(job, calls) === ratesOf(job, more),
  );
  if (!total) {
    totals.push({ ...more });
    return;
  }
  total.calls += more.calls;
  total.inputTokens += more.inputTokens;
  total.outputTokens += more.outputTokens;
}

function priceOf(job: Job, totals: Calls[]): number | null {
  let nanos = 0;
  for (const calls of totals) {
    const rates = ratesOf(job, calls);
    if (!rates) return null;
    const { inputTokens, outputTokens } = calls;
    nanos += costAtPrice(
      { inputTokens, outputTokens, cachedTokens: 0, reasoningTokens: 0 },
      { ...rates, tiers: undefined },
    );
  }
  return toUsd(nanos);
}
