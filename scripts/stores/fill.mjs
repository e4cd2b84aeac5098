// Leaves a task in every state that a store can hold.
import { setTimeout as sleep } from 'node:timers/promises';
import * as library from '../../dist/index.js';
import { startSimulator } from '../../dist/simulate/server.js';
import { answer, deskOptions, SCAN } from './desk.mjs';

const rows = (...texts) => texts.map((text) => ({ text }));

async function until(check) {
  while (!(await check())) await sleep(20);
}

/** Gives what the provider holds afterwards: its batch, which ends while no worker is looking, and the files. */
export async function fill(where) {
  let stop = new AbortController();
  let failures = 0;
  let release;
  const hold = new Promise((resolve) => {
    release = resolve;
  });
  const script = (call) => {
    if (call.text === 'failed') return { status: 400 };
    if (call.text !== 'delayed') return answer(call);
    // By now the backoff is long enough to park the task.
    if (++failures === 4) setTimeout(() => stop.abort(), 300);
    return { status: 500 };
  };
  const simulator = await startSimulator({ latencyMs: 0, batchTurnaroundMs: 0, script, batchScript: () => ({ hold }) });
  const mill = await library.Millrace.open({
    ...deskOptions(library, simulator.url, () => stop.abort()),
    ...where,
    onEvent: ({ message }) => message?.startsWith('Sent the provider batch') && stop.abort(),
  });
  const work = async (job, batch, texts, options) => {
    stop = new AbortController();
    const summary = await mill.submit(job, rows(...texts), { batch, ...options });
    await mill.work({ batch: summary.batch, signal: stop.signal });
  };

  await work('echo', 'finished', ['succeeded', 'failed']);
  await work('echo', undefined, ['unnamed']);
  await work('agent', 'waiting', ['refund A1']);
  await work('agent', 'half-done', ['lookup B2']);
  await work('echo', 'parked', ['parked 1', 'parked 2'], { batchApi: true });
  await work('echo', 'delayed', ['delayed']);
  await mill.submit('echo', rows('ready'), { batch: 'ready' });
  await work('index', 'vectors', ['a vector']);
  await work('packed', 'packed', ['one', 'two', 'three']);
  const messages = rows('first', 'second').map((row) => ({ ...row, ticket: 'T-1' }));
  await mill.submit('ticket', messages, { batch: 'thread', key: (row) => `T-1 ${row.text}` });
  await mill.submit('scan', [{ text: 'scan', file: SCAN }], { batch: 'attached' });
  await mill.close();

  release();
  await until(() => simulator.batches.every(({ status }) => status === 'completed'));
  await simulator.close();
  return { batches: simulator.batches, files: Object.fromEntries(simulator.files) };
}
