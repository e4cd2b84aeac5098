// Reads a provider batch that has ended, and hands each call its outcome.

import type { CallFailure } from '../core/call.js';
import type { Json } from '../core/json.js';
import type { StoredTask } from '../core/task.js';
import { wordingOf } from '../flow/same-refusal.js';
import type { BatchApi, RemoteBatch } from '../provider/batch/api.js';
import type { CallContext, ProviderClient } from '../provider/client.js';
import type { BatchedCall, BatchedOutcome } from './call-record.js';
import { callOf, type Members } from './members.js';

interface Collection {
  api: BatchApi;
  client: ProviderClient;
  /** Null if it was called off before it was sent. */
  remote: RemoteBatch | null;
  tag: string;
  members: Members;
  leaderRow: number;
  /** The outcome of a call that has no line. */
  otherwise?: BatchedOutcome;
}

/** The leader's own outcome, or why the provider refused the batch whole. */
type Collected = { accountFailure?: CallFailure } & ({ own: BatchedOutcome } | { refusal: CallFailure });

const PAGE_LINES = 200;
/** As many as stop a run of real-time calls. */
const REFUSALS_TO_STOP = 5;
const LINE_PREFIX = 'call-';

export const lineId = (row: number): string => `${LINE_PREFIX}${row}`;

/** Why the run must stop, if every line drew the same unexplained refusal: a setting that all rows send may be at fault. */
export async function sameRefusalIn(
  results: AsyncIterable<{ line: Json }>,
  client: ProviderClient,
  { context }: BatchedCall,
): Promise<CallFailure | undefined> {
  let first: string | undefined;
  let count = 0;
  for await (const { line } of results) {
    const outcome = client.readBatchLine(line, context as unknown as CallContext);
    if (!outcome) continue;
    if (outcome.ok || outcome.failure.code !== 'invalid_request') return undefined;
    first ??= outcome.failure.message;
    if (wordingOf(outcome.failure.message) !== wordingOf(first)) return undefined;
    count++;
  }
  if (count < REFUSALS_TO_STOP) return undefined;
  const message = `All ${count} calls of a provider batch were refused alike, so a setting may be at fault. ${first} To change the job, cancel the batch first. If these rows are refused again, they fail.`;
  return { scope: 'account', code: 'batch_refused', message };
}

/** It may be repeated: a call that has its outcome is no member any more. */
export async function collect({
  api,
  client,
  remote,
  tag,
  members,
  leaderRow,
  otherwise = null,
}: Collection): Promise<Collected> {
  const faultsByLine = new Map(
    remote?.errors.flatMap((error) => (error.line && !/model/.test(error.code) ? [[error.line, error.message]] : [])),
  );
  if (remote?.state === 'failed' && remote.files.length <= 1 && faultsByLine.size === 0) {
    const message = `The provider batch ${remote.id} was refused: ${remote.errors[0]?.message ?? 'it gave no reason'}`;
    return { refusal: { scope: 'account', code: 'batch_refused', message } };
  }

  let own: BatchedOutcome | undefined;
  let accountFailure: CallFailure | undefined;
  const read = (line: Json, call: BatchedCall): BatchedOutcome => {
    const outcome = client.readBatchLine(line, call.context as unknown as CallContext, call.body);
    if (outcome && !outcome.ok && outcome.failure.scope === 'account') accountFailure = outcome.failure;
    return outcome;
  };
  let page: { row: number; line: Json }[] = [];
  const flush = async (): Promise<void> => {
    const tasks = await Promise.all(page.map(({ row }) => members.find(row)));
    await members.answer(
      page.flatMap(({ line }, index) => (tasks[index] ? [[tasks[index], read(line, callOf(tasks[index]))]] : [])),
    );
    page = [];
  };
  for await (const { id, line } of remote ? api.results(remote, tag) : []) {
    const row = Number(id.slice(LINE_PREFIX.length));
    if (row === leaderRow) own = read(line, members.call);
    else if (page.push({ row, line }) === PAGE_LINES) await flush();
  }
  await flush();

  // What is left was never run. Where the provider blamed a line of the file, that call fails, and the others go again.
  let lineNumber = 1;
  const unrun = (): BatchedOutcome => {
    const message = faultsByLine.get(lineNumber++);
    return message === undefined
      ? otherwise
      : { ok: false, limits: {}, failure: { scope: 'task', code: 'invalid_request', message } };
  };
  const ownIfUnrun = unrun();
  const left: [StoredTask, BatchedOutcome][] = [];
  for await (const tasks of members.pages()) {
    for (const task of tasks) left.push([task, unrun()]);
    // In one write where lines are blamed, since they are counted from the members that are still there.
    if (faultsByLine.size === 0) await members.answer(left.splice(0));
  }
  await members.answer(left);
  return { own: own === undefined ? ownIfUnrun : own, accountFailure };
}
