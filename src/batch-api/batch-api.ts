// A task's side of a call through the Batch API: handing it in, and taking the outcome when it has come.

import type { Json } from '../core/json.js';
import type { ModelRequest } from '../core/run.js';
import { laneOf, modelNamed } from '../job/models.js';
import { MARKER } from '../provider/request/attachments.js';
import type { Intent, Miss, Reply } from '../records/journal.js';
import { digest } from '../util/json.js';
import type { TaskContext } from '../worker/context.js';
import type { Feature } from '../worker/feature.js';
import { afterMishap, Park } from '../worker/park.js';
import { chooseOutputCap } from '../worker/steps/output-cap.js';
import { giveUp, recordMiss } from '../worker/steps/record-miss.js';
import { recordReply } from '../worker/steps/record-reply.js';
import { type CallKey, reserve } from '../worker/steps/reserve.js';
import { batchApiNote, callOutbox, isBatched, outcomeKey, outcomeTable, queuedKey } from './call-record.js';
import { gatherer } from './gatherer.js';
import { leadProviderBatch } from './provider-batch.js';

export const batchApi: Feature = {
  isUsedBy: (_, batch) => batch.batchApi === true,
  tables: [outcomeTable],
  wrap: (next) => ({
    isPaced: (settings, batch, model) => !isBatched(settings, batch, model) && next.isPaced(settings, batch, model),
    call(context, key, request, past) {
      const { lease, job, resources } = context;
      const out = lease.ledger.openIntent(key.step);
      if (out?.deferred) return collectCall(context, out, request, past);
      const goesInBatch = isBatched(
        resources.options.settings,
        context.batchState().batch,
        modelNamed(job, request.model),
      );
      return (goesInBatch ? batchCall : next.call)(context, key, request, past);
    },
  }),
  jobs: { outbox: callOutbox, run: leadProviderBatch, atOnce: 4, gatherer },
};

export const requestIdOf = ({ lease }: TaskContext, { step }: CallKey): string =>
  `${lease.task.row} ${lease.entries.length} ${digest(step).slice(0, 8)}`;

/** The intent and the queued call are one write, so a call is queued exactly once. */
async function batchCall(
  context: TaskContext,
  key: CallKey,
  request: ModelRequest,
  past: (Reply | Miss)[],
): Promise<Park | undefined> {
  const { lease, job, records } = context;
  const model = modelNamed(job, request.model);
  const cap = chooseOutputCap(context, model, request, past, true);
  const outputCap = cap.tokens;
  const {
    endpoint,
    body,
    bytes,
    context: reading,
  } = context.resources
    .client(model.provider)
    .prepare(model, { ...request, maxOutputTokens: outputCap }, { job, isBatched: true });
  const ticket = requestIdOf(context, key);
  const { attachments = [] } = request;
  const attached = attachments.length > 0 ? { marker: MARKER, attachments } : undefined;
  const call = { ticket, model, endpoint, body, bytes, attached, context: reading as unknown as Json };
  const spawn = callOutbox.spawn(lease.task.batch, laneOf(model), call);
  const intent = await reserve(context, { ...key, deferred: { ticket, outputCap, at: records.now() }, spawn }, model, {
    bytes,
    cap,
  });
  if (intent instanceof Park) return intent;
  return 'type' in intent ? undefined : giveUp(context, key, intent);
}

/** A pack that a crash kept from being queued counts as not run. Its mark goes as its outcomes come, so it is read first. */
async function readOutcome({ records, lease }: TaskContext, key: string, queuedBy: string | undefined) {
  const isAwaited = !queuedBy || (await records.get(outcomeTable, queuedKey(lease.task.batch, queuedBy)));
  return (await records.get(outcomeTable, key)) ?? (isAwaited ? null : { outcome: null });
}

/** Journals the outcome of a batched call, or parks the task until there is one. */
async function collectCall(
  context: TaskContext,
  intent: Intent,
  request: ModelRequest,
  past: (Reply | Miss)[],
): Promise<Park | undefined> {
  const { lease, job, records } = context;
  const { ticket = '', outputCap, at = 0, queuedBy } = intent.deferred ?? {};
  const asked = modelNamed(job, request.model);
  const lane = laneOf(asked);
  const key = outcomeKey(lease.task.batch, ticket);
  const read = await readOutcome(context, key, queuedBy).catch((error: unknown) =>
    afterMishap(lane, records.now(), error),
  );
  if (read instanceof Park) return read;
  if (!read) return new Park({ to: 'waiting', lane, on: outcomeTable.holding(key, null) }, batchApiNote(lane));

  const { outcome } = read;
  // The job may have been given another model since the call went out.
  const model = asked.id === intent.modelId ? asked : { ...asked, id: intent.modelId };
  const attempt = { request, model, intent, outputCap, ms: Math.round(records.now() - at) };
  if (outcome?.ok) recordReply(context, attempt, outcome);
  else if (outcome) recordMiss(context, attempt, outcome.failure, past);
  else {
    const message = 'The provider batch ended before this call was run.';
    lease.record({ type: 'miss', step: intent.step, hash: intent.hash, code: 'not_run', message, at: records.now() });
  }
  // Not awaited: a reply that is stored in the write that ends its task is not repeated in the journal.
  lease.attach([outcomeTable.delete(key)]);
  return undefined;
}
