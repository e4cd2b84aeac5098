// What a submission must mind of the batch that it resumes, or of the one that it follows.

import { UsageError } from '../core/errors.js';
import type { Job } from '../core/job.js';
import { UNFINISHED_STATES } from '../core/task.js';
import type { Engine } from '../engine/engine.js';
import { shapeOf } from '../job/tuning.js';
import { formatUsd } from '../pricing/money.js';
import { type Batch, batchTable } from '../records/batch.js';
import { countTasks } from '../records/ledger.js';
import { batchedCalls } from '../records/outbox.js';
import { glance } from '../status/summary.js';
import { addressesOf } from './identity.js';

/** Checks that the batch can go on as asked, and gives the job that its remaining rows run under. */
export async function jobToResume(engine: Engine, job: Job, batch: Batch, limit?: number): Promise<Job> {
  await checkLimit(engine, batch.id, limit);
  if (batch.addresses !== addressesOf(job, engine.settings)) {
    const message = `A provider's address has changed. The rows of ${batch.id} that are finished stay as they are; to ask for them again, name a new batch with --batch.`;
    engine.emit({ type: 'notice', level: 'warn', message, batch: batch.id });
  }
  return withItsRouter(engine, job, batch);
}

async function checkLimit({ records }: Engine, id: string, limit = Infinity): Promise<void> {
  const counters = await records.account(id);
  const queued = countTasks(counters);
  if (queued <= limit || countTasks(counters, UNFINISHED_STATES) === 0) return;
  throw new UsageError(
    `The batch ${id} already has ${queued} rows queued, so --limit ${limit} cannot hold. Raise it or leave it out.`,
  );
}

/** A changed file or job is a new batch with a budget of its own, which must not come as a surprise. */
export async function noteEarlierBatch(engine: Engine, pointers: (string | null)[], again = false): Promise<void> {
  const { records, emit } = engine;
  const costs: string[] = [];
  for (const id of new Set(pointers)) {
    const earlier = id && (await records.get(batchTable, id));
    if (!id || !earlier) continue;
    const out = await batchedCalls(records, earlier);
    if (out > 0 && !again) {
      throw new UsageError(
        `This would be a new batch, and the earlier one for this input has ${out} calls at the Batch API that it would pay for again. First run \`millrace cancel ${id}\`, which keeps the answers that are ready, or let \`millrace worker\` finish it. Add --again to go ahead regardless.`,
      );
    }
    const { sideEffects = 0 } = await records.account(id);
    if (sideEffects > 0 && !again) {
      throw new UsageError(
        `The input, the job or the name has changed, so this would be a new batch, and it could repeat the side effects of the earlier one (${id}, tool calls: ${sideEffects}). Add --again to go ahead, or use \`millrace retry ${id}\` for its failed rows alone.`,
      );
    }
    const { costUsd } = await glance(engine, id);
    costs.push(`${id}, cost ${costUsd === null ? 'an unknown sum' : formatUsd(costUsd)}.`);
  }
  if (costs.length === 0) return;
  const message = `This is a new batch, with a budget of its own. The earlier one for this input, ${costs.join(' Another, ')}`;
  emit({ type: 'notice', level: 'info', message });
}

/** A batch goes on with the router that it started with, so that all of its rows are routed alike. */
async function withItsRouter({ batchStates, emit }: Engine, job: Job, batch: Batch): Promise<Job> {
  const started = await batchStates.definition(batch.definition);
  if (shapeOf(started) !== shapeOf(job) || JSON.stringify(started.learned) === JSON.stringify(job.learned)) return job;
  const message = `${batch.id} keeps the routing that it started with. To use the present router, name a new batch with --batch.`;
  emit({ type: 'notice', level: 'warn', message, batch: batch.id });
  return { ...job, learned: started.learned, audit: started.audit };
}
