import { setTimeout as sleep } from 'node:timers/promises';
import type { StoredTask } from '../core/task.js';
import { UNFINISHED_STATES } from '../core/task.js';
import { Ledger, readableEntries } from '../records/ledger.js';
import type { Records } from '../records/records.js';
import { fromOutside } from '../records/task.js';
import { callOutbox, outcomeKey, outcomeTable } from './call-record.js';

const WHILE_LEASED_MS = 100;

/** Blanks a task's calls that wait for the Batch API, so that none is sent and no outcome of theirs is kept. */
export async function eraseBatchedCalls(records: Records, task: StoredTask): Promise<void> {
  const { batch } = task;
  const { requestIds } = new Ledger(batch, readableEntries(task.journal));
  if (requestIds.length === 0) return;
  for await (const call of records.tasks(callOutbox.of(batch), { states: UNFINISHED_STATES })) {
    const { ticket, pack } = callOutbox.payloadOf(call);
    if ((pack?.tickets ?? [ticket]).some((id) => requestIds.includes(id))) await blank(records, call, requestIds);
  }
  for (const id of requestIds) await records.put(outcomeTable, outcomeKey(batch, id), null);
}

/** The other rows of a pack are asked again if it has not been sent, and keep their answers if it has. */
async function blank(records: Records, found: StoredTask, requestIds: string[]): Promise<void> {
  for (let call: StoredTask | null = found; call?.payload; call = await records.task(found)) {
    const { pack, ...stored } = callOutbox.payloadOf(call);
    const others = pack && { ...pack, tickets: pack.tickets.map((id) => (requestIds.includes(id) ? '' : id)) };
    const blanked = callOutbox.withPayload({ ...stored, body: '', attached: undefined, pack: others });
    // It is refused while a worker holds the call, which is only for as long as one request to the provider takes.
    if ((await records.commit([{ ...fromOutside(call), ...blanked }]))[0] === 'applied') return;
    await sleep(WHILE_LEASED_MS);
  }
}
