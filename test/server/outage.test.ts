import { Redis } from 'ioredis';
import { expect, onTestFinished, test } from 'vitest';
import { hasRedisServer, startRedis } from '../support/redis.js';
import { openScene, rows, until } from '../support/scene.js';
import { startService, ticket } from './service.js';

test.skipIf(!hasRedisServer())(
  'while Redis is away every request gets 503, and afterwards a repeat is one task',
  async () => {
    const redis = await startRedis();
    onTestFinished(() => redis.stop());
    const scene = await openScene();
    const { get, post, submit, finished } = await startService(scene, `--redis ${redis.url}`);
    await finished(await submit('before'));

    await redis.kill();
    const send = () => post('/v1/tasks', ticket('during'), { 'idempotency-key': 'k' });
    const answers = await Promise.all([send(), get('/v1/batches'), get('/healthz'), get('/readyz')]);
    expect(answers.map(({ status, body }) => [status, body.error?.code ?? body.store])).toEqual([
      [503, 'unavailable'],
      [503, 'unavailable'],
      [503, 'away'],
      [503, 'away'],
    ]);

    await redis.restart();
    await until(async () => (await get('/readyz')).status === 200);
    expect((await finished((await send()).body.id)).output).toBe('re: during');
    expect(scene.prompts()).toEqual(['before', 'during']);
  },
);

test.skipIf(!hasRedisServer())('a full Redis is no fault of the request, which works later', async () => {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  const admin = new Redis(redis.url);
  onTestFinished(() => admin.disconnect());
  const { post } = await startService(await openScene(), `--no-worker --redis ${redis.url}`);
  const send = async () => [
    await post('/v1/tasks', ticket('a')),
    await post('/v1/batches', { job: 'echo', rows: rows(2) }),
  ];

  await admin.config('SET', 'maxmemory', '1');
  expect(await send()).toMatchObject([{ status: 503 }, { status: 503 }]);
  await admin.config('SET', 'maxmemory', '0');
  expect(await send()).toMatchObject([{ status: 202 }, { status: 202, body: { tasks: { total: 2 } } }]);
});
