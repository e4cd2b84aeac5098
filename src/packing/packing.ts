// Steps of one batch that wait for the same model, and differ in their prompt alone, are gathered into one call.

import { isBatched } from '../batch-api/call-record.js';
import type { Job, Model } from '../core/job.js';
import type { Nanos } from '../core/money.js';
import { startable } from '../flow/batch-state.js';
import { moneyLeft } from '../flow/budget.js';
import { BUDGET_LANE, laneOf, modelNamed } from '../job/models.js';
import { mostRowsOf } from '../job/pack.js';
import type { Batch } from '../records/batch.js';
import { memoize } from '../util/memoize.js';
import type { Feature } from '../worker/feature.js';
import { Park } from '../worker/park.js';
import { jumpsQueue } from '../worker/steps/model.js';
import { worstCase } from '../worker/steps/reserve.js';
import { bytesOf, fits, type Limits, limitsOf, WorkingSize } from './limits.js';
import { isPackable, promptOf, shapeOf } from './request.js';
import { type Row, type Rows, sendBatched, sendRealTime } from './send.js';

/** A pack that is not full goes once no row has come or been expected for `quiet`, and after `longest` in any case. */
const WAIT_MS = { quiet: 100, longest: 2000, look: 25 };
/** A row's first call sets aside as much again as it reserves, and some more for its later calls. */
const WITH_EARMARKS = 2.5;
/** The weight of the latest call in the mean of a model's rows to a call. */
const LATEST_WEIGHT = 0.2;

const hasPacks = memoize((job: Job) => Object.values(job.models).some((model) => mostRowsOf(job, model) > 1));
/** A live task's text is a stranger's to the others, and its client is waiting. */
const packs = (job: Job, batch: Batch): boolean => !batch.live && hasPacks(job);

export const packing: Feature = {
  isUsedBy: packs,

  wrap: (next) => ({
    rowsPerCall: (job, batch, model) =>
      packs(job, batch) ? packerOf(job).rowsPerCall(model) : next.rowsPerCall(job, batch, model),

    async call(context, key, request, past) {
      const { job, lease } = context;
      if (!packs(job, context.batchState().batch) || lease.ledger.openIntent(key.step)?.deferred)
        return next.call(context, key, request, past);
      const row: Row = { context, key, request, past };
      await packerOf(job).take(row);
      return row.isAlone ? next.call(context, row.key, request, past) : row.park;
    },
  }),
};

interface OpenPack {
  rows: Rows;
  bytes: number;
  limits: Limits;
  model: Model;
  isBatched: boolean;
  /** Its rows come from a pack that was split. */
  isPart: boolean;
  openedAt: number;
  quietSince: number;
  /** Settles once each row's journal, or the row itself, says what came of it. */
  done: Promise<void>;
  close(): void;
}

function moneyFor({ rows, bytes, limits, model, isBatched }: OpenPack): Nanos {
  const size = { bytes: limits.shared + bytes, outputCap: limits.outputEach * rows.length, isBatched };
  return worstCase(rows[0].context, model, size) * WITH_EARMARKS;
}

/** Each worker reads a job for itself, so this is one worker's. */
const packerOf = memoize((job: Job) => new Packer(job));

class Packer {
  readonly #open = new Map<string, OpenPack>();
  readonly #sizes = new Map<string, WorkingSize>();
  readonly #meanRows = new Map<string, number>();
  /** Packs that are at the gate or in flight, with the money that each ties up. */
  readonly #out = new Map<Promise<unknown>, Nanos>();
  #awaitingMoney = 0;

  constructor(private readonly job: Job) {}

  rowsPerCall(model: Model): number {
    if (this.#awaitingMoney > 0) return 0;
    return Math.ceil(this.#meanRows.get(model.name) ?? mostRowsOf(this.job, model));
  }

  async take(row: Row): Promise<void> {
    const { context, request, past } = row;
    const { job, gates, resources } = context;
    const { batch } = context.batchState();
    const model = modelNamed(job, request.model);
    const goesInBatch = isBatched(resources.options.settings, batch, model);
    if (!goesInBatch && jumpsQueue(context, model, gates.of(gates.standIn(job, model)))) {
      row.park = new Park({ to: 'ready', lane: laneOf(model) });
      return;
    }
    const splitTo = Math.min(...past.map((entry) => ('nextCap' in entry ? 1 : (entry.pack?.nextSize ?? Infinity))));
    const size = this.#sizeFor(row);
    const most = Math.min(mostRowsOf(job, model), size.rows, splitTo);
    if (most === 1 || !isPackable(request)) {
      size.noteGood(1);
      return this.#leaveAlone(row, model);
    }

    const isPart = splitTo < Infinity;
    const key = `${batch.id} ${most} ${isPart} ${goesInBatch} ${shapeOf(request)}`;
    const bytes = bytesOf(promptOf(request));
    let pack = this.#open.get(key);
    const limits = pack?.limits ?? limitsOf(context, model, request, most, goesInBatch);
    if (bytes > limits.bytesEach || !fits(limits, 2, bytes)) return this.#leaveAlone(row, model);
    if (pack && fits(limits, pack.rows.length + 1, pack.bytes + bytes)) {
      pack.rows.push(row);
      pack.bytes += bytes;
      pack.quietSince = performance.now();
    } else {
      pack?.close();
      pack = this.#begin(key, { rows: [row], bytes, limits, model, isBatched: goesInBatch, isPart });
    }
    if (pack.rows.length === limits.rows) pack.close();
    return pack.done;
  }

  #begin(key: string, start: Omit<OpenPack, 'openedAt' | 'quietSince' | 'done' | 'close'>): OpenPack {
    const now = performance.now();
    let close = (): void => {};
    const done = new Promise<void>((resolve) => {
      close = () => {
        clearInterval(timer);
        this.#open.delete(key);
        resolve(this.#send(pack));
      };
    });
    const timer = setInterval(() => this.#isDue(pack) && close(), WAIT_MS.look);
    const pack: OpenPack = { ...start, openedAt: now, quietSince: now, done, close };
    this.#open.set(key, pack);
    return pack;
  }

  #isDue(pack: OpenPack): boolean {
    const now = performance.now();
    if (now - pack.openedAt >= WAIT_MS.longest || pack.rows[0].context.mustYield()) return true;
    if (this.#expectsMore(pack)) pack.quietSince = now;
    return now - pack.quietSince >= WAIT_MS.quiet;
  }

  /** More rows may be held up by a budget, a full gate or a full worker, or be in the call before this one. */
  #expectsMore({ rows: [{ context }], model, isPart, isBatched }: OpenPack): boolean {
    if (isPart) return false;
    const { job, gates, lease } = context;
    const state = context.batchState();
    if (startable(state).some(({ lane }) => lane === BUDGET_LANE)) return true;
    if (isBatched) return false;
    if (state.queues.length === 0) return this.#out.size > 0 && lease.ledger.calls > 0;
    return this.#out.size > 0 || gates.of(gates.standIn(job, model)).capacity(state.batch.priority) === 0;
  }

  async #send(pack: OpenPack): Promise<void> {
    const { rows, model, limits, isBatched, isPart } = pack;
    if (rows.length > 1) this.#noteRows(model, rows.length);
    const money = moneyFor(pack);
    while (rows.length > 1 && this.#mustWait(pack, money)) {
      this.#awaitingMoney++;
      await Promise.race(this.#out.keys()).finally(() => this.#awaitingMoney--);
    }
    // No row joins a pack that a budget has cut down, or those that it refuses could keep the pack from ever going.
    for (;;) {
      // A step that must yield sees that for itself when it goes round again.
      const [first, ...others] = rows.filter(
        ({ park, hasFailed, context }) => !park && !hasFailed && !context.mustYield(),
      );
      if (!first) return;
      if (others.length === 0) return this.#leaveAlone(first, model);
      const size = others.length + 1;
      const sending = (isBatched ? sendBatched : sendRealTime)([first, ...others], model, limits.capEach).finally(() =>
        this.#out.delete(sending),
      );
      this.#out.set(sending, money);
      const lesson = await sending;
      if (lesson === 'too dear') continue;
      // A part that fails again may only be closing in on the row at fault.
      if (lesson === 'too large' && !isPart) this.#sizeFor(first).noteTooLarge(size);
      if (lesson === 'good') this.#sizeFor(first).noteGood(size);
      return;
    }
  }

  /** A budget that admitted part of each pack would buy small, dear ones. So a pack lets those that are out end first. */
  #mustWait({ rows: [{ context }], isBatched }: OpenPack, money: Nanos): boolean {
    const { budgets } = context.batchState();
    if (budgets.length === 0 || this.#out.size === 0 || context.mustYield()) return false;
    return isBatched || [...this.#out.values()].reduce((sum, each) => sum + each, money) > moneyLeft(budgets);
  }

  #leaveAlone(row: Row, model: Model): void {
    this.#noteRows(model, 1);
    row.isAlone = true;
  }

  #noteRows(model: Model, rows: number): void {
    const mean = this.#meanRows.get(model.name) ?? mostRowsOf(this.job, model);
    this.#meanRows.set(model.name, mean + (rows - mean) * LATEST_WEIGHT);
  }

  #sizeFor({ request: { model, format } }: Row): WorkingSize {
    const key = `${model} ${format?.name}`;
    const size = this.#sizes.get(key) ?? new WorkingSize();
    this.#sizes.set(key, size);
    return size;
  }
}
