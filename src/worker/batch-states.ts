import { messageOf, UsageError } from '../core/errors.js';
import type { Job } from '../core/job.js';
import type { Settings } from '../core/settings.js';
import { type Counters, type Queue, UNFINISHED_STATES } from '../core/task.js';
import type { BatchState } from '../flow/batch-state.js';
import type { Budget } from '../flow/budget.js';
import { awaitsProbes } from '../flow/output-cap.js';
import { dailyBudgetOf, type Terms } from '../flow/quota.js';
import { refusalStop } from '../flow/same-refusal.js';
import { unmetNeeds } from '../job/fields.js';
import { BUDGET_LANE } from '../job/models.js';
import { toNanos } from '../pricing/money.js';
import { refreshPrice } from '../pricing/price-table.js';
import { type Batch, batchTable, definitionTable } from '../records/batch.js';
import { countTasks, dayAccount, dayOf } from '../records/ledger.js';
import { batchedCalls, splitOutbox } from '../records/outbox.js';
import { CorruptEntry, type Records } from '../records/records.js';
import { groupBy } from '../util/group.js';
import { isJsonObject } from '../util/json.js';
import { faultTable, needKey, needTable, pausedJobTable } from './tables.js';

/** A batch with a fault is set aside: it counts as paused, and has no jobs to look at. */
export interface CheckedState extends BatchState {
  /** The reason, with the way out. */
  fault?: string;
}

/** A pinned job that this build cannot use. */
class BadDefinition extends UsageError {}

/** Reads how batches stand. */
export class BatchStates {
  /** A definition is kept for as long as anything uses it, however many there are. */
  readonly #definitions = new Map<string, WeakRef<Job>>();
  readonly #unused = new FinalizationRegistry<string>((key) => {
    if (!this.#definitions.get(key)?.deref()) this.#definitions.delete(key);
  });

  constructor(
    private readonly records: Records,
    readonly terms: Terms,
    /** This process's own, whose prices take the place of the pinned ones. */
    private readonly models: Settings['models'] = {},
    /** Where it makes calls, so that a model which is not among its own is priced from the table too. */
    private readonly providers: Settings['providers'] = {},
  ) {}

  /** Every batch, also one whose tasks are queued and whose record is lost. */
  async all(): Promise<CheckedState[]> {
    const [ids, queues] = await Promise.all([this.records.keys(batchTable), this.records.queues()]);
    return this.read([...new Set([...ids, ...queues.map(({ batch }) => splitOutbox(batch).batch)])], queues);
  }

  /** Batches that do not exist are left out. It throws only for the store's sake, never for one batch's. */
  async read(ids: string[], queues: Queue[]): Promise<CheckedState[]> {
    if (ids.length === 0) return [];
    const { records } = this;
    const today = dayAccount(dayOf(records.now()));
    const queuesOf = groupBy(queues, ({ batch }) => batch);
    const refused = queues.flatMap(({ batch, lane }) => (lane === BUDGET_LANE ? batch : []));
    const needKeys = refused.flatMap((id) => [needKey(id, false), needKey(id, true)]);
    const [found, faults, needs, [dayCounters = {}, ...counters]] = await Promise.all([
      records.tryAll(batchTable, ids),
      records.getAll(faultTable, ids),
      records.tryAll(needTable, needKeys),
      records.counters([today, ...ids]),
    ]);
    const needOf = new Map(needKeys.map((key, index) => [key, Number(needs[index]) || 0]));
    const batches = found.map((batch, index) =>
      batch instanceof CorruptEntry || batch?.id !== ids[index] ? null : batch,
    );
    const jobNames = [...new Set(batches.flatMap((batch) => batch?.job ?? []))];
    const [jobPauses, definitions] = await Promise.all([
      records.getAll(pausedJobTable, jobNames),
      this.#load(batches.flatMap((batch) => batch?.inUse ?? [])),
    ]);
    const pausedJobs = new Set(jobNames.filter((_, index) => jobPauses[index] !== null));

    const states: CheckedState[] = [];
    for (const [index, id] of ids.entries()) {
      const own: Counters = counters[index] ?? {};
      if (found[index] === null && countTasks(own, UNFINISHED_STATES) === 0) continue;
      const batch = batches[index];
      const aside: BatchState = {
        batch: batch ?? standInFor(id),
        jobs: new Map(),
        paused: true,
        counters: own,
        budgets: [],
        need: { fresh: needOf.get(needKey(id, false)) ?? 0, started: needOf.get(needKey(id, true)) ?? 0 },
        queues: queuesOf.get(id) ?? [],
      };
      const hasCallsOut = Boolean(own.leased) || (!!batch && (await batchedCalls(records, batch)) > 0);
      try {
        if (!batch)
          throw new Error(`Its record is ${found[index] === null ? 'missing' : 'corrupt'}. Restore it from a backup.`);
        if (batch.inUse.length === 0) throw new Error('Its record was lost, and names no job to run.');
        if (faults[index]) throw new Error(faults[index]);
        const jobs = new Map(batch.inUse.map((key) => [key, usable(definitions.get(key))]));
        const budgets: Budget[] = [];
        if (batch.budget !== undefined)
          budgets.push({ scope: 'batch', account: id, most: batch.budget, counters: own });
        const dailyUsd = dailyBudgetOf(this.terms, batch.job);
        if (dailyUsd !== undefined)
          budgets.push({ scope: 'day', account: today, most: toNanos(dailyUsd), counters: dayCounters });
        const paused =
          batch.paused === true || pausedJobs.has(batch.job) || refusalStop(batch, own, records.now()) !== undefined;
        // The probes of a worker that died may themselves be among the tasks that wait.
        const isProbing =
          hasCallsOut &&
          [...jobs.values()].some((job) => Object.keys(job.models).some((name) => awaitsProbes(own, name)));
        states.push({ ...aside, jobs, paused, budgets, isProbing });
      } catch (error) {
        states.push(withFault(aside, messageOf(error)));
      }
    }
    return states;
  }

  /** A pinned job, at the prices that this process's config gives its models. */
  async definition(key: string): Promise<Job> {
    return usable((await this.#load([key])).get(key));
  }

  /** The same, or undefined if it is missing, corrupt or of a later version. */
  async definitionIfUsable(key: string): Promise<Job | undefined> {
    const job = (await this.#load([key])).get(key);
    return job instanceof BadDefinition ? undefined : job;
  }

  async #load(keys: string[]): Promise<Map<string, Job | BadDefinition | undefined>> {
    const jobs = new Map<string, Job | BadDefinition | undefined>(
      keys.map((key) => [key, this.#definitions.get(key)?.deref()]),
    );
    const unknown = [...jobs.keys()].filter((key) => !jobs.get(key));
    const stored = await this.records.tryAll(definitionTable, unknown);
    for (const [index, key] of unknown.entries()) jobs.set(key, await this.#admit(key, stored[index] ?? null));
    return jobs;
  }

  async #admit(key: string, job: Job | CorruptEntry | null): Promise<Job | BadDefinition> {
    const bad = (how: string): BadDefinition =>
      new BadDefinition(
        `The pinned job ${key} is ${how}. Submit the batch again with the same config, which stores it anew.`,
      );
    if (job === null) return bad('missing');
    if (job instanceof CorruptEntry) return bad('corrupt');
    try {
      const unmet = unmetNeeds(job);
      if (unmet) return new BadDefinition(unmet);
      const models = Object.values(job.models);
      const isWhole = models.every(({ id }) => typeof id === 'string') && job.tools.every(isJsonObject);
      if (!isWhole) return bad('corrupt');
      for (const model of models) {
        const own = this.models[model.name];
        const provider = this.providers[model.provider];
        if (own?.provider === model.provider && own.id === model.id) model.price = own.price ?? model.price;
        else if (model.price && provider) model.price = await refreshPrice(model.price, model.id, provider.baseUrl);
      }
    } catch {
      return bad('corrupt');
    }
    this.#definitions.set(key, new WeakRef(job));
    this.#unused.register(job, key);
    return job;
  }
}

function usable(job: Job | BadDefinition | undefined): Job {
  if (!job || job instanceof BadDefinition) throw job;
  return job;
}

/** For a batch whose own record is lost. */
export const standInFor = (id: string): Batch => ({
  id,
  job: '(unknown)',
  definition: '',
  inUse: [],
  definitions: [],
  addresses: '',
  fingerprints: [],
  inputDigest: null,
  columns: [],
  createdAt: 0,
  sealed: true,
  priority: 0,
});

export function withFault(state: BatchState, reason: string): CheckedState {
  const { id } = state.batch;
  const fault = `The batch ${id} is set aside. ${reason} To give it up instead, run \`millrace cancel ${id}\` and then \`millrace clean ${id}\`.`;
  return { ...state, jobs: new Map(), paused: true, budgets: [], isProbing: false, fault };
}

/** Why a job cannot run under a budget, with the way out; null if it can. */
export function unpriced(job: Job): string | null {
  const model = Object.values(job.models).find(({ price }) => price === null);
  if (!model) return null;
  return `A budget needs a price for '${model.id}', and none is known. Give one in a config, under models.${model.name}.price, or drop the budget.`;
}

/** Enough to tell how batches and tasks stand. An `Engine` is one. */
export interface StoreView {
  readonly records: Records;
  readonly batchStates: BatchStates;
  readonly simulated: boolean;
}
