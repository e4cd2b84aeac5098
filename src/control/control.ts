// Control by a person: pause, resume and cancel.

import { cancelAtProvider } from '../batch-api/cancel.js';
import { UsageError } from '../core/errors.js';
import { Refusal } from '../core/refusal.js';
import { UNFINISHED_STATES } from '../core/task.js';
import type { Engine } from '../engine/engine.js';
import { withoutAccountStops } from '../flow/gate.js';
import { quotaFor } from '../flow/quota.js';
import { withoutRefusalStops } from '../flow/same-refusal.js';
import { toolNamesIn } from '../job/tools.js';
import { toNanos } from '../pricing/money.js';
import { allBatches, batchTable, noSuchBatch, readBatch, updateBatch } from '../records/batch.js';
import { countTasks, Ledger, readableEntries } from '../records/ledger.js';
import { cancel as cancellation } from '../records/lifecycle.js';
import { batchedCalls } from '../records/outbox.js';
import { CorruptEntry } from '../records/records.js';
import { modelsOf } from '../status/obstacles.js';
import { cancelRounds } from '../target/records.js';
import { suggest } from '../util/suggest.js';
import { standInFor, unpriced } from '../worker/batch-states.js';
import { faultTable, gateTable, pausedJobTable, pausedToolTable } from '../worker/tables.js';

/** A batch by its name, or every batch of a job. */
export type Target = string | { job: string };

/** Calls in flight finish, and no more start. A paused job holds its later batches too. */
export async function setPaused(engine: Engine, target: Target, paused: boolean): Promise<void> {
  const { records } = engine;
  const ids = await batchesOf(engine, target);
  if (typeof target === 'string') await updateBatch(records, target, (batch) => ({ ...batch, paused }));
  else await records.put(pausedJobTable, target.job, paused ? 'paused' : null);
  const job = typeof target === 'string' && !paused && (await readBatch(records, target)).job;
  if (job && (await records.get(pausedJobTable, job))) {
    throw new Refusal(
      'conflict',
      `The whole job '${job}' is paused, and holds this batch too. Use \`millrace resume --job ${job}\`.`,
    );
  }
  if (!paused) for (const id of ids) await reopenGates(engine, id);
  engine.nudge();
}

/** What the batch has spent counts against the new budget too. */
export async function setBudget(engine: Engine, id: string, budgetUsd: number): Promise<void> {
  const { definition } = await readBatch(engine.records, id);
  const complaint = unpriced(await engine.batchStates.definition(definition));
  if (complaint) throw new UsageError(complaint);
  await updateBatch(engine.records, id, (batch) => ({ ...batch, budget: toNanos(budgetUsd) }));
  engine.nudge();
}

/** Tasks wait at their next call of the tool, and hold no worker meanwhile. */
export async function setToolPaused(engine: Engine, name: string, paused: boolean): Promise<void> {
  const isPaused = await engine.records.get(pausedToolTable, name);
  const tools = isPaused ? [name] : await toolNames(engine);
  if (!tools.includes(name)) throw new Refusal('not_found', `There is no tool '${name}'. ${suggest(name, tools)}`);
  await engine.records.put(pausedToolTable, name, paused ? 'paused' : null);
  engine.nudge();
}

/** As models call them. An MCP server is not asked, since it may be what is broken. */
async function toolNames({ records, settings, batchStates, resources }: Engine): Promise<string[]> {
  const names = toolNamesIn(settings);
  names.push(...resources.options.tools.map(({ name }) => name));
  for (const key of new Set((await allBatches(records)).flatMap(({ inUse }) => inUse))) {
    names.push(...((await batchStates.definitionIfUsable(key))?.tools.map(({ name }) => name) ?? []));
  }
  return [...new Set(names)];
}

/** Someone who runs a batch again may have mended the key or the credit, so it is tried at once. */
export async function reopenGates({ records, batchStates, settings }: Engine, id: string): Promise<void> {
  if (await records.get(faultTable, id)) await records.put(faultTable, id, null);
  const [batchState] = await batchStates.read([id], []);
  if (!batchState) throw noSuchBatch(records, id);
  if (batchState.fault) return;
  if (batchState.batch.refusals) await updateBatch(records, id, (batch) => withoutRefusalStops(batch, records.now()));
  for (const model of modelsOf(batchState)) {
    await records.update(gateTable, quotaFor(settings, model).key, (gate) => gate && withoutAccountStops(gate));
  }
}

/** Ends the unfinished tasks, and says how many there were. Those that are running end at their next step. */
export async function cancel(engine: Engine, target: Target): Promise<number> {
  const { records } = engine;
  let cancelled = 0;
  for (const id of await batchesOf(engine, target)) {
    const counters = await records.account(id);
    const unfinished = countTasks(counters, UNFINISHED_STATES);
    // A record that is lost gives way to one that lets the batch be cancelled and cleaned like any other.
    const [found] = await records.tryAll(batchTable, [id]);
    if (found instanceof CorruptEntry || found?.id !== id)
      await records.put(batchTable, id, { ...standInFor(id), createdAt: records.now(), cancelled: true });
    // A submit that was cut short must end too, or its batch could never be cleaned.
    const before = await readBatch(records, id);
    await cancelRounds(records, id);
    if (unfinished === 0 && before.sealed && (await batchedCalls(records, before)) === 0) continue;
    cancelled += unfinished;
    const batch = await updateBatch(records, id, (batch) => ({ ...batch, cancelled: true, sealed: true }));
    engine.nudge();
    // A living worker closes its own tasks, and journals the replies that are on their way.
    const states =
      (await records.fleet.workers()) > 0 ? UNFINISHED_STATES.filter((state) => state !== 'leased') : UNFINISHED_STATES;
    for await (const page of records.pages(id, { states })) {
      // A call at the Batch API may have been answered, and paid for. Its task ends once that is known.
      const idle = page.filter((task) => new Ledger(id, readableEntries(task.journal)).requestIds.length === 0);
      await records.commit(idle.map((task) => cancellation(task, records.now(), engine.features)));
    }
    if (batch.batchApi !== undefined) await cancelAtProvider(engine, batch);
  }
  return cancelled;
}

export async function batchesOf({ records, settings, batchStates }: Engine, target: Target): Promise<string[]> {
  if (typeof target === 'string') {
    if ((await batchStates.read([target], [])).length === 0) throw noSuchBatch(records, target);
    return [target];
  }
  if (typeof target?.job !== 'string')
    throw new UsageError(`Expected the name of a batch, or { job: NAME }, and got ${JSON.stringify(target)}.`);
  const batches = await allBatches(records);
  const jobs = [...new Set([...Object.keys(settings.jobs), ...batches.map(({ job }) => job)])];
  if (!jobs.includes(target.job))
    throw new Refusal('not_found', `There is no job '${target.job}'. ${suggest(target.job, jobs)}`);
  return batches.filter(({ job }) => job === target.job).map(({ id }) => id);
}
