// A task's money follows from its journal alone. Each entry moves the counters of its batch and day in the commit that
// stores it, which keeps the totals equal to the sum of the rows.

import type { Nanos } from '../core/money.js';
import type { Result } from '../core/result.js';
import type { Counters, TaskState } from '../core/task.js';
import { FINISHED_STATES, UNFINISHED_STATES } from '../core/task.js';
import { DAY_MS } from '../util/time.js';
import type { Intent, JournalEntry, Miss, Reply } from './journal.js';
import { parseJournal } from './journal.js';

export type Tally = Record<string, Counters>;

/** These few names are object keys dozens of times in a task, and a string that is built anew must be hashed anew. */
function remembered<Key, Value>(make: (key: Key) => Value): (key: Key) => Value {
  const made = new Map<Key, Value>();
  return (key) => made.get(key) ?? (made.set(key, make(key)).get(key) as Value);
}

const dayNumbered = remembered((day: number) => new Date(day * DAY_MS).toISOString().slice(0, 10));
const namesOf = remembered((counter: string) => remembered((subject: string) => `${counter}:${subject}`));

export const dayOf = (now: number): string => dayNumbered(Math.floor(now / DAY_MS));
export const dayAccount = namesOf('day');
/** The counters of the tool limits that have a `by`. They are too many for the day's account, which is read whole. */
export const limitAccount = namesOf('limits');
/** A counter that is kept for each of something, such as `cost:gpt-6-luna`. */
export const counterFor = (counter: string, subject: string): string => namesOf(counter)(subject);
/** A batch has this counter once a call of that kind has been answered. */
export const answeredCounter = namesOf('answered');

export function addTo(tally: Tally | undefined, account: string, counter: string, amount: number): void {
  if (amount === 0 || !tally) return;
  // A batch may be called `constructor`. None can be called `__proto__`, and counters have names of ours.
  const counters = Object.hasOwn(tally, account) ? tally[account] : undefined;
  if (counters) counters[counter] = (counters[counter] ?? 0) + amount;
  else {
    const made: Counters = {};
    made[counter] = amount;
    tally[account] = made;
  }
}

/**
 * Besides `cost` and `possiblyBilled`, an account has `held` (those two and the open reservations), which a budget
 * bounds, and `promised` (`held` and the earmarks), which decides whether another task may start.
 */
export class Ledger {
  inputTokens = 0;
  outputTokens = 0;
  calls = 0;
  cost: Nanos = 0;
  held: Nanos = 0;
  /** The part of `held` that the task's own budget bounds. */
  ownHeld: Nanos = 0;
  /** It has made a call since it was submitted or retried. */
  started = false;
  #unpriced = false;
  #estimated = false;
  #earmarked: Intent[] = [];
  readonly #open = new Map<string, Intent>();
  #possiblyBilled: Intent[] = [];

  constructor(
    private readonly batch: string,
    entries: JournalEntry[],
  ) {
    for (const entry of entries) this.post(entry);
  }

  /** Takes in an entry, and adds to `tally` what it changes. */
  post(entry: JournalEntry, tally?: Tally): void {
    if (entry.type === 'intent') this.#reserve(entry, tally);
    else if (entry.type === 'reply') this.#charge(entry, tally);
    else if (entry.type === 'miss') this.#writeOff(entry, tally);
    else if (entry.type === 'end' || entry.type === 'rest') this.#release(tally);
  }

  /** What an intent adds to the counters, without taking it in: a budget may yet refuse it. */
  quote(intent: Intent): Tally {
    const tally: Tally = {};
    this.#add(tally, intent.day, 'held', intent.reserved);
    this.#add(tally, intent.day, 'promised', intent.reserved + (intent.earmark ?? 0));
    this.#countProbe(tally, intent, 1);
    return tally;
  }

  /** Of its calls that are out at the Batch API. */
  get requestIds(): string[] {
    return [...this.#open.values()].flatMap(({ deferred }) => deferred?.ticket ?? []);
  }

  /** The step's call that has not been settled. */
  openIntent(step: string): Intent | undefined {
    return this.#open.get(step);
  }

  /** The entries that write off the unsettled calls: all of them or, after a crash, those that died with the worker. */
  orphans(now: number, { deferred = true } = {}): Miss[] {
    if (this.#open.size === 0) return [];
    const message = 'The worker stopped, or the task ended, while this call was out.';
    return [...this.#open.values()]
      .filter((intent) => deferred || !intent.deferred)
      .map(({ step, hash }) => {
        return { type: 'miss', step, hash, code: 'lost', message, at: now, possiblyBilled: true };
      });
  }

  /** Lost calls that asked the same of the same model, and that no reply has put a tighter bound on yet. */
  lostCallsLike(intent: Intent): Intent[] {
    return this.#possiblyBilled.filter((lost) => isSameCall(lost, intent));
  }

  get totals(): Pick<Result, 'usage'> & { cost: Nanos | null } {
    const usage = { inputTokens: this.inputTokens, outputTokens: this.outputTokens };
    return { usage: this.#estimated ? { ...usage, estimated: true } : usage, cost: this.#unpriced ? null : this.cost };
  }

  #reserve(intent: Intent, tally?: Tally): void {
    this.started = true;
    this.#open.set(intent.step, intent);
    this.#hold(tally, intent, intent.reserved);
    this.#countProbe(tally, intent, 1);
    if (!intent.earmark) return;
    this.#earmarked.push(intent);
    this.#add(tally, intent.day, 'promised', intent.earmark);
  }

  #charge(reply: Reply, tally?: Tally): void {
    const { usage, modelId } = reply;
    const cost = reply.cost ?? 0;
    this.calls++;
    this.cost += cost;
    this.inputTokens += usage.inputTokens;
    this.outputTokens += usage.outputTokens;
    this.#unpriced ||= reply.cost === null;
    this.#estimated ||= usage.estimated === true;

    const intent = this.#close(reply.step);
    this.#hold(tally, intent, cost - intent.reserved);
    this.#add(tally, intent.day, 'cost', cost);
    if (countsCall(intent)) addTo(tally, this.batch, counterFor('calls', modelId), 1);
    addTo(tally, this.batch, counterFor('input', modelId), usage.inputTokens);
    addTo(tally, this.batch, counterFor('output', modelId), usage.outputTokens);
    addTo(tally, this.batch, counterFor(reply.cost === null ? 'unpriced' : 'cost', modelId), reply.cost ?? 1);
    if (reply.nextCap) this.#countProbe(tally, intent, -1);
    if (reply.refund) this.#refund(intent, reply.refund, tally);
  }

  #refund(answered: Intent, each: Nanos, tally?: Tally): void {
    for (const lost of this.lostCallsLike(answered)) {
      this.#hold(tally, lost, -each);
      this.#add(tally, lost.day, 'possiblyBilled', -each);
    }
    this.#possiblyBilled = this.#possiblyBilled.filter((lost) => !isSameCall(lost, answered));
  }

  #writeOff(miss: Miss, tally?: Tally): void {
    if (!this.#open.has(miss.step)) return;
    const intent = this.#close(miss.step);
    this.#countProbe(tally, intent, -1);
    if (!miss.possiblyBilled) return void this.#hold(tally, intent, -intent.reserved);
    this.#possiblyBilled.push(intent);
    this.#add(tally, intent.day, 'possiblyBilled', intent.reserved);
    if (countsCall(intent)) addTo(tally, this.batch, 'lostCalls', 1);
  }

  #release(tally?: Tally): void {
    for (const { day, earmark = 0 } of this.#earmarked) this.#add(tally, day, 'promised', -earmark);
    this.#earmarked = [];
    this.started = false;
  }

  /** A probe that was lost or cut off makes room for another. */
  #countProbe(tally: Tally | undefined, { probe }: Intent, amount: number): void {
    if (probe !== undefined) addTo(tally, this.batch, counterFor('probes', probe), amount);
  }

  #close(step: string): Intent {
    const intent = this.#open.get(step);
    if (!intent) throw new Error(`The journal settles the step '${step}', which has no intent.`);
    this.#open.delete(step);
    return intent;
  }

  #hold(tally: Tally | undefined, { day, isForAll }: Intent, amount: Nanos): void {
    this.held += amount;
    if (!isForAll) this.ownHeld += amount;
    this.#add(tally, day, 'held', amount);
    this.#add(tally, day, 'promised', amount);
  }

  #add(tally: Tally | undefined, day: string, counter: string, amount: Nanos): void {
    if (!tally) return;
    addTo(tally, this.batch, counter, amount);
    addTo(tally, dayAccount(day), counter, amount);
  }
}

/**
 * So that a task with a damaged journal can still be ended, and its calls settled as far as they can be told. Leaves out
 * the lines that cannot be parsed, and those that a ledger refuses, such as a reply whose intent is lost.
 */
export function readableEntries(journal: string): JournalEntry[] {
  const ledger = new Ledger('', []);
  return journal.split('\n').flatMap((line) => {
    try {
      const entries = parseJournal(`${line}\n`).filter((entry) => entry?.type);
      for (const entry of entries) ledger.post(entry);
      return entries;
    } catch {
      return [];
    }
  });
}

/** Of the rows that share a call, one counts it. */
export const countsCall = ({ pack }: Pick<Intent, 'pack'>): boolean => !pack?.place;

function isSameCall(a: Intent, b: Intent): boolean {
  return a.hash === b.hash && a.modelId === b.modelId && a.reserved === b.reserved;
}

export function countTasks(
  counters: Counters,
  states: readonly TaskState[] = [...UNFINISHED_STATES, ...FINISHED_STATES],
): number {
  return states.reduce((sum, state) => sum + (counters[state] ?? 0), 0);
}
