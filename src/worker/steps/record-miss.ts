// Journals a model call that brought no reply, and when it may be made again.
import type { CallFailure, PackPlace } from '../../core/call.js';
import type { Failure } from '../../core/result.js';
import { backoffMs, countsAsAttempt, MOST_ATTEMPTS } from '../../flow/backoff.js';
import { isShortage } from '../../flow/gate.js';
import type { Intent, Miss, Reply, StepKey } from '../../records/journal.js';
import { countsCall } from '../../records/ledger.js';
import type { TaskContext } from '../context.js';
import { blamesRaisedCap } from './output-cap.js';
import { type Attempt, splitOf } from './record-reply.js';

/** A pack that has failed this often is split, in case one of its rows or its size is the cause. */
const PATIENCE = { flaky: 1, down: 8 };
const PACK_BACKOFFS = 3;

export function giveUp({ lease, records }: TaskContext, { step, hash }: StepKey, failure: Failure): undefined {
  lease.record({ type: 'miss', step, hash, ...failure, at: records.now(), final: true });
}

/** `isHeld` is for a refusal that may prove not to be this task's fault. */
export function recordMiss(
  context: TaskContext,
  attempt: Attempt,
  failure: CallFailure,
  past: (Reply | Miss)[],
  isHeld = false,
): void {
  const { model, intent, ms } = attempt;
  const at = context.records.now();
  const { scope, code, message } = failure;
  const miss: Miss = { type: 'miss', step: intent.step, hash: intent.hash, code, message, at };
  if (failure.provider) miss.provider = failure.provider;
  if (failure.possiblyBilled) miss.possiblyBilled = true;
  if (intent.pack) Object.assign(miss, missInPack(intent, intent.pack, failure, at, past));
  else if (scope === 'task' && !isHeld && !blamesRaisedCap(attempt, code, past)) miss.final = true;
  // For the other scopes the gate does the waiting.
  if (!intent.pack && (scope === 'flaky' || scope === 'down')) {
    const earlier = past.filter((entry): entry is Miss => entry.type === 'miss' && entry.retryAt !== undefined);
    const { breaker, lastGoodSentAt } = context.gates.of(model);
    const isKnownOutage = breaker.open !== undefined && scope === 'down';
    // A provider that has run a batch was not down.
    if (intent.deferred || (!isKnownOutage && countsAsAttempt(failure, earlier, lastGoodSentAt))) miss.counted = true;
    const attempts = earlier.filter((entry) => entry.counted).length + (miss.counted ? 1 : 0);
    miss.retryAt = Math.round(at + backoffMs(isKnownOutage ? 0 : earlier.length, Math.random()));
    if (attempts >= MOST_ATTEMPTS)
      Object.assign(miss, { final: true, message: `After ${attempts} attempts: ${message}` });
  }
  context.lease.record(miss);
  // It is no error of the provider's, and the gate tells of it.
  if (isShortage(failure) || !countsCall(intent)) return;
  context.emit({
    type: 'miss',
    ...context.tags,
    model: model.id,
    seconds: ms / 1000,
    failure,
    batched: intent.deferred && true,
    pack: miss.pack,
  });
}

/** Nothing that befalls a pack ends a row or uses up its attempts: the pack is split until the row is by itself. */
function missInPack(
  intent: Intent,
  pack: PackPlace,
  { scope, code }: CallFailure,
  at: number,
  past: (Reply | Miss)[],
): Partial<Miss> {
  // Repeats of a flagged text may count against the account, so it is sent only once more.
  const split = splitOf(intent, pack, code === 'flagged');
  if (scope === 'task') return { code: 'pack_refused', pack: split };
  if (scope !== 'flaky' && scope !== 'down') return { pack };
  const earlier = past.filter((entry) => entry.type === 'miss' && entry.retryAt !== undefined).length;
  // Without jitter, so that the rows meet again.
  const retryAt = at + backoffMs(Math.min(earlier, PACK_BACKOFFS), 0);
  return { retryAt, pack: earlier >= PATIENCE[scope] ? split : pack };
}
