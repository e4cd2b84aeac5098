import { messageOf } from '../core/errors.js';
import type { Queue, StoredTask, Want } from '../core/task.js';
import { type BatchState, startable } from '../flow/batch-state.js';
import { termsOf } from '../flow/quota.js';
import { refusalStop } from '../flow/same-refusal.js';
import { countDown, type Offer, type Room, shareOut, type Turns } from '../flow/turns.js';
import { BUDGET_LANE, laneOf, toolLane } from '../job/models.js';
import { dayAccount, dayOf } from '../records/ledger.js';
import { splitOutbox } from '../records/outbox.js';
import { CorruptEntry } from '../records/records.js';
import type { Table } from '../records/table.js';
import type { Topics } from '../records/watcher.js';
import { groupBy } from '../util/group.js';
import { BatchStates, type CheckedState, unpriced, withFault } from './batch-states.js';
import type { WorkerContext } from './context.js';
import type { Gate } from './gate.js';
import { faultTable, gateTable, gateTopic, jobTopic, LACK_KEPT_MS, lackTable, outboxLackTable } from './tables.js';

/** A gate's room and a gatherer's wait depend on time, so a worker with something queued tries again this often. */
const REST_MS = { queued: 50, idle: 1000 };
/** A fault or a lack can go without any change in the store. */
const RECHECK_MS = LACK_KEPT_MS / 4;

/** A batch that has tasks queued or running here. */
interface Known {
  state: CheckedState;
  outboxQueues: Queue[];
  /** What has been said of why it is left alone, and when that was last stored. */
  told: Map<string, number>;
}

/** Decides which tasks a worker takes next. It keeps how batches stand, and reads again only those that changed. */
export class Dispatcher {
  readonly batchStates: BatchStates;
  readonly close: () => void;
  readonly #known = new Map<string, Known>();
  /** These three hold only what can start, or may with the day's next change, so a turn never visits the rest. */
  readonly #startable = new Map<string, Queue[]>();
  readonly #outboxes = new Map<string, Queue[]>();
  readonly #awaitingDay = new Set<Known>();
  readonly #seenGates = new WeakSet<Gate>();
  /** The topics to read before the next claim. */
  #changed: Set<string> | 'all' = 'all';
  /** Batches to read again at a time on the process's own clock, whether or not they change. */
  readonly #due = new Map<string, number>();
  #nextDueAt = Infinity;
  #today = '';
  #mustLook = true;
  #turns: Turns = new Map();

  constructor(
    private readonly shared: WorkerContext,
    /** Which batches this worker takes tasks from. */
    private readonly wants: (batch: string) => boolean,
    /** There is something to read, so `claim` should be called. */
    private readonly onChange?: () => void,
  ) {
    const { settings } = shared.resources.options;
    this.batchStates = new BatchStates(shared.records, termsOf(settings), settings.models, settings.providers);
    this.close = shared.records.watcher.listen({
      onLook: (topics) => this.#note(topics === 'all' ? topics : [...topics, ...this.#takeDue()]),
      onFailure: () => this.refresh(),
    });
  }

  batchState(batch: string): BatchState | undefined {
    return this.#known.get(batch)?.state;
  }

  /** Of a batch that tasks have just been claimed from. Its state is kept up to date for as long as any is leased. */
  follow(batch: string): { readonly state: BatchState } {
    return this.#known.get(batch) as Known;
  }

  /** The queues of outboxes that this worker could serve. */
  get outboxQueues(): Queue[] {
    return [...this.#outboxes.values()].flat();
  }

  /** How long the worker may sleep if nothing wakes it. */
  get restMs(): number {
    return this.#startable.size + this.#outboxes.size > 0 ? REST_MS.queued : REST_MS.idle;
  }

  /** Makes the next claim look at the store first. */
  refresh(): void {
    this.#mustLook = true;
  }

  /** Has every worker leave a batch alone for a while, and `status` say why. Never throws. */
  async setAside(name: string, reason: string): Promise<void> {
    const { batch } = splitOutbox(name);
    const known = this.#known.get(batch);
    if (known && !known.state.fault) known.state = withFault(known.state, reason);
    this.#unlist(batch);
    // If the store refuses this too, the batch is only tried again sooner.
    await this.shared.records.put(faultTable, batch, reason).catch(() => {});
    this.#readIn(RECHECK_MS, batch);
  }

  /** `running` names the batches of the tasks that the worker holds, which are watched for a pause or a cancel. */
  async claim(worker: string, room: Room, running: () => Iterable<string>, maxBytes?: number): Promise<StoredTask[]> {
    await this.#catchUp(running);
    for (const gate of this.shared.gates.all) gate.queuedPriority = -Infinity;
    if (room === 0 || this.#startable.size === 0) return [];
    const gates = new Map<string, Gate>();
    const offers = [...this.#startable].flatMap(([id, queues]): Offer[] => {
      const { state } = this.#known.get(id) as Known;
      try {
        return queues.map((queue) => ({
          ...queue,
          priority: state.batch.priority,
          ...this.#gateFor(queue, state, gates),
        }));
      } catch (error) {
        void this.setAside(id, `Its pinned job cannot be used: ${messageOf(error)}.`);
        return [];
      }
    });
    for (const { gate: lane, priority, started } of offers) {
      const gate = gates.get(lane);
      if (gate && started > 0) gate.queuedPriority = Math.max(gate.queuedPriority, priority);
    }
    const capacity = (gate: string, priority: number): number => gates.get(gate)?.capacity(priority) ?? Infinity;
    const sendable = offers.filter(({ gate, batch }) => !gates.get(gate)?.awaitsPromptCache(batch));
    const { wants, turns } = shareOut(sendable, room, capacity, this.#turns);
    this.#turns = turns;
    return wants.length === 0 ? [] : this.take(worker, [...this.#startable.values()].flat(), wants, maxBytes);
  }

  /** Claims from some of its queues, and goes by what should be left in them until the next look. */
  async take(worker: string, queues: Queue[], wants: Want[], maxBytes?: number): Promise<StoredTask[]> {
    countDown(queues, wants);
    // A claim that fails or is cut short leaves queues as they were, and so tells the watcher nothing.
    for (const { batch } of wants) this.#readIn(0, batch);
    return this.shared.records.fleet.claim(worker, wants, maxBytes);
  }

  /** The lane whose gate a queue's tasks will go through, which is added to `found`; '' for none. */
  #gateFor(queue: Queue, { jobs, batch }: BatchState, found: Map<string, Gate>): Pick<Offer, 'gate' | 'rowsPerCall'> {
    if (queue.lane === BUDGET_LANE || batch.cancelled) return { gate: '' };
    const { gates, resources } = this.shared;
    for (const job of [...jobs.values()].reverse()) {
      const declared = job.tools.find(({ name }) => toolLane(name) === queue.lane);
      const tool = declared && resources.tool(declared.name);
      const toolGate = tool && gates.ofTool(tool);
      if (toolGate) {
        found.set(queue.lane, toolGate);
        return { gate: queue.lane };
      }
      const asked = Object.values(job.models).find((model) => laneOf(model) === queue.lane);
      if (!asked) continue;
      if (!this.shared.steps.isPaced(resources.options.settings, batch, asked)) return { gate: '' };
      const model = gates.standIn(job, asked);
      found.set(laneOf(model), gates.of(model));
      return { gate: laneOf(model), rowsPerCall: this.shared.steps.rowsPerCall(job, batch, asked) };
    }
    return { gate: '' };
  }

  #note(topics: Topics): void {
    const today = dayAccount(dayOf(this.shared.records.now()));
    if (topics === 'all' || today !== this.#today) this.#changed = 'all';
    else if (this.#changed !== 'all') for (const topic of topics) this.#changed.add(topic);
    this.#today = today;
    if (this.#changed === 'all' || topics.length > 0) this.onChange?.();
  }

  #readIn(ms: number, name: string): void {
    const at = Math.min(performance.now() + ms, this.#due.get(name) ?? Infinity);
    this.#due.set(name, at);
    this.#nextDueAt = Math.min(this.#nextDueAt, at);
  }

  #takeDue(): string[] {
    const now = performance.now();
    if (now < this.#nextDueAt) return [];
    const names: string[] = [];
    this.#nextDueAt = Infinity;
    for (const [name, at] of this.#due) {
      if (at > now) this.#nextDueAt = Math.min(this.#nextDueAt, at);
      else if (this.#due.delete(name)) names.push(name);
    }
    return names;
  }

  async #catchUp(running: () => Iterable<string>): Promise<void> {
    if (this.#mustLook) {
      this.#mustLook = false;
      await this.shared.records.watcher.look();
    }
    const changed = this.#changed;
    this.#changed = new Set();
    try {
      await Promise.all([this.#readGates(changed), this.#readBatches(changed, running)]);
      if (changed !== 'all' && changed.has(this.#today)) await this.#readDay();
    } catch (error) {
      this.#changed = 'all';
      throw error;
    }
  }

  async #readGates(changed: Set<string> | 'all'): Promise<void> {
    const gates = this.shared.gates.all.filter(
      (gate) => changed === 'all' || changed.has(gateTopic(gate.key)) || !this.#seenGates.has(gate),
    );
    const states = await this.shared.records.tryAll(
      gateTable,
      gates.map(({ key }) => key),
    );
    for (const [index, gate] of gates.entries()) {
      const state = states[index] ?? null;
      this.#seenGates.add(gate);
      if (!(state instanceof CorruptEntry)) gate.see(state);
    }
  }

  /** Every call changes the day's counters, which matter only to the batches that wait for money. */
  async #readDay(): Promise<void> {
    if (this.#awaitingDay.size === 0) return;
    const counters = await this.shared.records.account(this.#today);
    for (const { state } of this.#awaitingDay) {
      for (const budget of state.budgets) if (budget.scope === 'day') budget.counters = counters;
      const { id } = state.batch;
      if (this.#startable.has(id) || startable(state).length > 0) this.#readIn(0, id);
    }
  }

  async #readBatches(changed: Set<string> | 'all', running: () => Iterable<string>): Promise<void> {
    const names = changed === 'all' ? undefined : this.#namesIn(changed);
    if (names?.length === 0) return;
    const batchOf = (name: string): string => splitOutbox(name).batch;
    const queues = (await this.shared.records.queues(names)).filter(({ batch }) => this.wants(batchOf(batch)));
    const queuesOf = groupBy(queues, ({ batch }) => batchOf(batch));
    const held = new Set(running());
    const ids = new Set(names?.map(batchOf) ?? [...this.#known.keys(), ...queuesOf.keys(), ...held]);
    const states = await this.batchStates.read(
      [...ids].filter((id) => queuesOf.has(id) || held.has(id)),
      queues,
    );

    const notes: Promise<void>[] = [];
    for (const id of ids) this.#unlist(id);
    for (const state of states) {
      const { id } = state.batch;
      if (!queuesOf.has(id) && !state.counters.leased) continue;
      const outboxQueues = queuesOf.get(id)?.filter(({ batch }) => batch !== id) ?? [];
      const known: Known = Object.assign(this.#known.get(id) ?? { told: new Map() }, { state, outboxQueues });
      this.#known.set(id, known);
      ids.delete(id);
      try {
        notes.push(...this.#list(known));
      } catch (error) {
        notes.push(this.setAside(id, `Its pinned job cannot be used: ${messageOf(error)}.`));
      }
    }
    for (const id of ids) this.#known.delete(id);
    await Promise.all(notes);
  }

  /** The batches and outboxes that these topics concern. A batch is always read with its outboxes. */
  #namesIn(topics: Set<string>): string[] {
    const names = [...topics].filter((topic) => !topic.includes(' ') && topic !== this.#today);
    if ([...topics].some((topic) => topic.startsWith(jobTopic('')))) {
      for (const [id, { state }] of this.#known) if (topics.has(jobTopic(state.batch.job))) names.push(id);
    }
    const withOutboxes = names.flatMap((name) => {
      const { batch } = splitOutbox(name);
      const outboxes = this.#known.get(batch)?.outboxQueues.map((queue) => queue.batch) ?? [];
      return this.wants(batch) ? [name, batch, ...outboxes] : [];
    });
    return [...new Set(withOutboxes)];
  }

  #unlist(id: string): void {
    this.#startable.delete(id);
    this.#outboxes.delete(id);
    this.#awaitingDay.delete(this.#known.get(id) as Known);
  }

  /** Lists what can start of a batch. Gives the writes that tell `status` why the rest cannot. */
  #list(known: Known): Promise<void>[] {
    const { resources, records } = this.shared;
    const { state, outboxQueues } = known;
    const { batch, budgets, fault } = state;
    if (fault) return [this.#tell(known, fault)];
    const stop = refusalStop(batch, state.counters, records.now());
    if (stop) this.#readIn(Math.min(stop.until - records.now(), RECHECK_MS), batch.id);
    if (state.paused && !batch.cancelled && !state.counters.leased && outboxQueues.length === 0) return [];

    const jobs = [...state.jobs.values()];
    const lacks = jobs.map((job) => {
      const soFar = resources.lacksSoFar(job);
      if (soFar !== null) void resources.lacks(job).then((lack) => lack !== soFar && this.#note([batch.id]));
      return soFar;
    });
    const isEquipped = lacks.every((lack) => lack === null);
    const budgeted = jobs.filter((job) => budgets.length > 0 || job.taskBudgetUsd !== undefined);
    const lack = [...lacks, ...budgeted.map(unpriced)].find(Boolean);
    const notes = lack ? [this.#tell(known, lack, lackTable)] : [];

    const kinds = resources.options.features.map(({ jobs }) => jobs?.outbox.kind);
    const served = outboxQueues.filter((queue) => {
      const { kind } = splitOutbox(queue.batch);
      if (kinds.includes(kind)) return true;
      const reason = `It has outbox jobs of the kind '${kind}', which this version of Millrace lacks. Start a worker of a later version.`;
      notes.push(this.#tell(known, reason, outboxLackTable));
      return false;
    });
    if (isEquipped && served.length > 0) this.#outboxes.set(batch.id, served);

    if (batch.cancelled || (isEquipped && !lack)) {
      const queues = startable(state).map((queue) => ({ ...queue }));
      if (queues.length > 0) this.#startable.set(batch.id, queues);
      const isRefused = state.queues.some(({ lane }) => lane === BUDGET_LANE);
      if (isRefused && budgets.some(({ scope }) => scope === 'day')) this.#awaitingDay.add(known);
    }
    return notes;
  }

  /** Says once why work is left alone, keeps the reason in `table` for `status`, and looks again in a while. */
  async #tell({ state, told }: Known, reason: string, table?: Table<string>): Promise<void> {
    const { id, cancelled } = state.batch;
    this.#readIn(RECHECK_MS, id);
    if (cancelled && table === lackTable) return;
    const last = told.get(reason);
    const message = table
      ? `Leaving ${table === lackTable ? 'the batch' : 'part of the batch'} to other workers. ${reason}`
      : reason;
    if (last === undefined) this.shared.emit({ type: 'notice', level: table ? 'warn' : 'error', message, batch: id });
    if (last !== undefined && performance.now() - last < LACK_KEPT_MS / 2) return;
    told.set(reason, performance.now());
    // The note is only for people, and is written again soon.
    if (table) await this.shared.records.put(table, id, reason).catch(() => {});
  }
}
