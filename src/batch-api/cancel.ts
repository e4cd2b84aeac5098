import { UNFINISHED_STATES } from '../core/task.js';
import type { Engine } from '../engine/engine.js';
import type { Batch } from '../records/batch.js';
import { countTasks } from '../records/ledger.js';
import { Watch } from '../records/watcher.js';
import { callOutbox } from './call-record.js';

const PATIENCE_MS = 10_000;
const CLOSING_AT_ONCE = 256;

/** After a cancel: stays a little to cancel at the provider and keep what it had finished, since no worker may be running. */
export async function cancelAtProvider(engine: Engine, batch: Batch): Promise<void> {
  const isSettled = async (): Promise<boolean> => {
    const accounts = await engine.records.counters([batch.id, callOutbox.of(batch.id)]);
    return accounts.every((counters) => countTasks(counters, UNFINISHED_STATES) === 0);
  };
  if (await isSettled()) return;
  const { records, resources, emit } = engine;
  const job = await engine.batchStates.definitionIfUsable(batch.definition);
  const lack = job ? await resources.lacks(job) : 'This one cannot read the pinned job.';
  if (!lack) {
    // Loaded here, since the other commands that control batches do without it.
    const { Worker } = await import('../worker/worker.js');
    const worker = new Worker({ records, resources, emit, concurrency: CLOSING_AT_ONCE, batch: batch.id });
    const running = worker.run();
    const leaveAt = performance.now() + PATIENCE_MS;
    const watch = new Watch(records.watcher, [batch.id, callOutbox.of(batch.id)]);
    running.catch(() => {}).then(watch.ring);
    try {
      while (performance.now() < leaveAt && !(await isSettled()))
        await Promise.race([watch.next(leaveAt - performance.now()), running]);
    } finally {
      watch.stop();
      worker.stop();
    }
    await running;
  }
  if (await isSettled()) return;
  const message = lack
    ? `The provider batches are not cancelled yet; the next worker that can will do it. ${lack}`
    : 'The provider is still cancelling. A worker, or this command again, collects what it had finished once it is done.';
  emit({ type: 'notice', level: 'warn', message, batch: batch.id });
}
