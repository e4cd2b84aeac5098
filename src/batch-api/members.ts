// The calls that make up one provider batch. Its leader is the one that a worker claimed. The others have later rows,
// and wait with the leader's row as their progress, so the membership is in the store and survives a crash.

import type { EntryWrite, StoredTask, TaskState } from '../core/task.js';
import { divide } from '../packing/shares.js';
import { base64Length } from '../provider/request/attachments.js';
import { splitOutbox } from '../records/outbox.js';
import type { Records } from '../records/records.js';
import { fromOutside } from '../records/task.js';
import {
  type BatchedCall,
  type BatchedOutcome,
  callOutbox,
  outcomeKey,
  outcomeTable,
  queuedKey,
} from './call-record.js';

export const MOST_LINES = 50_000;
/** Under Groq's 100 MB, which is half of OpenAI's, with room for what each line adds around its body. */
const MOST_BYTES = 90e6;
/** On the safe side of what tokenizers give. */
const BYTES_PER_TOKEN = 3;

/** Nothing ever writes it. Members are moved on by their leader. */
const NEVER = outcomeTable.holding('never', null);

export const tokensIn = (bytes: number): number => Math.ceil(bytes / BYTES_PER_TOKEN);
export const callOf = (task: StoredTask): BatchedCall => callOutbox.payloadOf(task);

const uploadedBytes = ({ bytes, attached }: BatchedCall): number =>
  (attached?.attachments ?? []).reduce((sum, attachment) => sum + base64Length(attachment.bytes), bytes);

export class Members {
  readonly call: BatchedCall;

  constructor(
    private readonly records: Records,
    private readonly leader: StoredTask,
  ) {
    this.call = callOf(leader);
  }

  /** Without the leader, in order of row. */
  async *pages(): AsyncGenerator<StoredTask[]> {
    for await (const page of this.#scan('waiting')) yield page.filter((task) => this.#isMember(task));
  }

  /** Takes in the lane's other calls, as far as they fit, and gives the tokens of all. It may be repeated. */
  async enrol(mostTokens: number): Promise<number> {
    const size = { lines: 1, bytes: this.call.bytes, uploaded: uploadedBytes(this.call) };
    const count = (task: StoredTask, sign: number): void => {
      size.lines += sign;
      const call = callOf(task);
      size.bytes += sign * call.bytes;
      size.uploaded += sign * uploadedBytes(call);
    };
    for await (const page of this.pages()) for (const task of page) count(task, 1);

    const { lane, row } = this.leader;
    for await (const page of this.#scan('ready')) {
      const joining: StoredTask[] = [];
      let isFull = false;
      // One with progress leads a provider batch of its own.
      for (const task of page.filter((each) => each.lane === lane && callOutbox.progressOf(each) === null)) {
        const call = callOf(task);
        isFull ||=
          size.lines === MOST_LINES ||
          size.bytes + call.bytes > mostTokens * BYTES_PER_TOKEN ||
          size.uploaded + uploadedBytes(call) > MOST_BYTES;
        if (isFull || call.endpoint !== this.call.endpoint) continue;
        count(task, 1);
        joining.push(task);
      }
      const verdicts = await this.records.commit(
        joining.map((task) => ({
          ...fromOutside(task),
          ...callOutbox.withProgress(row),
          move: { to: 'waiting', lane, on: NEVER },
        })),
      );
      for (const [index, task] of joining.entries()) if (verdicts[index] !== 'applied') count(task, -1);
      if (isFull) break;
    }
    return tokensIn(size.bytes);
  }

  /** Sends them back, to be gathered anew. */
  async release(): Promise<void> {
    for await (const page of this.pages()) {
      await this.records.commit(
        page.map((task) => ({
          ...fromOutside(task),
          ...callOutbox.withProgress(null),
          move: { to: 'ready', lane: task.lane, fresh: true },
        })),
      );
    }
  }

  /** The member with this row, unless it has its outcome already. */
  async find(row: number): Promise<StoredTask | null> {
    const task = Number.isInteger(row) && row > 0 ? await this.records.task({ batch: this.leader.batch, row }) : null;
    return task?.state === 'waiting' && this.#isMember(task) ? task : null;
  }

  /** Hands each its outcome, which wakes its task, and drops its request. */
  async answer(outcomes: [StoredTask, BatchedOutcome][]): Promise<void> {
    await this.records.commit(
      outcomes.map(([task, outcome]) => ({
        ...fromOutside(task),
        ...callOutbox.withPayload(null),
        write: this.handOver(callOf(task), outcome),
        move: { to: 'succeeded' },
      })),
    );
  }

  handOver({ ticket, body, model, pack }: BatchedCall, outcome: BatchedOutcome): EntryWrite[] {
    const { batch } = splitOutbox(this.leader.batch);
    const give = (to: string, given: BatchedOutcome): EntryWrite =>
      outcomeTable.write(outcomeKey(batch, to), { outcome: given }, this.records.now());
    if (!pack) return body ? [give(ticket, outcome)] : [];
    const parts = outcome ? divide(outcome, pack.layout, model) : [];
    return [
      ...pack.tickets.flatMap((to, place) => (to ? give(to, parts[place] ?? null) : [])),
      outcomeTable.delete(queuedKey(batch, ticket)),
    ];
  }

  #isMember(task: StoredTask): boolean {
    return callOutbox.progressOf(task) === this.leader.row;
  }

  #scan(state: TaskState): AsyncGenerator<StoredTask[]> {
    return this.records.pages(this.leader.batch, { after: this.leader.row, states: [state] });
  }
}
