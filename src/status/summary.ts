import { PIPELINES } from '../core/pipelines.js';
import type { Counters } from '../core/task.js';
import { UNFINISHED_STATES } from '../core/task.js';
import { type BatchState, bindingBudget } from '../flow/batch-state.js';
import type { Budget } from '../flow/budget.js';
import type { GateReading } from '../flow/reading.js';
import { laneOf, modelNamed } from '../job/models.js';
import { LOCAL } from '../job/tuning.js';
import { toUsd } from '../pricing/money.js';
import { noSuchBatch } from '../records/batch.js';
import { countTasks } from '../records/ledger.js';
import { batchedCalls } from '../records/outbox.js';
import { endingOf } from '../records/task.js';
import { type TargetSummary, targetOf, targetSummary } from '../target/summary.js';
import { type CheckedState, type StoreView, withFault } from '../worker/batch-states.js';
import { type Hindrance, isStopped, modelsOf, type Obstacle, obstaclesOf, readGates } from './obstacles.js';
import { threadWaitIn } from './threads.js';

interface ModelSummary extends Pick<GateReading, 'limit' | 'quotaUsed'> {
  /** The provider's id. */
  model: string;
  /** Finished tasks whose answer it decided. */
  tasks: number;
  calls: number;
  inputTokens: number;
  outputTokens: number;
  costUsd: number | null;
}

/** How a batch stands. Later releases may add states and fields. */
export interface Summary {
  batch: string;
  job: string;
  /**
   * `stopped`: nothing is running, and nothing can start until a person acts.
   * `idle`: all its live tasks have ended, and more may come.
   */
  state: 'running' | 'idle' | 'stopped' | 'finished';
  createdAt: string;
  tasks: { total: number; succeeded: number; failed: number; pending: number; cancelled: number };
  /** Null if a model that was called has no known price. */
  costUsd: number | null;
  /** The worst case of the calls that were lost in flight. It is not part of `costUsd`. */
  possiblyBilledUsd: number;
  /** What the whole batch will cost at the average so far; null until there is one. */
  projectedCostUsd: number | null;
  budgetUsd: number | null;
  /** The part of the cost that went on classifying. */
  classifierCostUsd: number;
  /** Calls that a fallback answered, and what they cost over the price of the model that was asked. */
  fallback: { calls: number; extraCostUsd: number };
  /** About what the finished tasks saved against the strong model alone, net of all routing. It may be negative. */
  savingUsd: number | null;
  /** There was a choice of model, so `savingUsd` is what routing gained. */
  routed?: true;
  /** `agreement` is with the strong model over all rows, going by the audited ones. Null until there is an audit. */
  audit: { tasks: number; agreement: number; target: number | null } | null;
  /** Of a batch that was given one. */
  target?: TargetSummary;
  /** Tasks answered by a local classifier, with no call. */
  localTasks: number;
  /** Tasks answered from the cache. */
  cachedTasks: number;
  /** Calls answered through the Batch API, and what that saved against real-time calls. */
  batchApi: { calls: number; savedUsd: number };
  /** Input that the providers' prompt caches read and wrote, and what that saved net of the writes. It may be negative. */
  promptCache: { readTokens: number; writtenTokens: number; savedUsd: number };
  /** Where packs' replies lacked answers: how many were asked for, how many were lacking, and what was paid for those. */
  packs?: { asked: number; unanswered: number; wastedUsd: number | null };
  /** How many agents took each number of steps. */
  steps: Record<string, number>;
  models: ModelSummary[];
  /** Finished tasks, by pipeline. */
  pipelines: Record<string, number>;
  /** The commonest first. */
  errors: { code: string; tasks: number; example?: { row: number; message: string } }[];
  waitingFor: Obstacle[];
  /** The budget that has stopped it: its own, or the day's. */
  stoppedByBudget?: Budget['scope'];
  /** The batch itself was cancelled, and not only some of its tasks. */
  cancelled?: true;
  /** Its tasks are requests to OpenAI's API, whose clients have their answers, so none can be retried. */
  forwarded?: true;
  /** A sample of `compare` or `tune`. */
  trial?: true;
  simulated?: true;
}

const TASKS_TO_PROJECT_FROM = 10;
const FAILURES_SAMPLED = 200;

/** Cheap enough to poll, at any size of batch. */
export async function glance(view: StoreView, id: string): Promise<Summary> {
  const [batchState] = await view.batchStates.read([id], await view.records.queues([id]));
  if (!batchState) throw noSuchBatch(view.records, id);
  return summaryOf(view, batchState);
}

/** What holds the batch's tasks back. Undefined if there is no such batch. */
export async function hindrancesIn(view: StoreView, id: string): Promise<Hindrance[] | undefined> {
  const [batchState] = await view.batchStates.read([id], await view.records.queues([id]));
  if (!batchState) return undefined;
  return settingAside(batchState, async (state) =>
    obstaclesOf(view, state, await readGates(view, modelsOf(state)), await batchedCalls(view.records, state.batch)),
  );
}

/** With an example of each error. */
export async function summarize(view: StoreView, id: string): Promise<Summary> {
  const summary = await glance(view, id);
  if (summary.tasks.failed === 0) return summary;
  for await (const task of view.records.tasks(id, { limit: FAILURES_SAMPLED, states: ['failed'] })) {
    const { error } = endingOf(task);
    const group = summary.errors.find(({ code }) => code === error?.code);
    if (group && error) group.example ??= { row: task.row, message: error.message };
  }
  return summary;
}

/** The newest first. */
export async function summarizeAll(view: StoreView): Promise<Summary[]> {
  const summaries = await Promise.all((await view.batchStates.all()).map((batchState) => summaryOf(view, batchState)));
  return summaries.sort((a, b) => b.createdAt.localeCompare(a.createdAt));
}

const summaryOf = (view: StoreView, batchState: CheckedState): Promise<Summary> =>
  settingAside(batchState, (state) => compose(view, state));

/** Errors of these kinds come from what is stored of the one batch, and not from the store. */
const settingAside = <T>(batchState: CheckedState, read: (state: CheckedState) => Promise<T>): Promise<T> =>
  read(batchState).catch(async (error: unknown) => {
    if (!(error instanceof TypeError || error instanceof SyntaxError || error instanceof RangeError)) throw error;
    return read(withFault(batchState, `It cannot be read: ${error.message}.`));
  });

async function compose(view: StoreView, batchState: CheckedState): Promise<Summary> {
  const { batch, counters } = batchState;
  const {
    succeeded = 0,
    failed = 0,
    cancelled = 0,
    cost = 0,
    held = 0,
    possiblyBilled = 0,
    finishedCost = 0,
  } = counters;
  const pending = countTasks(counters, UNFINISHED_STATES);
  const gates = pending > 0 ? await readGates(view, modelsOf(batchState)) : new Map<string, GateReading>();
  const batched = await batchedCalls(view.records, batch);
  // A live batch is never stopped, since more tasks may come, so this goes by its calls.
  const spent = !batchState.paused && !counters.leased && batched === 0 && bindingBudget(batchState);
  const isPriced = Object.keys(countersFor(counters, 'unpriced')).length === 0;
  const finished = succeeded + failed - (counters.cached ?? 0);
  const canProject = isPriced && (finished >= TASKS_TO_PROJECT_FROM || pending === 0);
  const projected = Math.max(cost, finished > 0 ? Math.round((finishedCost / finished) * (finished + pending)) : 0);
  const seemsStopped = pending > 0 && isStopped(batchState, gates, batched);
  const behind = await threadWaitIn(view, batchState, seemsStopped);
  const obstacles = await obstaclesOf(view, batchState, gates, batched);
  if (behind && !counters.leased && obstacles.at(-1)?.limit === 'running') obstacles.pop();
  if (behind) obstacles.push({ limit: 'thread', message: behind.message });
  return {
    batch: batch.id,
    job: batch.job,
    state: stateOf(batchState, pending, seemsStopped && behind?.needsPerson !== false),
    createdAt: new Date(batch.createdAt).toISOString(),
    tasks: { total: countTasks(counters), succeeded, failed, pending, cancelled },
    costUsd: isPriced ? toUsd(cost) : null,
    // With no task running, any reservation that is still open belongs to a worker that died.
    possiblyBilledUsd: toUsd(
      counters.leased || (batch.batchApi !== undefined && pending > 0) ? possiblyBilled : held - cost,
    ),
    projectedCostUsd: canProject ? toUsd(projected) : null,
    budgetUsd: batch.budget === undefined ? null : toUsd(batch.budget),
    classifierCostUsd: toUsd(counters.routeCost ?? 0),
    fallback: { calls: counters.fallbackCalls ?? 0, extraCostUsd: toUsd(counters.fallbackExtra ?? 0) },
    savingUsd: isPriced && !counters.allStrongUnknown ? toUsd((counters.allStrong ?? 0) - finishedCost) : null,
    audit: auditOf(batchState),
    localTasks: countersFor(counters, 'decided')[LOCAL] ?? 0,
    cachedTasks: counters.cached ?? 0,
    batchApi: { calls: counters.batchedCalls ?? 0, savedUsd: toUsd(counters.batchSaving ?? 0) },
    promptCache: {
      readTokens: counters.promptCacheRead ?? 0,
      writtenTokens: counters.promptCacheWritten ?? 0,
      savedUsd: toUsd(counters.promptCacheSaving ?? 0),
    },
    ...(counters.packUnanswered && {
      packs: {
        asked: counters.packAsked ?? 0,
        unanswered: counters.packUnanswered,
        wastedUsd: isPriced ? toUsd(counters.packWaste ?? 0) : null,
      },
    }),
    steps: countersFor(counters, 'steps'),
    models: modelSummaries(batchState, gates),
    pipelines: countersFor(counters, 'pipeline'),
    errors: Object.entries(countersFor(counters, 'error'))
      .map(([code, tasks]) => ({ code, tasks }))
      .sort((a, b) => b.tasks - a.tasks),
    waitingFor: obstacles.map(({ limit, message, tool }) => ({ limit, message, ...(tool && { tool }) })),
    ...(await targetSummary(view.records, batchState, pending)),
    ...(isRouted(batchState) && { routed: true }),
    ...(spent && { stoppedByBudget: spent.scope }),
    ...(batch.cancelled && { cancelled: true }),
    ...(batch.live &&
      [...batchState.jobs.values()].some(({ pipeline }) => PIPELINES[pipeline].forwards) && { forwarded: true }),
    ...(batch.isTrial && { trial: true }),
    ...(view.simulated && { simulated: true }),
  };
}

function stateOf({ batch }: BatchState, pending: number, needsPerson: boolean): Summary['state'] {
  if (pending > 0) return needsPerson ? 'stopped' : 'running';
  if (batch.sealed) return 'finished';
  // Any other open batch still waits for the rest of its rows.
  return batch.live ? 'idle' : 'running';
}

const isRouted = (batchState: BatchState): boolean =>
  Boolean(targetOf(batchState)) ||
  [...batchState.jobs.values()].some(
    (job) =>
      job.model === 'auto' &&
      (job.learned !== undefined || new Set(Object.values(job.tiers).map((name) => job.models[name]?.id)).size > 1),
  );

function auditOf({ counters, jobs, batch }: BatchState): Summary['audit'] {
  const { agreed = 0, disagreed = 0 } = countersFor(counters, 'audit');
  const job = jobs.get(batch.definition) ?? [...jobs.values()].at(-1);
  if (!job || agreed + disagreed === 0) return null;
  const decided = countersFor(counters, 'decided');
  const all = Object.values(decided).reduce((sum, count) => sum + count, 0);
  const cheapShare = 1 - (decided[modelNamed(job, job.tiers.complex).id] ?? 0) / all;
  const tasks = agreed + disagreed;
  return { tasks, agreement: 1 - (cheapShare * disagreed) / tasks, target: job.learned?.target ?? null };
}

function modelSummaries(batchState: BatchState, gates: Map<string, GateReading>): ModelSummary[] {
  const of = (counter: string, model: string): number => batchState.counters[`${counter}:${model}`] ?? 0;
  // A model has tokens and no calls where the row that counted a pack's call was erased.
  const { counters } = batchState;
  return Object.keys({ ...countersFor(counters, 'calls'), ...countersFor(counters, 'input') })
    .map((model) => {
      const pinned = modelsOf(batchState).find(({ id }) => id === model);
      const gate = pinned && gates.get(laneOf(pinned));
      return {
        model,
        tasks: of('decided', model),
        calls: of('calls', model),
        inputTokens: of('input', model),
        outputTokens: of('output', model),
        costUsd: of('unpriced', model) > 0 ? null : toUsd(of('cost', model)),
        limit: gate?.limit ?? null,
        quotaUsed: gate?.quotaUsed ?? null,
      };
    })
    .sort((a, b) => b.calls - a.calls || a.model.localeCompare(b.model));
}

/** The counters that are kept for each of something, by that something. */
function countersFor(counters: Counters, counter: string): Record<string, number> {
  const prefix = `${counter}:`;
  const found = Object.entries(counters).filter(([name, value]) => name.startsWith(prefix) && value !== 0);
  return Object.fromEntries(found.map(([name, value]) => [name.slice(prefix.length), value]));
}
