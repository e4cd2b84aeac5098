// Random calls to a store. They are drawn with an eye on the model's state, so that most of them hit something.
import { createHash } from 'node:crypto';
import fc from 'fast-check';
import {
  type Ceiling,
  type Change,
  type Conditions,
  type Entry,
  type EntryRef,
  type EntryUpdate,
  type EntryWrite,
  FINISHED_STATES,
  isFinished,
  type Move,
  type NewTask,
  type TaskRef,
  UNFINISHED_STATES,
} from '../../src/core/task.js';
import type { Backend } from '../../src/store/backend.js';
import type { ModelStore, ModelTask } from './model.js';

/**
 * A call as data, so that a failure can print it. `update` is given what to store, `changes` how many of its own calls
 * to look back, `wait` lets time pass, and `kill` lets a worker's lease run out. Times count from the moment that
 * the next `wait` passes.
 */
export type Call =
  | { [Name in Plain]: [Name, ...Parameters<Backend[Name]>] }[Plain]
  | ['add', string, NewTask[]]
  | ['join' | 'kill', string]
  | ['update', EntryRef, EntryUpdate]
  | ['wait'];
type Plain = Exclude<keyof Backend, 'location' | 'leaseMs' | 'now' | 'close' | 'join' | 'update'>;

const STATES = [...UNFINISHED_STATES, ...FINISHED_STATES];
const HOUR = 3_600_000;

/** Separators, patterns, numbers, prefixes of each other, and two that sort differently in UTF-16 and UTF-8. */
const NAMES = [
  'a',
  'b',
  'c',
  'a:b',
  '1:a',
  '1',
  '01',
  '{x}',
  'a b',
  'a\0b',
  '"\\',
  '%s*',
  'A',
  '😀',
  '\uff5e',
  'null',
  'constructor',
  '__proto__',
  'toString',
];
const UNLISTED_TABLE = 'a';
const VALUES = ['v', 'w', '', '0', 'null', '{"key":[]}', 'nul\0 😀 "\\u0000" \n\u2028/'];
const TEXTS = [...VALUES, 'cut \ud83d', 'é'.repeat(3000)];
/** Mostly neighbours, with some on each side of the powers of two and ten where a store may split or sort them. */
const ROWS = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 63, 64, 65, 100, 127, 128, 129, 1024, 2 ** 31, 2 ** 32 - 1000];
const BLOBS = [[1], [], [0, 255, 0xc3, 13, 10]].map((values) => {
  const bytes = Uint8Array.from(values);
  return { hash: createHash('sha256').update(bytes).digest('hex'), bytes };
});
export const HASHES = BLOBS.map(({ hash }) => hash);
const AMOUNTS = [1, 2, -1, 0, 7, 10 ** 13 + 1];

/** A run uses few names, so that its calls meet. */
export const names = fc.uniqueArray(fc.constantFrom(...NAMES), { minLength: 3, maxLength: 3 });

const WEIGHTS = {
  commit: 30,
  claim: 12,
  add: 8,
  update: 6,
  repeat: 4,
  scan: 4,
  list: 3,
  join: 3,
  changes: 2,
  erase: 3,
  find: 3,
  putBlob: 4,
  queues: 1,
  get: 2,
  read: 2,
  counters: 2,
  fill: 1,
  finish: 2,
  leave: 1,
  kill: 2,
  renew: 1,
  workers: 1,
  remove: 2,
  compact: 2,
  wait: 2,
};
type Kind = keyof typeof WEIGHTS;

export const kinds = fc.constantFrom(
  ...Object.entries(WEIGHTS).flatMap(([kind, weight]) => Array<Kind>(weight).fill(kind as Kind)),
);

export interface Scene {
  model: ModelStore;
  names: string[];
  /** Every change that has been sent. */
  sent: Change[];
}

/** Draws one call. */
export class Draw implements Record<Kind, () => Call> {
  constructor(
    private readonly scene: Scene,
    private readonly random: fc.GeneratorValue,
  ) {}

  commit(): Call {
    const changes: Change[] = [];
    this.some(() => changes.push(this.change(changes)), 5);
    return ['commit', changes];
  }

  repeat(): Call {
    const recent = this.scene.sent.slice(-8).reverse();
    return ['commit', recent.length > 0 ? this.some(() => this.oneOf(recent)) : []];
  }

  claim(): Call {
    const want = () => {
      const { batch, lane } = this.task((task) => task.state === 'ready') ?? { batch: this.name(), lane: this.name() };
      return { batch, lane, started: this.oneOf([1, 2, 0, 1000]), fresh: this.oneOf([1, 2, 0, 1000]) };
    };
    return ['claim', this.worker(), this.some(want), this.maxBytes()];
  }

  add(): Call {
    const [batch, tasks] = [this.name(), this.chance(3) ? [] : this.some(() => this.newTask(), 6)];
    return this.chance(35) ? ['add', batch, tasks, this.conditions()] : ['add', batch, tasks];
  }

  /** Rows without gaps, which `finish` then ends together: a store may keep a finished stretch in another form. */
  fill(): Call {
    const like = [this.newTask(), this.newTask(), this.newTask()];
    const tasks = Array.from({ length: this.oneOf([32, 70]) }, (_, at) => ({
      ...(like[at % 3] as NewTask),
      row: at + 1,
    }));
    return ['add', this.name(), tasks];
  }

  finish(): Call {
    const { batch } = this.ref();
    const ends = this.some(() => ({
      move: { to: this.oneOf(FINISHED_STATES) },
      ...this.maybe(70, { append: () => this.text(), result: () => this.text() }),
    }));
    const tasks = this.scene.model.tasks.filter((task) => task.batch === batch && !isFinished(task.state));
    const changes = tasks.map(({ row, state, epoch, worker, sequence }, at) => {
      const fence = state === 'leased' && worker ? { epoch, worker, sequence: sequence + 1 } : { epoch, state };
      return { batch, row, fence, ...ends[at % ends.length] };
    });
    return ['commit', changes];
  }

  /** Every task that uses some blob lets go of it, and of its key. */
  erase(): Call {
    const hash = this.oneOf(HASHES);
    const users = this.scene.model.tasks.filter((task) => task.blobs.includes(hash));
    const erasure: Partial<Change> = { move: { to: 'cancelled' }, journal: '', payload: '', key: null, blobs: [] };
    return [
      'commit',
      users.map(({ batch, row, epoch, state }) => ({ batch, row, fence: { epoch, state }, ...erasure })),
    ];
  }

  remove(): Call {
    const ifFinished = () => this.some(() => this.name(), 2);
    return ['remove', this.name(), { ...this.conditions(), ...this.maybe(40, { ifFinished }) }];
  }

  putBlob(): Call {
    const { hash, bytes } = this.oneOf(BLOBS);
    return ['putBlob', hash, bytes];
  }

  update(): Call {
    const { table, key, isUnlisted: _, ...change } = this.write();
    return ['update', { table, key }, change];
  }

  scan(): Call {
    const states = () => this.some(() => this.oneOf(STATES), 4);
    const page = {
      after: this.chance(40) ? this.ref().row : 0,
      limit: this.oneOf([100, 1, 2, 3, 0]),
      maxBytes: this.maxBytes(),
    };
    return ['scan', this.ref().batch, { ...page, ...this.maybe(50, { states }), journals: this.chance(50) }];
  }

  list(): Call {
    const { table } = this.entry();
    const listed = table === UNLISTED_TABLE ? 'b' : table;
    return ['list', listed, { after: this.chance(40) ? this.name() : '', limit: this.oneOf([9, 1, 2, 0]) }];
  }

  get = (): Call => ['get', this.ref()];
  read = (): Call => ['read', this.some(() => this.entry())];
  counters = (): Call => ['counters', this.some(() => this.name())];
  join = (): Call => ['join', this.worker()];
  leave = (): Call => ['leave', this.worker()];
  kill = (): Call => ['kill', this.task((task) => task.state === 'leased')?.worker ?? this.worker()];
  renew = (): Call => ['renew', this.worker()];
  workers = (): Call => ['workers'];
  queues = (): Call => ['queues', this.chance(10) ? [] : this.some(() => this.name())];
  changes = (): Call => ['changes', this.oneOf([2, 5, 30])];
  find = (): Call => ['find', this.key(), { limit: this.oneOf([100, 1, 2, 0]) }];
  compact = (): Call => ['compact'];
  wait = (): Call => ['wait'];

  private newTask(): NewTask {
    const row = this.chance(3) ? this.oneOf([0, 1.5, 2 ** 32]) : this.oneOf(ROWS);
    const extras = {
      ...this.maybe(50, { key: () => this.key() }),
      ...this.maybe(20, { wait: () => this.maybe(70, { on: () => this.expectation(), until: () => this.time() }) }),
      ...this.maybe(20, { blobs: () => this.some(() => this.oneOf(HASHES), 2) }),
    };
    return { row, lane: this.name(2), payload: this.text(), ...extras };
  }

  private conditions(): Conditions {
    return this.maybe(60, {
      expect: () => this.some(() => this.expectation(), 2),
      write: () => this.some(() => this.write()),
    });
  }

  private change(earlier: Change[]): Change {
    const preferred = this.chance(35) ? undefined : this.task((task) => task.state === 'leased');
    const { batch, row } = preferred ?? this.ref();
    const before = earlier.filter((change) => change.batch === batch && change.row === row).length;
    const change: Change = {
      batch,
      row,
      fence: this.fence(this.scene.model.taskAt({ batch, row }), before),
      ...this.maybe(60, { move: () => this.move() }),
      ...this.maybe(35, {
        append: () => this.text(),
        write: () => this.some(() => this.write()),
        tally: () => this.record(() => this.record(() => this.amount())),
      }),
      ...this.maybe(15, {
        result: () => (this.chance(30) ? null : this.text()),
        expect: () => this.some(() => this.expectation(), 2),
        spawn: () => this.some(() => ({ batch: this.name(), lane: this.name(2), payload: this.text() }), 2),
      }),
      ...this.maybe(8, {
        journal: () => this.text(),
        payload: () => this.text(),
        key: () => null,
        blobs: (): [] => [],
      }),
      ...this.maybe(2, { durable: () => true }),
    };
    return { ...change, ...this.maybe(20, { ceilings: () => this.some(() => this.ceiling(batch), 2) }) };
  }

  /** The right fence, with each part wrong now and then. `before` changes to the task come earlier in the group. */
  private fence(task: ModelTask | undefined, before: number): Change['fence'] {
    const epoch = (task?.epoch ?? 0) + (this.chance(6) ? this.oneOf([-1, 1]) : 0);
    const asHolder = task?.state === 'leased' ? !this.chance(20) : this.chance(15);
    if (!asHolder) {
      return { epoch: epoch + before, state: task && !this.chance(6) ? task.state : this.oneOf(STATES) };
    }
    const worker = task?.worker && !this.chance(6) ? task.worker : this.worker();
    const sequence = (task?.sequence ?? 0) + 1 + before + (this.chance(10) ? this.oneOf([-1, 1]) : 0);
    return { epoch, worker, sequence: Math.max(sequence, 1) };
  }

  private move(): Move {
    const to = this.oneOf(['ready', 'waiting', 'waiting', 'delayed', 'finished'] as const);
    if (to === 'finished') return { to: this.oneOf(FINISHED_STATES) };
    const lane = this.name(2);
    if (to === 'ready') return { to, lane, ...this.maybe(40, { fresh: () => true }) };
    if (to === 'delayed') return { to, lane, until: this.time() };
    return { to, lane, on: this.expectation(), ...this.maybe(40, { until: () => this.time() }) };
  }

  /** At the edge: within one or two of what the counter holds. */
  private ceiling(batch: string): Ceiling {
    const [account, counter] = this.chance(50) ? [batch, this.oneOf(STATES)] : [this.name(), this.name()];
    return { account, counter, most: this.scene.model.counterAt(account, counter) + this.oneOf([1, 0, 2, -1]) };
  }

  private expectation(): Entry {
    const entry = this.entry();
    return { ...entry, value: this.chance(20) ? this.value() : this.scene.model.valueAt(entry) };
  }

  private write(): EntryWrite {
    const entry = this.entry();
    const value = this.chance(25) ? this.scene.model.valueAt(entry) : this.value();
    const rest = this.maybe(40, { expiresAt: () => this.time(), topic: () => this.oneOf(NAMES) });
    return { ...entry, value, ...rest, ...(entry.table === UNLISTED_TABLE && { isUnlisted: true }) };
  }

  private ref(): TaskRef {
    const task = this.chance(5) ? undefined : this.task(() => true);
    return { batch: task?.batch ?? this.name(), row: task?.row ?? this.oneOf([...ROWS, 0, 2 ** 32]) };
  }

  private task(fits: (task: ModelTask) => boolean): ModelTask | undefined {
    return this.oneOf(this.scene.model.tasks.filter(fits));
  }

  private entry = (): EntryRef => ({ table: this.name(2), key: this.name() });
  private name = (among = 3) => this.oneOf(this.scene.names.slice(0, among));
  private key = () => this.oneOf([...this.scene.names, '', 'cut \ud83d', 'cut \ufffd']);
  private maxBytes = () => (this.chance(30) ? this.oneOf([0, 1, 4, 30, 5000]) : undefined);
  private worker = () => this.name(2);
  private text = () => this.oneOf(TEXTS);
  private value = () => (this.chance(20) ? null : this.oneOf(VALUES));
  private amount = () => (this.chance(1) ? this.oneOf([0.5, 2 ** 53, Number.NaN]) : this.oneOf(AMOUNTS));
  private time = () => this.oneOf([0, 0, 24 * HOUR * 365, -24 * HOUR]);

  private record<T>(value: () => T): Record<string, T> {
    return Object.fromEntries(this.some(() => [this.name(), value()], 2));
  }

  /** Each field is there so many times in a hundred. */
  private maybe<T>(percent: number, fields: { [Name in keyof T]: () => T[Name] }): Partial<T> {
    const drawn: Partial<T> = {};
    for (const name in fields) if (this.chance(percent)) drawn[name] = fields[name]();
    return drawn;
  }

  private some<T>(item: () => T, most = 3): T[] {
    return Array.from({ length: 1 + this.below(most) }, item);
  }

  private oneOf<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)] as T;
  }

  private chance(percent: number): boolean {
    return this.below(100) >= 100 - percent;
  }

  private below(limit: number): number {
    return this.random(fc.nat, Math.max(limit - 1, 0));
  }
}
