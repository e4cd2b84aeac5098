// What a file will take, from its rows alone.
import type { Job, Model } from '../../core/job.js';
import { isModelStage, stageJob } from '../../job/stages.js';
import type { Subject } from '../../router/index.js';
import { settledModel } from './calls.js';
import { type CostRange, scaleCost, Workload } from './cost.js';
import { type Quota, secondsUnder, tpmIn } from './duration.js';
import { LongRows } from './long-rows.js';
import { atBothEnds, type Range } from './tokens.js';

/** Costs are null where a model has no price, and `monthly` also where no daily volume was given. */
export interface Forecast {
  calls: Range;
  inputTokens: Range;
  outputTokens: Range;
  cost: CostRange | null;
  /** The part of `cost` that goes on classifying. */
  classifierCost: CostRange | null;
  monthly: CostRange | null;
  /** The least time that the known limits allow; null if none is known. */
  seconds: Range | null;
}

/** Where the rows go, as far as that is known without a call. For a chain, in its first stage that asks a model. */
export interface Routes {
  /** Rows, by the model that the job, a rule or a tuned router gives them. */
  settled: Record<string, number>;
  classified: number;
}

const DAYS_A_MONTH = 30;

export const monthOf = (cost: CostRange | null, rows: number, dailyRows: number | undefined): CostRange | null =>
  dailyRows === undefined ? null : scaleCost(cost, (dailyRows * DAYS_A_MONTH) / rows);

export class Forecaster {
  readonly routes: Routes = { settled: {}, classified: 0 };
  readonly longRows: LongRows;
  readonly workload: Workload;
  readonly #routedPart: Job;
  #rows = 0;

  constructor(job: Job) {
    const stage = job.stages?.find(isModelStage);
    this.longRows = new LongRows(job);
    this.workload = new Workload(job);
    this.#routedPart = stage ? stageJob(job, stage) : job;
  }

  get rows(): number {
    return this.#rows;
  }

  /** The names of those that the rows may call. */
  get models(): string[] {
    const { low, high } = atBothEnds((end) => this.workload.calls(end));
    return [...new Set([...low, ...high].map(({ model }) => model))];
  }

  add(row: Subject): void {
    this.#rows++;
    this.longRows.add(this.#rows, this.workload.add(row));
    const model = settledModel(this.#routedPart, row);
    if (model === undefined) this.routes.classified++;
    else this.routes.settled[model] = (this.routes.settled[model] ?? 0) + 1;
  }

  costThroughBatchApi(isOffered: (model: Model) => boolean): CostRange | null {
    return this.workload.cost({ isBatched: isOffered });
  }

  forecast(quotas: Quota[], dailyRows?: number): Forecast {
    const { workload } = this;
    const terms = { tpmOf: tpmIn(quotas) };
    const cost = workload.cost(terms);
    const calls = atBothEnds((end) => workload.calls(end, terms));
    const total = (figure: 'calls' | 'inputTokens' | 'outputTokens'): Range =>
      atBothEnds((end) => Math.round(calls[end].reduce((sum, each) => sum + each[figure], 0)));
    // The cheap end is not always the quick one: a cheap model may have the lower limit.
    const times = Object.values(calls).flatMap((totals) => secondsUnder(quotas, totals) ?? []);
    const isLimitedAtBothEnds = times.length === 2;
    return {
      calls: total('calls'),
      inputTokens: total('inputTokens'),
      outputTokens: total('outputTokens'),
      cost,
      classifierCost: workload.cost({ ...terms, isCounted: ({ isClassifier }) => isClassifier === true }),
      monthly: monthOf(cost, this.#rows, dailyRows),
      seconds:
        times.length === 0 ? null : { low: isLimitedAtBothEnds ? Math.min(...times) : 0, high: Math.max(...times) },
    };
  }
}
