// The life of one provider batch: gather, create, poll, collect, delete. Its state is stored before each act that cannot
// be repeated, so any worker can take it up at any point.

import { randomUUID } from 'node:crypto';
import type { CallFailure } from '../core/call.js';
import type { StoredTask } from '../core/task.js';
import { BatchApiError, isNotFound } from '../provider/batch/error.js';
import type { BatchApi, BatchLine, ProviderClient, RemoteBatch } from '../provider/client.js';
import { filled } from '../provider/request/attachments.js';
import { loadAttachments } from '../records/blobs.js';
import { counterFor } from '../records/ledger.js';
import { DAY_MS } from '../util/time.js';
import type { OutboxContext, OutboxTurn } from '../worker/feature.js';
import type { BatchedOutcome } from './call-record.js';
import { callOutbox } from './call-record.js';
import { afterExcess } from './excess.js';
import { callOf, tokensIn } from './members.js';
import { ProviderBatchState } from './progress.js';
import { collect, lineId, sameRefusalIn } from './results.js';

const AFTER_FAILURE_MS = 10_000;
const CANCELLING_POLL_MS = 2000;
/** A create that was cut off may still be under way at the provider, so it is looked for again after one poll. */
const SEARCHES = 2;
/** Twice what a provider may take for a batch. */
const LONGEST_SEARCH_MS = 2 * DAY_MS;
/** Refusals to delete that would be the same tomorrow. Gemini cannot delete its own output files (python-genai #1759). */
const UNDELETABLE = new Set(['invalid_request', 'forbidden', 'no_batch_api']);

export async function leadProviderBatch(context: OutboxContext): Promise<OutboxTurn> {
  const state = new ProviderBatchState(context);
  const { model } = state.members.call;
  const client = context.resources.client(model.provider);
  const providerBatch = new ProviderBatch(state, client, await client.batches(model));
  return providerBatch.advance().catch((error: unknown) => {
    if (error instanceof BatchApiError) return providerBatch.setBack(error.failure);
    throw error;
  });
}

class ProviderBatch {
  constructor(
    private readonly state: ProviderBatchState,
    private readonly client: ProviderClient,
    private readonly api: BatchApi,
  ) {}

  async advance(): Promise<OutboxTurn> {
    const { state } = this;
    const isCalledOff = state.context.batchState.batch.cancelled === true || (await state.isTooLate());
    const withoutRoom = state.stored.tokens === undefined && (await this.#enrol(isCalledOff));
    if (withoutRoom) return withoutRoom;
    try {
      return await this.#follow(isCalledOff);
    } catch (error) {
      if (isNotFound(error) && state.stored.refusal) return this.#sendAgainLater(null, state.stored.refusal);
      if (!isNotFound(error) || !(isCalledOff || state.stored.isCollected)) throw error;
      await state.gate.reopen();
      return this.#giveUp(error.failure);
    }
  }

  async setBack(failure: CallFailure): Promise<OutboxTurn> {
    const { state } = this;
    if (failure.code === 'not_found' && state.context.resources.options.simulatorUrl) {
      // The stand-in provider's batches ended with the process that simulated them.
      await state.forgetCreation();
      return state.wait(0);
    }
    // A request that the provider finds malformed would be so again, and is no one task's fault.
    if (failure.scope === 'account' || failure.scope === 'task') await state.stopFor(failure);
    else state.notify('warn', `The Batch API will be asked again: ${failure.message}`);
    return state.wait(failure.retryAfterMs ?? Math.min(AFTER_FAILURE_MS, state.pollMs * 4));
  }

  /** Gives the end of its turn if the provider's queue has no room. Calls that are called off need none. */
  async #enrol(isCalledOff: boolean): Promise<OutboxTurn | undefined> {
    const { state } = this;
    const { members, queue } = state;
    const { task } = state.context.lease;
    const room = isCalledOff
      ? { tokens: Infinity, queueTokens: Infinity }
      : await queue.room(tokensIn(members.call.bytes));
    if (room) {
      // Marks it as a leader, which no other may enrol.
      if (!task.result) await state.save({});
      const tokens = await members.enrol(state.stored.alone ? 0 : room.tokens);
      if (await state.trySave({ tokens }, queue.taking(tokens, room.queueTokens))) return undefined;
    }
    if (state.stored.alone) return state.wait(state.pollMs);
    return room || task.result ? state.disband() : { move: { to: 'ready', lane: task.lane, fresh: true } };
  }

  async #follow(isCalledOff: boolean): Promise<OutboxTurn> {
    const { state, api } = this;
    const { batchState, isStopping } = state.context;
    const pollMs = isCalledOff ? Math.min(state.pollMs, CANCELLING_POLL_MS) : state.pollMs;
    let remote = await this.#lookUp();
    if (remote === 'unknown') return this.#keepSearching(pollMs);
    if (!remote && !isCalledOff && !state.stored.isCollected && !(await this.#lines().next()).done) {
      if (batchState.paused || isStopping()) return state.wait(batchState.paused ? state.pollMs : 0);
      // A file is never used twice, since it may have expired meanwhile or hold a row that has been erased.
      await this.#removeInput();
      try {
        remote = await this.#create();
      } catch (error) {
        if (!(error instanceof BatchApiError) || error.failure.possiblyBilled) throw error;
        await state.forgetCreation();
        await this.#removeInput();
        if (error.excess) return afterExcess(state, api, error.excess);
        throw error;
      }
    }
    if (remote?.state === 'running') {
      if (isCalledOff && !state.stored.isCancelAsked) await this.#cancel(remote.id);
      return state.wait(pollMs);
    }
    if (remote?.excess) {
      await this.#remove(remote);
      return afterExcess(state, api, remote.excess);
    }
    const refusal = remote && !isCalledOff && (await this.#settingAtFault(remote));
    return refusal ? this.#sendAgainLater(remote, refusal) : this.#finish(remote);
  }

  /** Only a batch's first calls to a model can show that, and only once, since the fault may be those rows' own. */
  async #settingAtFault(remote: RemoteBatch): Promise<CallFailure | undefined> {
    const { stored, members, context, tag } = this.state;
    const isAnswered = context.batchState.counters[counterFor('calls', members.call.model.id)];
    if (isAnswered || stored.attempt > 0 || stored.isCollected || remote.state === 'failed') return undefined;
    return sameRefusalIn(this.api.results(remote, tag), this.client, members.call);
  }

  /** Null if the provider has none, and `unknown` while it cannot be told whether it has. */
  async #lookUp(): Promise<RemoteBatch | null | 'unknown'> {
    const { state, api } = this;
    const { remoteId, creatingSince: since, searches = 0, candidates, isCollected } = state.stored;
    if (remoteId) return api.get(remoteId);
    if (since === undefined || isCollected) return null;
    // Batches that appear later are other people's, and waiting for each of them might never end.
    const among = searches >= SEARCHES ? candidates : undefined;
    const found = await api.find({ ...state.stored, tag: state.tag, since, among });
    if (!Array.isArray(found)) {
      await state.save({ remoteId: found.id });
      return found;
    }
    if (found.length === 0 && searches + 1 >= SEARCHES) return state.forgetCreation().then(() => null);
    if (found.length > 0 && !candidates?.length) {
      const message = `A provider batch was created and its id was lost. It may be ${found.join(' or ')}, which only the results can show, so nothing is sent again or cancelled until then.`;
      state.notify('warn', message);
    }
    await state.save({ searches: searches + 1, candidates: found });
    return 'unknown';
  }

  async #keepSearching(pollMs: number): Promise<OutboxTurn> {
    const { state } = this;
    const { records, batchState } = state.context;
    const { searches = 0, candidates = [], creatingSince = 0 } = state.stored;
    if (searches < SEARCHES) return state.wait(pollMs);
    const lastMoment = batchState.batch.cancelled ? Infinity : state.lastMoment;
    if (records.now() < Math.min(lastMoment, creatingSince + LONGEST_SEARCH_MS)) return state.wait(state.pollMs);
    const message = `There is no more time to wait for the provider batch ${candidates.join(' or ')}. It may hold these calls, and is left at the provider.`;
    state.notify('warn', message);
    return this.#giveUp({ code: 'not_found', message });
  }

  async *#lines(): AsyncGenerator<BatchLine> {
    yield* this.#linesOf([this.state.context.lease.task]);
    for await (const page of this.state.members.pages()) yield* this.#linesOf(page);
  }

  async *#linesOf(tasks: StoredTask[]): AsyncGenerator<BatchLine> {
    for (const task of tasks) {
      const { body, attached } = callOf(task);
      if (body === '') continue;
      const contents = attached && (await loadAttachments(this.state.context.records, attached.attachments));
      yield { id: lineId(task.row), body: contents ? [...filled(body, contents, attached.marker)].join('') : body };
    }
  }

  async #create(): Promise<RemoteBatch> {
    const { state } = this;
    const { records, lease } = state.context;
    const tag = randomUUID();
    const remote = await this.api.submit(
      { tag, endpoint: state.members.call.endpoint, lines: this.#lines() },
      (trace) => state.save({ ...trace, tag, creatingSince: records.now() }),
    );
    await state.save({ remoteId: remote.id });
    await state.gate.reopen();
    state.notify('info', `Sent the provider batch ${remote.id} for ${lease.task.lane}.`);
    return remote;
  }

  async #cancel(id: string): Promise<void> {
    await this.api.cancel(id).catch(async (error: unknown) => {
      if ((await this.api.get(id)).state === 'running') throw error;
    });
    await this.state.save({ isCancelAsked: true });
  }

  /** Nothing will come of it, and nobody can tell what it cost. */
  #giveUp({ code, message }: Pick<CallFailure, 'code' | 'message'>): Promise<OutboxTurn> {
    const failure: CallFailure = { scope: 'flaky', code, message, possiblyBilled: true };
    return this.#finish(null, { ok: false, limits: {}, failure });
  }

  async #finish(remote: RemoteBatch | null, otherwise: BatchedOutcome = null): Promise<OutboxTurn> {
    const { state, api, client } = this;
    const { members, tag } = state;
    if (!state.stored.isCollected) {
      const leaderRow = state.context.lease.task.row;
      const ending = await collect({ api, client, remote, tag, members, leaderRow, otherwise });
      if (ending.accountFailure) await state.stopFor(ending.accountFailure);
      if ('refusal' in ending) return this.#sendAgainLater(remote, ending.refusal);
      if (remote) await state.queue.noteAcceptance(state.stored.tokens ?? 0);
      await state.save({ isCollected: true }, { write: members.handOver(members.call, ending.own) });
    }
    await this.#remove(remote);
    return { ...state.leaving, move: { to: 'succeeded' }, ...callOutbox.withPayload(null) };
  }

  /** The provider ran none of it, for a reason that lies with no one call. The leader keeps its members. */
  async #sendAgainLater(remote: RemoteBatch | null, refusal: CallFailure): Promise<OutboxTurn> {
    const { state } = this;
    await state.stopFor(refusal);
    await state.save({ refusal });
    await this.#remove(remote);
    const { result } = callOutbox.withProgress({ attempt: state.stored.attempt + 1 });
    return { ...state.leaving, ...state.wait(AFTER_FAILURE_MS), result };
  }

  async #removeInput(): Promise<void> {
    if (!this.state.stored.fileId) return;
    await this.#remove(null);
    await this.state.save({ fileId: undefined });
  }

  async #remove(remote: RemoteBatch | null): Promise<void> {
    await this.api.remove(remote, this.state.stored).catch((error: unknown) => {
      if (!(error instanceof BatchApiError && UNDELETABLE.has(error.failure.code))) throw error;
      this.state.notify(
        'warn',
        `Part of ${remote?.id ?? 'a provider batch'} stays at the provider until it expires. ${error.message}`,
      );
    });
  }
}
