import type { CallFailure } from '../core/call.js';
import { messageOf } from '../core/errors.js';
import type { Emit } from '../core/events.js';
import type { Limits } from '../core/settings.js';
import { admits, type Breaker, noteFailure } from '../flow/breaker.js';
import {
  breakerOf,
  type Call,
  callsInFlight,
  type GateState,
  gateTime,
  isShortage,
  mostInFlight,
  type Observation,
  resetIfIdle,
  type Shortage,
  visitGate,
  withoutAccountStops,
} from '../flow/gate.js';
import { CATCH_UP_MS, freeAt, HORIZON_MS, intervalMs, type Permit, SLICE_MS } from '../flow/pace.js';
import { isBeingCached } from '../flow/prompt-cache.js';
import { Trouble } from './trouble.js';

/** All that a gate needs of the store. */
export interface GateStore {
  now(): number;
  readonly leaseMs: number;
  /** Resolves with what was stored. `change` may run more than once, and its last run counts. */
  update(change: (state: GateState | null, now: number) => GateState): Promise<GateState>;
}

/** Time that nobody can set. */
export interface Clock {
  now(): number;
  /** With 0, once the input that is at hand has been read. Returns what cancels it. */
  after(ms: number, act: () => void): () => void;
}

const MONOTONIC: Clock = {
  now: () => performance.now(),
  after(ms, act) {
    if (ms === 0) {
      const immediate = setImmediate(act);
      return () => clearImmediate(immediate);
    }
    const timer = setTimeout(act, ms);
    return () => clearTimeout(timer);
  },
};

export interface GateOptions {
  clock?: Clock;
  store: GateStore;
  /** Of its quota, in the store. */
  key: string;
  lane: string;
  limits: Limits;
  holder: string;
  emit: Emit;
  /** The gate may have room for more. */
  onRoom(): void;
}

interface Waiter {
  demand: Call;
  batch?: string;
  priority: number;
  started: boolean;
  /** On the worker's clock. */
  since: number;
  resolve(permit: Permit | null): void;
}

/** A call that has waited this long in memory is parked instead. */
const LONGEST_WAIT_MS = 1000;
/** How much of a lane's work a worker keeps at hand. */
const LOOKAHEAD_MS = 120;
const AFTER_ERROR_MS = 250;
const LONGEST_RENEWAL_MS = 1000;
/** Out of sockets, a worker keeps to this share of the calls that it had out, for this long. */
const SHORTAGE = { share: 0.8, ms: 15_000 };
const NEARLY_FULL = 0.75;
/** The provider's words for a rate limit are repeated no more often. */
const RETELL_MS = 60_000;

/** One worker's door to one model: lines its calls up, and trades news for permits at the shared gate. */
export class Gate {
  /** The highest priority among the started tasks that wait in the store for this gate. */
  queuedPriority = -Infinity;
  #stored: GateState | null = null;
  #waiters: Waiter[] = [];
  #observations: Observation[] = [];
  /** Permits that have been given out and not reported on. */
  #calls = 0;
  #askAt = 0;
  #visitedAt = 0;
  #failedAt = -Infinity;
  #announced: string | undefined;
  #toldSlowedAt = 0;
  #lastShortage: (Shortage & { at: number }) | undefined;
  /** By batch: the prompt that its calls were turned away for, while another call puts it in the provider's cache. */
  readonly #awaitedPrompts = new Map<string, string>();
  #closing = false;
  /** `waiting` is for a timer, which `#cancelWait` ends. */
  #phase: 'idle' | 'waiting' | 'busy' = 'idle';
  #cancelWait: (() => void) | undefined;
  readonly #onIdle: (() => void)[] = [];
  /** From the worker's clock to the gate's, once a state has been seen. */
  #offsetMs: number | undefined;
  readonly #clock: Clock;
  readonly #trouble: Trouble;
  readonly #renewMs: number;

  constructor(private readonly options: GateOptions) {
    this.#clock = options.clock ?? MONOTONIC;
    this.#trouble = new Trouble(options.emit);
    this.#renewMs = Math.min(LONGEST_RENEWAL_MS, options.store.leaseMs / 4);
  }

  get key(): string {
    return this.options.key;
  }

  get state(): GateState {
    const state = resetIfIdle(this.#stored, this.#now());
    return state === this.#stored ? state : this.#withOwnLimits(state);
  }

  get breaker(): Breaker {
    return breakerOf(this.state, this.options.lane);
  }

  /** On the store's clock, which journals go by. */
  get lastGoodSentAt(): number {
    const { lastGoodSentAt } = this.breaker;
    return lastGoodSentAt && lastGoodSentAt + this.options.store.now() - this.#now();
  }

  /** The model is down, and it is not yet time for a probe. */
  get isDown(): boolean {
    const { breaker } = this;
    if (breaker.open?.cause !== 'outage') return false;
    const now = this.#now();
    return admits(breaker, now) === 0 || this.state.pace.pausedUntil > now;
  }

  /** The batch's tasks would only be turned away, so they are best left in the store. */
  awaitsPromptCache(batch: string): boolean {
    const key = this.#awaitedPrompts.get(batch);
    return key !== undefined && isBeingCached(this.state.prompts, this.#now(), key);
  }

  /** Takes in the state as someone else read it. */
  see(seen: GateState | null): void {
    if (!seen || !this.#stored || seen.at >= this.#stored.at) this.#adopt(seen);
  }

  /** How many more calls of this priority it could send soon. */
  capacity(priority: number): number {
    const { state, options } = this;
    const now = this.#now();
    if (freeAt(state.pace) > now + HORIZON_MS / 2) return 0;
    const left = mostInFlight(state) - callsInFlight(state, now, options.holder);
    const slots = Math.min(left, this.#shortage?.mostCalls ?? Infinity) - this.#calls;
    const paced = Math.ceil(LOOKAHEAD_MS / intervalMs(state.pace));
    const ahead = this.#waiters.filter((waiter) => waiter.priority >= priority).length;
    return Math.max(0, Math.min(slots, paced, admits(this.breaker, now)) - ahead);
  }

  /** A call that came straight from its task's last step would be jumping a queue. */
  isOwedToOthers(priority: number): boolean {
    if (priority > this.queuedPriority) return false;
    const { pace } = this.state;
    const isPaceFull = intervalMs(pace) > 0 && freeAt(pace) > this.#now() - CATCH_UP_MS;
    return isPaceFull || this.capacity(priority) === 0;
  }

  /** Resolves when the call may go out, or with null if it should wait in its lane. Every permit must be reported on. */
  enter(demand: Call, priority: number, started: boolean, batch?: string): Promise<Permit | null> {
    if (this.#closing) return Promise.resolve(null);
    return new Promise((resolve) => {
      this.#waiters.push({ demand, batch, priority, started, since: this.#clock.now(), resolve });
      this.#wake();
    });
  }

  report(observation: Observation): void {
    this.#calls--;
    const { permit, demand, outcome } = observation;
    if (outcome && 'failure' in outcome && isShortage(outcome.failure)) {
      this.#noteShortage(outcome.failure.message);
      // To the fleet it is a permit that was not used.
      this.#observations.push({ permit, demand });
    } else this.#observations.push(observation);
    this.#wake();
  }

  #noteShortage(message: string): void {
    const at = this.#clock.now();
    if (at > (this.#lastShortage?.at ?? -Infinity) + RETELL_MS)
      this.options.emit({ type: 'notice', level: 'warn', message });
    this.#lastShortage = { at, message, mostCalls: Math.max(1, Math.floor(this.#calls * SHORTAGE.share)) };
    // No call of its own will end and free a socket.
    if (this.#calls === 0) this.#failedAt = this.#now();
  }

  get #shortage(): Shortage | undefined {
    const last = this.#lastShortage;
    return last && this.#clock.now() < last.at + SHORTAGE.ms ? last : undefined;
  }

  /** For an account error that was met outside the gate, at the Batch API. */
  async stopForAccount(failure: CallFailure): Promise<void> {
    const { lane } = this.options;
    await this.#amend((gate, now) => {
      const breaker = noteFailure(breakerOf(gate, lane), now, now, { ...failure, scope: 'account' });
      return { ...gate, breakers: { ...gate.breakers, [lane]: breaker } };
    });
  }

  /** The account has been seen to work. */
  async reopen(): Promise<void> {
    if (this.breaker.open?.cause === 'account') await this.#amend(withoutAccountStops);
  }

  async #amend(change: (gate: GateState, now: number) => GateState): Promise<void> {
    await this.#update((stored, now) => change(resetIfIdle(stored, now), now));
  }

  async #update(change: (stored: GateState | null, now: number) => GateState): Promise<void> {
    const state = await this.options.store.update((stored, storeNow) => {
      const now = this.#catchUp(stored, storeNow);
      return { ...change(stored, now), at: now, skewMs: Math.round(now - storeNow) };
    });
    this.#adopt(state);
  }

  /** The time on the gate's clock. */
  #now(): number {
    return this.#offsetMs === undefined ? this.options.store.now() : this.#clock.now() + this.#offsetMs;
  }

  /** The store's clock is believed once. After that, only another worker's visit can move the gate's time on. */
  #catchUp(stored: GateState | null, storeNow: number): number {
    const own = this.#clock.now();
    const now =
      this.#offsetMs === undefined ? gateTime(stored, storeNow) : Math.max(own + this.#offsetMs, stored?.at ?? 0);
    this.#offsetMs = now - own;
    return now;
  }

  /** Turns the waiting calls away, and all later ones. */
  stop(): void {
    this.#closing = true;
    this.#wake();
  }

  /** Resolves when there is nothing left to report. */
  async settled(): Promise<void> {
    if (this.#phase !== 'idle') await new Promise<void>((resolve) => this.#onIdle.push(resolve));
  }

  /** Replies that are at hand are read first, so that they share the visit and a refusal counts before more is booked. */
  #wake(): void {
    if (this.#phase === 'busy') return;
    this.#cancelWait?.();
    this.#phase = 'busy';
    this.#clock.after(0, this.#turn);
  }

  readonly #turn = (): void => {
    this.#turnAway();
    const waitMs = this.#nextVisitAt() - this.#now();
    if (waitMs === Infinity) {
      this.#phase = 'idle';
      for (const resolve of this.#onIdle.splice(0)) resolve();
    } else if (waitMs > 0) {
      this.#phase = 'waiting';
      this.#cancelWait = this.#clock.after(Math.min(waitMs, this.#renewMs), () => this.#wake());
    } else {
      this.#phase = 'busy';
      void this.#visit().then(() => this.#clock.after(0, this.#turn));
    }
  };

  #nextVisitAt(): number {
    // Good news can wait for the next booking. A failure, a slot that others may need and the slow start's end cannot.
    const isUrgent = (): boolean =>
      this.#closing ||
      this.state.pace.cold ||
      callsInFlight(this.state, this.#now()) >= mostInFlight(this.state) * NEARLY_FULL ||
      this.#observations.some(({ outcome }) => !outcome || 'failure' in outcome);
    const reportAt = this.#observations.length === 0 ? Infinity : isUrgent() ? 0 : this.#visitedAt + SLICE_MS * 2;
    const askAt = this.#waiters.length > 0 ? this.#askAt : Infinity;
    const renewAt = this.#calls > 0 ? this.#visitedAt + this.#renewMs : Infinity;
    return Math.max(Math.min(reportAt, askAt, renewAt), this.#failedAt + AFTER_ERROR_MS);
  }

  async #visit(): Promise<void> {
    const { store, lane, limits, holder } = this.options;
    const observations = this.#observations.splice(0);
    // One slice at a time is booked, so that workers take turns. A freed slot is reason enough to ask again.
    const mayAsk = this.#now() >= this.#askAt || freeAt(this.state.pace) <= this.#now();
    const asking = mayAsk ? this.#waiters.splice(0) : [];
    const demands = asking.map((waiter) => waiter.demand);
    const visit = {
      holder,
      lane,
      limits,
      calls: this.#calls,
      holdMs: store.leaseMs,
      shortage: this.#shortage,
      observations,
      demands,
    };
    let permits: Permit[] = [];
    try {
      let booked: Permit[] = [];
      await this.#update((stored, now) => {
        const visited = visitGate(stored, now, visit);
        booked = visited.permits;
        return visited.gate;
      });
      permits = booked;
      this.#trouble.pass();
    } catch (error) {
      this.#trouble.tell(`The gate of ${lane} could not be updated: ${messageOf(error)}`);
      this.#failedAt = this.#now();
      // The news may be a Retry-After, which the fleet must still hear.
      if (!this.#closing) this.#observations.unshift(...observations);
    }
    const now = this.#now();
    this.#visitedAt = now;
    if (mayAsk) this.#askAt = permits.at(-1)?.at ?? now + SLICE_MS / 2;
    else this.#askAt = Math.min(this.#askAt, freeAt(this.state.pace));
    this.#waiters.unshift(...asking.slice(permits.length));
    permits.forEach((permit, index) => {
      this.#admit(asking[index] as Waiter, permit, now);
    });
    this.options.onRoom();
  }

  #admit(waiter: Waiter, permit: Permit, now: number): void {
    this.#calls++;
    if (permit.at <= now + 1) return void waiter.resolve(permit);
    const wasOpen = Boolean(this.breaker.open);
    this.#clock.after(permit.at - now, () => {
      const isOvertaken = this.state.pace.pausedUntil > permit.at || (!wasOpen && this.breaker.open);
      if (!isOvertaken) return waiter.resolve(permit);
      this.#waiters.push(waiter);
      this.report({ permit, demand: waiter.demand });
    });
  }

  /** Sorts the waiting calls, and sends those that would wait long back to their lane. */
  #turnAway(): void {
    if (this.#waiters.length === 0) return;
    const { state } = this;
    const now = this.#now();
    const isShut = this.#closing || admits(this.breaker, now) === 0;
    const patienceMs = HORIZON_MS - Math.max(0, freeAt(state.pace) - now);
    const byPace = patienceMs < 0 ? 0 : Math.ceil(patienceMs / intervalMs(state.pace)) || 1;
    let places = isShut
      ? 0
      : Math.min(byPace, Math.min(mostInFlight(state), this.#shortage?.mostCalls ?? Infinity) * 2);
    this.#waiters.sort((a, b) => b.priority - a.priority || Number(b.started) - Number(a.started));
    for (const batch of this.#awaitedPrompts.keys())
      if (!this.awaitsPromptCache(batch)) this.#awaitedPrompts.delete(batch);
    this.#waiters = this.#waiters.filter((waiter) => {
      const { promptKey } = waiter.demand;
      const awaitsPrompt = promptKey !== undefined && isBeingCached(state.prompts, now, promptKey);
      if (awaitsPrompt && waiter.batch) this.#awaitedPrompts.set(waiter.batch, promptKey);
      const stays = !awaitsPrompt && places-- > 0 && this.#clock.now() - waiter.since < LONGEST_WAIT_MS;
      if (!stays) waiter.resolve(null);
      return stays;
    });
  }

  /** The stored limits are the last visitor's, whose config may be an older one. */
  #withOwnLimits(state: GateState): GateState {
    return { ...state, pace: { ...state.pace, configured: this.options.limits } };
  }

  #adopt(state: GateState | null): void {
    if (state) this.#catchUp(state, this.options.store.now());
    this.#stored = state && this.#withOwnLimits(state);
    const { lane, emit } = this.options;
    const { slowedBy, pace } = this.state;
    const { open } = this.breaker;
    if (slowedBy && !open && pace.pausedUntil > this.#now() && slowedBy.at > this.#toldSlowedAt + RETELL_MS) {
      this.#toldSlowedAt = slowedBy.at;
      emit({ type: 'notice', level: 'warn', message: `Calls to ${lane} wait: ${slowedBy.message}` });
    }
    if (open?.cause === this.#announced) return;
    this.#announced = open?.cause;
    if (!open) emit({ type: 'notice', level: 'info', message: `${lane} takes calls again.` });
    else if (open.cause === 'account') emit({ type: 'notice', level: 'error', message: `${lane}: ${open.message}` });
    else
      emit({
        type: 'notice',
        level: 'warn',
        message: `${lane} is down, so its calls wait or go to a fallback: ${open.message}`,
      });
  }
}
