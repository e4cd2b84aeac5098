// What is stored of one provider batch, as its leader's progress, and the writes that end the leader's turn.

import type { CallFailure } from '../core/call.js';
import { UNFINISHED_STATES } from '../core/task.js';
import { experienceOf } from '../flow/batch-state.js';
import { quotaOf } from '../flow/pace.js';
import type { Trace } from '../provider/batch/api.js';
import { batchTable, updateBatch } from '../records/batch.js';
import { countTasks } from '../records/ledger.js';
import { digest } from '../util/json.js';
import type { OutboxContext, OutboxTurn } from '../worker/feature.js';
import type { Write } from '../worker/lease.js';
import { BatchQueue } from './batch-queue.js';
import { callOutbox } from './call-record.js';
import { liveFrom } from './deadline.js';
import { Members } from './members.js';

export interface ProviderBatchProgress extends Trace {
  /** Raised when the provider refuses the batch whole, and it is sent again. */
  attempt: number;
  /** Once enrolled: what it holds of the model's queued tokens. */
  tokens?: number;
  tag?: string;
  /** A create may have gone out at this time, so the provider is asked before another does. */
  creatingSince?: number;
  /** How often the provider was asked for it in vain, and the batches that may yet prove to be it. */
  searches?: number;
  candidates?: string[];
  remoteId?: string;
  isCancelAsked?: boolean;
  /** Each is stored before the results are deleted, since nothing else tells afterwards what they were. */
  isCollected?: boolean;
  refusal?: CallFailure;
  /** The leader's call found no room by itself: since when, how often, and how often that told against it. */
  alone?: { since: number; refusals: number; strikes: number };
}

const DRY_RUN_POLL_MS = 250;

export class ProviderBatchState {
  stored: ProviderBatchProgress;
  readonly members: Members;
  readonly queue: BatchQueue;
  readonly pollMs: number;

  constructor(readonly context: OutboxContext) {
    const { records, lease, resources } = context;
    const { settings, simulatorUrl } = resources.options;
    const progress = callOutbox.progressOf(lease.task);
    this.stored = typeof progress === 'object' && progress ? progress : { attempt: 0 };
    this.members = new Members(records, lease.task);
    const { model } = this.members.call;
    this.queue = new BatchQueue(records, lease.task.lane, settings.models[model.name]?.batchQueueTokens);
    this.pollMs = simulatorUrl ? DRY_RUN_POLL_MS : (settings.providers[model.provider]?.batchPollSeconds ?? 30) * 1000;
  }

  /** Release 0.1 stored no tag, and derived it. */
  get tag(): string {
    const { lease, batchState } = this.context;
    const { tag, attempt } = this.stored;
    return tag ?? digest(`${lease.task.batch} ${batchState.batch.createdAt} ${lease.task.row} ${attempt}`);
  }

  get gate() {
    return this.context.gates.of(this.members.call.model);
  }

  async save(change: Partial<ProviderBatchProgress>, more: Write = {}): Promise<void> {
    if (!(await this.trySave(change, more))) throw new Error('this worker has lost a provider batch to another');
  }

  async trySave(change: Partial<ProviderBatchProgress>, more: Write): Promise<boolean> {
    const stored = { ...this.stored, ...change };
    const verdict = await this.context.lease.write({ ...more, ...callOutbox.withProgress(stored), durable: true });
    if (verdict === 'applied') this.stored = stored;
    return verdict === 'applied';
  }

  /** The provider has no such batch, so the calls can be sent. */
  forgetCreation(): Promise<void> {
    return this.save({ creatingSince: undefined, searches: undefined, candidates: undefined, remoteId: undefined });
  }

  /** A change to the batch, such as a cancel, ends the wait at once. */
  wait(ms: number): OutboxTurn {
    const { records, lease, batchState } = this.context;
    const now = records.now();
    const until = Math.round(Math.min(now + ms, ...[this.#liveFrom(), this.lastMoment].filter((time) => time > now)));
    const on = batchTable.holding(batchState.batch.id, batchState.batch);
    return { move: { to: 'waiting', lane: lease.task.lane, on, until } };
  }

  /** Makes all of its calls, the leader's too, wait to be gathered anew. */
  async disband(): Promise<OutboxTurn> {
    // Fails if another worker leads by now, whose members these would be.
    await this.save({});
    await this.members.release();
    return {
      ...this.leaving,
      ...callOutbox.withProgress(null),
      move: { to: 'ready', lane: this.context.lease.task.lane, fresh: true },
    };
  }

  /** The part of a write that gives up its room in the queue. */
  get leaving(): Write {
    return this.queue.leaving(this.stored.tokens ?? 0);
  }

  notify(level: 'info' | 'warn', message: string): void {
    this.context.emit({ type: 'notice', level, message, batch: this.context.batchState.batch.id });
  }

  stopFor(failure: CallFailure): Promise<void> {
    return this.gate.stopForAccount(failure);
  }

  /** Whether the deadline is so near that the calls must be made in real time. */
  async isTooLate(): Promise<boolean> {
    const { records, batchState } = this.context;
    const { id, deadline } = batchState.batch;
    if (!deadline || deadline.isNear || records.now() < this.#liveFrom()) return deadline?.isNear === true;
    await updateBatch(records, id, (batch) => ({
      ...batch,
      deadline: batch.deadline && { ...batch.deadline, isNear: true },
    }));
    this.notify('warn', 'The deadline is near, so what is left goes to real-time calls, at the full price.');
    return true;
  }

  /** When the time that a deadline allows for cancelling is over too. A deadline with no span allows none. */
  get lastMoment(): number {
    const { deadline } = this.context.batchState.batch;
    return this.#liveFrom(deadline && { ...deadline, setAt: deadline.at });
  }

  #liveFrom(deadline = this.context.batchState.batch.deadline): number {
    if (!deadline) return Infinity;
    const { batchState } = this.context;
    const calls = countTasks(batchState.counters, UNFINISHED_STATES) * experienceOf(batchState).guessedCalls;
    return liveFrom(deadline, calls, quotaOf(this.gate.state.pace).rpm);
  }
}
