import { messageOf, UsageError } from '../core/errors.js';
import { UNFINISHED_STATES } from '../core/task.js';
import { cleanVectors } from '../embeddings/stored.js';
import type { Engine } from '../engine/engine.js';
import { allBatches, batchTable, isDayOver, readBatch } from '../records/batch.js';
import { type Belongings, finishRemovals, removeBatch } from '../records/batch-lifecycle.js';
import { countTasks } from '../records/ledger.js';
import type { Records } from '../records/records.js';
import { cancelRounds } from '../target/records.js';
import { DAY_MS } from '../util/time.js';
import { belongingsOf } from '../worker/feature.js';
import { cleanUploads } from './uploads.js';

export interface CleanOptions {
  /** Instead of `retentionDays`. */
  olderThanDays?: number;
  /** Removes this finished batch, however young and whether or not its results were read. */
  batch?: string;
  /** Keeps this batch whatever its age. */
  except?: string;
}

export interface Cleaned {
  removed: string[];
  /** Finished batches that stay because nobody has read their results. */
  unread: string[];
}

/** Removes the finished batches whose results were read long enough ago. Unfinished work is never removed. */
export async function clean({ records, settings, features }: Engine, options: CleanOptions = {}): Promise<Cleaned> {
  await closeLiveBatches(records);
  const belongings = belongingsOf(features);
  const cleaned: Cleaned = { removed: [], unread: [] };
  try {
    if (options.batch !== undefined) {
      await removeNamed(records, belongings, options.batch);
      return { removed: [options.batch], unread: [] };
    }
    const cutoff = records.now() - (options.olderThanDays ?? settings.retentionDays) * DAY_MS;
    for (const batch of await allBatches(records)) {
      const { id, sealed, readAt } = batch;
      if (!sealed) continue;
      if (readAt !== undefined && readAt <= cutoff && !(await hasUnfinished(records, [id])))
        await cancelRounds(records, id);
      if (readAt === undefined) {
        if (!(await hasUnfinished(records, [id, ...belongings.outboxes.map((outbox) => outbox.of(id))])))
          cleaned.unread.push(id);
      } else if (readAt <= cutoff && id !== options.except && (await removeBatch(records, belongings, batch)))
        cleaned.removed.push(id);
    }
    return cleaned;
  } finally {
    // Also after a name that is not there, which may be that of a removal that was cut short.
    await finishRemovals(records, belongings);
    // Even with no retention, a client needs time to make a batch of its upload.
    const days = options.olderThanDays ?? Math.max(settings.retentionDays, 1);
    await cleanUploads(records, options.batch === undefined ? records.now() - days * DAY_MS : -Infinity);
    if (options.batch === undefined) await cleanVectors(records, settings, records.now() - days * DAY_MS);
    await records.compact();
  }
}

async function removeNamed(records: Records, belongings: Belongings, id: string): Promise<void> {
  const outboxes = belongings.outboxes.map((outbox) => outbox.of(id));
  for (;;) {
    const batch = await readBatch(records, id);
    if (!batch.sealed || (await hasUnfinished(records, [id])))
      throw new UsageError(`The batch ${id} is not finished. Let it finish, or run \`millrace cancel ${id}\` first.`);
    // Its worker may have stopped just after the last row.
    await cancelRounds(records, id);
    if (await hasUnfinished(records, outboxes)) {
      throw new UsageError(
        `The batch ${id} still has webhooks to deliver or calls to collect. Let a worker finish them first.`,
      );
    }
    if (await removeBatch(records, belongings, batch)) return;
  }
}

/** Retention in passing, whose failure must not fail the work that it follows. */
export async function tidy(engine: Engine, except?: string): Promise<void> {
  await clean(engine, { except }).catch((error: unknown) => {
    engine.emit({ type: 'notice', level: 'warn', message: `Could not remove old batches: ${messageOf(error)}` });
  });
}

/** Nobody writes a live batch out, so its retention counts from when it is first seen finished, after its day. */
async function closeLiveBatches(records: Records): Promise<void> {
  for (const batch of await allBatches(records)) {
    if (!batch.live || batch.readAt !== undefined || !(batch.sealed || isDayOver(batch, records.now()))) continue;
    const readAt = (await hasUnfinished(records, [batch.id])) ? undefined : records.now();
    await records.update(batchTable, batch.id, (found) =>
      found?.createdAt === batch.createdAt ? { ...found, sealed: true, readAt } : found,
    );
  }
}

async function hasUnfinished(records: Records, ids: string[]): Promise<boolean> {
  return (await records.counters(ids)).some((counters) => countTasks(counters, UNFINISHED_STATES) > 0);
}
