// What goes to the scripts and comes back. Rows and times travel as text, which Lua can pass on without formatting.

import { BadChange } from '../../core/errors.js';
import type {
  Change,
  Conditions,
  Counters,
  Entry,
  EntryRef,
  EntryWrite,
  NewTask,
  Queue,
  StoredTask,
  TaskState,
  Verdict,
} from '../../core/task.js';
import { amountUnder } from '../checks.js';
import type { Answers } from './scripts.js';

/** Lua cannot tell an empty list from an empty object. */
export type LuaList<T> = T[] | Record<string, never>;

/** What a script emits after its envelope. A task takes four: head, payload, journal and result. */
export type Output = (Buffer | null)[];

export const PARTS_PER_TASK = 4;
/** ARGV starts with the input and the three parts of a receipt's name. */
const FIRST_TEXT = 5;
/** Redis drops a connection that sends 512 MB in one argument, and ioredis would send it again for ever. */
const MOST_CALL_BYTES = 500_000_000;

/** The texts of one call. They travel beside its input, which names each by its place in ARGV. */
export class Texts {
  readonly all: (string | Buffer)[] = [];
  private length = 0;
  private bytes: number | undefined;

  add(text: string | Buffer | null | undefined): number | null | undefined {
    if (text === null || text === undefined) return text;
    this.length += text.length;
    // A character takes at most three bytes, so most calls need no exact count.
    if (3 * this.length > MOST_CALL_BYTES) {
      this.bytes ??= this.all.reduce((sum, earlier) => sum + Buffer.byteLength(earlier), 0);
      this.bytes += Buffer.byteLength(text);
      if (this.bytes > MOST_CALL_BYTES) throw new BadChange('Redis takes at most 500 MB of text in one write.');
    }
    return FIRST_TEXT + this.all.push(text) - 1;
  }
}

export function listOf<T>(list: LuaList<T>): T[] {
  return Array.isArray(list) ? list : [];
}

/** Redis's JSON parser rejects half a surrogate pair, so it becomes U+FFFD, as in any other UTF-8. */
export function toJson(input: unknown): string {
  const json = JSON.stringify(input);
  if (!json.includes('\\ud')) return json;
  return json.replace(/\\\\|\\ud[89a-f][0-9a-f]{2}/g, (found) => (found.length === 2 ? found : '\ufffd'));
}

/** The length in front keeps the table `a:b` apart from the table `a`. */
export function entryName({ table, key }: EntryRef): string {
  return `${table.length}:${table}:${key}`;
}

function encodeTime(time: number | undefined): string | undefined {
  return time === undefined ? undefined : String(Math.min(Math.ceil(time), Number.MAX_SAFE_INTEGER));
}

type Counter = [account: string, counter: string, sum: number];

/** Names each counter once, with the sum of its tallies. Others refer to its place here, counted from 1 as Lua does. */
class CounterList {
  readonly all: Counter[] = [];
  private readonly accounts = new Map<string, Map<string, number>>();

  placeOf(account: string, counter: string, places = this.placesIn(account)): number {
    let place = places.get(counter);
    if (!place) {
      place = this.all.push([account, counter, 0]);
      places.set(counter, place);
    }
    return place;
  }

  /** Gives the tally as pairs of place and amount. */
  add(tally: Change['tally']): number[] {
    const pairs: number[] = [];
    for (const account in tally) {
      const counters = tally[account];
      const places = this.placesIn(account);
      for (const name in counters) {
        const amount = counters[name];
        if (!amount) continue;
        const place = this.placeOf(account, name, places);
        (this.all[place - 1] as Counter)[2] += amount;
        pairs.push(place, amount);
      }
    }
    return pairs;
  }

  private placesIn(account: string): Map<string, number> {
    let places = this.accounts.get(account);
    if (!places) {
      places = new Map();
      this.accounts.set(account, places);
    }
    return places;
  }
}

/** A value in a flat list. Lua parses one long list far quicker than many small tables. */
type Cell = string | number | boolean | null;

/** As commit.lua reads them: what most changes have goes in a flat list, and the rest in a form that they can share. */
export function encodeChanges(changes: Change[], texts: Texts) {
  const counters = new CounterList();
  const forms: ReturnType<typeof encodeForm>[] = [];
  const flat: Cell[] = [];
  const writes: Cell[] = [];
  const tallies: number[][] = [];
  /** The latest form of a plain change, by the state that it moves to. */
  const shared = new Map<TaskState | undefined, number>();
  for (const change of changes) {
    const { fence, move, append, result } = change;
    const held = 'worker' in fence ? fence : undefined;
    const canShare = held && isPlain(change);
    let place = (canShare && shared.get(move?.to)) || 0;
    const form = place ? forms[place - 1] : undefined;
    if (form?.batch !== change.batch || form.worker !== held?.worker) {
      place = forms.push(encodeForm(change, counters, texts));
      if (canShare) shared.set(move?.to, place);
    }
    encodeWrites(change.write, texts, writes);
    const appended = texts.add(append || undefined) ?? false;
    const ending = result === undefined ? false : (texts.add(result) ?? null);
    flat.push(place, String(change.row), fence.epoch, held?.sequence ?? 0, appended, ending, writes.length);
    tallies.push(counters.add(change.tally));
  }
  const summed = !forms.some((form) => form.ceilings?.length);
  return { changes: flat, forms, writes, counters: counters.all, summed, tallies: texts.add(JSON.stringify(tallies)) };
}

function isPlain({ move, ceilings, expect, journal, payload, key, blobs, spawn }: Change): boolean {
  if ((move && 'lane' in move) || ceilings?.length || expect?.length || spawn?.length) return false;
  return journal === undefined && payload === undefined && key === undefined && blobs === undefined;
}

function encodeForm(change: Change, counters: CounterList, texts: Texts) {
  const { fence, move } = change;
  const from = 'state' in fence ? fence.state : 'leased';
  return {
    batch: change.batch,
    state: 'state' in fence ? fence.state : undefined,
    worker: 'worker' in fence ? fence.worker : undefined,
    ceilings: change.ceilings?.map((ceiling) => [
      counters.placeOf(ceiling.account, ceiling.counter),
      amountUnder(ceiling, change, from),
      Math.min(ceiling.most, Number.MAX_VALUE),
    ]),
    expect: change.expect?.map((entry) => encodeEntry(entry, texts)),
    journal: texts.add(change.journal),
    payload: texts.add(change.payload),
    key: change.key,
    blobs: change.blobs,
    to: move?.to,
    lane: move && 'lane' in move ? move.lane : undefined,
    fresh: move?.to === 'ready' ? move.fresh : undefined,
    on: move?.to === 'waiting' ? encodeEntry(move.on, texts) : undefined,
    deadline: encodeTime(deadlineOf(change)),
    spawn: change.spawn?.map(({ batch, lane, payload }) => ({ batch, lane, payload: texts.add(payload) })),
  };
}

/** The payloads follow the place `payloads`. A task that is described as false is like the one before it. */
export function encodeTasks(tasks: NewTask[], texts: Texts) {
  const payloads = FIRST_TEXT + texts.all.length - 1;
  for (const { payload } of tasks) texts.add(payload);
  let sharedLane: string | undefined;
  const described = tasks.map(({ lane, key, wait, blobs }) => {
    const isBare = key === undefined && !wait && !blobs?.length;
    if (isBare && lane === sharedLane) return false;
    sharedLane = isBare ? lane : undefined;
    const to = wait?.on ? 'waiting' : wait?.until === undefined ? undefined : 'delayed';
    return {
      lane,
      key: texts.add(JSON.stringify(key)),
      wait: to && { to, fresh: true, on: wait?.on && encodeEntry(wait.on, texts), deadline: encodeTime(wait?.until) },
      blobs: blobs?.length ? blobs : undefined,
    };
  });
  return { rows: tasks.map(({ row }) => String(row)), payloads, tasks: described };
}

export function encodeConditions({ expect, write }: Conditions, texts: Texts) {
  return { expect: expect?.map((entry) => encodeEntry(entry, texts)), writes: encodeWrites(write, texts) };
}

export function deadlineOf({ move }: Change): number | undefined {
  return move && 'until' in move ? move.until : undefined;
}

export function encodeEntry(entry: Entry, texts: Texts) {
  return { entry: entryName(entry), value: texts.add(entry.value) };
}

export function encodeWrites(writes: EntryWrite[] | undefined, texts: Texts, flat: Cell[] = []): Cell[] {
  for (const write of writes ?? []) {
    const { value, expiresAt, topic = false, isUnlisted = false } = write;
    flat.push(entryName(write), texts.add(value) ?? null, encodeTime(expiresAt) ?? false, topic, isUnlisted);
  }
  return flat;
}

export function decodeVerdicts(letters: string): Verdict[] {
  return letters.split('').map((letter) => (letter === 'a' ? 'applied' : letter === 'f' ? 'fenced' : 'refused'));
}

export const textOf = (bytes: Buffer | null | undefined): string | null => bytes?.toString() ?? null;

/** Reads the task whose parts start at `at`. The head's layout is HEAD in records.lua. */
export function decodeTask(batch: string, row: number, parts: Output, at: number): StoredTask {
  const head = parts[at] as Buffer;
  const stateEnd = 1 + head.readUInt8(0);
  const laneEnd = stateEnd + 4 + head.readUInt32BE(stateEnd);
  return {
    batch,
    row,
    state: head.toString('latin1', 1, stateEnd) as TaskState,
    lane: head.toString('utf8', stateEnd + 4, laneEnd),
    epoch: head.readDoubleBE(laneEnd + 2),
    crashed: head[laneEnd + 1] === 1,
    payload: textOf(parts[at + 1]) ?? '',
    journal: textOf(parts[at + 2]) ?? '',
    result: textOf(parts[at + 3]),
  };
}

export function decodeCounters(hash: LuaList<string>): Counters {
  const counters: Counters = Object.create(null);
  listOf(hash).forEach((name, at, all) => {
    if (at % 2 === 0 && all[at + 1] !== '0') counters[name] = Number(all[at + 1]);
  });
  return counters;
}

export function decodeQueues(halves: Answers['queues']): Queue[] {
  const queues = new Map<string, Queue>();
  for (const [batch, lane, started, length] of listOf(halves)) {
    const name = `${batch.length}:${batch}${lane}`;
    const queue = queues.get(name) ?? { batch, lane, started: 0, fresh: 0 };
    queue[started ? 'started' : 'fresh'] = length;
    queues.set(name, queue);
  }
  return [...queues.values()];
}
