// What a task's three texts hold: its payload, its journal, and how it ended or what it waits for.

import type { Attached, RowAttachments } from '../core/attachment.js';
import type { Json, JsonObject } from '../core/json.js';
import type { Nanos } from '../core/money.js';
import { embeds } from '../core/pipelines.js';
import type { Failure, Result, Route } from '../core/result.js';
import type { Change, NewTask, StoredTask, TaskRef } from '../core/task.js';
import { isJsonObject } from '../util/json.js';
import { numbersOf } from '../util/vector.js';
import type { JournalEntry } from './journal.js';
import { parseJournal } from './journal.js';

export interface TaskPayload {
  key: string | null;
  input: JsonObject;
  document?: DocumentNote;
  attachments?: RowAttachments;
  /** An earlier row that asks the same, whose answer this one waits for. */
  twinOf?: number;
  /** Stands for the submit-only token that sent it, which may read it. */
  owner?: string;
  /** When it came in, for a live task. */
  at?: number;
  /** For a live task of a prompt function: its caller's version and text, since another build may render other text. */
  rendered?: [version: string, prompt: string];
  /** Of the caller's span, for a live task. */
  traceparent?: string;
  thread?: ThreadPlace;
  erased?: true;
}

/** What reading a document left beside its row. */
export interface DocumentNote {
  /** Of the bytes that were parsed, so that a later run can take the text from this row. */
  digest?: string;
  failure?: Failure;
  /** The job attaches the file, so it does without the text that is missing. */
  isAttached?: true;
}

/** Why a row fails with no call. */
export function failureOf({
  document,
  attachments,
}: Pick<TaskPayload, 'document' | 'attachments'>): Failure | undefined {
  if (attachments?.error !== undefined) return { code: 'bad_attachment', message: attachments.error };
  return document?.isAttached ? undefined : document?.failure;
}

export interface ThreadPlace {
  id: string;
  place: number;
  /** The task that it was stored behind. */
  after?: string;
}

/** A row on its way into a batch. */
export interface NewRow {
  task: NewTask;
  input: JsonObject;
  prompt: string;
  attached?: Attached;
  /** The id of its thread. */
  thread?: string;
  /** It is known to fail with no call. */
  fails?: boolean;
}

/** What a finished task stores as its result. */
export interface Ending {
  route: Route | null;
  output?: Json;
  error?: Failure;
  usage: Result['usage'];
  cost: Nanos | null;
  calls: number;
  citations?: string[];
  cached?: true;
  /** Where its answer is in the cache. */
  cacheKey?: string;
  /** For a prompt function: the job's version, and a mark of the text that it rendered. */
  asked?: [version: string, mark: string];
  /** About what it would have cost on the strong model alone. */
  allStrong?: Nanos | null;
  /** For an agent: the turns that it took, or the steps of its plan. */
  steps?: number;
}

export const taskId = (batch: string, row: number): string => `${batch}.${row}`;

export function parseTaskId(id: string): TaskRef | null {
  const [, batch, row] = id.match(/^(.+)\.([1-9]\d{0,8})$/) ?? [];
  return batch ? { batch, row: Number(row) } : null;
}

export const encodePayload = (payload: TaskPayload): string => JSON.stringify(payload);
export const payloadOf = ({ payload }: Pick<StoredTask, 'payload'>): TaskPayload => JSON.parse(payload);

/** Undefined if it is damaged. */
export function readablePayload(task: StoredTask): TaskPayload | undefined {
  try {
    const payload = payloadOf(task);
    return isJsonObject(payload.input) ? payload : undefined;
  } catch {
    return undefined;
  }
}

export const journalOf = (task: StoredTask): JournalEntry[] => parseJournal(wholeJournal(task));

export function wholeJournal({ journal, state, result }: StoredTask): string {
  const isAbridged = state === 'succeeded' && journal.includes(AS_ANSWERED);
  return isAbridged ? journal.replace(AS_ANSWERED, () => contentOf(JSON.parse(result ?? '').output)) : journal;
}

/** In place of a reply's text that is exactly the task's answer. JSON.stringify never writes that space. */
const AS_ANSWERED = '"content": ""';

const contentOf = (output: Json = null): string =>
  `"content":${JSON.stringify(typeof output === 'string' ? output : JSON.stringify(output))}`;

/**
 * The journal's lines that are stored in the same write as a result, less the text that it gives back. Only for a task
 * that has succeeded, since a retry drops the result of any other.
 */
export const withoutAnswer = (lines: string, output: Json): string => lines.replace(contentOf(output), AS_ANSWERED);

export const encodeEnding = (ending: Ending): string => JSON.stringify(ending);
/** Of a finished task. */
export const endingOf = ({ result }: StoredTask): Ending => JSON.parse(result ?? '');

export const hasVector = ({ route }: Pick<Ending, 'route'>): boolean => embeds(route?.pipeline);

/** As users get it. A vector is stored more briefly than that. */
export const outputOf = ({ route, output = null }: Pick<Ending, 'route' | 'output'>): Json =>
  typeof output === 'string' && hasVector({ route }) ? numbersOf(output) : output;

/** What a delayed or waiting task waits for, for people. */
export function noteOf(task: StoredTask): string | null {
  if (task.state !== 'delayed' && task.state !== 'waiting') return null;
  // Only a thread has its tasks stored as waiting, and so without a note.
  const thread = task.result === null ? readablePayload(task)?.thread : undefined;
  if (!thread) return task.result;
  return thread.after ? threadNote(thread.after) : THREAD_PAUSE;
}

const IN_THREAD = ', which is earlier in its thread';
export const threadNote = (earlier: string): string => `the task ${earlier}${IN_THREAD}`;
export const isBehindAnother = (task: StoredTask): boolean => noteOf(task)?.endsWith(IN_THREAD) === true;
export const THREAD_PAUSE = 'the end of thread.waitSeconds, in case more tasks follow';

/** A duplicate's payload has one more member at its end. */
export const asDuplicateOf = (payload: string, row: number): string => `${payload.slice(0, -1)},"twinOf":${row}}`;

/** An erased row is not held against the input. */
export const isSameRow = (stored: string, given: string): boolean =>
  stored.startsWith(given.slice(0, -1)) || stored.endsWith('"erased":true}');

/** What the task is changed under by anyone but its worker. */
export const fromOutside = ({ batch, row, epoch, state }: StoredTask): Change => ({
  batch,
  row,
  fence: { epoch, state },
});
