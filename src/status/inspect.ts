import type { ApprovalRecord } from '../approvals/approval.js';
import type { Attachment } from '../core/attachment.js';
import { UsageError } from '../core/errors.js';
import type { Job } from '../core/job.js';
import type { Json, JsonObject } from '../core/json.js';
import type { Usage } from '../core/money.js';
import { Refusal } from '../core/refusal.js';
import type { Failure, Result } from '../core/result.js';
import type { AssistantMessage, Message, ToolResult } from '../core/run.js';
import type { StoredTask } from '../core/task.js';
import type { Engine } from '../engine/engine.js';
import { knownTexts } from '../job/prompt.js';
import { toUsd } from '../pricing/money.js';
import { readBatch } from '../records/batch.js';
import { attachmentsOf } from '../records/blobs.js';
import type { Decision, Intent, JournalEntry } from '../records/journal.js';
import { readableEntries } from '../records/ledger.js';
import { splitOutbox } from '../records/outbox.js';
import type { TaskPayload } from '../records/task.js';
import { parseTaskId, readablePayload, wholeJournal } from '../records/task.js';
import { type Known, restore } from '../records/transcript.js';
import { decodeVector } from '../util/vector.js';
import type { StoreView } from '../worker/batch-states.js';
import { ResultLines } from './waiting.js';

interface Called {
  type: 'model';
  step: string;
  modelId: string;
  /** The step whose whole prompt this one's starts with, if any. */
  continues: string | null;
  /** The messages after those. */
  prompt: Message[];
  /** The hashes of the task's attachments that went with it. */
  attachments?: string[];
}

/** Something that happened to a task. Later releases may add types. */
export type TraceStep = { at: string | null } & (
  | (Called & {
      outcome: 'answered';
      reply: AssistantMessage;
      finish: string;
      usage: Usage;
      costUsd: number | null;
      ms: number;
      /** Where `rows` rows shared the call. The reply, usage and cost are then this row's part. */
      pack?: { rows: number; askedAgain: boolean };
    })
  | (Called & { outcome: 'failed'; error: Failure; possiblyBilled: boolean })
  | (Called & { outcome: 'open' })
  /** With no result, it is in flight or its outcome is unknown. */
  | { type: 'tool'; step: string; tool: string; arguments: JsonObject; result: ToolResult | null; ms: number | null }
  | ({ type: 'decision'; step: string } & Omit<Decision, 'at'>)
  | { type: 'question'; step: string; id: string; kind: ApprovalRecord['kind']; tool: string; arguments: JsonObject }
  | { type: 'value'; step: string; value: Json }
  /** A failed attempt of `run.step`. */
  | { type: 'thrown'; step: string; message: string }
  | { type: 'restart' | 'retry' }
);

export type Trace = Result & { job: string; attachments?: Attachment[]; steps: TraceStep[] };

async function findTask({ records }: StoreView, id: string): Promise<StoredTask | null> {
  const ref = parseTaskId(id);
  return ref && !splitOutbox(ref.batch).kind ? records.task(ref) : null;
}

/** A task's result, and all that led to it. */
export async function inspect(view: StoreView, id: string): Promise<Trace> {
  const task = await findTask(view, id);
  if (!task) {
    throw new UsageError(
      `There is no task '${id}' in ${view.records.location}. Give the id from a result line, or a batch and a row.`,
    );
  }
  const batch = await readBatch(view.records, task.batch);
  const { input = {}, attachments } = readablePayload(task) ?? {};
  const reader = new TraceReader();
  for (const entry of readableEntries(wholeJournal(task))) {
    if (entry.type === 'intent' && entry.sent) {
      const job = await view.batchStates.definition(entry.sent.definition);
      reader.known = knownTexts(job, input);
      reader.models = job.models;
    }
    reader.read(entry);
  }
  return {
    ...(await new ResultLines(view).of(task)),
    job: batch.job,
    ...(attachments && { attachments: attachmentsOf(attachments) }),
    steps: reader.steps,
  };
}

/** Those of a knowledge base's passages are not in the journal, and nor are those of a reply that was of no use. */
const describeVector = (text: string | null): string =>
  text ? `(a vector of ${decodeVector(text).length} numbers)` : '(vectors that are not kept here)';

const timeOf = (at: number): string => new Date(at).toISOString();

class TraceReader {
  readonly steps: TraceStep[] = [];
  known: Known = {};
  models: Job['models'] = {};
  readonly #earlier: JournalEntry[] = [];
  /** By the hash of its request. */
  readonly #calls = new Map<string, Called>();
  /** Where the unsettled call of each step stands in `steps`. */
  readonly #open = new Map<string, number>();

  read(entry: JournalEntry): void {
    this.#earlier.push(entry);
    switch (entry.type) {
      case 'intent':
        return void this.#begin(entry.step, { ...this.#called(entry), outcome: 'open', at: null });
      case 'reply': {
        const { reply, usage, cost, ms, pack } = entry;
        const isVector = this.models[reply.model]?.api === 'embeddings' && !reply.message.content?.startsWith('{');
        const answer = {
          reply: isVector ? { ...reply.message, content: describeVector(reply.message.content) } : reply.message,
          finish: reply.finish,
          usage,
          costUsd: cost === null ? null : toUsd(cost),
          ms,
          ...(pack && { pack: { rows: pack.size, askedAgain: pack.nextSize !== undefined } }),
        };
        return void this.#end(entry.step, {
          ...this.#called(entry),
          outcome: 'answered',
          ...answer,
          at: timeOf(entry.at - ms),
        });
      }
      case 'miss': {
        const failure = {
          error: { code: entry.code, message: entry.message },
          possiblyBilled: entry.possiblyBilled === true,
        };
        return void this.#end(entry.step, {
          ...this.#called(entry),
          outcome: 'failed',
          ...failure,
          at: timeOf(entry.at),
        });
      }
      case 'tool-intent':
      case 'tool': {
        const { step, call } = entry;
        const made = { type: 'tool', step, tool: call.name, arguments: call.arguments } as const;
        if (entry.type === 'tool-intent')
          return void this.#begin(step, { ...made, result: null, ms: null, at: timeOf(entry.at) });
        return void this.#end(step, { ...made, result: entry.result, ms: entry.ms, at: timeOf(entry.at - entry.ms) });
      }
      case 'decision': {
        const { step, verdict, by, reason, at } = entry;
        this.#open.delete(step);
        return void this.steps.push({ type: 'decision', step, verdict, by, reason, at: timeOf(at) });
      }
      case 'question': {
        const { step, id, kind, call, at } = entry;
        return void this.steps.push({
          type: 'question',
          step,
          id,
          kind,
          tool: call.name,
          arguments: call.arguments,
          at: timeOf(at),
        });
      }
      case 'value':
        return void this.steps.push({ ...entry, at: null });
      case 'thrown':
        return void this.steps.push({ type: 'thrown', step: entry.step, message: entry.message, at: timeOf(entry.at) });
      case 'restart':
      case 'retry':
        return void this.steps.push({ type: entry.type, at: timeOf(entry.at) });
    }
  }

  #called({ step, hash, modelId, sent }: Pick<Intent, 'step' | 'hash' | 'sent'> & { modelId?: string }): Called {
    const earlier = this.#calls.get(hash);
    const called: Called = {
      type: 'model',
      step,
      modelId: modelId ?? earlier?.modelId ?? '',
      continues: sent ? (this.#calls.get(sent.after ?? '')?.step ?? null) : (earlier?.continues ?? null),
      prompt: sent ? restore(sent, this.known, this.#earlier) : (earlier?.prompt ?? []),
    };
    const attachments = sent ? sent.attachments : earlier?.attachments;
    if (attachments) called.attachments = attachments;
    this.#calls.set(hash, called);
    return called;
  }

  #begin(step: string, made: TraceStep): void {
    this.#open.set(step, this.steps.push(made) - 1);
  }

  #end(step: string, made: TraceStep): void {
    this.steps[this.#open.get(step) ?? this.steps.length] = made;
    this.#open.delete(step);
  }
}

/** Someone else's task is as absent as one that never was. */
export async function requireTask(engine: Engine, id: string, owner?: string): Promise<StoredTask> {
  const task = await findTask(engine, id);
  if (task && (owner === undefined || (JSON.parse(task.payload) as TaskPayload).owner === owner)) return task;
  throw new Refusal('not_found', `There is no task '${id}'.`);
}
