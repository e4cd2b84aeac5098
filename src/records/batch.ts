import { UsageError } from '../core/errors.js';
import type { Job, JsonSchema } from '../core/job.js';
import type { Nanos } from '../core/money.js';
import type { JournalEntry } from './journal.js';
import { dayOf } from './ledger.js';
import type { Records } from './records.js';
import { Table, TEXT } from './table.js';

export interface Batch {
  id: string;
  job: string;
  /** The digest of the `Job` that its tasks run under, unless a retry pinned another on them. */
  definition: string;
  /** Every definition that an unfinished task may have. */
  inUse: string[];
  /** Every definition that it has had, which its journals may refer to. */
  definitions: string[];
  /** Where its providers were when it was last submitted. */
  addresses: string;
  /** The versions of the job that may resume it: the first, and those that a retry brought in. */
  fingerprints: string[];
  /** Null for rows that were streamed in. */
  inputDigest: string | null;
  /** The path of the file that it was last submitted from, which results must never overwrite. */
  origin?: string;
  columns: string[];
  /** The types of those columns, where the input declared them. */
  columnSchemas?: JsonSchema[];
  createdAt: number;
  /** All of its rows are in. Until then it cannot finish. */
  sealed: boolean;
  priority: number;
  budget?: Nanos;
  /** A sample for a measurement. Its tools with side effects are not called. */
  isTrial?: boolean;
  /** Its calls go through the provider's Batch API. False if they once did. */
  batchApi?: boolean;
  /** `text` is as the user gave it. Once it `isNear`, calls are made in real time for good. */
  deadline?: { text: string; setAt: number; at: number; isNear?: boolean };
  /** It takes single tasks as they arrive, and is sealed once its UTC day is over. */
  live?: true;
  /** Its rows are requests for OpenAI's Batch API, and its results are written as that API's lines. */
  isOpenAi?: true;
  order?: Order;
  paused?: boolean;
  cancelled?: boolean;
  /** When single tasks were cancelled while they ran, by row. */
  cancelledRows?: Record<string, number>;
  /** By the kind of call. */
  refusals?: Record<string, Refusals>;
  /** When its final results were last written out or read. Retention counts from here. */
  readAt?: number;
}

/** Of a batch that was made through `/openai/v1/batches`. */
export interface Order {
  /** The id of its upload. */
  file: string;
  endpoint: string;
  completionWindow: string;
  metadata: Record<string, string> | null;
  total: number;
  /** Why not all of its rows could be queued. */
  failure?: string;
  /** When it was first seen ended with these counts, and the sizes of its result files. */
  ended?: { at: number; counts: string; bytes: Record<'output' | 'error', number> };
  /** The result files that were deleted. */
  deleted?: string[];
}

/** `entries` are the task's since its last retry, which lifts an earlier cancel of the one task. */
export function isCancelled({ cancelled, cancelledRows }: Batch, row: number, entries: JournalEntry[]): boolean {
  const at = cancelledRows?.[row];
  return cancelled === true || (at !== undefined && !(entries[0]?.type === 'retry' && entries[0].at > at));
}

export const isOrderName = (id: string): boolean => /^batch_[0-9a-f]{24}$/.test(id);

/** The calls of one kind that were refused in the same words, before any of that kind was answered. */
export interface Refusals {
  /** A digest, since the words may quote a row. They are in the journal of `row`. */
  wording: string;
  row: number;
  /** How many more it takes to stop the batch. */
  left: number;
  stops: number;
  /** The time of the latest one or, after a stop, when the batch goes on. */
  until: number;
  isStop?: true;
}

/** Refuses a record that lacks what is read of every batch. */
function decodeBatch(text: string): Batch {
  const batch: Batch = JSON.parse(text);
  const { id, job, inUse, definitions, createdAt, priority } = batch;
  const areTexts = [[id, job], inUse, definitions].every((texts) => texts.every((each) => typeof each === 'string'));
  if (areTexts && [new Date(createdAt).getTime(), priority].every(Number.isFinite)) return batch;
  throw new TypeError('Not a batch.');
}

export const batchTable = new Table<Batch>('batch', {
  codec: { encode: JSON.stringify, decode: decodeBatch },
  topicOf: (id) => id,
  ifCorrupt: (id) => `Restore it from a backup, or run \`millrace cancel ${id}\` and then \`millrace clean ${id}\`.`,
});
/** Pinned jobs, by their digest. They never change. */
export const definitionTable = new Table<Job>('definition');
/** The batch that a file was last submitted as, or that took over another's id by a retry. */
export const pointerTable = new Table('pointer', { codec: TEXT, batchOf: (_, id) => id });

export class NoSuchBatch extends UsageError {}

export const noSuchBatch = (records: Records, id: string): UsageError =>
  new NoSuchBatch(
    `There is no batch '${id}' in ${records.location}. \`millrace status\` lists the batches that are there.`,
  );

export async function readBatch(records: Records, id: string): Promise<Batch> {
  const batch = await records.get(batchTable, id);
  if (!batch) throw noSuchBatch(records, id);
  return batch;
}

export async function updateBatch(records: Records, id: string, change: (batch: Batch) => Batch): Promise<Batch> {
  const batch = await records.update(batchTable, id, (found) => found && change(found));
  if (!batch) throw noSuchBatch(records, id);
  return batch;
}

export async function allBatches(records: Records): Promise<Batch[]> {
  const batches: Batch[] = [];
  for await (const { value } of records.entries(batchTable)) batches.push(value);
  return batches;
}

export const batchIds = async (records: Records): Promise<string[]> => (await allBatches(records)).map(({ id }) => id);

/** Longer than any request that began before midnight can take. */
const GRACE_MS = 600_000;

/** Of a live batch. */
export const isDayOver = ({ createdAt }: Batch, now: number): boolean => dayOf(now - GRACE_MS) > dayOf(createdAt);
