// Journals a model's reply, with its cost.

import type { CallOutcome, PackPlace } from '../../core/call.js';
import type { Model } from '../../core/job.js';
import type { Nanos, Price, Usage } from '../../core/money.js';
import { PIPELINES } from '../../core/pipelines.js';
import type { ModelRequest } from '../../core/run.js';
import { FIRST_OUTPUT_CAP, lessonOf, nextOutputCap } from '../../flow/output-cap.js';
import { modelNamed } from '../../job/models.js';
import { billOf, costAtPrice, portionOf, priceServed, priceUnder, tierAskedOf } from '../../pricing/money.js';
import type { Intent, Reply } from '../../records/journal.js';
import { answeredCounter, countsCall } from '../../records/ledger.js';
import type { TaskContext } from '../context.js';
import { type CallKey, noteTier, worstCase } from './reserve.js';

export interface Attempt {
  request: ModelRequest;
  /** The model that is called: the one asked for, or its fallback. */
  model: Model;
  intent: Intent;
  outputCap: number | undefined;
  ms: number;
  storeAs?: CallKey['storeAs'];
}

export function recordReply(
  context: TaskContext,
  attempt: Attempt,
  { reply, usage, share }: CallOutcome & { ok: true },
): void {
  const { lease, job, records, tags } = context;
  const { request, model, intent, outputCap, ms } = attempt;
  const now = records.now();
  const isBatched = intent.deferred && true;
  const conditions = { at: now - ms, tier: tierAskedOf(model), isBatched };
  const bill = billOf(share?.whole ?? usage, model.price, conditions);
  const cost = share && bill ? portionOf(bill, share.span) : bill;
  const calls = countsCall(intent) ? 1 : 0;
  const entry: Reply = {
    type: 'reply',
    step: intent.step,
    hash: intent.hash,
    modelId: model.id,
    reply: { model: model.name, ...reply },
    usage,
    cost,
    at: now,
    ms,
  };
  const { pack } = intent;
  // A model that ends its reply with no answer in it would most likely do so for each half too, and be paid each time.
  if (pack && share?.fault === 'pack') entry.pack = splitOf(intent, pack, reply.finish === 'stop');
  else if (pack) entry.pack = { ...pack, nextSize: share?.fault && 1 };
  if (pack) lease.count('packAsked', 1);
  if (pack && share?.fault) {
    lease.count('packUnanswered', 1);
    lease.count('packWaste', cost ?? 0);
  }
  if (isBatched) {
    const live = model.price && costAtPrice(usage, priceUnder(model.price, { ...conditions, isBatched: false }));
    entry.batched = true;
    lease.count('batchedCalls', calls);
    lease.count('batchSaving', (usage.reportedCost ?? live ?? 0) - (cost ?? 0));
  } else if (model.price?.listed) noteTier(context, model, usage, conditions.at);
  if (outputCap !== undefined && request.maxOutputTokens === undefined && !PIPELINES[job.pipeline].forwards) {
    const isCutOff = reply.finish === 'length';
    if (isCutOff) entry.nextCap = nextOutputCap(outputCap);
    if (entry.nextCap === undefined) {
      const needed = isCutOff ? 0 : Math.min(usage.outputTokens, outputCap);
      const lesson = lessonOf(context.batchState().counters, model.name, needed);
      for (const [counter, amount] of Object.entries(lesson)) lease.count(counter, amount);
    }
  }
  if (!usage.estimated && !share && model.price && lease.ledger.lostCallsLike(intent).length > 0) {
    const most = outputCap ?? Math.max(FIRST_OUTPUT_CAP, usage.outputTokens);
    const tighter = worstCase(context, model, { bytes: usage.inputTokens, outputCap: most, isBatched });
    entry.refund = Math.max(0, intent.reserved - Math.max(tighter, cost ?? 0));
  }
  if (model.name !== request.model) entry.isFallback = true;
  if (attempt.storeAs) {
    lease.attach(attempt.storeAs(reply.message.content ?? ''));
    entry.reply.message = { role: 'assistant', content: null };
  }
  lease.record(entry);

  let promptCacheSaving: Nanos | undefined;
  if (usage.cachedTokens || usage.cacheWriteTokens) {
    lease.count('promptCacheRead', usage.cachedTokens);
    lease.count('promptCacheWritten', usage.cacheWriteTokens ?? 0);
    if (model.price) promptCacheSaving = cacheSaving(usage, priceServed(model.price, usage, conditions));
    lease.count('promptCacheSaving', promptCacheSaving ?? 0);
  }
  if (request.purpose === 'route') lease.count('routeCost', cost ?? 0);
  if (entry.isFallback) {
    const asked = modelNamed(job, request.model);
    const price = asked.price && priceUnder(asked.price, { at: conditions.at, tier: tierAskedOf(asked) });
    lease.count('fallbackCalls', calls);
    lease.count('fallbackExtra', cost !== null && price ? cost - costAtPrice(usage, price) : 0);
  }
  context.emit({
    type: 'reply',
    model: model.id,
    seconds: ms / 1000,
    usage,
    cost,
    promptCacheSaving,
    batched: entry.batched,
    pack: entry.pack,
    job: tags.job,
    batch: tags.batch,
    task: tags.task,
  });
}

/** A pack is halved. Through the Batch API each halving could take a day, so its rows go one by one. */
export const splitOf = ({ deferred }: Intent, pack: PackPlace, isIntoRows: boolean): PackPlace => ({
  ...pack,
  nextSize: deferred || isIntoRows ? 1 : Math.ceil(pack.size / 2),
  isSplit: true,
});

/** Against the same tokens with no cache. A call that only writes to it saves less than nothing. */
function cacheSaving(usage: Usage, price: Price): Nanos {
  const { inputTokens, outputTokens, reasoningTokens } = usage;
  return (
    costAtPrice({ inputTokens, outputTokens, reasoningTokens, cachedTokens: 0 }, price) - costAtPrice(usage, price)
  );
}

/** Calls of one kind send the same settings. An answer to the classifier, or to another stage, clears no other's. */
export function kindOf({ definition }: TaskContext, request: ModelRequest): string {
  const { model, purpose, format, tools, temperature, maxOutputTokens } = request;
  const given = `${tools ? 1 : 0}${temperature === undefined ? 0 : 1}${maxOutputTokens === undefined ? 0 : 1}`;
  return `${definition.slice(0, 8)} ${model} ${purpose ?? format?.name ?? ''} ${given}`;
}

export const isAnswered = (context: TaskContext, kind: string): boolean =>
  Boolean(context.batchState().counters[answeredCounter(kind)]);

export function noteAnswered(context: TaskContext, request: ModelRequest): void {
  const kind = kindOf(context, request);
  if (!isAnswered(context, kind)) context.lease.count(answeredCounter(kind), 1);
}
