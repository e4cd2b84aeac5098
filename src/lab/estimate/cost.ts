// Adds up rows' calls, and prices them. Every estimate in dollars comes from here.
import type { Job, Model } from '../../core/job.js';
import type { Price, Rates } from '../../core/money.js';
import { costAtPrice, PRICE_STEP_MS, priceUnder, tierAskedOf, toUsd } from '../../pricing/money.js';
import type { Subject } from '../../router/index.js';
import { DAY_MS } from '../../util/time.js';
import { type Calls, callsOfRow } from './calls.js';
import { packed } from './packs.js';
import { atBothEnds, type End, type Range, tokensIn } from './tokens.js';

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

/** What a run's cost depends on, besides its rows. By default: as the job says, in real time, and with no cache. */
export interface Terms {
  isCounted?(calls: Calls): boolean;
  /** Its calls go through the Batch API. */
  isBatched?(model: Model): boolean;
  /** An opening of this many bytes is written to its provider's cache once, and then read. */
  isCached?(model: Model, bytes: number): boolean;
  modelOf?(model: Model): Model;
  pack?: number;
  /** Gives the answers their length at this end, whichever end the prompts are at. */
  answersAt?: End;
  /** The token limit, which bounds a pack. */
  tpmOf?(model: string): number | undefined;
}

/** The calls of any number of rows, in constant memory. */
export class Workload {
  /** With one row to a call. */
  readonly #totals: Range<Calls[]> = { low: [], high: [] };

  constructor(readonly job: Job) {}

  /** Gives the row's own calls. */
  add(row: Subject): Range<Calls[]> {
    return atBothEnds((end) => {
      const ofRow = callsOfRow(this.job, row, end);
      for (const calls of ofRow) merge(this.job, this.#totals[end], calls);
      return ofRow;
    });
  }

  calls(end: End, { pack = this.job.pack, answersAt = end, tpmOf }: Terms = {}): Calls[] {
    const output = atBothEnds((at) => this.#totals[at].reduce((sum, { outputTokens }) => sum + outputTokens, 0));
    const factor = output[answersAt] / output[end] || 1;
    return this.#totals[end].map((total) =>
      packed({ ...this.job, pack }, { ...total, outputTokens: total.outputTokens * factor }, end, tpmOf?.(total.model)),
    );
  }

  cost(terms: Terms = {}): CostRange | null {
    const { low, high } = atBothEnds((end) => this.costAt(end, terms));
    return low === null || high === null ? null : { lowUsd: low, highUsd: high };
  }

  costAt(end: End, terms: Terms): number | null {
    const { isCounted = () => true, isBatched, isCached, modelOf = (model) => model } = terms;
    let nanos = 0;
    for (const calls of this.calls(end, terms).filter(isCounted)) {
      const named = this.job.models[calls.model];
      if (!named?.price) return null;
      const model = modelOf(named);
      const bytes = calls.shared?.cacheableBytes ?? 0;
      const cachedEach = isCached?.(model, bytes) ? tokensIn(bytes, end) : 0;
      nanos += costAtEnd(calls, cachedEach, pricesToday(model, named.price, isBatched?.(model) ?? false), end);
    }
    return toUsd(nanos);
  }
}

/** A price's tiers go by the size of one call, however many calls have been added up. */
function ratesOf(price: Price, { calls, inputTokens }: Calls): Rates {
  return price.tiers?.findLast(({ above }) => inputTokens / calls > above) ?? price;
}

function merge(job: Job, totals: Calls[], more: Calls): void {
  const price = job.models[more.model]?.price;
  const total = totals.find(
    (calls) =>
      calls.model === more.model &&
      calls.isClassifier === more.isClassifier &&
      calls.outputCap === more.outputCap &&
      calls.shared?.cacheableBytes === more.shared?.cacheableBytes &&
      calls.shared?.fixedBytes === more.shared?.fixedBytes &&
      calls.shared?.isPackable === more.shared?.isPackable &&
      (!price || ratesOf(price, calls) === ratesOf(price, more)),
  );
  if (!total) {
    totals.push({ ...more });
    return;
  }
  total.calls += more.calls;
  total.inputTokens += more.inputTokens;
  total.outputTokens += more.outputTokens;
}

/** Those at which the model's calls may be booked in the next 24 hours. */
function pricesToday(model: Model, price: Price, isBatched: boolean): Price[] {
  const now = Date.now();
  return Array.from({ length: DAY_MS / PRICE_STEP_MS }, (_, step) =>
    priceUnder(price, { at: now + step * PRICE_STEP_MS, tier: tierAskedOf(model), isBatched }),
  );
}

function costAtEnd(calls: Calls, cachedEach: number, prices: Price[], end: End): number {
  const usage = {
    inputTokens: calls.inputTokens,
    outputTokens: calls.outputTokens,
    cachedTokens: cachedEach * Math.max(0, calls.calls - 1),
    cacheWriteTokens: cachedEach * Math.min(1, calls.calls),
    reasoningTokens: 0,
  };
  const costs = prices.map((price) => costAtPrice(usage, { ...ratesOf(price, calls), tiers: undefined }));
  return end === 'low' ? Math.min(...costs) : Math.max(...costs);
}
