// Steps of one batch that wait for the same model, and differ in their prompt alone, are gathered into one call.

import { isBatched } from '../batch-api/call-record.js';
import type { Job, Model } from '../core/job.js';
import { startable } from '../flow/batch-state.js';
import { laneOf, modelNamed } from '../job/models.js';
import { mostRowsOf } from '../job/pack.js';
import type { Batch } from '../records/batch.js';
import { memoize } from '../util/memoize.js';
import type { Feature } from '../worker/feature.js';
import { Park } from '../worker/park.js';
import { jumpsQueue } from '../worker/steps/model.js';
import { bytesOf, fits, type Limits, limitsOf, WorkingSize } from './limits.js';
import { isPackable, promptOf, shapeOf } from './request.js';
import { type Row, type Rows, sendBatched, sendLive } from './send.js';

/** A pack that is not full goes once no row has come or been expected for `quiet`, and after `longest` in any case. */
const WAIT_MS = { quiet: 100, longest: 2000, look: 25 };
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
      return (await packerOf(job).take(row)) ? row.park : next.call(context, key, request, past);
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
  /** Settles once the rows' journals say what came of it, or with false for one row, which makes a call of its own. */
  done: Promise<boolean>;
  close(): void;
}

/** Each worker reads a job for itself, so this is one worker's. */
const packerOf = memoize((job: Job) => new Packer(job));

class Packer {
  readonly #open = new Map<string, OpenPack>();
  readonly #sizes = new Map<string, WorkingSize>();
  readonly #meanRows = new Map<string, number>();
  /** Packs that are at the gate or in flight. */
  #out = 0;

  constructor(private readonly job: Job) {}

  rowsPerCall(model: Model): number {
    return Math.ceil(this.#meanRows.get(model.name) ?? mostRowsOf(this.job, model));
  }

  /** False if the row must make a call of its own. */
  async take(row: Row): Promise<boolean> {
    const { context, request, past } = row;
    const { job, gates, resources } = context;
    const { batch } = context.batchState();
    const model = modelNamed(job, request.model);
    const goesInBatch = isBatched(resources.options.settings, batch, model);
    if (!goesInBatch && jumpsQueue(context, model, gates.of(gates.standIn(job, model)))) {
      row.park = new Park({ to: 'ready', lane: laneOf(model) });
      return true;
    }
    const splitTo = Math.min(...past.map((entry) => ('nextCap' in entry ? 1 : (entry.pack?.nextSize ?? Infinity))));
    const size = this.#sizeFor(row);
    const most = Math.min(mostRowsOf(job, model), size.rows, splitTo);
    if (most === 1 || !isPackable(request)) {
      size.noteGood(1);
      return this.#alone(model);
    }

    const isPart = splitTo < Infinity;
    const key = `${batch.id} ${most} ${isPart} ${goesInBatch} ${shapeOf(request)}`;
    const bytes = bytesOf(promptOf(request));
    let pack = this.#open.get(key);
    const limits = pack?.limits ?? limitsOf(context, model, request, most, goesInBatch);
    if (bytes > limits.bytesEach || !fits(limits, 2, bytes)) return this.#alone(model);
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
    const done = new Promise<boolean>((resolve) => {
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

  /** More rows may be held up by a full gate or a full worker, or be in the call before this one. */
  #expectsMore({ rows: [{ context }], model, isPart, isBatched }: OpenPack): boolean {
    if (isPart || isBatched) return false;
    const { job, gates, lease } = context;
    const state = context.batchState();
    if (startable(state).length === 0) return this.#out > 0 && lease.ledger.calls > 0;
    return this.#out > 0 || gates.of(gates.standIn(job, model)).capacity(state.batch.priority) === 0;
  }

  async #send({ rows, model, limits, isBatched, isPart }: OpenPack): Promise<boolean> {
    // Their steps see that for themselves when they go round again.
    const [first, ...others] = rows.filter(({ context }) => !context.mustYield());
    if (!first) return true;
    if (rows.length === 1) return this.#alone(model);
    if (others.length === 0) return true;
    const going: Rows = [first, ...others];
    this.#noteRows(model, going.length);
    this.#out++;
    const lesson = await (isBatched ? sendBatched : sendLive)(going, model, limits.capEach).finally(() => this.#out--);
    // A part that fails again may only be closing in on the row at fault.
    if (lesson === 'too large' && !isPart) this.#sizeFor(first).noteTooLarge(going.length);
    if (lesson === 'good') this.#sizeFor(first).noteGood(going.length);
    return true;
  }

  #alone(model: Model): false {
    this.#noteRows(model, 1);
    return false;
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
