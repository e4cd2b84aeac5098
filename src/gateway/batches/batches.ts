// A batch of OpenAI's API is a batch of the job `openai`, with an `order` in its record.
import { hash, randomUUID } from 'node:crypto';
import { cancel } from '../../control/control.js';
import { messageOf, Unavailable, UsageError } from '../../core/errors.js';
import type { JsonObject } from '../../core/json.js';
import { Refusal } from '../../core/refusal.js';
import { UNFINISHED_STATES } from '../../core/task.js';
import type { Engine } from '../../engine/engine.js';
import { enqueue } from '../../producer/enqueue.js';
import { readJson } from '../../producer/input/json.js';
import { pagesOf } from '../../producer/input/open.js';
import type { Rows } from '../../producer/rows.js';
import { allBatches, type Batch, batchTable, isOrderName, type Order, updateBatch } from '../../records/batch.js';
import { countTasks } from '../../records/ledger.js';
import { contentOf, type Upload, uploadTable } from '../../records/uploads.js';
import type { Service } from '../../service/service.js';
import { preparer } from '../../submit/admit.js';
import { openBatch } from '../../submit/submit.js';
import { ApiError } from '../errors.js';
import { findUpload, resultContent, resultFileId, seconds } from './files.js';
import { requestRows, survey } from './lines.js';

export type Ordered = Batch & { order: Order };
type Wanted = Pick<Order, 'file' | 'endpoint' | 'completionWindow' | 'metadata'>;

const isOrdered = (batch: Batch | null): batch is Ordered => batch?.order !== undefined;

export class Batches {
  readonly #engine: Engine;
  /** The batches whose rows this process is queueing. */
  readonly #filling = new Set<string>();

  constructor(
    private readonly service: Service,
    private readonly stopping: AbortSignal,
  ) {
    this.#engine = service.engine;
  }

  /** Every line is checked before the batch is made. Its rows are queued after the answer. */
  async create(wanted: Wanted, idempotencyKey?: string): Promise<Ordered> {
    const { records, settings } = this.#engine;
    const id = `batch_${hash('sha256', idempotencyKey ?? randomUUID()).slice(0, 24)}`;
    const earlier = await records.get(batchTable, id);
    if (isOrdered(earlier)) {
      if (JSON.stringify({ ...earlier.order, ...wanted }) === JSON.stringify(earlier.order)) return earlier;
      throw new Refusal('conflict', 'This Idempotency-Key was used with another body.');
    }
    const rows = this.#rowsOf(await findUpload(records, wanted.file), wanted.endpoint);
    const { job, total } = await survey(settings, rows);
    await this.service.makeRoomFor(total);
    const order = { ...wanted, total };
    const { batch, fill } = await openBatch(this.#engine, job, rows, {
      batch: id,
      isOpenAi: true,
      order,
      again: true,
      signal: this.stopping,
    });
    await records.update(uploadTable, wanted.file, (found) => found && { ...found, isUsed: true as const });
    this.#inBackground(id, fill);
    return { ...batch, order };
  }

  async find(id: string): Promise<Ordered> {
    const batch = isOrderName(id) ? await this.#engine.records.get(batchTable, id) : null;
    if (!isOrdered(batch)) throw new ApiError(404, 'not_found', `There is no OpenAI batch '${id.slice(0, 100)}'.`);
    this.#resume(batch);
    return batch;
  }

  /** The newest first. */
  async all(): Promise<Ordered[]> {
    const batches = (await allBatches(this.#engine.records)).filter(isOrdered);
    for (const batch of batches) this.#resume(batch);
    return batches.sort((a, b) => b.createdAt - a.createdAt);
  }

  async cancel(id: string): Promise<Ordered> {
    await cancel(this.#engine, (await this.find(id)).id);
    return this.find(id);
  }

  async describe(given: Ordered): Promise<JsonObject> {
    const counters = await this.#engine.records.account(given.id);
    const { succeeded: completed = 0, failed = 0, cancelled = 0 } = counters;
    const isOver = given.sealed && countTasks(counters, UNFINISHED_STATES) === 0;
    const batch = isOver ? await this.#ended(given, `${completed} ${failed} ${cancelled}`) : given;
    const { file, endpoint, completionWindow, metadata, total, failure, ended } = batch.order;
    const status = statusOf(batch, isOver);
    const endedAs = (ending: string) => (status === ending && ended ? seconds(ended.at) : null);
    return {
      id: batch.id,
      object: 'batch',
      endpoint,
      input_file_id: file,
      completion_window: completionWindow,
      status,
      errors: failure ? { object: 'list', data: [{ code: 'not_queued', message: failure }] } : null,
      output_file_id: isOver ? resultFileId(batch, 'output') : null,
      error_file_id: isOver ? resultFileId(batch, 'error') : null,
      created_at: seconds(batch.createdAt),
      in_progress_at: seconds(batch.createdAt),
      completed_at: endedAs('completed'),
      failed_at: endedAs('failed'),
      cancelled_at: endedAs('cancelled'),
      expires_at: null,
      request_counts: { total, completed, failed: failed + cancelled },
      metadata,
    };
  }

  /** Measures the result files once, and again if a retry or an erasure has changed them. */
  async #ended(batch: Ordered, counts: string): Promise<Ordered> {
    if (batch.order.ended?.counts === counts) return batch;
    const bytes = { output: 0, error: 0 };
    for (const kind of ['output', 'error'] as const)
      for await (const piece of resultContent(this.#engine, batch.id, kind)) bytes[kind] += piece.length;
    return this.#note(batch.id, { ended: { at: this.#engine.records.now(), counts, bytes } });
  }

  async #note(id: string, changes: Partial<Order>): Promise<Ordered> {
    const noted = (batch: Batch) => ({ ...batch, order: batch.order && { ...batch.order, ...changes } });
    return (await updateBatch(this.#engine.records, id, noted)) as Ordered;
  }

  #rowsOf(upload: Upload, endpoint: string): Rows {
    const { records, settings } = this.#engine;
    async function* chunks(): AsyncGenerator<string> {
      const decoder = new TextDecoder('utf-8', { fatal: true });
      const decode = (bytes?: Buffer): string => {
        try {
          return decoder.decode(bytes, { stream: bytes !== undefined });
        } catch {
          throw new UsageError(`${upload.id}: the bytes are not valid UTF-8. Upload it as UTF-8, uncompressed.`);
        }
      };
      for await (const bytes of contentOf(records, upload)) yield decode(bytes);
      yield decode();
    }
    const reader = readJson({ name: upload.id, opening: '', chunks }, 'jsonl', { holdsRequests: true });
    return requestRows(settings, { placeOf: reader.placeOf, pages: () => pagesOf(reader, upload.id) }, endpoint);
  }

  /** Goes on where a process stopped queueing. It does no harm if that process is still at it. */
  #resume(batch: Ordered): void {
    if (batch.sealed) return;
    const engine = this.#engine;
    this.#inBackground(batch.id, async () => {
      await enqueue(engine.records, batch, {
        rows: this.#rowsOf(await findUpload(engine.records, batch.order.file), batch.order.endpoint),
        prepare: preparer(engine, await engine.batchStates.definition(batch.definition)),
        admissions: [],
        checked: null,
        signal: this.stopping,
        onPage: () => engine.nudge(),
      });
    });
  }

  /** After a fault that may pass, such as a store that is away or full, the next look at the batch tries again. */
  #inBackground(id: string, fill: () => Promise<void>): void {
    if (this.#filling.has(id)) return;
    this.#filling.add(id);
    fill()
      .catch(async (error: unknown) => {
        if (!(error instanceof UsageError) || error instanceof Unavailable) throw error;
        if ((await this.#engine.records.get(batchTable, id))?.sealed !== false) return;
        await this.#note(id, { failure: error.message });
        await cancel(this.#engine, id);
      })
      .catch((error: unknown) => {
        if (this.stopping.aborted) return;
        this.#engine.emit({
          type: 'notice',
          level: 'warn',
          message: `Could not queue all of ${id}: ${messageOf(error)}`,
        });
      })
      .finally(() => this.#filling.delete(id));
  }
}

function statusOf({ order, cancelled, sealed }: Ordered, isOver: boolean): string {
  if (!isOver) return cancelled ? 'cancelling' : sealed ? 'in_progress' : 'validating';
  return order.failure ? 'failed' : cancelled ? 'cancelled' : 'completed';
}
