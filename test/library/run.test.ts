import { expect, test } from 'vitest';
import { z } from 'zod';
import { defineJob, defineTool } from '../../src/index.js';
import { backends } from '../support/redis.js';
import { collect, echo, latch, openScene, rows, until } from '../support/scene.js';

test.each(backends)('on %s, run asks afresh unless its idempotency key is repeated', async (backend) => {
  const scene = await openScene({ backend });
  const mill = await scene.open();
  await mill.submit('echo', rows(1), { batch: 'backfill' });
  const fresh = [await mill.run('echo', { text: 'a' }), await mill.run('echo', { text: 'a' })];
  expect(fresh.map(({ output, replayed }) => [output, replayed])).toEqual(Array(2).fill(['re: a', undefined]));

  const keyed = (text: string) => mill.run('echo', { text }, { key: 7, idempotencyKey: 'once' });
  const [first, second] = await Promise.all([keyed('b'), keyed('b')]);
  expect(first).toMatchObject({ key: '7', output: 're: b' });
  expect(first.replayed).toBeUndefined();
  expect([second, await keyed('b')]).toEqual(Array(2).fill({ ...first, replayed: true }));
  await expect(keyed('c')).rejects.toThrow('This idempotency key was used with another input');
  await expect(mill.run('echo', {})).rejects.toThrow('cannot take this input');
  // The batch is left to workers.
  expect(scene.prompts()).toEqual(['a', 'a', 'b']);
});

test('an abort ends the wait, and the task goes on', async () => {
  const reply = latch();
  const scene = await openScene({ script: (call) => reply.opened.then(() => echo(call)) });
  const mill = await scene.open();
  const stop = new AbortController();
  const waiting = mill.run('echo', { text: 'a' }, { idempotencyKey: 'k', signal: stop.signal });
  await until(() => scene.prompts().length === 1);
  stop.abort(new Error('gone'));
  await expect(waiting).rejects.toThrow('gone');
  reply.open();
  expect(await mill.run('echo', { text: 'a' }, { idempotencyKey: 'k' })).toMatchObject({ output: 're: a' });
  expect(scene.prompts()).toEqual(['a']);
});

test('a refused key gives a pending result, which a mended key finishes', async () => {
  const scene = await openScene();
  const wrong = await scene.open({ env: { ...scene.env, SCENE_KEY: 'wrong' } });
  const stopped = await wrong.run('echo', { text: 'a' }, { idempotencyKey: 'k' });
  expect(stopped).toMatchObject({ status: 'pending', waitingFor: expect.stringContaining('a fix to') });
  await wrong.close();
  const mill = await scene.open();
  expect(await mill.run('echo', { text: 'a' }, { idempotencyKey: 'k' })).toMatchObject({ output: 're: a' });
});

test('an async approval function holds only the calls that it names, and cannot overrule a person', async () => {
  let most = 100;
  const paid: number[] = [];
  const refund = defineTool({
    name: 'refund',
    description: 'Refunds.',
    parameters: z.object({ amount: z.number() }),
    sideEffects: true,
    approval: async ({ amount }) => amount > most,
    execute: ({ amount }) => paid.push(amount),
  });
  const job = defineJob({
    name: 'pay',
    model: 'cheap',
    tools: [refund],
    pipeline: async (run, { input }) => String((await run.tool('pay', { name: 'refund', arguments: input })).ok),
  });
  const mill = await (await openScene()).open({ jobs: [job] });
  expect(await mill.run(job, { amount: 5 })).toMatchObject({ output: 'true' });
  const large = () => mill.run(job, { amount: 500 }, { idempotencyKey: 'large' });
  expect(await large()).toMatchObject({ status: 'pending', waitingFor: expect.stringContaining('approval') });
  most = 1000;
  await mill.decide((await mill.approvals())[0].id, { verdict: 'rejected', by: 'lead' });
  expect(await large()).toMatchObject({ output: 'false' });
  expect(paid).toEqual([5]);
});

const isLarge = ({ amount }: { amount: number }) => amount > 100;

test.each([isLarge, { when: isLarge }])('the approval %o judges what the tool would get', async (approval) => {
  const parameters = z.object({ amount: z.number().default(500) });
  const refund = defineTool({ name: 'refund', description: 'Refunds.', parameters, approval, execute: () => 'paid' });
  const job = defineJob({
    name: 'pay',
    model: 'cheap',
    tools: [{ ...refund, sideEffects: true }],
    pipeline: async (run, { input }) => (await run.tool('pay', { name: 'refund', arguments: input })).text,
  });
  const mill = await (await openScene()).open({ jobs: [job] });
  expect(await mill.run(job, { amount: 5 })).toMatchObject({ output: 'paid' });
  expect(await mill.run(job, {})).toMatchObject({ status: 'pending', waitingFor: expect.stringContaining('approval') });
});

test('map marks the results that an earlier call asked for', async () => {
  const mill = await (await openScene()).open();
  const marks = async () => (await collect(mill.map('echo', rows(2), { fresh: true }))).map((each) => each.replayed);
  expect(await marks()).toEqual([undefined, undefined]);
  expect(await marks()).toEqual([true, true]);
});
