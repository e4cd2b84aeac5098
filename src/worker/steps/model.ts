// A model step: its recorded outcome, or else attempts at the call, each by gate, reservation, request and journal.

import { setTimeout as sleep } from 'node:timers/promises';
import { ProviderRefusal, TaskError } from '../../core/errors.js';
import type { Model } from '../../core/job.js';
import type { Failure } from '../../core/result.js';
import type { ModelReply, ModelRequest } from '../../core/run.js';
import type { Call } from '../../flow/gate.js';
import { type Demand, estimateCharge, HORIZON_MS, leastCharge, type Pace } from '../../flow/pace.js';
import { laneOf, modelNamed } from '../../job/models.js';
import type { PreparedCall } from '../../provider/client.js';
import type { Miss, Reply } from '../../records/journal.js';
import { abridge } from '../../records/transcript.js';
import { digest } from '../../util/json.js';
import type { TaskContext } from '../context.js';
import type { Gate } from '../gate.js';
import { Park } from '../park.js';
import { chooseOutputCap } from './output-cap.js';
import { giveUp, recordMiss } from './record-miss.js';
import { noteAnswered, recordReply } from './record-reply.js';
import { type CallKey, reserve } from './reserve.js';
import { holdsRefused, waitForOtherRows } from './same-refusal.js';
import { shortenedPrompt } from './shortened-prompt.js';

/** The text is dropped here, and not kept for as long as the call takes. */
function hashOf(context: TaskContext, request: ModelRequest): string {
  const text = JSON.stringify(request);
  context.requestBytes = Math.max(context.requestBytes, text.length);
  return digest(text);
}

/** Reads what to do next from the journal, so a first run and a replay take the same path. */
export async function modelStep(
  context: TaskContext,
  step: string,
  asked: ModelRequest,
  request = asked,
): Promise<ModelReply | Park> {
  const { lease, records, job } = context;
  const key = { step, hash: hashOf(context, asked) };
  const model = modelNamed(job, request.model);
  const lane = laneOf(model);
  const { earlierCall } = context;
  if (model.api !== 'embeddings') context.earlierCall = { hash: key.hash, messages: [...request.messages] };
  for (;;) {
    const past = lease
      .entriesOf(step)
      .filter(
        (entry): entry is Reply | Miss => (entry.type === 'reply' || entry.type === 'miss') && entry.hash === key.hash,
      );
    // A call that outlives its worker is taken up again before anything else.
    if (lease.ledger.openIntent(step)?.deferred) {
      const park = await context.steps.call(context, key, request, past);
      if (park) return park;
      continue;
    }
    const last = past.at(-1);
    const shortened = last?.type === 'reply' && !last.pack && shortenedPrompt(job, request, last);
    if (shortened) throw new TaskError('context_length', shortened);
    if (last?.type === 'reply' && last.nextCap === undefined && !last.pack?.nextSize) {
      if (model.api !== 'embeddings' || last.reply.finish !== 'unfinished') return last.reply;
      const message = `Model '${last.reply.model}' gave no usable vector for the text, such as one of zeros or with a value that is no number. Change the text or the model, then retry.`;
      throw new TaskError('invalid_output', message);
    }
    if (last?.type === 'miss' && last.final)
      throw last.provider ? new ProviderRefusal(last, last.provider) : new TaskError(last.code, last.message);
    // Whoever caught that error, as the router does for its classifier, must not send the same text anywhere else.
    const flagged = lease.current.find((entry): entry is Miss => entry.type === 'miss' && entry.code === 'flagged');
    if (flagged) throw new TaskError(flagged.code, flagged.message);

    const held = last?.type === 'miss' && waitForOtherRows(context, request, last);
    if (held) return held;
    if (last?.type === 'miss' && last.retryAt !== undefined) {
      // The clock may have been set back since.
      const waitMs = records.now() < last.at ? 0 : last.retryAt - records.now();
      const note = `another attempt, after: ${last.message}`;
      if (waitMs > HORIZON_MS) return new Park({ to: 'delayed', lane, until: last.retryAt }, note);
      if (waitMs > 0) await sleep(waitMs);
    }
    // One call is made for each claim, so a task that is sent back for its size still gets on.
    if (context.mustYield() || (context.hasCalled && context.capacity.isOverfull))
      return new Park({ to: 'ready', lane });
    const sent = last
      ? undefined
      : {
          definition: context.definition,
          ...abridge(request.messages, context.known, lease.current, earlierCall),
          attachments: request.attachments?.length ? request.attachments.map(({ hash }) => hash) : undefined,
        };
    const park = await context.steps.call(context, { step, hash: key.hash, sent }, request, past);
    if (park) return park;
  }
}

/** Some providers refuse a call that can never fit as they do any other that comes too soon. */
const REFUSALS_TO_BELIEVE_ESTIMATE = 3;

/** Journals a reply or a miss, or says why the task must wait. With neither, the caller just tries again. */
export async function attemptCall(
  context: TaskContext,
  key: CallKey,
  request: ModelRequest,
  past: (Reply | Miss)[],
): Promise<Park | undefined> {
  const { lease, job, gates } = context;
  const asked = modelNamed(job, request.model);
  const model = gates.standIn(job, asked);
  const gate = gates.of(model);
  const client = context.resources.client(model.provider);
  const cap = chooseOutputCap(context, model, request, past);
  const outputCap = cap.tokens;
  const call = client.prepare(
    model,
    outputCap === request.maxOutputTokens ? request : { ...request, maxOutputTokens: outputCap },
    { job, contents: key.contents ?? (request.attachments?.length ? [] : undefined) },
  );
  const demand = demandOf(context, call, outputCap);
  const excess = tooLarge(gate.state.pace, demand, model, past);
  if (excess) return giveUp(context, key, excess);

  const { priority } = context.batchState().batch;
  if (jumpsQueue(context, asked, gate)) return new Park({ to: 'ready', lane: laneOf(asked) });
  const permit = await gate.enter(demand, priority, lease.ledger.started, lease.task.batch);
  if (!permit) return gates.standIn(job, asked) === model ? new Park({ to: 'ready', lane: laneOf(asked) }) : undefined;

  const tier = request.body?.service_tier;
  const priced = typeof tier === 'string' ? { ...model, serviceTier: tier } : model;
  const intent = context.mustYield() ? undefined : await reserve(context, key, priced, { bytes: call.bytes, cap });
  if (!intent || !('type' in intent)) {
    gate.report({ permit, demand });
    return !intent || intent instanceof Park ? intent : giveUp(context, key, intent);
  }

  context.hasCalled = true;
  const sentAt = performance.now();
  const outcome = await client.send(call, lease.loss);
  const ms = Math.round(performance.now() - sentAt);
  if (lease.loss.aborted && !outcome.ok) return void gate.report({ permit, demand });
  const news = outcome.ok ? outcome.usage : { failure: outcome.failure };
  gate.report({ permit, demand, outcome: { limits: outcome.limits, latencyMs: ms, ...news } });

  const attempt = { request, model, intent, outputCap, ms, storeAs: key.storeAs };
  if (outcome.ok) {
    recordReply(context, { ...attempt, model: priced }, outcome);
    noteAnswered(context, request);
  } else {
    const isHeld = await holdsRefused(context, request, outcome.failure, past);
    recordMiss(context, attempt, outcome.failure, past, isHeld);
  }
  return undefined;
}

export function demandOf({ resources }: TaskContext, call: PreparedCall, outputCap: number | undefined): Call {
  const { model, bytes, tokenCharge, promptCacheKey } = call;
  // Each process's simulator has a cache of its own.
  const { simulatorUrl = '' } = resources.options;
  const promptKey = promptCacheKey && `${simulatorUrl}${model.id} ${promptCacheKey}`;
  return { bytes, outputCap, tokenCharge, promptKey, hasFallback: model.fallback !== undefined };
}

export function jumpsQueue({ lease, hasCalled, batchState }: TaskContext, asked: Model, gate: Gate): boolean {
  const wasClaimedForThis = lease.task.lane === laneOf(asked) && !hasCalled;
  return !wasClaimedForThis && gate.isOwedToOthers(batchState().batch.priority);
}

/** A call that might fit is sent, since the provider refuses one that does not at no cost. */
function tooLarge(pace: Pace, demand: Demand, model: Model, past: (Reply | Miss)[]): Failure | undefined {
  // A limit from an earlier run may have been raised since, which only a call can show.
  const advertised = pace.cold ? {} : pace.advertised;
  const tpm = Math.min(pace.configured.tpm ?? Infinity, advertised.tpm ?? Infinity);
  const tokens = estimateCharge(pace, demand);
  if (tokens <= tpm) return undefined;
  const refusals = past.filter((entry) => entry.type === 'miss' && entry.code === 'rate_limit').length;
  if (leastCharge(pace, demand) <= tpm && refusals < REFUSALS_TO_BELIEVE_ESTIMATE) return undefined;
  const limit = tpm.toLocaleString('en-US');
  const message = `The call needs about ${tokens.toLocaleString('en-US')} tokens, and ${model.id} allows ${limit} a minute. Cut the text into parts with \`split\` on a stage, shorten the row, lower maxOutputTokens or raise the limit.`;
  return { code: 'request_too_large', message };
}
