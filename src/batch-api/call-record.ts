// A model call that goes through the provider's Batch API. Its task parks, the call waits in the outbox `calls`,
// and its outcome comes back through a table.

import type { Attachment } from '../core/attachment.js';
import type { CallOutcome } from '../core/call.js';
import type { Model } from '../core/job.js';
import type { Json } from '../core/json.js';
import type { Settings } from '../core/settings.js';
import { hasBatchApi } from '../job/models.js';
import type { Layout } from '../packing/shares.js';
import type { Batch } from '../records/batch.js';
import { Outbox } from '../records/outbox.js';
import { Table } from '../records/table.js';
import type { ProviderBatchProgress } from './progress.js';

export interface BatchedCall {
  /** Its request id, unique within the batch. */
  ticket: string;
  model: Model;
  endpoint: string;
  /** Empty once its task has been erased. */
  body: string;
  /** What it counts as, in bytes of text. */
  bytes: number;
  /** Their bytes take the place of `marker` in the body when it is uploaded. */
  attached?: { marker: string; attachments: Attachment[] };
  /** What the provider's client needs in order to read the reply. */
  context: Json;
  /** For a call that rows share: how its outcome is divided, and each row's request id, which is empty once erased. */
  pack?: { layout: Layout; tickets: string[] };
}

/** Null for a call that was never run, because its provider batch expired, failed or was cancelled. */
export type BatchedOutcome = CallOutcome | null;

/** A leader's progress is its provider batch's, and a member's is its leader's row. */
export const callOutbox = new Outbox<BatchedCall, ProviderBatchProgress | number>('calls');

/** Until the call's task takes it. Wrapped, since an outcome can be null. */
export const outcomeTable = new Table<{ outcome: BatchedOutcome }>('deferred', {
  codec: { encode: ({ outcome }) => JSON.stringify(outcome), decode: (text) => ({ outcome: JSON.parse(text) }) },
  batchOf: (key) => key.split(' ')[0],
});
export const outcomeKey = (batch: string, requestId: string): string => `${batch} ${requestId}`;

/** Present while the pack that this request id leads is queued or out. It holds no outcome. */
export const queuedKey = (batch: string, requestId: string): string => outcomeKey(batch, `${requestId} queued`);

/** What a task waits for while its call is queued or out. */
export const batchApiNote = (lane: string): string => `the Batch API of ${lane}`;

const batchesCalls = (batch: Batch): boolean => batch.batchApi === true && !batch.deadline?.isNear;

export const isBatched = (settings: Settings, batch: Batch, model: Model): boolean =>
  batchesCalls(batch) && hasBatchApi(settings, model);
