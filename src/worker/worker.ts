import { setTimeout as sleep } from 'node:timers/promises';
import type { Attachment } from '../core/attachment.js';
import { messageOf, TaskError } from '../core/errors.js';
import type { Emit } from '../core/events.js';
import type { Job } from '../core/job.js';
import type { StoredTask } from '../core/task.js';
import type { BatchState } from '../flow/batch-state.js';
import { groupSizeOf } from '../flow/crash-isolation.js';
import type { Room } from '../flow/turns.js';
import { isCancelled, readBatch } from '../records/batch.js';
import { attachmentsOf } from '../records/blobs.js';
import { splitOutbox } from '../records/outbox.js';
import type { Records } from '../records/records.js';
import { payloadOf, taskId } from '../records/task.js';
import { Notifier } from '../util/notifier.js';
import { type Bounds, Capacity, fullWorkerTable, type Share, weightOf } from './capacity.js';
import { Committer } from './committer.js';
import type { TaskContext, WorkerContext } from './context.js';
import { Dispatcher } from './dispatcher.js';
import { execute, stepsOf } from './execute.js';
import { failClaimed } from './fail-claimed.js';
import { Gates } from './gates.js';
import { Lease } from './lease.js';
import { Membership } from './membership.js';
import { OutboxRunner } from './outbox-runner.js';
import { afterMishap, Park } from './park.js';
import type { Resources } from './resources.js';
import { publishTerms } from './tables.js';
import { Trouble } from './trouble.js';

export interface WorkerOptions extends Bounds {
  records: Records;
  resources: Resources;
  /** Keeps it to one batch. */
  batch?: string;
  /** Keeps it to some batches. */
  wants?(batch: string): boolean;
  emit: Emit;
  patience?: typeof PATIENCE;
}

interface Held {
  context: TaskContext;
  priority: number;
  share: Share;
  payloadBytes: number;
  /** Since when its run has stood at this point, with no call out. */
  stall?: { progress: number; since: number };
  /** How many tasks may run in the process while this one does, itself included; 0 if it is not to run again. */
  groupSize: number;
}

/** What the tasks of one claim from one batch share. */
interface Origin {
  followed: { readonly state: BatchState };
  /** For those that have no journal yet. */
  seams: Pick<TaskContext, 'features' | 'steps'>;
}

const POLL_MS = 50;
const AFTER_ERROR_MS = 1000;
const REVIEW_MS = 100;
const RETELL_MS = 1000;
/** A process that has not been idle for this long since its last claim puts off the next, for so long at most. */
const GATHER = { idleMs: 1, mostMs: 40 };
/** How long a job's own code may go without ending a step: once its task is not wanted, once the worker stops, and ever. */
const PATIENCE = { cancelMs: 1000, stopMs: 10_000, deadlineMs: 3_600_000 };

/** Claims tasks and runs them until it is stopped. */
export class Worker {
  #stopping = false;
  /** Its next turn comes within a millisecond, so a task that ends need not call for one. */
  #isWakingSoon = false;
  #reviewedAt = 0;
  #toldFullAt = -Infinity;
  #lastClaim = { at: -Infinity, idleMs: 0 };
  /** Claimed, and waiting for a place, or for a group small enough to join. The highest priority is first. */
  readonly #waiting: Held[] = [];
  #running = new Set<Held>();
  readonly #suspects = new Set<Held>();
  readonly #failing = new Set<Promise<void>>();
  readonly #notifier = new Notifier();
  readonly #shared: WorkerContext;
  readonly #dispatcher: Dispatcher;
  readonly #committer: Committer;
  readonly #membership: Membership;
  readonly #outboxRunner: OutboxRunner;
  readonly #trouble: Trouble;

  constructor(private readonly options: WorkerOptions) {
    const { records, resources, emit, batch, wants = (id) => batch === undefined || id === batch } = options;
    this.#membership = new Membership({ records, emit, onWork: this.nudge, onLoss: () => this.#dropTasks() });
    const gates = new Gates(resources.options.settings, {
      records,
      emit,
      holder: this.#membership.id.slice(0, 8),
      onRoom: this.#notifier.ring,
    });
    this.#shared = {
      records,
      resources,
      emit,
      gates,
      steps: stepsOf(resources.options.features),
      capacity: new Capacity(options),
      isStopping: () => this.#stopping,
    };
    this.#dispatcher = new Dispatcher(this.#shared, wants, this.#notifier.ring);
    this.#committer = new Committer({
      records,
      emit,
      confirmLeases: () => this.#membership.confirm(),
      onRejected: (task, error) => this.#fail(task, `Its progress cannot be stored: ${messageOf(error)}`),
    });
    this.#outboxRunner = new OutboxRunner(this.#shared, this.#dispatcher, this.#committer, this.#notifier.ring);
    this.#trouble = new Trouble(emit);
  }

  /** Says that there may be new work, which saves it the wait for its next look. */
  readonly nudge = (): void => {
    this.#dispatcher.refresh();
    this.#notifier.ring();
  };

  /** Starts no more calls. `run` resolves once those in flight are journaled. */
  stop(): void {
    if (!this.#stopping) for (const held of this.#running) held.stall = undefined;
    this.#stopping = true;
    this.#shared.gates.stop();
    this.#notifier.ring();
  }

  run(): Promise<void> {
    return this.#work().finally(this.#dispatcher.close);
  }

  async #work(): Promise<void> {
    await this.options.resources.prepare();
    await publishTerms(this.options.records, this.options.resources.options.settings);
    await this.#membership.join();
    while (!this.#stopping) await this.#turn();
    while (this.#running.size > 0 || this.#outboxRunner.isBusy) {
      this.#review();
      await this.#notifier.wait(POLL_MS);
    }
    await Promise.all([this.#committer, ...this.#shared.gates.all].map((part) => part.settled()));
    await Promise.all(this.#failing);
    await this.#membership.leave();
  }

  async #turn(): Promise<void> {
    this.#review();
    const isGathering = this.#isGathering();
    this.#isWakingSoon = isGathering;
    if (!isGathering) await this.#claim();
    this.#startWaiting();
    const restMs = Math.min(this.#dispatcher.restMs, this.#running.size > 0 ? REVIEW_MS : Infinity);
    await this.#notifier.wait(isGathering ? GATHER.idleMs : restMs);
    // Lets the tasks just started reach their gates, and those that end in this turn free their places together.
    await new Promise(setImmediate);
  }

  /** Much of a transaction's cost is the same for any number of tasks, so a busy worker lets half of its places come free. */
  #isGathering(): boolean {
    const { at, idleMs } = this.#lastClaim;
    if (performance.now() - at >= GATHER.mostMs) return false;
    const held = this.#running.size + this.#waiting.length;
    const isBusy = this.#waiting.length > 0 || performance.nodeTiming.idleTime - idleMs < GATHER.idleMs;
    return isBusy && this.#shared.capacity.room(held).tasks < held;
  }

  async #claim(): Promise<void> {
    const worker = this.#membership.id;
    try {
      const batches = (): string[] => [...this.#running, ...this.#waiting].map(({ context }) => context.tags.batch);
      const tasks = await this.#dispatcher.claim(worker, this.#room(), batches, this.#shared.capacity.claimBytes);
      const origins = new Map<string, Origin>();
      for (const task of tasks) await this.#hold(task, worker, origins);
      if (tasks.length > 0) {
        this.#waiting.sort((a, b) => b.priority - a.priority);
        // A Set's outgrown tables lead to one another, and would keep every finished task until a full collection.
        this.#running = new Set(this.#running);
        this.#lastClaim = { at: performance.now(), idleMs: performance.nodeTiming.idleTime };
      }
      await this.#outboxRunner.claim(worker);
      this.#trouble.pass();
    } catch (error) {
      this.#trouble.tell(`Could not claim work: ${messageOf(error)}`);
      await sleep(AFTER_ERROR_MS);
    }
  }

  #room(): Room {
    const { capacity } = this.#shared;
    const isIsolating = this.#suspects.size > 0 || this.#waiting.some(({ groupSize }) => groupSize < Infinity);
    const { tasks, bound } = capacity.room(this.#running.size + (isIsolating ? 0 : this.#waiting.length));
    if (!isIsolating) {
      if (tasks === 0 || this.#waiting.length > 0) this.#tellFull(() => capacity.describe(bound));
      return tasks;
    }
    this.#tellFull(() => 'the tasks that were running when a worker crashed, which run in small groups');
    const first = this.#waiting[0]?.priority ?? -Infinity;
    return (priority) =>
      priority > first ? Math.max(0, Math.min(tasks, this.#groupSizeFor(priority) - this.#running.size)) : 0;
  }

  /** A higher priority passes a group of suspects, but never joins one that runs alone, which could be blamed for it. */
  #groupSizeFor(priority: number): number {
    let size = Infinity;
    for (const suspect of this.#suspects)
      if (suspect.groupSize === 1 || suspect.priority >= priority) size = Math.min(size, suspect.groupSize);
    return size;
  }

  #tellFull(reason: () => string): void {
    if (performance.now() - this.#toldFullAt < RETELL_MS) return;
    this.#toldFullAt = performance.now();
    // It is only for the display, and a store in trouble is told of elsewhere.
    this.options.records.put(fullWorkerTable, 'latest', reason()).catch(() => {});
  }

  /** Weighs the running tasks again, and lets go of those whose own code has had its time. */
  #review(): void {
    const now = performance.now();
    if (now - this.#reviewedAt < REVIEW_MS) return;
    this.#reviewedAt = now;
    const { cancelMs, stopMs, deadlineMs } = this.options.patience ?? PATIENCE;
    for (const held of this.#running) {
      const { lease, run, requestBytes, batchState, payload } = held.context;
      this.#shared.capacity.resize(
        held.share,
        weightOf(held.payloadBytes + lease.journalBytes, requestBytes, attachmentsOf(payload.attachments)),
      );
      const isUnwanted = isCancelled(batchState().batch, lease.task.row, lease.current) || lease.loss.aborted;
      if (!run || run.isCalling({ reads: !isUnwanted })) {
        held.stall = undefined;
        continue;
      }
      if (held.stall?.progress !== run.progress) held.stall = { progress: run.progress, since: now };
      const stalledMs = now - held.stall.since;
      if ((isUnwanted && stalledMs >= cancelMs) || (this.#stopping && stalledMs >= stopMs))
        run.abandon(new Park({ to: 'ready', lane: lease.task.lane }));
      else if (stalledMs >= deadlineMs) {
        const message = `The job's own code ran for ${deadlineMs / 60_000} minutes without finishing a step. Look for a promise that never settles, or divide the work with run.step, then retry.`;
        run.abandon(new TaskError('timeout', message));
      }
    }
  }

  #originOf(name: string): Origin {
    const followed = this.#dispatcher.follow(name);
    const { batch, jobs } = followed.state;
    const job = jobs.get(batch.definition);
    const features = this.options.resources.options.features.filter(
      ({ isUsedBy }) => !job || isUsedBy?.(job, batch) !== false,
    );
    return { followed, seams: { features, steps: stepsOf(features) } };
  }

  /** Never throws: a claimed task that was dropped would stay leased for as long as the worker lives. */
  async #hold(task: StoredTask, worker: string, origins: Map<string, Origin>): Promise<void> {
    const { records, resources, gates, steps, capacity, emit, isStopping } = this.#shared;
    const { batch, row } = task;
    let lease: Lease;
    let payload: TaskContext['payload'];
    let attachments: Attachment[];
    try {
      lease = new Lease(task, worker, this.#committer);
      payload = payloadOf(task);
      attachments = attachmentsOf(payload.attachments);
    } catch (error) {
      return this.#fail(
        task,
        `Its stored row or journal is damaged: ${messageOf(error)}. Submit the row in a new batch.`,
      );
    }
    const payloadBytes = task.payload.length;
    // Both are held parsed from here on.
    task.payload = '';
    task.journal = '';
    try {
      if (!origins.has(batch)) origins.set(batch, this.#originOf(batch));
      const { followed, seams } = origins.get(batch) as Origin;
      const claimedIn = followed.state;
      // A task keeps its turn in a thread even if a retry has moved it to a job without one.
      const isNew = lease.entries.length === 0 && !payload.thread;
      const pinned = lease.definition ?? claimedIn.batch.definition;
      const definition = claimedIn.jobs.has(pinned) ? pinned : await this.#definitionInUse(batch, pinned);
      const job = claimedIn.jobs.get(definition) ?? (await this.#uncheckedJob(definition));
      const context: TaskContext = {
        records,
        resources,
        gates,
        steps: isNew ? seams.steps : steps,
        features: isNew ? seams.features : resources.options.features,
        capacity,
        emit,
        isStopping,
        lease,
        job,
        definition,
        payload,
        known: {},
        requestBytes: 0,
        tags: { job: job.name, batch, task: taskId(batch, row) },
        batchState: () => followed.state,
        mustYield: () =>
          this.#stopping ||
          lease.loss.aborted ||
          followed.state.paused ||
          isCancelled(followed.state.batch, row, lease.current),
      };
      const groupSize = lease.current.length > 0 ? groupSizeOf(lease.current, task.crashed) : Infinity;
      const share = capacity.take(weightOf(payloadBytes + lease.journalBytes, 0, attachments));
      this.#waiting.push({ context, priority: claimedIn.batch.priority, share, payloadBytes, groupSize });
    } catch (error) {
      const { move, note } = afterMishap(task.lane, records.now(), error);
      void lease.write({ move, result: note });
    }
  }

  /** The one that a retry pinned on a task, unless a later retry has moved the whole batch on. */
  async #definitionInUse(id: string, pinned: string): Promise<string> {
    const { inUse, definition } = await readBatch(this.options.records, id);
    return inUse.includes(pinned) ? pinned : definition;
  }

  /** A retry has pinned it since the last refresh, so nothing has checked yet that this worker can run it. */
  async #uncheckedJob(definition: string): Promise<Job> {
    const job = await this.#dispatcher.batchStates.definition(definition);
    const lack = await this.options.resources.lacks(job);
    if (lack) throw new Error(lack);
    return job;
  }

  /** Tries until the store can be read. A worker that stops gives the task back with its other leases. */
  #fail(task: StoredTask, cause: string): void {
    const { batch } = splitOutbox(task.batch);
    const job = this.#dispatcher.batchState(batch)?.batch.job ?? '';
    const attempt = async (): Promise<void> => {
      const reason = await failClaimed(this.#shared, this.#committer, task, { job, cause });
      if (reason) await this.#dispatcher.setAside(batch, reason);
    };
    const failing = (async () => {
      while ((await attempt().catch(() => 'again')) && !this.#stopping) await sleep(AFTER_ERROR_MS);
    })().finally(() => this.#failing.delete(failing));
    this.#failing.add(failing);
  }

  #dropTasks(): void {
    for (const { share } of this.#waiting.splice(0)) this.#shared.capacity.release(share);
    this.#outboxRunner.drop();
    for (const { context } of this.#running) context.lease.lose();
  }

  #startWaiting(): void {
    for (let held = this.#waiting[0]; held; held = this.#waiting[0]) {
      const { groupSize, priority } = held;
      const { size } = this.#running;
      const fits = this.#shared.capacity.mayStart(size) && size < Math.min(groupSize, this.#groupSizeFor(priority));
      if (this.#stopping || (groupSize > 0 && !fits)) break;
      this.#waiting.shift();
      void this.#execute(held);
    }
  }

  async #execute(held: Held): Promise<void> {
    const { context, groupSize } = held;
    this.#running.add(held);
    if (groupSize > 0 && groupSize < Infinity) this.#suspects.add(held);
    try {
      await execute(context, groupSize === 0);
    } catch (error) {
      this.#fail(context.lease.task, `The worker could not run it: ${messageOf(error)}`);
    }
    // Tells a tool that was abandoned to stop.
    context.lease.lose();
    this.#shared.capacity.release(held.share);
    this.#running.delete(held);
    this.#suspects.delete(held);
    this.#startWaiting();
    if (!this.#isWakingSoon || this.#stopping) this.#notifier.ring();
  }
}
