import { cancelTask } from '../../control/cancel-task.js';
import { cancel as cancelTasks, setPaused, setToolPaused, type Target } from '../../control/control.js';
import { type RetryOptions, retry as retryTasks } from '../../control/retry.js';
import { UsageError } from '../../core/errors.js';
import { clean as cleanStore } from '../../retention/clean.js';
import { erase as eraseTasks } from '../../retention/erase.js';
import { listed } from '../../util/suggest.js';
import type { StoreFlags } from '../flags.js';
import { commandLine } from '../hints.js';
import { withSession } from '../session.js';
import { plural } from '../text/format.js';

type ControlFlags = StoreFlags & { job?: string; tool?: string };

function targetOf(batch: string | undefined, { job }: ControlFlags): Target {
  if (batch !== undefined && job === undefined) return batch;
  if (batch === undefined && job !== undefined) return { job };
  throw new UsageError('Name either a batch or, with --job, a whole job. `millrace status` lists the batches.');
}

const wordsFor = (target: Target): string[] => (typeof target === 'string' ? [target] : ['--job', target.job]);
const nameOf = (target: Target): string => (typeof target === 'string' ? `batch ${target}` : `job ${target.job}`);

export async function retry(batch: string | undefined, flags: ControlFlags & RetryOptions): Promise<void> {
  const target = targetOf(batch, flags);
  await withSession(flags, { batch }, async ({ engine, answer }) => {
    const retried = await retryTasks(engine, target, flags);
    const next = `A running worker picks ${retried === 1 ? 'it' : 'them'} up; otherwise start one, or repeat the \`run\` command.`;
    const how = (flags.code ?? flags.since ?? flags.until) ? ' in that way or at that time' : '';
    answer(
      { batch, job: flags.job, retried },
      retried === 0
        ? `No task of ${batch ?? `the ${nameOf(target)}`} has failed${how}.`
        : `Put ${plural(retried, 'task')} back. ${next}`,
    );
  });
}

async function controlTool(
  tool: string,
  paused: boolean,
  batch: string | undefined,
  flags: ControlFlags,
): Promise<void> {
  if ((batch ?? flags.job) !== undefined) throw new UsageError('--tool holds for every job. Name no batch or --job.');
  await withSession(flags, {}, async ({ engine, answer }) => {
    await setToolPaused(engine, tool, paused);
    const wayOn = commandLine(flags, 'resume', '--tool', tool);
    answer({ paused }, paused ? `Paused the tool ${tool}. To go on: ${wayOn}` : `Resumed the tool ${tool}.`);
  });
}

export async function pause(batch: string | undefined, flags: ControlFlags): Promise<void> {
  if (flags.tool !== undefined) return controlTool(flags.tool, true, batch, flags);
  const target = targetOf(batch, flags);
  await withSession(flags, { batch }, async ({ engine, answer }) => {
    await setPaused(engine, target, true);
    answer(
      { paused: true },
      `Paused the ${nameOf(target)}. To go on: ${commandLine(flags, 'resume', ...wordsFor(target))}`,
    );
  });
}

export async function resume(batch: string | undefined, flags: ControlFlags): Promise<void> {
  if (flags.tool !== undefined) return controlTool(flags.tool, false, batch, flags);
  const target = targetOf(batch, flags);
  await withSession(flags, { batch }, async ({ engine, answer }) => {
    await setPaused(engine, target, false);
    answer(
      { paused: false },
      `Resumed the ${nameOf(target)}. A running worker picks it up; otherwise start one, or repeat the \`run\` command.`,
    );
  });
}

async function cancelOne(task: string, batch: string | undefined, flags: ControlFlags): Promise<void> {
  if ((batch ?? flags.job) !== undefined) throw new UsageError('--task is for one task. Name no batch or --job.');
  await withSession(flags, {}, async ({ engine, answer }) => {
    const outcome = await cancelTask(engine, task);
    const done = outcome.running
      ? `The task ${task} starts no other call. The one in flight ends first, and may still finish it.`
      : `Cancelled the task ${task}.`;
    answer(outcome, outcome.cancelled > 0 ? done : `The task ${task} had ended already, and is unchanged.`);
  });
}

export async function cancel(batch: string | undefined, flags: ControlFlags & { task?: string }): Promise<void> {
  if (flags.task !== undefined) return cancelOne(flags.task, batch, flags);
  const target = targetOf(batch, flags);
  await withSession(flags, { batch }, async ({ engine, answer }) => {
    const cancelled = await cancelTasks(engine, target);
    answer(
      { cancelled },
      cancelled === 0
        ? `The ${nameOf(target)} has no unfinished tasks.`
        : `Cancelling ${plural(cancelled, 'task')} of the ${nameOf(target)}. A task whose call is in flight may still succeed. Finished results are kept.`,
    );
  });
}

export async function erase(task: string | undefined, flags: StoreFlags & { key?: string }): Promise<void> {
  const { key } = flags;
  const subject = key === undefined ? task : task === undefined && { key };
  if (!subject) throw new UsageError('Name either a task or, with --key, your own id for its rows.');
  await withSession(flags, {}, async ({ engine, answer }) => {
    const erased = await eraseTasks(engine, subject);
    answer(
      { erased },
      erased === 0
        ? `No task in ${engine.records.location} has that key.`
        : `Erased ${plural(erased, 'task')}. Result files and backups that were written earlier are not touched.`,
    );
  });
}

export async function clean(batch: string | undefined, flags: StoreFlags & { olderThan?: number }): Promise<void> {
  await withSession(flags, { batch }, async ({ engine, answer }) => {
    const cleaned = await cleanStore(engine, { batch, olderThanDays: flags.olderThan });
    const kept = `Kept, since their results were never written out: ${listed(cleaned.unread)}. Name one to remove it.`;
    answer(
      cleaned,
      [
        `Removed ${plural(cleaned.removed.length, 'batch', 'batches')}.`,
        ...(cleaned.unread.length > 0 ? [kept] : []),
      ].join('\n'),
    );
  });
}
