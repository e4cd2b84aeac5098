import { setMaxListeners } from 'node:events';
import type { Abortable } from '../core/call.js';
import type { Json } from '../core/json.js';
import type { Change, EntryWrite, StoredTask, Verdict } from '../core/task.js';
import { currentEntries, type Intent, type JournalEntry, journalLine } from '../records/journal.js';
import { addTo, Ledger, type Tally } from '../records/ledger.js';
import type { Transition } from '../records/lifecycle.js';
import { journalOf, withoutAnswer } from '../records/task.js';
import type { Committer, Writer } from './committer.js';

export type Write = Omit<Transition, 'journal'> & {
  /** An entry that is journaled only if the write's conditions hold. */
  entry?: JournalEntry;
};

interface Request {
  write: Write;
  output?: Json;
  resolve(verdict: Verdict): void;
}

/**
 * A worker's hold on one task: its journal in memory, and the only way to write to it. An outcome is recorded without
 * waiting, and is stored no later than the next write. Since every outward act waits for a write of its own, nothing
 * ever follows from an outcome that is not stored, and a worker that has lost the task makes no more calls.
 */
export class Lease implements Writer {
  /** The whole journal. */
  readonly entries: JournalEntry[];
  /** The part of it that replays. */
  readonly current: JournalEntry[];
  readonly ledger: Ledger;
  /** Fires when the task is no longer this worker's. */
  readonly loss = new Loss();
  /** The length of the journal as text. */
  journalBytes: number;
  readonly #requests: Request[] = [];
  readonly #byStep = new Map<string, JournalEntry[]>();
  #indexed = 0;
  #sent: Request | undefined;
  #append = '';
  #tally: Tally | undefined;
  #attached: EntryWrite[] | undefined;
  #sequence = 1;
  #isFenced = false;

  constructor(
    readonly task: StoredTask,
    private readonly worker: string,
    private readonly committer: Committer,
  ) {
    this.entries = journalOf(task);
    this.journalBytes = task.journal.length;
    this.current = [...currentEntries(this.entries)];
    this.ledger = new Ledger(task.batch, this.entries);
  }

  get definition(): string | undefined {
    return this.current[0]?.type === 'retry' ? this.current[0].definition : undefined;
  }

  /** A step's entries among `current`, so that a replay does not search the whole journal for each step. */
  entriesOf(step: string): JournalEntry[] {
    for (const entry of this.current.slice(this.#indexed)) {
      if (!('step' in entry)) continue;
      const earlier = this.#byStep.get(entry.step);
      if (earlier) earlier.push(entry);
      else this.#byStep.set(entry.step, [entry]);
    }
    this.#indexed = this.current.length;
    return this.#byStep.get(step) ?? [];
  }

  record(entry: JournalEntry): void {
    const line = journalLine(entry);
    this.#tally ??= {};
    this.#takeIn(entry, this.#tally);
    this.#append += line;
    if (!this.#isFenced) this.committer.schedule(this);
  }

  /** Entries that are stored in the same write as what is recorded with them. */
  attach(writes: EntryWrite[]): void {
    this.#attached = [...(this.#attached ?? []), ...writes];
  }

  count(counter: string, amount: number): void {
    this.#tally ??= {};
    addTo(this.#tally, this.task.batch, counter, amount);
  }

  /** Stores all that was recorded, and this. `output` is the answer in its result, which the journal need not repeat. */
  write(write: Write = {}, output?: Json): Promise<Verdict> {
    if (this.loss.aborted) return Promise.resolve('fenced');
    return new Promise((resolve) => {
      this.#requests.push({ write, output, resolve });
      this.committer.schedule(this);
    });
  }

  reserve(intent: Intent, { ceilings, spawn, write }: Pick<Write, 'ceilings' | 'spawn' | 'write'>): Promise<Verdict> {
    return this.write({ ceilings, spawn, write, entry: intent, tally: this.ledger.quote(intent) });
  }

  lose(): void {
    this.loss.abort();
  }

  nextChange(): Change {
    const { batch, row, epoch } = this.task;
    const next = this.#requests[0]?.write;
    // What was recorded must not be refused along with a write that has conditions, so it goes first and alone.
    const hasRecorded = this.#append !== '' || this.#attached !== undefined;
    const goesAlone = hasRecorded && Boolean(next?.ceilings?.length || next?.expect?.length);
    this.#sent = goesAlone ? undefined : this.#requests.shift();
    const {
      entry,
      append = '',
      tally,
      ceilings,
      expect,
      payload,
      result,
      move,
      write,
      spawn,
      durable,
    } = this.#sent?.write ?? {};
    const output = this.#sent?.output;
    const recorded = output === undefined ? this.#append : withoutAnswer(this.#append, output);
    // Spelled out, here and elsewhere on a task's path: adding to a spread object costs V8 several microseconds.
    const change = {
      ceilings,
      expect,
      payload,
      result,
      move,
      write: this.#attached ? [...this.#attached, ...(write ?? [])] : write,
      spawn,
      durable,
      batch,
      row,
      fence: { epoch, worker: this.worker, sequence: this.#sequence },
      append: recorded + (entry ? journalLine(entry) : append),
      tally: this.#tally ? merged(this.#tally, tally) : tally,
    };
    this.journalBytes += change.append.length;
    this.#append = '';
    this.#tally = undefined;
    this.#attached = undefined;
    return change;
  }

  settle(verdict: Verdict): boolean {
    if (verdict === 'applied') {
      this.#sequence++;
      if (this.#sent?.write.entry) this.#takeIn(this.#sent.write.entry);
    }
    this.#sent?.resolve(verdict);
    if (verdict !== 'fenced') return this.#append !== '' || this.#requests.length > 0;
    this.#isFenced = true;
    this.lose();
    for (const request of this.#requests.splice(0)) request.resolve('fenced');
    return false;
  }

  #takeIn(entry: JournalEntry, tally?: Tally): void {
    this.entries.push(entry);
    this.current.push(entry);
    this.ledger.post(entry, tally);
  }
}

/** Tells a task's calls that its lease is gone. Most tasks need no real AbortSignal, which Node is slow to make. */
export class Loss implements Abortable {
  aborted = false;
  readonly #listeners = new Set<() => void>();
  #controller: AbortController | undefined;

  get signal(): AbortSignal {
    if (!this.#controller) {
      this.#controller = new AbortController();
      // Any number of a task's tool calls may listen at once.
      setMaxListeners(0, this.#controller.signal);
      if (this.aborted) this.#controller.abort();
    }
    return this.#controller.signal;
  }

  addEventListener(_type: 'abort', listener: () => void): void {
    this.#listeners.add(listener);
  }

  removeEventListener(_type: 'abort', listener: () => void): void {
    this.#listeners.delete(listener);
  }

  abort(): void {
    if (this.aborted) return;
    this.aborted = true;
    this.#controller?.abort();
    for (const listener of this.#listeners) listener();
  }
}

function merged(into: Tally, from: Tally = {}): Tally {
  for (const account in from) {
    const counters = from[account];
    for (const counter in counters) addTo(into, account, counter, counters[counter] ?? 0);
  }
  return into;
}
