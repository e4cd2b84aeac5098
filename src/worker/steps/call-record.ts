// Journals how a model call ended.
import { modelNamed } from '../../core/batch.js';
import type { CallFailure, CallOutcome } from '../../core/call.js';
import { BATCH_PRICE_SHARE } from '../../core/deferred.js';
import type { Model } from '../../core/job.js';
import type { Intent, Miss, Reply, StepKey } from '../../core/journal.js';
import { billOf, ceilingCostOf, costAtPrice, type Nanos } from '../../core/money.js';
import type { Failure } from '../../core/result.js';
import type { ModelRequest } from '../../core/run.js';
import { backoffMs, countsAsAttempt, MOST_ATTEMPTS } from '../../flow/backoff.js';
import { FIRST_OUTPUT_CAP, nextOutputCap } from '../../flow/budget.js';
import type { TaskContext } from '../context.js';

export interface Attempt {
  request: ModelRequest;
  /** The model that is called: the one asked for, or its fallback. */
  model: Model;
  intent: Intent;
  outputCap: number | undefined;
  ms: number;
}

const atItsPrice = (cost: Nanos, { deferred }: Intent): Nanos =>
  deferred ? Math.round(cost * BATCH_PRICE_SHARE) : cost;

export function giveUp({ lease, backend }: TaskContext, { step, hash }: StepKey, failure: Failure): undefined {
  lease.record({ type: 'miss', step, hash, ...failure, at: backend.now(), final: true });
}

export function recordReply(
  context: TaskContext,
  attempt: Attempt,
  { reply, usage }: CallOutcome & { ok: true },
): void {
  const { lease, job, backend } = context;
  const { request, model, intent, outputCap, ms } = attempt;
  const liveCost = billOf(usage, model.price);
  // A cost that the provider reports has its discount in it already.
  const cost = usage.reportedCost ?? (liveCost === null ? null : atItsPrice(liveCost, intent));
  const entry: Reply = {
    type: 'reply',
    step: intent.step,
    hash: intent.hash,
    modelId: model.id,
    reply: { model: model.name, ...reply },
    usage,
    cost,
    at: backend.now(),
    ms,
  };
  if (intent.deferred) {
    entry.batched = true;
    lease.count('batchedCalls', 1);
    lease.count('batchSaving', (liveCost ?? 0) - (cost ?? 0));
  }
  if (reply.finish === 'length' && outputCap !== undefined && request.maxOutputTokens === undefined) {
    entry.nextCap = nextOutputCap(outputCap);
  }
  if (model.price && !usage.estimated && lease.ledger.lostTwins(intent).length > 0) {
    const tighter = ceilingCostOf(
      usage.inputTokens,
      outputCap ?? Math.max(FIRST_OUTPUT_CAP, usage.outputTokens),
      model.price,
    );
    entry.refund = Math.max(0, intent.reserved - atItsPrice(tighter, intent));
  }
  if (model.name !== request.model) entry.isFallback = true;
  lease.record(entry);

  if (request.purpose === 'route') lease.count('routeCost', cost ?? 0);
  if (entry.isFallback) {
    const { price } = modelNamed(job, request.model);
    lease.count('fallbackCalls', 1);
    lease.count('fallbackExtra', cost !== null && price ? cost - costAtPrice(usage, price) : 0);
  }
  context.emit({
    type: 'reply',
    model: model.id,
    seconds: ms / 1000,
    usage,
    cost,
    batched: entry.batched,
    ...context.tags,
  });
}

export function recordMiss(context: TaskContext, attempt: Attempt, failure: CallFailure, past: (Reply | Miss)[]): void {
  const { model, intent, ms } = attempt;
  const at = context.backend.now();
  const { scope, code, message } = failure;
  const miss: Miss = { type: 'miss', step: intent.step, hash: intent.hash, code, message, at };
  if (failure.possiblyBilled) miss.possiblyBilled = true;
  if (scope === 'task') miss.final = true;
  // For the other scopes the gate does the waiting.
  if (scope === 'flaky' || scope === 'down') {
    const earlier = past.filter((entry): entry is Miss => entry.type === 'miss' && entry.retryAt !== undefined);
    const { breaker } = context.gates.of(model);
    const isKnownOutage = breaker.open !== undefined && scope === 'down';
    // A provider that has run a batch was not down.
    if (intent.deferred || (!isKnownOutage && countsAsAttempt(failure, earlier, breaker.lastGoodSentAt)))
      miss.counted = true;
    const attempts = earlier.filter((entry) => entry.counted).length + (miss.counted ? 1 : 0);
    miss.retryAt = Math.round(at + backoffMs(isKnownOutage ? 0 : earlier.length, Math.random()));
    if (attempts >= MOST_ATTEMPTS)
      Object.assign(miss, { final: true, message: `After ${attempts} attempts: ${message}` });
  }
  context.lease.record(miss);
  context.emit({
    type: 'miss',
    ...context.tags,
    model: model.id,
    seconds: ms / 1000,
    failure,
    batched: intent.deferred && true,
  });
}
