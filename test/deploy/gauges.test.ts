import { expect, test, vi } from 'vitest';
import { laneOf, modelNamed } from '../../src/job/models.js';
import { fleetState, startMetrics } from '../../src/metrics/start.js';
import { batchTable, updateBatch } from '../../src/records/batch.js';
import { backends } from '../support/redis.js';
import { ECHO_JOB, openScene, rows } from '../support/scene.js';
import { openSceneEngine } from './support.js';

test.each(backends)('the oldest task is aged by its arrival, or else by its batch (%s)', async (backend) => {
  const scene = await openScene({ backend });
  const mill = await scene.open();
  const engine = await openSceneEngine(scene);
  const now = engine.records.now();
  const ages = async () =>
    Object.fromEntries((await fleetState(engine)).oldest.map(({ source, seconds }) => [source, seconds]));

  for (const [batch, seconds] of Object.entries({ old: 900, young: 60, arrivals: 5000 })) {
    await mill.submit('echo', rows(2), { batch });
    await updateBatch(engine.records, batch, (record) => ({ ...record, createdAt: now - seconds * 1000 }));
  }
  await mill.cancel('arrivals');
  const lane = laneOf(modelNamed(await engine.pin('echo'), 'cheap'));
  const arrival = (row: number, at: number) => ({ row, lane, payload: JSON.stringify({ key: null, input: {}, at }) });
  await engine.records.add('arrivals', [arrival(3, now - 30_000), arrival(4, now - 10_000)]);
  vi.spyOn(engine.records, 'now').mockReturnValue(now);
  const scan = vi.spyOn(engine.records, 'first');
  const pages = vi.spyOn(engine.records, 'pages');

  expect(await ages()).toEqual({ live: 30, batch: 900 });
  expect([scan.mock.calls.length, pages.mock.calls.length]).toEqual([3, 0]);
  await mill.cancel('old');
  expect(await ages()).toEqual({ live: 30, batch: 60 });
  await mill.cancel('young');
  expect(await ages()).toEqual({ live: 30, batch: 0 });
});

test('a batch whose record is lost is set aside, and has no age', async () => {
  const scene = await openScene();
  const engine = await openSceneEngine(scene);
  await (await scene.open()).submit('echo', rows(2), { batch: 'lost' });
  await engine.records.put(batchTable, 'lost', null);

  const { setAside, oldest } = await fleetState(engine);
  expect(setAside).toContainEqual({ job: '(unknown)', batches: 1 });
  expect(oldest.filter(({ seconds }) => seconds > 0)).toEqual([]);
});

test.each(backends)('a scrape reads 50 tasks of a long thread at most (%s)', async (backend) => {
  const scene = await openScene({ backend, config: { jobs: { chat: { ...ECHO_JOB, thread: { by: '{{ticket}}' } } } } });
  const engine = await openSceneEngine(scene);
  const messages = rows(300).map((row) => ({ ...row, ticket: 77 }));
  await (await scene.open()).submit('chat', messages, { batch: 'chat' });
  const { createdAt = 0 } = (await engine.records.get(batchTable, 'chat')) ?? {};
  vi.spyOn(engine.records, 'now').mockReturnValue(createdAt + 40_000);
  const pages = vi.spyOn(engine.records, 'pages');

  expect((await fleetState(engine)).oldestInThread).toEqual([
    { job: 'chat', source: 'live', seconds: 0 },
    { job: 'chat', source: 'batch', seconds: 40 },
  ]);
  expect(pages.mock.calls).toEqual([['chat', { states: ['waiting'], limit: 50 }]]);
});

test('a limit for each customer names none, and a feature that is not used has no series', async () => {
  const [each, all] = [{ perDay: 5, by: '{{customer}}' }, { perDay: 5 }];
  const scene = await openScene({
    config: {
      tools: { desk: { type: 'mcp', command: 'desk', limit: all, tools: { close: {}, refund: { limit: each } } } },
      jobs: { echo: { ...ECHO_JOB, cache: false } },
    },
  });
  const text = await startMetrics(await openSceneEngine(scene)).text();
  expect(text.match(/^millrace_(tool_limit|answer_cache|oldest_thread|pack|bullmq).*/gm)).toEqual([
    'millrace_tool_limit_used_ratio{tool="desk_close"} 0',
    'millrace_tool_limit_calls_waiting{tool="desk_close"} 0',
    'millrace_tool_limit_calls_waiting{tool="desk_refund"} 0',
  ]);
});
