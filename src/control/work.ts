import { UsageError } from '../core/errors.js';
import { UNFINISHED_STATES } from '../core/task.js';
import type { Engine } from '../engine/engine.js';
import { formatUsd } from '../pricing/money.js';
import { countTasks } from '../records/ledger.js';
import { Watch } from '../records/watcher.js';
import { tidy } from '../retention/clean.js';
import { glance, type Summary } from '../status/summary.js';
import { Notifier } from '../util/notifier.js';
import { seeDeliveriesOut } from '../webhooks/deliveries.js';
import { unpriced } from '../worker/batch-states.js';
import { lackTable } from '../worker/tables.js';
import { Worker } from '../worker/worker.js';
import { reopenGates } from './control.js';

export interface WorkOptions {
  /** Works on this batch alone, and returns when it is finished or stopped. */
  batch?: string;
  /** The most tasks to work on at once. By default as many as the quotas need, within memory and open files. */
  concurrency?: number;
  /** Finishes the calls in flight, and returns. */
  signal?: AbortSignal;
}

/** A summary is made after a change, less often while much is left, and now and then for what depends on time. */
const SUMMARY_MS = { least: 40, busy: 250, idle: 1000, whenStopped: 100 };
const CLEAN_EVERY_MS = 3_600_000;

interface Waiting {
  onProgress?(summary: Summary): void;
  /** Stays while the batch is stopped, for a caller that decides by itself when to give up. */
  throughStops?: boolean;
  /** Without `batch`, the batches to work on. By default all. */
  wants?(batch: string): boolean;
}

/** A fault of this process's environment ended the work on a batch. No task failed for it. */
export class WorkStopped extends UsageError {}

export function checkConcurrency(concurrency = 1): void {
  if (Number.isInteger(concurrency) && concurrency >= 1) return;
  throw new UsageError(`The concurrency is ${concurrency}; expected a whole number from 1.`);
}

export async function work(engine: Engine, options: WorkOptions, waiting: Waiting = {}): Promise<void> {
  const { batch, signal, concurrency } = options;
  checkConcurrency(concurrency);
  if (batch !== undefined) {
    await reopenGates(engine, batch);
    await checkResources(engine, batch);
  }
  const { records, resources, emit } = engine;
  const worker = new Worker({ records, resources, emit, concurrency, batch, wants: waiting.wants });
  const failure = new AbortController();
  const running = worker.run().finally(() => failure.abort());
  running.catch(() => {});
  engine.nudges.add(worker.nudge);
  const until = signal ? AbortSignal.any([signal, failure.signal]) : failure.signal;
  until.addEventListener('abort', () => worker.stop());
  let fault: string | undefined;
  const onFault = (faulty: string, reason: string) => {
    if (faulty !== batch) return;
    fault = reason;
    failure.abort();
  };
  resources.faultListeners.add(onFault);
  try {
    await (batch === undefined ? keepHouse(engine, until) : waitFor(engine, batch, until, waiting));
    if (fault) throw new WorkStopped(fault);
    if (batch !== undefined) await seeDeliveriesOut(engine, batch, until);
  } finally {
    engine.nudges.delete(worker.nudge);
    resources.faultListeners.delete(onFault);
    worker.stop();
    await running;
  }
}

/** A service must not accept tasks that its own worker could never run. */
export async function checkResourcesForAll(engine: Engine): Promise<void> {
  for (const name of Object.keys(engine.settings.jobs)) {
    const lack = await engine.resources.lacks(await engine.pinUntuned(name));
    if (lack) throw new UsageError(lack);
  }
}

/** A worker leaves a batch that it cannot run to others. One that has only that batch would wait for ever. */
async function checkResources({ batchStates, records, resources }: Engine, id: string): Promise<void> {
  const [batchState] = await batchStates.read([id], []);
  if (!batchState || batchState.batch.cancelled || countTasks(batchState.counters, UNFINISHED_STATES) === 0) return;
  if (batchState.fault) throw new UsageError(batchState.fault);
  for (const job of batchState.jobs.values()) {
    const lack = (await resources.recheck(job)) ?? (batchState.budgets.length > 0 ? unpriced(job) : null);
    if (!lack) continue;
    // As a worker would, so that its tasks say what they wait for.
    await records.put(lackTable, id, lack);
    throw new UsageError(lack);
  }
}

/** Returns when the batch is finished or stopped, or the signal fires. */
export async function waitFor(
  engine: Engine,
  batch: string,
  signal?: AbortSignal,
  { onProgress, throughStops }: Waiting = {},
): Promise<void> {
  const watch = new Watch(engine.records.watcher, [batch], signal);
  // Counted from before each summary, since tasks also end while it is being read.
  let [pending, ended] = [Infinity, 0];
  const stopListening = engine.listen((event) => {
    if (event.batch === batch && ++ended >= pending) watch.ring();
  }, 'finish');
  const warnOfBudget = budgetWarning(engine);
  try {
    // A stop is believed at its second sighting, since a summary is put together from several reads.
    for (let wasStopped = false; !signal?.aborted; ) {
      [pending, ended] = [Infinity, 0];
      const summary = await glance(engine, batch);
      onProgress?.(summary);
      warnOfBudget(summary);
      if (summary.state === 'finished' || (summary.state === 'stopped' && wasStopped)) return;
      wasStopped = summary.state === 'stopped' && !throughStops;
      pending = summary.tasks.pending;
      if (ended > 0 && ended >= pending) watch.ring();
      const { least, busy, idle, whenStopped } = SUMMARY_MS;
      if (wasStopped) await watch.next(whenStopped, whenStopped);
      else await watch.next(idle, Math.min(busy, least + pending));
    }
  } finally {
    stopListening();
    watch.stop();
  }
}

function budgetWarning(engine: Engine): (summary: Summary) => void {
  let hasWarned = false;
  return ({ batch, budgetUsd, projectedCostUsd, tasks }) => {
    if (
      hasWarned ||
      budgetUsd === null ||
      projectedCostUsd === null ||
      projectedCostUsd <= budgetUsd ||
      tasks.pending === 0
    )
      return;
    hasWarned = true;
    const rows = Math.floor((tasks.total * budgetUsd) / projectedCostUsd).toLocaleString('en-US');
    const message = `At this rate the batch will cost ${formatUsd(projectedCostUsd)}, and its budget of ${formatUsd(budgetUsd)} will stop it after about ${rows} of ${tasks.total.toLocaleString('en-US')} rows.`;
    engine.emit({ type: 'notice', level: 'warn', message, batch });
  };
}

async function keepHouse(engine: Engine, signal: AbortSignal): Promise<void> {
  const notifier = new Notifier();
  signal.addEventListener('abort', notifier.ring);
  while (!signal.aborted) {
    await tidy(engine);
    await notifier.wait(CLEAN_EVERY_MS);
  }
}
