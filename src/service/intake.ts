import { setImmediate as nextTurn } from 'node:timers/promises';
import { attachedRow } from '../attachments/rows.js';
import { BlobsUnavailable, messageOf, StoreFull } from '../core/errors.js';
import type { Job } from '../core/job.js';
import { Refusal } from '../core/refusal.js';
import type { NewTask } from '../core/task.js';
import type { Engine } from '../engine/engine.js';
import { attaches } from '../job/attachments.js';
import type { Row } from '../producer/rows.js';
import { hashesOf, putAttachments, storedForm } from '../records/blobs.js';
import type { TaskPayload } from '../records/task.js';
import { encodePayload, taskId } from '../records/task.js';
import { droppedTicket } from '../redaction/remove.js';
import { preparer } from '../submit/admit.js';
import { join } from '../threads/join.js';
import { DAY_MS } from '../util/time.js';
import type { Backlog } from './backlog.js';
import { type Binding, bindingKey, bindingTable, bodyDigest } from './idempotency.js';
import { LiveBatches } from './live-batches.js';

export interface Ticket
  extends Omit<TaskPayload, 'erased' | 'rendered' | 'thread' | 'attachments'>,
    Pick<Row, 'folder' | 'attached'> {
  /** Tickets with one sender and key are one task. Those whose `body` differs from the first's are refused. */
  once?: { sender: string; key: string; body: string; onRepeat?(): void };
  /** Sentences on what the input lacks, for a refusal to end with. */
  gaps?: string[];
}

interface Arrival extends Pick<TaskPayload, 'rendered'> {
  ticket: Ticket;
  at: number;
  lane: string;
  thread?: string;
  /** Of its binding, where it has an idempotency key. */
  onceKey: string | undefined;
  resolve(id: string): void;
  reject(error: Refusal): void;
}

/** What the store holds under an idempotency key. It `stands` for as long as its task is there. */
type Found = Map<string, { binding: Binding; stands: boolean }>;

/** Stores one job's live tasks. Those that arrive in one turn of the event loop share one write. */
export class Intake {
  readonly #prepare: ReturnType<typeof preparer>;
  readonly #batches: LiveBatches;
  #arrivals: Arrival[] = [];
  #isStoring = false;
  #lastRead = Promise.resolve();

  constructor(
    private readonly engine: Engine,
    readonly job: Job,
    private readonly backlog: Backlog,
  ) {
    this.#prepare = preparer(engine, job);
    this.#batches = new LiveBatches(engine, job);
  }

  /** Gives the task's id once it is stored. */
  accept(ticket: Ticket): Promise<string> {
    if (!attaches(this.job)) return this.#queue(ticket);
    const reading = attachedRow(this.job, ticket).catch((error: unknown) => this.#refusal(error, ticket));
    // A thread's tasks keep the order of their arrival, however long each download takes.
    const inTurn = this.job.thread ? this.#lastRead.then(() => reading) : reading;
    if (this.job.thread) this.#lastRead = inTurn.then(() => {});
    return inTurn.then((read) => (read instanceof Refusal ? Promise.reject(read) : this.#queue(read)));
  }

  #queue(given: Ticket): Promise<string> {
    const ticket = droppedTicket(this.job, given);
    // A dropped value could be guessed against a digest that covers it.
    if (ticket !== given && ticket.once?.body)
      ticket.once = { ...ticket.once, body: bodyDigest([ticket.key, ticket.input]) };
    const { lane, rendered, thread } = this.#admit(ticket);
    const onceKey = ticket.once && bindingKey(this.job.name, ticket.once.sender, ticket.once.key);
    return new Promise((resolve, reject) => {
      this.#arrivals.push({ ticket, at: this.engine.records.now(), lane, rendered, thread, onceKey, resolve, reject });
      if (!this.#isStoring) void this.#storeAll();
    });
  }

  #admit(ticket: Ticket): Pick<Arrival, 'lane' | 'rendered' | 'thread'> {
    const code = this.engine.resources.codeOf(this.job);
    try {
      const { lane, prompt, thread } = this.#prepare(ticket.input);
      return { lane, thread, rendered: code?.rendersPrompt ? [code.version, prompt] : undefined };
    } catch (error) {
      throw this.#refusal(error, ticket);
    }
  }

  #refusal(error: unknown, { gaps = [] }: Ticket): Refusal {
    const cause = `The job '${this.job.name}' cannot take this input: ${messageOf(error)}`;
    return new Refusal('invalid', [cause, ...gaps].join(' '));
  }

  async #storeAll(): Promise<void> {
    this.#isStoring = true;
    while (this.#arrivals.length > 0) {
      await nextTurn();
      const arrivals = this.#arrivals;
      this.#arrivals = [];
      try {
        const kept = await this.#withinBacklog(arrivals);
        // Keys are nearly always new, so none is read until the store has refused.
        for (let found: Found = new Map(); !(await this.#store(kept, found)); ) found = await this.#lookUp(kept);
      } catch (error) {
        this.engine.emit({ type: 'notice', level: 'error', message: `Could not store tasks: ${messageOf(error)}` });
        const refusal = new Refusal('unavailable', whyNotStored(error));
        for (const { reject } of arrivals) reject(refusal);
      }
    }
    this.#isStoring = false;
  }

  /** A repeated request adds nothing, so it is answered however full the backlog is. */
  async #withinBacklog(arrivals: Arrival[]): Promise<Arrival[]> {
    await this.backlog.refresh();
    const kept: Arrival[] = [];
    for (const arrival of arrivals) {
      const { onceKey } = arrival;
      if (this.backlog.take(1) || (onceKey && (await this.engine.records.get(bindingTable, onceKey))))
        kept.push(arrival);
      else arrival.reject(this.backlog.refusal());
    }
    return kept;
  }

  async #lookUp(arrivals: Arrival[]): Promise<Found> {
    const { records } = this.engine;
    const keys = arrivals.flatMap(({ onceKey }) => onceKey ?? []);
    const bindings = await records.getAll(bindingTable, keys);
    const found: Found = new Map();
    await Promise.all(
      keys.map(async (key, index) => {
        const binding = bindings[index];
        if (binding) found.set(key, { binding, stands: (await records.task(binding)) !== null });
      }),
    );
    return found;
  }

  /** Stores the new tasks with their keys, and answers all. False, with nothing done, if the store is not as it was seen. */
  async #store(arrivals: Arrival[], found: Found): Promise<boolean> {
    if (arrivals.length === 0) return true;
    const { records, settings } = this.engine;
    const { batch, row: first } = await this.#batches.next();
    const [now, keptMs] = [records.now(), Math.max(settings.retentionDays, 1) * DAY_MS];
    const tasks: ({ task: NewTask; thread?: string } & Pick<Row, 'attached'>)[] = [];
    const columns = new Set<string>();
    const place = (arrival: Arrival): Binding => {
      const row = first + tasks.length;
      tasks.push({ task: newTask(row, arrival), thread: arrival.thread, attached: arrival.ticket.attached });
      for (const name in arrival.ticket.input) columns.add(name);
      return { batch, row, body: arrival.ticket.once?.body ?? '' };
    };
    const repeats: Arrival[] = [];
    const bound = new Map<string, Binding>();
    const bindings = arrivals.map((arrival): Binding => {
      const { onceKey } = arrival;
      if (!onceKey) return place(arrival);
      const earlier = found.get(onceKey);
      if (bound.has(onceKey) || earlier?.stands) repeats.push(arrival);
      const binding = bound.get(onceKey) ?? (earlier?.stands ? earlier.binding : place(arrival));
      bound.set(onceKey, binding);
      return binding;
    });
    await putAttachments(records, tasks);
    const joined = await join(records, this.job, batch, tasks);
    const isStored = await this.#batches.append(joined.tasks, [...columns], {
      expect: [...bound.keys()]
        .map((key) => bindingTable.holding(key, found.get(key)?.binding ?? null))
        .concat(joined.expect),
      // A repeated key too, since it is remembered from its last use.
      write: [...bound].map(([key, binding]) => bindingTable.write(key, binding, now, keptMs)).concat(joined.write),
    });
    if (!isStored) return false;
    for (const { ticket } of repeats) ticket.once?.onRepeat?.();
    if (tasks.length > 0) this.engine.nudge();
    for (const [index, { ticket, resolve, reject }] of arrivals.entries()) {
      const { batch, row, body } = bindings[index] as Binding;
      if (body === (ticket.once?.body ?? '')) resolve(taskId(batch, row));
      else reject(new Refusal('conflict', 'This idempotency key was used with another input. Use a new key.'));
    }
    return true;
  }
}

/** `at` is what the gauge of the oldest live task goes by. */
function newTask(row: number, { ticket, at, lane, rendered }: Arrival): NewTask {
  const { key, input, owner, attached } = ticket;
  return {
    row,
    lane,
    key: key ?? undefined,
    blobs: hashesOf(attached),
    payload: encodePayload({
      key,
      input,
      attachments: storedForm(attached),
      owner,
      at,
      rendered,
      traceparent: ticket.traceparent,
    }),
  };
}

/** The sender may be an outsider, so the store's and the bucket's addresses stay in the log. */
function whyNotStored(error: unknown): string {
  if (error instanceof BlobsUnavailable)
    return "The task was not taken, because the S3 bucket for its attachments cannot be used. Send it again later. The service's log says what to mend.";
  if (error instanceof StoreFull) return 'The task was not taken, because the store is full. Send it again later.';
  return "The store did not take the task. Send it again. The service's log says why.";
}
