// One call for several rows. It visits the gate once, and each row journals its own intent and its own part.

import { requestIdOf } from '../batch-api/batch-api.js';
import { type BatchedCall, callOutbox, outcomeTable, queuedKey } from '../batch-api/call-record.js';
import type { CallOutcome } from '../core/call.js';
import type { Model } from '../core/job.js';
import type { Json } from '../core/json.js';
import type { ModelRequest } from '../core/run.js';
import { laneOf } from '../job/models.js';
import type { PreparedCall } from '../provider/client.js';
import type { Intent, Miss, Reply } from '../records/journal.js';
import type { TaskContext } from '../worker/context.js';
import { Loss } from '../worker/lease.js';
import { Park } from '../worker/park.js';
import { demandOf } from '../worker/steps/model.js';
import { giveUp, recordMiss } from '../worker/steps/record-miss.js';
import { noteAnswered, recordReply } from '../worker/steps/record-reply.js';
import { type CallKey, reserve } from '../worker/steps/reserve.js';
import { shortenedPrompt } from '../worker/steps/shortened-prompt.js';
import { drawIds, itemSchemaOf, packRequest, promptOf } from './request.js';
import { divide, type Layout } from './shares.js';

/** A step that waits for a pack's call. */
export interface Row {
  context: TaskContext;
  key: CallKey;
  request: ModelRequest;
  past: (Reply | Miss)[];
  /** Set where the row must wait in the store. Otherwise its step reads on from its journal. */
  park?: Park;
  /** Its own budget has ended it. */
  hasFailed?: true;
  /** No other row can go with it, so it makes a call of its own. */
  isAlone?: true;
}

export type Rows = [Row, ...Row[]];

/** What a call showed of its size, if anything. `too dear`: it was not sent, since some of its rows were kept back. */
type Lesson = 'good' | 'too large' | 'too dear' | undefined;

/** Refusals that a smaller pack may be spared, whichever rows it holds. */
const OF_SIZE = new Set(['context_length', 'request_too_large', 'invalid_request']);

interface Pack {
  rows: Rows;
  model: Model;
  call: PreparedCall;
  layout: Layout;
  capEach: number | undefined;
}

function prepare(rows: Rows, model: Model, capEach: number | undefined, isBatched: boolean): Pack {
  const [{ context, request }] = rows;
  const { job, resources } = context;
  const prompts = rows.map((row) => promptOf(row.request));
  const ids = drawIds(rows.length);
  const items = ids.map((id, place) => ({ id, prompt: prompts[place] as string }));
  const packed = packRequest(job, model, request, items, capEach && capEach * rows.length);
  const call = resources.client(model.provider).prepare(model, packed, { job, isBatched });
  const own = prompts.map((prompt) => Buffer.byteLength(prompt));
  const rest = Math.ceil(own.reduce((left, bytes) => left - bytes, call.bytes) / rows.length);
  const schema = itemSchemaOf(job, request);
  const layout = {
    ids,
    bytes: own.map((bytes) => bytes + rest),
    schema,
    isEnveloped: schema !== request.format?.schema,
    mostTokens: request.maxOutputTokens && capEach,
    isEven: job.taskBudgetUsd !== undefined,
  };
  return { rows, model, call, layout, capEach };
}

export async function sendRealTime(rows: Rows, asked: Model, capEach: number | undefined): Promise<Lesson> {
  const [{ context }] = rows;
  const { job, gates, resources, lease } = context;
  const model = gates.standIn(job, asked);
  const gate = gates.of(model);
  const pack = prepare(rows, model, capEach, false);
  const { call } = pack;
  const demand = demandOf(context, call, call.request.maxOutputTokens);
  const permit = await gate.enter(demand, context.batchState().batch.priority, lease.ledger.started, lease.task.batch);
  if (!permit) {
    if (gates.standIn(job, asked) === model)
      for (const row of rows) row.park = new Park({ to: 'ready', lane: laneOf(asked) });
    return undefined;
  }
  const mustYield = rows.some((row) => row.context.mustYield());
  const intents = mustYield
    ? undefined
    : allOrNone(rows, await Promise.all(rows.map((_, place) => reserveShare(pack, place))));
  if (!intents) {
    gate.report({ permit, demand });
    return 'too dear';
  }

  for (const row of rows) row.context.hasCalled = true;
  const loss = lossOfAll(rows);
  const sentAt = performance.now();
  const outcome = await resources.client(model.provider).send(call, loss);
  const ms = Math.round(performance.now() - sentAt);
  if (loss.aborted && !outcome.ok) return void gate.report({ permit, demand });
  const news = outcome.ok ? outcome.usage : { failure: outcome.failure };
  gate.report({ permit, demand, outcome: { limits: outcome.limits, latencyMs: ms, ...news } });

  // All in one turn, and so in one transaction.
  const parts = divide(unlessShortened(context, call, outcome), pack.layout, model);
  for (const [place, { context: own, request, past }] of rows.entries()) {
    const attempt = { request, model, intent: intents[place] as Intent, outputCap: undefined, ms };
    const part = parts[place] as CallOutcome;
    if (part.ok) recordReply(own, attempt, part);
    else recordMiss(own, attempt, part.failure, past);
  }
  if (!outcome.ok) return OF_SIZE.has(outcome.failure.code) ? 'too large' : undefined;
  noteAnswered(context, rows[0].request);
  if (outcome.reply.finish === 'filtered' || outcome.reply.finish === 'refused') return undefined;
  return parts.some((part) => part.ok && part.share?.fault === 'pack') ? 'too large' : 'good';
}

/** The first row's write queues the call, once the others' intents are stored. Each then collects its part by itself. */
export async function sendBatched(rows: Rows, model: Model, capEach: number | undefined): Promise<Lesson> {
  const pack = prepare(rows, model, capEach, true);
  const { records, lease } = rows[0].context;
  const { batch } = lease.task;
  const at = records.now();
  const tickets = rows.map(({ context, key }) => requestIdOf(context, key));
  const [ticket = '', ...others] = tickets;
  const followers = await Promise.all(
    others.map((own, index) => reserveShare(pack, index + 1, { deferred: { ticket: own, at, queuedBy: ticket } })),
  );
  const { endpoint, body, bytes, context } = pack.call;
  const queued: BatchedCall = {
    ticket,
    model,
    endpoint,
    body,
    bytes,
    context: context as unknown as Json,
    pack: { layout: pack.layout, tickets },
  };
  const first = followers.every(Boolean)
    ? await reserveShare(pack, 0, {
        deferred: { ticket, at },
        spawn: callOutbox.spawn(batch, laneOf(model), queued),
        write: [outcomeTable.write(queuedKey(batch, ticket), { outcome: null }, at)],
      })
    : undefined;
  return allOrNone(rows, [first, ...followers]) ? undefined : 'too dear';
}

async function reserveShare(
  { rows, model, layout, capEach }: Pack,
  place: number,
  more?: Partial<CallKey>,
): Promise<Intent | undefined> {
  const row = rows[place] as Row;
  const key = { ...row.key, ...more, pack: { size: rows.length, place } };
  const outcome = await reserve(row.context, key, model, {
    bytes: layout.bytes[place] as number,
    cap: { tokens: capEach },
  });
  if (outcome instanceof Park) row.park = outcome;
  else if ('type' in outcome) return outcome;
  else {
    giveUp(row.context, key, outcome);
    row.hasFailed = true;
  }
  return undefined;
}

/** Fewer rows would each owe more than they reserved, so those that were admitted give that back. */
function allOrNone(rows: Rows, intents: (Intent | undefined)[]): Intent[] | undefined {
  if (intents.every((intent) => intent !== undefined)) return intents;
  const message = 'A budget kept back another row of its pack, so nothing was sent.';
  for (const [place, row] of rows.entries()) {
    if (!intents[place]) continue;
    const { lease, records } = row.context;
    const { step, hash } = row.key;
    lease.record({ type: 'miss', step, hash, code: 'not_run', message, at: records.now() });
    // One that has not begun must not pass those under way on the strength of a share that no longer holds.
    if (intents[place].earmark) lease.record({ type: 'rest' });
    row.key = { step, hash };
  }
  return undefined;
}

/** The call goes on for as long as any of its rows is this worker's. */
function lossOfAll(rows: Rows): Loss {
  const loss = new Loss();
  const losses = rows.map(({ context }) => context.lease.loss);
  const check = (): void => {
    if (losses.every(({ aborted }) => aborted)) loss.abort();
  };
  for (const own of losses) own.addEventListener('abort', check);
  check();
  return loss;
}

/** A server that cut the request down has not read every item. */
function unlessShortened({ job }: TaskContext, { model, request }: PreparedCall, outcome: CallOutcome): CallOutcome {
  if (!outcome.ok) return outcome;
  const { reply, usage } = outcome;
  const isShortened = shortenedPrompt(job, request, { usage, reply: { ...reply, model: model.name } });
  return isShortened
    ? { ...outcome, reply: { message: { role: 'assistant', content: null }, finish: 'unfinished' } }
    : outcome;
}
