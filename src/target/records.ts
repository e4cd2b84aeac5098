// What a batch with a target keeps in the store: notes in its rows' journals, two entries and one outbox job.
import type { Json } from '../core/json.js';
import type { ConfidenceSignal } from '../core/learned.js';
import type { Nanos } from '../core/money.js';
import type { Route } from '../core/result.js';
import { isFinished, type Move } from '../core/task.js';
import type { JournalEntry } from '../records/journal.js';
import { Outbox } from '../records/outbox.js';
import type { Records } from '../records/records.js';
import { Table, TEXT } from '../records/table.js';
import { fromOutside } from '../records/task.js';

export const CONFIDENCE = 0.95;
/** The lane of the rows that wait for an order, and of the job that gives them. */
export const TARGET_LANE = 'target';

export const WAITING_FOR = 'the next round of learning for its target';
/** A result's `route.reason`. */
export const WHY = {
  sampled: 'drawn at random, to learn from for the target',
  unsure: 'among the least sure, to learn from for the target',
  drawn: 'drawn at random, to prove the target',
  beyond: 'no cheaper answer was proved to meet the target',
  cheap: 'among the surest, which were proved to meet the target',
  unverified: "the local classifier's answer failed verification",
  changed: 'the job changed while its batch was learning',
  late: "retried after the target's last round",
};

export interface Answer {
  output: Json;
  route: Route;
  citations?: string[];
}

/** What a row is to do next. Without `strong` or `answer`, it then waits again. */
export interface Order {
  embed?: true;
  cheap?: { signal?: ConfidenceSignal['source'] };
  /** The reason, for its result. */
  strong?: string;
  /** `version` is that of the job that it is an answer to. A `cached` one was given to an identical row. */
  answer?: Answer & { version: string; cached?: true; allStrong: Nanos };
}

interface Notes {
  order: Order;
  /** No answer if the cheap model failed. */
  cheap: { answer?: Answer; cost: Nanos };
  /** Folded, in base64. Empty if the call failed. */
  vector: string;
}

export const noteEntry = <Kind extends keyof Notes>(kind: Kind, value: Notes[Kind]): JournalEntry => ({
  type: 'value',
  step: `(${kind})`,
  value: value as Json,
});

export function noteIn<Kind extends keyof Notes>(entries: JournalEntry[], kind: Kind): Notes[Kind] | undefined {
  const entry = entries.findLast((each) => each.type === 'value' && each.step === `(${kind})`);
  return entry?.type === 'value' ? (entry.value as Notes[Kind]) : undefined;
}

export interface Progress {
  /** How many times the strong model was given the rows that were least sure. */
  rounds: number;
  signal?: ConfidenceSignal['source'];
  /** The cheap model has been asked for all the rows that it could help with. */
  hasAskedCheap?: true;
  /** What the whole batch is likely to cost if learning ends here, and what it would on the strong model alone. */
  forecast?: { cost: Nanos; allStrong: Nanos };
  /**
   * How many of the ranked rows keep their guess, and at most how many of those differ from the strong model.
   * `ruled` rows were answered under a rule, and are no part of the proof.
   */
  verdict?: { standing: number; differing: number; ruled: number };
}

/** Fixed before any of its drawn rows is asked. */
export interface Ranking {
  /** The surest first, each with its guess as an index into `keys`. */
  rows: number[];
  guesses: number[];
  keys: string[];
  /** Places in `rows`, in rising order. */
  drawn: number[];
  rate: number;
  /** How many rows may differ. */
  allowed: number;
}

const byBatch = { batchOf: (id: string) => id };
export const progressTable = new Table<Progress>('target', byBatch);
export const rankingTable = new Table<Ranking>('target-ranking', byBatch);
/** Written when the last order is out. A row that is still waiting then wakes, and asks the strong model. */
export const overTable = new Table('target-over', { codec: TEXT, ...byBatch });

export const roundsOutbox = new Outbox('target');

export const holding = (batch: string) =>
  ({ to: 'waiting', lane: TARGET_LANE, on: overTable.holding(batch, null) }) satisfies Move;

/** A batch has one such job, however often this is called. It starts again if it was cancelled. */
export async function startRounds(records: Records, id: string): Promise<void> {
  await records.add(roundsOutbox.of(id), [{ row: 1, lane: TARGET_LANE, payload: 'null' }]);
  await resumeRounds(records, id);
}

export const resumeRounds = (records: Records, id: string): Promise<void> =>
  moveRounds(records, id, (state) => state === 'cancelled', { to: 'ready', lane: TARGET_LANE });

export const cancelRounds = (records: Records, id: string): Promise<void> =>
  moveRounds(records, id, (state) => !isFinished(state), { to: 'cancelled' });

async function moveRounds(
  records: Records,
  id: string,
  isDue: (state: Move['to'] | 'leased') => boolean,
  move: Move,
): Promise<void> {
  for (;;) {
    const job = await records.task({ batch: roundsOutbox.of(id), row: 1 });
    if (!job || !isDue(job.state)) return;
    if ((await records.commit([{ ...fromOutside(job), move }]))[0] === 'applied') return;
  }
}
