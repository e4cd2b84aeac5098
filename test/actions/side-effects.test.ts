import { describe, expect, test } from 'vitest';
import { backends } from '../support/redis.js';
import { collect, until } from '../support/scene.js';
import { openDesk, ticket } from './desk.js';

const ONCE_AN_ORDER = { idempotencyKey: 'refund:{{order}}' };

describe.each(backends)('on %s', (backend) => {
  test('a key holds across tasks that race, and across batches', async () => {
    const desk = await openDesk(backend, ONCE_AN_ORDER);
    const mill = await desk.open();
    const racing = await collect(
      mill.map(
        'desk',
        [1, 2, 3, 4, 5].map((amount) => ticket('A', amount)),
      ),
    );
    const [followUp] = await collect(mill.map('desk', [ticket('A', 6)]));
    expect(desk.shop.keys).toEqual(['refund:A']);
    expect(racing.filter(({ output }) => output === 'refunded')).toHaveLength(1);
    expect(racing.map(({ status }) => status)).toEqual(Array(5).fill('succeeded'));
    expect(followUp.output).toMatch(/^Error: Not done.*with other arguments/);
  });

  test('a call whose reply was lost waits for a person, even when a later task takes its key', async () => {
    const desk = await openDesk(backend, ONCE_AN_ORDER);
    desk.shop.answers = false;
    desk.write('in.jsonl', [ticket('A', 5)]);
    expect((await desk.run()).code).toBe(3);
    const [doubt] = await desk.waiting();
    expect(doubt).toMatchObject({ kind: 'uncertain', task: 'b.1' });
    expect(await desk.cli(['approve', doubt.id])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--happened'),
    });
    // @ts-expect-error: a caller in JavaScript can pass any word.
    const misspelt = (await desk.open()).decide(doubt.id, { verdict: 'happend', by: 'dana' });
    await expect(misspelt).rejects.toThrow('There is no verdict "happend". Choose from: approved,');
    expect(await desk.waiting()).toEqual([doubt]);

    await desk.cli('cancel b');
    desk.shop.answers = true;
    expect((await desk.run('--batch c --again')).code).toBe(3);
    const [inherited, ...others] = await desk.waiting();
    expect([inherited.kind, inherited.task, others]).toEqual(['uncertain', 'c.1', []]);
    await desk.cli(['resolve', inherited.id, '--happened']);
    expect((await desk.run('--batch c')).code).toBe(0);
    expect(desk.shop.refunds).toHaveLength(1);
  });
});

test('an idempotent tool that never answers is called three times, and then a person is asked', async () => {
  const desk = await openDesk('embedded', { idempotent: true });
  desk.shop.answers = false;
  const mill = await desk.open();
  const [result] = await collect(mill.map('desk', [ticket('A', 5)]));
  expect([result.status, desk.shop.keys.length, new Set(desk.shop.keys).size]).toEqual(['pending', 3, 1]);
  expect(await mill.approvals()).toMatchObject([{ kind: 'uncertain' }]);
});

test("a ticket's text cannot choose a bound argument", async () => {
  const desk = await openDesk('embedded', { bind: { order: '{{order}}' } });
  await collect((await desk.open()).map('desk', [ticket('mine', 5, 'theirs')]));
  expect(desk.shop.refunds).toEqual([{ order: 'mine', amount: 5 }]);
  expect(desk.simulator.calls[0].body.tools[0].function.parameters.properties).not.toHaveProperty('order');
});

test("a tool's rate limit holds over two workers", async () => {
  const desk = await openDesk('embedded', { rpm: 240 });
  const [mill, other] = [await desk.open(), await desk.open()];
  const startedAt = performance.now();
  await mill.submit(
    'desk',
    [1, 2, 3, 4, 5, 6].map((n) => ticket(`order ${n}`, n)),
    { batch: 'b' },
  );
  for (const worker of [mill, other]) void worker.work({ concurrency: 3 });
  await until(async () => (await mill.status('b')).tasks.succeeded === 6);
  // A lower bound only, which no slow machine can break.
  expect(desk.shop.at[5] - startedAt).toBeGreaterThan(5 * 245);
});
