import { describe, expect, test } from 'vitest';
import type { Script } from '../../src/simulate/server.js';
import { backends } from '../support/redis.js';
import {
  collect,
  ECHO_JOB,
  echo,
  latch,
  openScene,
  promptOf,
  rows,
  type SceneOptions,
  serve,
  until,
} from '../support/scene.js';

const RUN = 'run in.jsonl --out out.jsonl --batch b --batch-api';
const answers = (count: number) => rows(count).map(({ text }) => `re: ${text}`);

async function open(count: number, options: SceneOptions = {}, model: object = {}) {
  const scene = await openScene({ batchTurnaroundMs: 0, ...options });
  scene.configure({
    providers: { main: { baseUrl: scene.simulator.url, apiKeyEnv: 'SCENE_KEY', batchPollSeconds: 0.05 } },
    models: {
      cheap: { model: 'small', price: { input: 1, output: 2 }, ...model },
      strong: { model: 'large', price: { input: 10, output: 20 } },
    },
  });
  scene.write('in.jsonl', rows(count));
  return {
    ...scene,
    outputs: () => scene.results().map(({ output }) => output),
    lanes: () => scene.simulator.calls.map(({ lane }) => lane),
  };
}

describe.each(backends)('on %s', (backend) => {
  test('a routed job takes a round for each step, at half price, and only what expired goes again', async () => {
    const script: Script = (call) => ({
      ...echo(call),
      ...(call.format === 'route' && { content: { complexity: 'simple', approach: 'answer' } }),
    });
    const batchScript = (_batch: unknown, index: number) => (index === 1 ? { expireAfter: 7 } : undefined);
    const scene = await open(10, { backend, script, batchScript, config: { jobs: { echo: { prompt: '{{text}}' } } } });
    const { code, value } = await scene.json(RUN);
    expect([code, scene.outputs()]).toEqual([0, answers(10)]);
    expect(scene.simulator.batches.map(({ request_counts }) => request_counts.total)).toEqual([10, 10, 3]);
    expect(scene.lanes()).toEqual(Array(20).fill('batch'));
    expect(value).toMatchObject({ costUsd: 0.0012, possiblyBilledUsd: 0, batchApi: { calls: 20, savedUsd: 0.0012 } });
    expect(scene.simulator.files.size).toBe(0);
  });

  test('a run that is killed as its provider batch is created finds that batch again', async () => {
    const scene = await open(5, { backend });
    const first = scene.start(RUN);
    scene.simulator.batchScript = () => void first.signal('SIGKILL');
    await first.exited;
    expect((await scene.cli(RUN)).code).toBe(0);
    expect([scene.outputs(), scene.simulator.batches.length]).toEqual([answers(5), 1]);
  });
});

test('a completed batch with only an error file gives each row its real error', async () => {
  const script: Script = (call) => ({
    status: 400,
    body: { error: { code: 'context_length_exceeded', message: `${promptOf(call)} is too long` } },
  });
  const scene = await open(2, { script });
  expect((await scene.cli(RUN)).code).toBe(1);
  expect(scene.simulator.batches).toMatchObject([{ status: 'completed', output_file_id: null }]);
  expect(scene.results().map(({ error }) => error)).toEqual(
    [1, 2].map((row) => ({ code: 'context_length', message: expect.stringContaining(`row ${row} is too long`) })),
  );
});

test("a full queue is learned from the provider's refusal, and the calls go in parts", async () => {
  const fail = { code: 'token_limit_exceeded', message: 'Enqueued token limit reached. Limit: 100 enqueued tokens.' };
  const scene = await open(10, {
    batchScript: ({ request_counts }) => (request_counts.total > 5 ? { fail } : undefined),
  });
  expect((await scene.cli(RUN)).code).toBe(0);
  expect(scene.outputs()).toEqual(answers(10));
  expect(scene.simulator.batches.filter(({ status }) => status === 'failed')).toHaveLength(1);
  expect(scene.simulator.files.size).toBe(0);
});

test('a batch that the provider refuses whole stops the run and fails no row', async () => {
  const scene = await open(3, {
    batchScript: () => ({ fail: { code: 'model_not_found', message: 'This model has no batches.' } }),
  });
  const { code, stderr, value } = await scene.json(RUN);
  expect([code, value.tasks.pending, scene.simulator.batches.length]).toEqual([3, 3, 1]);
  expect(stderr).toContain('This model has no batches.');
});

test('at a server with no Batch API, the rows wait for the fix, and the summary does not claim that the calls are out', async () => {
  const baseUrl = await serve((_, response) => response.writeHead(404).end());
  const scene = await openScene({ config: { providers: { main: { baseUrl } } } });
  scene.write('in.jsonl', rows(3));
  const { code, stderr } = await scene.cli(RUN);
  const fix = expect.stringMatching(/a fix to main\/small: .* has no Batch API .* Run without --batch-api/);
  expect([code, stderr.match(/^Waiting for .*/gm)]).toEqual([
    3,
    [fix, expect.stringContaining('3 calls that are meant for the Batch API')],
  ]);
  expect(scene.results().map(({ waitingFor }) => waitingFor)).toEqual([fix, fix, fix]);
});

test('lines that are all refused alike stop the run once, and fail when they are refused again', async () => {
  const script: Script = ({ index }) => ({ status: 400, body: { error: { message: `Odd setting (req_${index}).` } } });
  const scene = await open(6, { script });
  const stopped = await scene.json(RUN);
  expect([stopped.code, stopped.value.tasks.pending]).toEqual([3, 6]);
  expect(stopped.stderr).toContain('Odd setting');
  const { code, value } = await scene.json(RUN);
  expect([code, value.tasks.failed, scene.simulator.batches.length, scene.simulator.files.size]).toEqual([1, 6, 2, 0]);
});

test('near the deadline it keeps the finished lines and calls the rest live', async () => {
  const scene = await open(6, { batchScript: () => ({ expireAfter: 2, hold: latch().opened }) });
  const { code, value } = await scene.json(`${RUN} --deadline 8s`);
  expect([code, scene.outputs(), scene.simulator.batches[0].status]).toEqual([0, answers(6), 'cancelled']);
  expect(scene.lanes()).toEqual(['batch', 'batch', 'live', 'live', 'live', 'live']);
  expect(value.costUsd).toBe(0.0006);
});

test('an edit must wait for a cancel, which keeps what the provider had finished and deletes the files', async () => {
  const scene = await open(3, {
    batchScript: (_, index) => (index === 0 ? { expireAfter: 2, hold: latch().opened } : undefined),
  });
  const run = scene.start(RUN);
  await run.says('Sent the provider batch');
  expect((await run.signal('SIGINT')).code).toBe(130);
  expect(scene.results()[0]).toMatchObject({ status: 'pending', waitingFor: 'the Batch API of main/small' });

  scene.write('in.jsonl', rows(4));
  expect(await scene.cli(`${RUN} --batch c`)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('millrace cancel b'),
  });
  await scene.cli('cancel b');
  expect([scene.simulator.batches[0].status, scene.simulator.files.size]).toEqual(['cancelled', 0]);
  expect((await scene.json('status b')).value).toMatchObject({
    tasks: { succeeded: 2, cancelled: 1 },
    costUsd: 0.00012,
    possiblyBilledUsd: 0,
  });
  await scene.cli(`${RUN} --batch c`);
  expect([scene.outputs(), scene.simulator.calls.length]).toEqual([answers(4), 4]);
});

test('an erased row is not sent, and no answer to one is kept', async () => {
  const held = latch();
  const scene = await open(2, { batchScript: () => ({ hold: held.opened }) }, { batchQueueTokens: 1 });
  const mill = await scene.open();
  await mill.submit('echo', rows(2), { batch: 'b', batchApi: true });
  void mill.work();
  await until(() => scene.simulator.batches.length === 1);
  for (const id of ['b.1', 'b.2']) await mill.erase(id);
  held.open();
  await until(async () => (await mill.status('b')).state === 'finished' && scene.simulator.files.size === 0);
  await mill.close();
  await scene.cli('cancel b');
  await scene.cli('clean');
  expect(scene.simulator.calls).toHaveLength(1);
  expect(scene.read('.millrace/millrace.db')).not.toMatch(/row \d/);
});

test('a provider batch that has vanished goes live at the deadline, and counts as possibly billed', async () => {
  const scene = await open(2, { batchScript: () => ({ expireAfter: 0, hold: latch().opened }) });
  const mill = await scene.open();
  await mill.submit('echo', rows(2), { batch: 'b', batchApi: true, deadline: '1d' });
  void mill.work();
  await until(() => scene.simulator.batches.length === 1);
  scene.simulator.batches.length = 0;
  await until(async () => (await mill.status('b')).state === 'stopped');
  await mill.submit('echo', rows(2), { batch: 'b', batchApi: true, deadline: '0.1s' });
  await until(async () => (await mill.status('b')).state === 'finished');
  expect(scene.lanes()).toEqual(['live', 'live']);
  expect((await mill.status('b')).possiblyBilledUsd).toBeGreaterThan(0);
});

test('a budget holds over the rounds', async () => {
  const script: Script = (call) => ({ ...echo(call), usage: { inputTokens: 40, outputTokens: 10 } });
  const scene = await open(40, {
    script,
    config: { jobs: { echo: { ...ECHO_JOB, maxOutputTokens: 10, batchApi: true } } },
  });
  const results = await collect((await scene.open()).map('echo', rows(40), { budgetUsd: 0.0006 }));
  const finished = results.filter(({ status }) => status === 'succeeded').length;
  expect(scene.lanes()).toEqual(Array(finished).fill('batch'));
  expect(finished).toBeGreaterThanOrEqual(18);
  expect(finished).toBeLessThanOrEqual(20);
});
