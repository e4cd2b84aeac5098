// The commands that only read the store. They load no config, so they start quickly and work while it is being edited.

import { withStoreView } from '../../app/store.js';
import type { Emit } from '../../core/events.js';
import { costs as addUp } from '../../costs/costs.js';
import type { DiffOptions } from '../../diff/diff.js';
import { readBatch } from '../../records/batch.js';
import { parseTaskId, taskId } from '../../records/task.js';
import { type FindQuery, find as findTasks } from '../../status/find.js';
import { inspect as readTrace } from '../../status/inspect.js';
import { summarize, summarizeAll } from '../../status/summary.js';
import type { StoreView } from '../../worker/batch-states.js';
import { answerer } from '../answer.js';
import type { StoreFlags } from '../flags.js';
import { completing, orDryRun, withStoreFlags } from '../hints.js';
import { costsText, foundText } from '../text/finding.js';
import { plural } from '../text/format.js';
import { listing, report } from '../text/summary.js';
import { traceText } from '../text/trace.js';

export function status(batch: string | undefined, flags: StoreFlags): Promise<void> {
  return look(flags, batch, async (view) => {
    if (batch === undefined) {
      const summaries = await summarizeAll(view);
      return answerer(flags)(summaries, listing(summaries));
    }
    const summary = await summarize(view, batch);
    answerer(flags)(summary, withStoreFlags(flags, report(summary)));
  });
}

export function inspect(task: string, row: number | undefined, flags: StoreFlags & { full?: boolean }): Promise<void> {
  const id = row === undefined ? task : taskId(task, row);
  const batch = parseTaskId(id)?.batch;
  return look(flags, batch ?? id, async (view) => {
    // A batch that is missing may be in another store, and its error says so.
    if (batch !== undefined) await readBatch(view.records, batch);
    const trace = await readTrace(view, id);
    answerer(flags)(trace, traceText(trace, flags.full === true));
  });
}

export function find(text: string | undefined, flags: StoreFlags & FindQuery): Promise<void> {
  const { key, batch, limit } = flags;
  return look(flags, batch, async (view) => {
    const { tasks, more } = await findTasks(view, { text, key, batch, limit });
    answerer(flags)(tasks, tasks.length > 0 ? foundText(tasks) : orDryRun(flags, foundText(tasks)));
    if (more) process.stderr.write('Older tasks match too. Raise --limit to see them.\n');
  });
}

export function costs(flags: StoreFlags & { by: string; since?: Date }): Promise<void> {
  return look(flags, undefined, async (view) => {
    const { costs: lines } = await addUp(view, flags);
    answerer(flags)(lines, costsText(flags.by, lines, view.simulated));
  });
}

export async function diff(older: string, newer: string, flags: StoreFlags & DiffOptions): Promise<void> {
  const { json, out } = flags;
  const say = (message: string): void => void process.stderr.write(`${message}\n`);
  const { diff: diffBatches } = await import('../../diff/diff.js');
  const { diffText } = await import('../text/diff.js');
  if (out !== undefined) (await import('../conclude.js')).refuseTwoOnStdout({ json, out });
  return look(flags, older, async (view) => {
    const found = await diffBatches(view, older, newer, flags, say);
    if (out === '-') return say(diffText(found));
    answerer(flags)(found, diffText(found));
    if (out !== undefined) say(`Wrote ${plural(found.changed, 'row')} to ${out}.`);
  });
}

const sayNotice: Emit = (event) => {
  if (event.type === 'notice') process.stderr.write(`${event.message}\n`);
};

async function look(
  flags: StoreFlags,
  batch: string | undefined,
  use: (view: StoreView) => Promise<void>,
): Promise<void> {
  const emit = flags.logLevel ? (await import('../log.js')).logger(flags.logLevel) : sayNotice;
  await withStoreView({ ...flags, env: process.env, soughtBatch: batch }, emit, use).catch(completing(flags));
}
