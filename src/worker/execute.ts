// The life of one claimed task: mend the journal, run it, and store how it ended or why it waits.

import { messageOf, TaskError } from '../core/errors.js';
import type { Job } from '../core/job.js';
import type { Nanos } from '../core/money.js';
import type { Settings } from '../core/settings.js';
import type { FinishedState } from '../core/task.js';
import { CRASHES_TO_FAIL } from '../flow/crash-isolation.js';
import { attaches } from '../job/attachments.js';
import { jobForRow, knownTexts, promptFor, promptMark } from '../job/prompt.js';
import { costAtPrice, priceUnder, tierAskedOf, toNanos } from '../pricing/money.js';
import { batchTable, isCancelled } from '../records/batch.js';
import type { JournalEntry } from '../records/journal.js';
import type { Outcome, Transition } from '../records/lifecycle.js';
import { cancel, end, park } from '../records/lifecycle.js';
import { CorruptEntry } from '../records/records.js';
import { failureOf } from '../records/task.js';
import { solve } from '../solve/solve.js';
import { stepsTaken, workOf } from '../solve/step-names.js';
import { callTool } from '../tools/call.js';
import type { TaskContext } from './context.js';
import type { Feature, Steps } from './feature.js';
import { Park } from './park.js';
import { attemptCall, modelStep } from './steps/model.js';
import { read } from './steps/tool.js';
import { TaskRun } from './task-run.js';

const KILLER = `The task's worker died ${CRASHES_TO_FAIL} times in a row while running it, twice with no other task. Look for a tool that exits the process or runs out of memory, then retry.`;

/** `isKiller` is for a task that has had its chances to run without its worker dying. */
export async function execute(context: TaskContext, isKiller: boolean): Promise<void> {
  const { lease, records } = context;
  for (const feature of context.features) feature.onStart?.(context);
  for (const orphan of lease.ledger.orphans(records.now(), { deferred: false })) lease.record(orphan);
  const isUnwanted = (): boolean => isCancelled(context.batchState().batch, lease.task.row, lease.current);
  // A cancelled task still takes the answers that the Batch API has for it. It can start no other call.
  const isOver = (): boolean => isUnwanted() && lease.ledger.requestIds.length === 0;
  if (isOver()) return finish(context, 'cancelled', { route: null });
  if (isKiller) return finish(context, 'failed', { route: null, error: { code: 'worker_crashed', message: KILLER } });
  // A retry may have moved the row to a job that no longer attaches its file.
  const failure = attaches(context.job) ? failureOf(context.payload) : context.payload.document?.failure;
  if (failure) return finish(context, 'failed', { route: null, error: failure });
  // Stored before anything runs, since the next thing to happen may be another crash.
  if (lease.task.crashed && (await lease.write({ entry: { type: 'restart', at: records.now() } })) !== 'applied')
    return;

  const outcome = await solveTask(context);
  if (!(outcome instanceof Park))
    return finish(context, outcome.isCancelled ? 'cancelled' : 'error' in outcome ? 'failed' : 'succeeded', outcome);
  if (isOver() || (isUnwanted() && outcome.move.to !== 'waiting')) return finish(context, 'cancelled', { route: null });
  const verdict = await lease.write({ ...park(outcome.move, outcome.note, lease.ledger), write: outcome.write });
  if (verdict !== 'applied' || outcome.move.to === 'ready' || lease.ledger.requestIds.length > 0) return;
  // A store that is away is no fault of the task, which is safely parked.
  await cancelIfMissed(context).catch(() => {});
}

/**
 * `cancel` sets the batch's flag and then ends the tasks that are not leased. This parks and then reads the flag, so one
 * of the two sees the other. A task that has been woken meanwhile is ended by the worker that claims it.
 */
async function cancelIfMissed({ lease, records, resources }: TaskContext): Promise<void> {
  const [batch] = await records.tryAll(batchTable, [lease.task.batch]);
  if (batch instanceof CorruptEntry || !batch || !isCancelled(batch, lease.task.row, lease.current)) return;
  const task = await records.task(lease.task);
  if (task?.state === 'waiting' || task?.state === 'delayed')
    await records.commit([cancel(task, records.now(), resources.options.features)]);
}

/** Each feature wraps those that are listed after it. */
export function stepsOf([feature, ...rest]: Feature[]): Steps {
  if (feature) {
    const next = stepsOf(rest);
    return { ...next, ...feature.wrap?.(next) };
  }
  return {
    solve: (context, task) => new TaskRun(context).play((run) => solve(run, task)),
    model: modelStep,
    keep: (_context, text) => text,
    report: (_context, message) => message,
    call: attemptCall,
    isPaced: () => true,
    rowsPerCall: () => 1,
    read,
    callTool: (context, { tool, call, whole }, given) =>
      callTool(tool, call.arguments, given, whole, (text) => context.steps.keep(context, text, tool.maxResultChars)),
    decide: () => Promise.reject(new Error('This worker cannot ask a person.')),
  };
}

async function solveTask(context: TaskContext): Promise<Outcome | Park> {
  const { job, payload, resources } = context;
  const { input, rendered } = payload;
  const code = resources.codeOf(job);
  let asked: Outcome['asked'];
  try {
    const prompt = rendered && rendered[0] === code?.version ? rendered[1] : promptFor(job, input, code?.prompt);
    if (code?.rendersPrompt) asked = [code.version, promptMark(prompt)];
    context.known = knownTexts(job, input, prompt);
    const outcome = await context.steps.solve(context, {
      job: jobForRow(job, input),
      input,
      prompt,
      check: code?.check,
      custom: code?.custom,
    });
    if (!(outcome instanceof Park)) outcome.asked = asked;
    return outcome;
  } catch (error) {
    return {
      route: null,
      error: { code: error instanceof TaskError ? error.code : 'exception', message: messageOf(error) },
      asked,
    };
  }
}

async function finish(context: TaskContext, status: FinishedState, outcome: Outcome): Promise<void> {
  const { lease, job, resources, records } = context;
  const { settings } = resources.options;
  const { task, ledger, current: entries } = lease;
  if (outcome.error)
    outcome.error = { ...outcome.error, message: context.steps.report(context, outcome.error.message) };
  const { route, error } = outcome;
  outcome.allStrong ??= route && !outcome.cached ? allStrongCost(job, settings, entries) : ledger.cost;
  outcome.steps = stepsTaken(job, entries);
  let ending: Transition;
  try {
    ending = end({ task, entries, ledger, context }, status, outcome, records.now(), context.features);
  } catch (fault) {
    if (outcome.output === undefined) throw fault;
    // A model can nest its answer more deeply than JSON.stringify can follow.
    const message = `The answer cannot be stored: ${messageOf(fault)}`;
    return finish(context, 'failed', { route, error: { code: 'exception', message } });
  }
  if ((await lease.write(ending, status === 'succeeded' ? outcome.output : undefined)) !== 'applied') return;
  const { job: name, batch, task: id } = context.tags;
  const { allStrong } = outcome;
  context.emit({
    type: 'finish',
    status,
    route,
    cost: ledger.totals.cost,
    allStrong,
    cacheSaving: outcome.cached && entries.findLast((entry) => entry.type === 'cached')?.cost,
    error,
    job: name,
    batch,
    task: id,
  });
}

/**
 * About what a task would have cost on the strong model alone: the last attempt of each step, at that model's price.
 * Classifying, repairs, escalations and audits are left out, so they count against the saving. Null if it has no price.
 */
function allStrongCost(job: Job, settings: Settings, entries: JournalEntry[]): Nanos | null {
  const strong =
    job.model === 'auto' ? job.models[job.tiers.complex] : (settings.models.strong ?? job.models[job.model]);
  if (!strong?.price) return null;
  const steps = new Map<string, Nanos>();
  let sum = 0;
  for (const entry of entries) {
    if (entry.type !== 'reply') continue;
    const work = workOf(entry.step);
    if (work === null) continue;
    const conditions = { at: entry.at - entry.ms, tier: tierAskedOf(strong), isBatched: entry.batched };
    const isVector = job.models[entry.reply.model]?.api === 'embeddings';
    const billed = entry.modelId === strong.id || isVector ? entry.cost : null;
    const cost = billed ?? costAtPrice(entry.usage, priceUnder(strong.price, conditions));
    sum += cost - (steps.get(work) ?? 0);
    steps.set(work, cost);
  }
  return steps.size === 0 ? toNanos(job.learned?.strongUsdPerRow ?? 0) : sum;
}
