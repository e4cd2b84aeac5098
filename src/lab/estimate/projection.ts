// From the rows that were run to the whole file.
import type { Job } from '../../core/job.js';
import { mean } from '../../learn/numbers.js';
import { totalInterval } from '../statistics.js';
import { callsOf, type Trace } from '../trace.js';
import type { Calls } from './calls.js';
import type { CostRange } from './cost.js';
import { type Quota, secondsUnder } from './duration.js';
import { monthOf } from './forecast.js';
import type { Range } from './tokens.js';

/** Ranges are 95% intervals for the whole file. */
export interface Projection {
  rows: number;
  failed: number;
  spentUsd: number | null;
  calls: Range;
  inputTokens: Range;
  outputTokens: Range;
  /** The likeliest figure within `cost`. */
  costUsd: number | null;
  cost: CostRange | null;
  monthly: CostRange | null;
  /** Under the known limits and the concurrency, at the latency that was measured. */
  seconds: number;
}

interface Whole {
  job: Job;
  rows: number;
  quotas: Quota[];
  concurrency: number;
  dailyRows?: number;
}

export function project(traces: Trace[], whole: Whole): Projection {
  const { rows, dailyRows } = whole;
  const counted = (figure: (trace: Trace) => number): Range => {
    const { low, high } = totalInterval(traces.map(figure), rows);
    return { low: Math.round(low), high: Math.round(high) };
  };
  const costs = traces.flatMap(({ result }) => result.costUsd ?? []);
  const isPriced = costs.length === traces.length;
  const costWithin = (population: number): CostRange | null => {
    const { low, high } = totalInterval(costs, rows, population);
    return isPriced ? { lowUsd: low, highUsd: high } : null;
  };
  return {
    rows: traces.length,
    failed: traces.filter(({ result }) => result.status !== 'succeeded').length,
    spentUsd: isPriced ? mean(costs, Number) * costs.length : null,
    calls: counted(callsOf),
    inputTokens: counted(({ result }) => result.usage.inputTokens),
    outputTokens: counted(({ result }) => result.usage.outputTokens),
    costUsd: isPriced ? mean(costs, Number) * rows : null,
    cost: costWithin(rows),
    // A month's rows are new ones, so having run much of this file does not narrow their interval.
    monthly: monthOf(costWithin(Infinity), rows, dailyRows),
    seconds: secondsFor(traces, whole),
  };
}

function secondsFor(traces: Trace[], { job, rows, quotas, concurrency }: Whole): number {
  const factor = rows / traces.length;
  const scaled = ({ modelId, usage, share }: Trace['replies'][number]): Calls => ({
    model: quotas.find(({ model }) => job.models[model]?.id === modelId)?.model ?? modelId,
    calls: factor * share,
    inputTokens: usage.inputTokens * factor,
    outputTokens: usage.outputTokens * factor,
    outputCap: job.maxOutputTokens && job.maxOutputTokens / share,
  });
  const replies = traces.flatMap((trace) => trace.replies);
  const inFlight = quotas.map(({ model, concurrency: most }) => {
    const busyMs = replies.reduce(
      (sum, { modelId, ms, share }) => sum + (modelId === job.models[model]?.id ? ms * share : 0),
      0,
    );
    return most ? (busyMs * factor) / most / 1000 : 0;
  });
  const overall = (mean(traces, ({ wireMs }) => wireMs) / 1000) * Math.max(1, rows / concurrency);
  return Math.max(secondsUnder(quotas, replies.map(scaled)) ?? 0, overall, ...inFlight);
}
