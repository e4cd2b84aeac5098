// A task's side of flow/same-refusal.ts. Once a batch has stopped, a refused task is held back rather than failed: it
// is sent again when another row has been answered, or none is left to try, and that second refusal is its own.

import type { CallFailure } from '../../core/call.js';
import { PIPELINES } from '../../core/pipelines.js';
import type { ModelRequest } from '../../core/run.js';
import { intervalMs } from '../../flow/pace.js';
import { explainRefusalStop, noteRefusal, wordingOf } from '../../flow/same-refusal.js';
import { laneOf, modelNamed } from '../../job/models.js';
import { updateBatch } from '../../records/batch.js';
import type { Miss, Reply } from '../../records/journal.js';
import type { TaskContext } from '../context.js';
import { Park } from '../park.js';
import { isAnswered, kindOf } from './record-reply.js';

/** With no refusal for this long, and for a few calls' worth of the pace, no other row is left to try. */
const QUIET = { ms: 2000, calls: 3 };

const isUnexplained = ({ code }: CallFailure | Miss): boolean => code === 'invalid_request';

/** Counts a refusal towards a stop of its batch, and says whether the task is held back. */
export async function holdsRefused(
  context: TaskContext,
  request: ModelRequest,
  failure: CallFailure,
  past: (Reply | Miss)[],
): Promise<boolean> {
  if (PIPELINES[context.job.pipeline].forwards) return false;
  const kind = kindOf(context, request);
  if (!isUnexplained(failure) || isAnswered(context, kind)) return false;
  if (past.some((entry) => entry.type === 'miss' && isUnexplained(entry))) return false;
  const { records, lease, emit } = context;
  const { batch, row } = lease.task;
  const wording = wordingOf(failure.message);
  // The count only ever spares a row. If the store does not take it, the row fails with the provider's words.
  const updated = await updateBatch(records, batch, (stored) => {
    const noted = noteRefusal(stored.refusals?.[kind], records.now(), wording, row);
    return { ...stored, refusals: { ...stored.refusals, [kind]: noted } };
  }).catch(() => undefined);
  const refusals = updated?.refusals?.[kind];
  if (refusals?.isStop && refusals.row === row) {
    emit({ type: 'notice', level: 'error', message: `The batch waits. ${explainRefusalStop(failure.message)}`, batch });
    // Refusals come back so fast that dozens more would be sent before the next poll.
    await records.watcher.look().catch(() => {});
  }
  return (refusals?.stops ?? 0) > 0;
}

/** `last` is the step's latest miss, which did not end it. */
export function waitForOtherRows(context: TaskContext, request: ModelRequest, last: Miss): Park | undefined {
  const kind = kindOf(context, request);
  if (!isUnexplained(last) || isAnswered(context, kind) || context.mustYield()) return undefined;
  const model = modelNamed(context.job, request.model);
  const now = context.records.now();
  const { pace, skewMs = 0 } = context.gates.of(model).state;
  const latest = Math.max(last.at, pace.pausedUntil - skewMs, context.batchState().batch.refusals?.[kind]?.until ?? 0);
  const quietAt = latest + QUIET.ms + QUIET.calls * intervalMs(pace);
  if (quietAt <= now) return undefined;
  const until = Math.ceil(Math.min(quietAt, now + QUIET.ms));
  return new Park({ to: 'delayed', lane: laneOf(model), until }, `the outcome of other rows, after: ${last.message}`);
}
