// The seams by which a feature reaches the worker, which imports none. `app/open.ts` lists them.

import type { Job, Model } from '../core/job.js';
import type { ModelReply, ModelRequest, ToolResult } from '../core/run.js';
import type { Settings } from '../core/settings.js';
import type { Queue } from '../core/task.js';
import type { ToolContext } from '../core/tool.js';
import type { BatchState } from '../flow/batch-state.js';
import type { Batch } from '../records/batch.js';
import type { Belongings } from '../records/batch-lifecycle.js';
import type { ApprovalKind, Decision, Miss, Reply } from '../records/journal.js';
import type { Outcome, Release } from '../records/lifecycle.js';
import type { Outbox } from '../records/outbox.js';
import type { Table } from '../records/table.js';
import type { NewRow } from '../records/task.js';
import type { Task } from '../solve/task.js';
import type { callTool } from '../tools/call.js';
import type { TaskContext, WorkerContext } from './context.js';
import type { Lease, Write } from './lease.js';
import type { Park } from './park.js';
import type { ResourceOptions } from './resources.js';
import type { CallKey } from './steps/reserve.js';
import type { ToolUse } from './steps/tool-call.js';
import { needTable } from './tables.js';

/** The parts of a task's run that a feature can wrap. */
export interface Steps {
  solve(context: TaskContext, task: Task): Promise<Outcome | Park>;
  /** A model step. The journal knows it by `asked`, and the provider gets `sent`, which by default is the same. */
  model(context: TaskContext, step: string, asked: ModelRequest, sent?: ModelRequest): Promise<ModelReply | Park>;
  /** What is stored and used of a tool's result, or of a step's value as JSON. A model sees it up to `cutAt`. */
  keep(context: TaskContext, text: string, cutAt?: number): string;
  /** What results and logs say in place of an error's message. */
  report(context: TaskContext, message: string): string;
  /** One attempt at a model call. It journals a reply or a miss, or says why the task must wait. */
  call(context: TaskContext, key: CallKey, request: ModelRequest, past: (Reply | Miss)[]): Promise<Park | undefined>;
  /** False where `call` would not go through the model's gate. */
  isPaced(settings: Settings, batch: Batch, model: Model): boolean;
  /** How many tasks it takes to make one call to the model; 0 while no more should be claimed. */
  rowsPerCall(job: Job, batch: Batch, model: Model): number;
  /** A call of a tool without side effects, whose step has no result yet. */
  read(context: TaskContext, use: ToolUse): Promise<ToolResult | Park>;
  /** A tool call that goes out now, having passed every approval and limit. */
  callTool(context: TaskContext, use: ToolUse, given: ToolContext): ReturnType<typeof callTool>;
  /** A person's decision on a tool call. `round` tells apart several requests about one call. */
  decide(
    context: TaskContext,
    use: ToolUse,
    request: { kind: ApprovalKind; round: number; expiresInMs?: number; reason?: string },
  ): Promise<Decision | Park>;
}

/**
 * Sees every row of a submission, a page at a time, and may change its task, as the features before it have left it.
 * Those up to `stored` are in already.
 */
type Admission = (page: NewRow[], stored: number) => Promise<void>;

export interface OutboxContext extends WorkerContext {
  lease: Lease;
  /** Of the batch that it serves. */
  batchState: BatchState;
}

/** The write that ends an outbox job's lease. */
export type OutboxTurn = Write & Required<Pick<Write, 'move'>>;

export interface OutboxJobs {
  outbox: Outbox;
  run(context: OutboxContext): Promise<OutboxTurn>;
  /** For each lane, so that one slow receiver holds up no other. */
  atOnce: number;
  /** For jobs that gather before they start. One worker's view of how many of each queue's new ones are due. */
  gatherer?(): (queues: { queue: Queue; state: BatchState; isRunning: boolean }[], now: number) => number[];
}

export interface Feature extends Release<TaskContext> {
  /** False spares a new task `wrap` and `onEnd`. One with a journal may have used any feature, and gets them all. */
  isUsedBy?(job: Job, batch: Batch): boolean;
  /** Those whose entries are removed with their batch. */
  tables?: Table<unknown>[];
  /** A worker starts to run a task, for the first time or again. */
  onStart?(context: TaskContext): void;
  wrap?(next: Steps): Partial<Steps>;
  admission?(job: Job, context: Pick<WorkerContext, 'records' | 'resources'>, batch: string): Admission | undefined;
  /** Why a worker with these settings cannot run the job, with the way out. */
  lacks?(job: Job, options: ResourceOptions): string | null;
  jobs?: OutboxJobs;
  /** Of the span that the library's caller has open. */
  activeTraceparent?(): string | undefined;
  close?(): Promise<void>;
}

export const belongingsOf = (features: Feature[]): Belongings => ({
  outboxes: features.flatMap(({ jobs }) => jobs?.outbox ?? []),
  tables: [needTable, ...features.flatMap(({ tables = [] }) => tables)],
});
