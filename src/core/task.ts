// Tasks, and the changes that a store makes to them.

export const UNFINISHED_STATES = ['ready', 'leased', 'delayed', 'waiting'] as const;

export const FINISHED_STATES = ['succeeded', 'failed', 'cancelled'] as const;

export type FinishedState = (typeof FINISHED_STATES)[number];

export type TaskState = (typeof UNFINISHED_STATES)[number] | FinishedState;

export const isFinished = (state: TaskState): state is FinishedState =>
  FINISHED_STATES.some((finished) => finished === state);

/** Any kind of work is a row of a batch. Rows count from 1, stay under 2^32 and may have gaps. */
export interface TaskRef {
  batch: string;
  row: number;
}

export interface NewTask {
  row: number;
  /** The gate that the task needs next. */
  lane: string;
  payload: string;
  /** What `find` knows it by. Several tasks may share one. */
  key?: string;
  /** Starts it as waiting (with `on`) or delayed, as a `Move` would. Once it is ready, it counts as not started. */
  wait?: { on?: Entry; until?: number };
  /** The hashes of the blobs that it uses. */
  blobs?: string[];
}

export interface StoredTask extends TaskRef {
  state: TaskState;
  lane: string;
  /** Rises with every claim and every change from outside a lease. */
  epoch: number;
  /** Its last lease ran out. Cleared by the next move. */
  crashed: boolean;
  payload: string;
  journal: string;
  /** How it ended or, until then, what it waits for. */
  result: string | null;
}

/** The ready tasks of one batch in one lane. `started` ones have been claimed before. */
export interface Queue {
  batch: string;
  lane: string;
  started: number;
  fresh: number;
}

/** Asks for up to this many of each sort from a queue, lowest rows first. */
export type Want = Queue;

/** A small shared value: a batch's record, a gate, a decision. */
export interface EntryRef {
  table: string;
  key: string;
}

/** A null value is an absent entry. */
export interface Entry extends EntryRef {
  value: string | null;
}

export interface EntryWrite extends Entry {
  /** From this time on, the entry reads as absent. */
  expiresAt?: number;
  /** What `changes` reports for this write. */
  topic?: string;
  /** Its table is never listed, which spares Redis an index of the keys. */
  isUnlisted?: true;
}

/** What `update` writes. */
export type EntryUpdate = Omit<EntryWrite, keyof EntryRef | 'isUnlisted'>;

/** Makes an `add` or a `remove` one atomic step with some entries. */
export interface Conditions {
  /** Nothing happens unless these entries hold these values. */
  expect?: Entry[];
  write?: EntryWrite[];
}

export interface RemoveConditions extends Conditions {
  /** Nothing happens if one of these batches has an unfinished task. */
  ifFinished?: string[];
}

/** What changed after some revision. It may name more than that, but never less. */
export interface Changes {
  revision: number;
  topics: string[] | 'all';
}

/** Integer counters by name. The store keeps one for each `TaskState` in the account that is named after the batch. */
export type Counters = Record<string, number>;

export interface Ceiling {
  account: string;
  counter: string;
  most: number;
}

/** `fresh` keeps a task among those that have not started. Every move ends the lease. */
export type Move =
  | { to: 'ready'; lane: string; fresh?: boolean }
  | { to: 'delayed'; lane: string; until: number }
  /** Until the entry holds something other than `on.value`, which may be so already, or until the time. */
  | { to: 'waiting'; lane: string; on: Entry; until?: number }
  | { to: FinishedState };

type Fence =
  /**
   * From the lease's holder, who numbers its changes from 1 and has one under way at a time. A number that has been
   * applied already is answered 'applied' and changes nothing, so a change is safe to send twice. One that skips a
   * number is 'fenced': the store has lost the change before it.
   */
  | { epoch: number; worker: string; sequence: number }
  /** From anyone else, for a task that is still as it was read. Raises the epoch; on a leased task it must move. */
  | { epoch: number; state: TaskState };

/** Applied whole or not at all. */
export interface Change extends TaskRef {
  fence: Fence;
  /** Refuses the change if it would leave a counter above this. */
  ceilings?: Ceiling[];
  /** Refuses the change unless these entries hold these values. */
  expect?: Entry[];
  /** Added to the end of the journal. */
  append?: string;
  /** Replaces the whole journal, before `append`. */
  journal?: string;
  payload?: string;
  result?: string | null;
  /** Takes the task out of `find`, and leaves no trace of its key. */
  key?: null;
  /** Lets go of its blobs. */
  blobs?: [];
  move?: Move;
  /** Amounts to add, by account. */
  tally?: Record<string, Counters>;
  write?: EntryWrite[];
  /** Follow-up work. Each takes the row after the highest of its batch. */
  spawn?: { batch: string; lane: string; payload: string }[];
  /** Must survive a power cut too, as far as the store can promise that. */
  durable?: boolean;
}

/** `fenced`: the task is someone else's now, or gone. `refused`: a ceiling or an expectation; the number is not used up. */
export type Verdict = 'applied' | 'fenced' | 'refused';

export interface ScanOptions {
  /** Starts after this row. */
  after: number;
  limit: number;
  states?: readonly TaskState[];
  /** Without this, the journals of finished tasks are left out (as ''). */
  journals?: boolean;
  /** The page ends with the task that takes its payloads, journals and results past this. `MAX_READ_BYTES` by default. */
  maxBytes?: number;
}

export const MAX_READ_BYTES = 8_000_000;

/** Present from an erasure until the store has rewritten its files. */
export const REMNANTS_ENTRY: EntryRef = { table: 'remnants', key: 'erased' };
