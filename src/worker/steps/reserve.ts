// What a call may cost at worst, and the intent that holds this against the budgets.

import type { Model } from '../../core/job.js';
import type { Nanos, Usage } from '../../core/money.js';
import { PIPELINES } from '../../core/pipelines.js';
import type { Failure } from '../../core/result.js';
import type { Counters, EntryWrite } from '../../core/task.js';
import { experienceOf } from '../../flow/batch-state.js';
import { type Budget, moneyLeft, terms } from '../../flow/budget.js';
import { awaitsProbes, FIRST_OUTPUT_CAP, MOST_PROBES } from '../../flow/output-cap.js';
import { BUDGET_LANE, laneOf } from '../../job/models.js';
import {
  ceilingCostOf,
  costAtPrice,
  formatUsd,
  PRICE_STEP_MS,
  priceUnder,
  tierAskedOf,
  toNanos,
  toUsd,
} from '../../pricing/money.js';
import type { Intent } from '../../records/journal.js';
import { counterFor, dayAccount, dayOf } from '../../records/ledger.js';
import { memoize } from '../../util/memoize.js';
import { DAY_MS } from '../../util/time.js';
import type { TaskContext } from '../context.js';
import type { Lease, Write } from '../lease.js';
import { Park } from '../park.js';
import { needKey, needTable } from '../tables.js';
import type { OutputCap } from './output-cap.js';

export type CallKey = Pick<Intent, 'step' | 'hash' | 'sent' | 'deferred' | 'pack'> &
  Pick<Write, 'spawn' | 'write'> & {
    /** The bytes of the request's attachments, which are never journaled. */
    contents?: Uint8Array[];
    /** For a call that serves all tasks: the entries that keep its reply's text, in the journal's place. */
    storeAs?(content: string): EntryWrite[];
  };

/** Reservations of parallel steps that are on their way to the store, and so not yet in the task's ledger. */
const underWay = new WeakMap<Lease, Nanos>();

/** Journals the intent to make a call, with its worst case, if every budget allows it. */
export async function reserve(
  context: TaskContext,
  key: CallKey,
  model: Model,
  { bytes, cap }: { bytes: number; cap: OutputCap },
): Promise<Intent | Park | Failure> {
  const { lease, job } = context;
  const worst = worstCase(context, model, { bytes, outputCap: cap.tokens, isBatched: key.deferred && true });
  const { taskBudgetUsd } = job;
  if (taskBudgetUsd === undefined || key.storeAs) return reserveInStore(context, key, model, worst, cap);

  const others = underWay.get(lease) ?? 0;
  if (lease.ledger.ownHeld + others + worst > toNanos(taskBudgetUsd)) {
    // The calls beside it will mostly cost far less than they hold, so it is judged once they are settled.
    if (others > 0 || lease.ledger.orphans(0, { deferred: false }).length > 0)
      return new Park({ to: 'ready', lane: laneOf(model) });
    const [spent, next] = [lease.ledger.ownHeld, worst].map((nanos) => formatUsd(toUsd(nanos)));
    const hasCost = lease.ledger.held > lease.ledger.cost ? 'may have cost, with its lost calls,' : 'has cost';
    const message = `The task ${hasCost} ${spent} and its next call could cost ${next}, which would pass its budget of ${formatUsd(taskBudgetUsd)}. Raise budgetUsd or lower maxOutputTokens, then retry.`;
    return { code: 'task_budget', message };
  }
  underWay.set(lease, others + worst);
  const outcome = await reserveInStore(context, key, model, worst, cap);
  underWay.set(lease, (underWay.get(lease) ?? worst) - worst);
  return outcome;
}

async function reserveInStore(
  context: TaskContext,
  { step, hash, sent, deferred, pack, spawn, write, storeAs }: CallKey,
  model: Model,
  worst: Nanos,
  { probe }: OutputCap,
): Promise<Intent | Park | Failure> {
  const { lease, records } = context;
  const day = dayOf(records.now());
  const batchState = context.batchState();
  const { started } = lease.ledger;
  // Midnight may have passed since the batch was read.
  const budgets = batchState.budgets.map((budget) =>
    budget.scope === 'day' ? { ...budget, account: dayAccount(day) } : budget,
  );
  const { earmark, ceilings } =
    budgets.length > 0
      ? terms(worst, !started, budgets, experienceOf(batchState))
      : { earmark: undefined, ceilings: undefined };
  const intent: Intent = {
    type: 'intent',
    step,
    hash,
    sent,
    deferred,
    pack,
    modelId: model.id,
    reserved: worst,
    day,
    earmark,
    probe: probe && model.name,
    isForAll: storeAs && true,
  };
  // An earlier release's worker settles a probe without counting it off, so a full count with no call out is void.
  const { held = 0, cost = 0, possiblyBilled = 0 } = batchState.counters;
  const isLimited =
    probe === 'first' && (held > cost + possiblyBilled || !awaitsProbes(batchState.counters, model.name));
  const fewProbes = isLimited && {
    account: lease.task.batch,
    counter: counterFor('probes', model.name),
    most: MOST_PROBES,
  };
  const verdict = await lease.reserve(intent, {
    ceilings: fewProbes ? [...(ceilings ?? []), fewProbes] : ceilings,
    spawn,
    write,
  });
  if (verdict === 'applied') return intent;
  if (verdict === 'fenced') return new Park({ to: 'ready', lane: laneOf(model) });
  if (batchState.batch.live && PIPELINES[context.job.pipeline].forwards)
    return refuseOrDelay(context, model, worst, budgets);
  // A call that must wait for probes goes the same way, and `startable` holds it until they are back.
  const need = needTable.write(needKey(lease.task.batch, started), worst, context.records.now());
  return new Park({ to: 'ready', lane: BUDGET_LANE }, null, [need]);
}

/** How long, and in what steps, a client waits for money that other calls have only reserved. */
const RESERVED_WAIT_MS = { most: 30_000, step: 250 };

/** A client is waiting for this call, so it never joins those that wait for the next day's budget. */
async function refuseOrDelay(
  { records, payload }: TaskContext,
  model: Model,
  worst: Nanos,
  budgets: Budget[],
): Promise<Park | Failure> {
  const counters = await records.counters(budgets.map(({ account }) => account));
  const left = moneyLeft(budgets.map((budget, index) => ({ ...budget, counters: counters[index] ?? {} })));
  const now = records.now();
  if (worst <= left && now - (payload.at ?? 0) < RESERVED_WAIT_MS.most)
    return new Park(
      { to: 'delayed', lane: laneOf(model), until: now + RESERVED_WAIT_MS.step },
      'money that other calls have reserved',
    );
  const [needed, rest] = [worst, Math.max(0, left)].map((nanos) => formatUsd(toUsd(nanos)));
  const message = `The request could cost ${needed}, and the day's budget has ${rest} left${worst <= left ? ', which other calls have reserved' : ''}. Lower max_completion_tokens, raise budget.dailyUsd, or wait for midnight UTC.`;
  return { code: 'insufficient_quota', message };
}

interface CallSize {
  /** Of the request, or any other upper bound for its input tokens. */
  bytes: number;
  outputCap: number | undefined;
  isBatched?: boolean;
}

/** Providers give up on a batch after this long at the latest. */
const LONGEST_BATCH_MS = 2 * DAY_MS;
const DEARER_TIER = 'dearerTier:';

/** Each is a tier and a model's name. A batch's counters are read afresh far less often than calls are made. */
const dearerTiers = memoize((counters: Counters) =>
  Object.keys(counters).flatMap((name) => (name.startsWith(DEARER_TIER) ? [name.split(':')] : [])),
);
/** This worker allows for these at once, before it has read the counters again. */
const announced = memoize((_: Model) => new Set<string>());

/** At the tier that is asked for and any dearer one that has served the batch, and across a change of price. */
export function worstCase(context: TaskContext, model: Model, { bytes, outputCap, isBatched }: CallSize): Nanos {
  const { price } = model;
  if (!price) return 0;
  const now = context.records.now();
  // Millrace's own marks last five minutes, so the table's rate for an hour applies only to one in a user's `body`.
  const provider = context.resources.options.settings.providers[model.provider];
  const mayCacheAnHour = !price.listed || Boolean(model.body?.cache_control ?? provider?.body?.cache_control);
  const ceiling = (at: number, tier?: string): Nanos =>
    ceilingCostOf(bytes, outputCap ?? FIRST_OUTPUT_CAP, priceUnder(price, { at, tier, isBatched }), mayCacheAnHour);
  if (!price.listed) return ceiling(now);
  const served = dearerTiers(context.batchState().counters).flatMap(([, tier, ...name]) =>
    name.join(':') === model.name ? [tier] : [],
  );
  const end = now + (isBatched ? LONGEST_BATCH_MS : PRICE_STEP_MS);
  return Math.max(
    ...[tierAskedOf(model), ...served, ...announced(model)].flatMap((tier) => [ceiling(now, tier), ceiling(end, tier)]),
  );
}

/** Notes a real-time call's tier where it is dearer than was reserved for, or has no known rates, and says so once. */
export function noteTier(context: TaskContext, model: Model, usage: Usage, at: number): void {
  const { price } = model;
  const asked = tierAskedOf(model);
  const tier = usage.serviceTier ?? asked;
  if (!price?.listed || tier === undefined || usage.reportedCost !== undefined) return;
  const served = priceUnder(price, { at, tier });
  const isDearer = costAtPrice(usage, served) > costAtPrice(usage, priceUnder(price, { at, tier: asked }));
  if (isDearer) context.lease.count(counterFor(DEARER_TIER + tier, model.name), 1);
  if (!(isDearer || served.lacksTier) || announced(model).has(tier)) return;

  announced(model).add(tier);
  const consequence = served.lacksTier
    ? `has no rates in the price table, so it is booked at the standard ones. If yours differ, set models.${model.name}.price.`
    : `costs more than ${asked === undefined ? `the standard one. To choose a tier, set models.${model.name}.serviceTier` : `'${asked}'`}. Calls are booked at the tier that serves them, and later ones reserve at this one's rates.`;
  const message = `${model.id} was served at the tier '${tier}', which ${consequence}`;
  context.emit({ type: 'notice', level: 'warn', message, batch: context.tags.batch });
}
