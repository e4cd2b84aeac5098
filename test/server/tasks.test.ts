import { describe, expect, test } from 'vitest';
import { backends } from '../support/redis.js';
import { echo, latch, openScene, rows, until } from '../support/scene.js';
import { batchOf, startService, ticket } from './service.js';

describe.each(backends)('%s', (backend) => {
  test('one key is one task across two services and a kill, and the backlog is bounded', async () => {
    const scene = await openScene({ backend });
    const [front, other] = await Promise.all([1, 2].map(() => startService(scene, '--no-worker --max-backlog 30')));
    const once = { 'idempotency-key': 'desk:7' };
    const twins = await Promise.all(
      Array.from({ length: 10 }, (_, n) => (n % 2 ? front : other).post('/v1/tasks', ticket('twin'), once)),
    );
    const { id } = twins[0].body;
    expect(twins.map(({ status, body }) => [status, body.id])).toEqual(Array(10).fill([202, id]));
    expect((await front.post('/v1/tasks', ticket('other'), once)).body.error.code).toBe('conflict');
    expect((await front.get('/healthz')).status).toBe(200);
    expect(await front.get('/readyz')).toMatchObject({ status: 503, body: { store: 'ok', workers: 0 } });

    const flood = await Promise.all(Array.from({ length: 40 }, (_, n) => front.post('/v1/tasks', ticket(`t${n}`))));
    const accepted = flood.filter(({ status }) => status === 202);
    const refused = flood.filter(({ status, headers }) => status === 429 && headers['retry-after'] === '5');
    expect(accepted.length).toBeLessThanOrEqual(29);
    expect(accepted.length + refused.length).toBe(40);
    expect((await front.post('/v1/tasks', ticket('twin'), once)).body).toEqual({ id });
    expect((await front.post('/v1/batches', { job: 'echo', rows: rows(31) })).status).toBe(429);

    await front.running.signal('SIGKILL');
    const answer = other.finished(id);
    void (await scene.open()).work();
    expect(await answer).toMatchObject({ status: 'succeeded', output: 're: twin', costUsd: 0.00012 });
    for (const { body } of accepted) expect((await other.finished(body.id)).status).toBe('succeeded');
    expect(scene.simulator.calls).toHaveLength(accepted.length + 1);
    expect(await other.get('/readyz')).toMatchObject({ status: 200, body: { workers: 1 } });
  });

  test('batches are streamed and steered, a cancel spares later tickets, and SIGTERM loses nothing', async () => {
    const slow = latch();
    const scene = await openScene({
      backend,
      script: async (call) => {
        if (JSON.stringify(call.body).includes('slow')) await slow.opened;
        return echo(call);
      },
    });
    const { get, post, lines, submit, finished, running } = await startService(scene);
    const batch = { job: 'echo', rows: rows(260), batch: 'march', key: 'id' };
    expect(await post('/v1/batches', batch)).toMatchObject({ status: 202, body: { tasks: { total: 260 } } });
    expect((await post('/v1/batches', { ...batch, rows: rows(2) })).status).toBe(409);
    const all = await lines('/v1/batches/march/results?wait=40');
    expect(all.map(({ key, output }) => [key, output])).toEqual(rows(260).map(({ id, text }) => [id, `re: ${text}`]));
    expect((await lines('/v1/batches/march/results?after=249&limit=2')).map(({ row }) => row)).toEqual([250, 251]);
    expect(await lines('/v1/batches/march/results?only=failed')).toEqual([]);
    expect((await get('/v1/tasks/march.3/trace')).body.steps).toMatchObject([{ reply: { content: 're: row 3' } }]);
    for (const path of ['batches/none', 'batches/none/results', 'tasks/none', 'tasks/march.999/trace', 'nothing'])
      expect(await get(`/v1/${path}`)).toMatchObject({ status: 404, body: { error: { code: 'not_found' } } });

    await post('/v1/jobs/echo/pause');
    const held = await submit('held');
    const { waitingFor } = (await get(`/v1/batches/${batchOf(held)}`)).body;
    expect(waitingFor).toMatchObject([{ limit: 'paused' }]);
    expect((await post('/v1/batches', { ...batch, batch: batchOf(held) })).status).toBe(409);
    expect((await post('/v1/jobs/echo/cancel')).body).toEqual({ cancelled: 1 });
    await post('/v1/jobs/echo/resume');
    expect((await finished(held)).status).toBe('cancelled');
    expect((await finished(await submit('later'))).output).toBe('re: later');

    const last = await submit('slow');
    await until(() => scene.prompts().includes('slow'));
    const polled = finished(last);
    await get('/healthz');
    const exited = running.signal('SIGTERM');
    expect((await polled).status).toBe('pending');
    slow.open();
    expect((await exited).code).toBe(0);
    expect((await (await scene.open()).inspect(last)).output).toBe('re: slow');
  });
});

test('a number that JavaScript would round keeps its digits, as in a file', async () => {
  const { post, finished } = await startService(await openScene());
  const input = '{"text": 12345678901234567891, "small": 1.5}';
  const { id } = (await post('/v1/tasks', `{"job": "echo", "input": ${input}}`)).body;
  await post('/v1/batches', `{"job": "echo", "batch": "b", "rows": [${input}]}`);
  for (const task of [id, 'b.1'])
    expect(await finished(task)).toMatchObject({ input: { small: 1.5 }, output: 're: 12345678901234567891' });
});
