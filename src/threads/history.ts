// What a task sees of the earlier ones. It is copied into the journal, so that every replay asks the same.

import { TaskError } from '../core/errors.js';
import type { EarlierTask } from '../core/job.js';
import type { Json } from '../core/json.js';
import type { Change, Conditions, StoredTask } from '../core/task.js';
import { type JournalEntry, journalLine } from '../records/journal.js';
import type { Records } from '../records/records.js';
import {
  endingOf,
  fromOutside,
  journalOf,
  outputOf,
  parseTaskId,
  readablePayload,
  type ThreadPlace,
} from '../records/task.js';
import { SCOPE } from '../solve/step-names.js';
import type { TaskContext } from '../worker/context.js';
import { Park } from '../worker/park.js';
import { shortened } from './join.js';
import { idOf, memberKey, members, memberTable, type Placed, type Thread, threadTable } from './thread.js';

const MOST_EARLIER = 20;
const STEP = '(thread)';

/** `erased`: it lost a task when the journal had this many entries. */
type History = { earlier: (EarlierTask & { id: string })[]; erased?: number };

const historyIn = (entry: JournalEntry | undefined): History | undefined =>
  entry?.type === 'value' && entry.step === STEP ? (entry.value as History) : undefined;
const entryOf = (history: History): JournalEntry => ({ type: 'value', step: STEP, value: history as Json });

export const hasActed = ({ lease }: TaskContext): boolean => lease.entries.some(({ type }) => type === 'tool-intent');

/** Whether the task would now see less than it did, and no retry has accepted that. */
export function hasLostHistory(entries: JournalEntry[]): boolean {
  const erased = historyIn(entries.findLast(historyIn))?.erased;
  return erased !== undefined && !entries.slice(erased).some(({ type }) => type === 'retry');
}

/** Oldest first. A retry reads them anew, unless the task has acted on what it saw. */
export async function earlierTasks(
  context: TaskContext,
  own: ThreadPlace,
  thread: Thread,
): Promise<EarlierTask[] | Park> {
  const { entries } = context.lease;
  const at = entries.findLastIndex(historyIn);
  const isRetried = entries.findLastIndex(({ type }) => type === 'retry') > at;
  const recorded = isRetried && !hasActed(context) ? undefined : historyIn(entries[at]);
  if (hasActed(context) && hasLostHistory(entries)) {
    throw new TaskError(
      'thread_erased',
      'An earlier task of its thread was erased after this one had acted. `retry --again` asks the model anew, and may act again.',
    );
  }
  const history = recorded?.erased && !hasActed(context) ? undefined : recorded;
  const seen = history ?? (await recordHistory(context, own, thread));
  return seen instanceof Park ? seen : seen.earlier.map(({ input, output }) => ({ input, output }));
}

async function recordHistory(
  { records, lease, tags }: TaskContext,
  own: ThreadPlace,
  thread: Thread,
): Promise<History | Park> {
  const oldest = Math.min(...thread.batches.map(({ from }) => from));
  const latest: Placed[] = [];
  if (oldest < own.place) {
    for await (const page of members(records, own.id, own.place - 1, oldest))
      if (latest.push(...page) >= MOST_EARLIER) break;
  }
  const chosen = latest.slice(0, MOST_EARLIER).reverse();
  const tasks = await Promise.all(chosen.map((member) => records.task(member)));
  const earlier = tasks.flatMap((task) => {
    const payload = task && readablePayload(task);
    if (!task || !payload || payload.erased) return [];
    const output = task.state === 'succeeded' ? outputOf(endingOf(task)) : null;
    return { id: idOf(task), input: payload.input, output };
  });
  // Noted with the copy, so that an erasure either finds it or has come first.
  const verdict = await lease.write({
    entry: entryOf({ earlier }),
    expect: chosen.map(({ place, ...member }) => memberTable.holding(memberKey(own.id, place), member)),
    write: chosen.map(({ place, seenBy = [], ...ref }) =>
      memberTable.write(memberKey(own.id, place), { ...ref, seenBy: [...new Set([...seenBy, tags.task])] }, 0),
    ),
  });
  return verdict === 'applied' ? { earlier } : new Park({ to: 'ready', lane: lease.task.lane });
}

/** Takes a task's text out of the later tasks' journals, and gives the conditions that take it out of its thread. */
export async function leaveThread(records: Records, task: StoredTask): Promise<Required<Conditions>> {
  const own = readablePayload(task)?.thread;
  if (!own) return { expect: [], write: [] };
  const key = memberKey(own.id, own.place);
  const [thread, member] = await Promise.all([records.get(threadTable, own.id), records.get(memberTable, key)]);
  for (const reader of member?.seenBy ?? []) await removeCopy(records, reader, idOf(task));
  return {
    expect: [threadTable.holding(own.id, thread), memberTable.holding(key, member)],
    write: [memberTable.delete(key), threadTable.write(own.id, thread && shortened(thread, task.batch), records.now())],
  };
}

/** A task that was taken from its worker goes on after this long. */
const SET_ASIDE_MS = 1000;

async function removeCopy(records: Records, reader: string, erased: string): Promise<void> {
  const ref = parseTaskId(reader);
  for (let task = ref && (await records.task(ref)); task; task = await records.task(task)) {
    const entries = journalOf(task);
    if (!entries.some((entry) => historyIn(entry)?.earlier.some(({ id }) => id === erased))) return;
    // A worker appends without raising the epoch, so the journal can be rewritten only once it is out.
    const change: Partial<Change> =
      task.state === 'leased'
        ? { move: { to: 'delayed', lane: task.lane, until: records.now() + SET_ASIDE_MS } }
        : { journal: without(entries, erased, task.payload).map(journalLine).join(''), durable: true };
    await records.commit([{ ...fromOutside(task), ...change }]);
  }
}

/** Every entry keeps its position, by which a retry names it. */
function without(entries: JournalEntry[], erased: string, payload: string): JournalEntry[] {
  const left = entries.map((entry): JournalEntry => {
    // A prompt may quote the earlier task in any form, so the whole of it goes.
    if (entry.type === 'intent') return { ...entry, sent: undefined };
    const earlier = historyIn(entry)?.earlier ?? [];
    const others = earlier.filter(({ id }) => id !== erased);
    return others.length < earlier.length ? entryOf({ earlier: others, erased: entries.length }) : entry;
  });
  // So does a hidden value that the task has from nowhere else. Its placeholder stays taken.
  const own = payload + JSON.stringify(left.filter((entry) => !placeholdersIn(entry)));
  const isOwn = (value: string): boolean => own.includes(JSON.stringify(value).slice(1, -1));
  return left.map((entry) => {
    const named = placeholdersIn(entry);
    if (!named) return entry;
    const kept = Object.entries(named).map(([name, value]) => [name, isOwn(value) ? value : '[erased]']);
    return { ...entry, value: Object.fromEntries(kept) };
  });
}

const placeholdersIn = (entry: JournalEntry): Record<string, string> | undefined =>
  entry.type === 'value' && entry.step === SCOPE.placeholders ? (entry.value as Record<string, string>) : undefined;
