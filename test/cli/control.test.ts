import { expect, test } from 'vitest';
import { backends } from '../support/redis.js';
import { ECHO_JOB, echo, latch, openScene, rows, until } from '../support/scene.js';

test('a paused batch stops a run with status 3, and goes on after resume', async () => {
  const scene = await openScene();
  const mill = await scene.open();
  await mill.submit('echo', rows(2), { batch: 'march' });
  scene.write('in.jsonl', rows(2));
  expect((await scene.json('pause march')).value).toEqual({ paused: true });
  const { code, stderr } = await scene.cli('run in.jsonl --out out.jsonl --batch march');
  expect(code).toBe(3);
  expect(stderr).toContain('millrace resume march');
  expect(scene.prompts()).toEqual([]);

  expect((await scene.json('resume march')).value).toEqual({ paused: false });
  await mill.work({ batch: 'march' });
  expect(scene.prompts()).toEqual(['row 1', 'row 2']);
});

test.each(backends)('on %s, pausing or cancelling a job touches all of its batches and no other', async (backend) => {
  const scene = await openScene({ backend, config: { jobs: { echo: ECHO_JOB, other: ECHO_JOB } } });
  const mill = await scene.open();
  await mill.submit('echo', rows(2), { batch: 'early' });
  await scene.cli('pause --job echo');
  await mill.submit('echo', rows(1), { batch: 'late' });
  await mill.submit('other', rows(1, 'other'), { batch: 'apart' });
  for (const batch of ['early', 'late', 'apart']) await mill.work({ batch });
  expect(scene.prompts()).toEqual(['other 1']);

  await mill.submit('other', rows(1, 'spared'), { batch: 'spared' });
  expect((await scene.json('cancel --job echo')).value).toEqual({ cancelled: 3 });
  expect(await mill.status('early')).toMatchObject({ state: 'finished', tasks: { cancelled: 2 } });
  expect((await mill.status('spared')).tasks.pending).toBe(1);

  await mill.resume({ job: 'echo' });
  expect(await mill.retry('late', { cancelled: true })).toBe(1);
  await mill.work({ batch: 'late' });
  expect(scene.prompts()).toEqual(['other 1', 'row 1']);
});

test('cancel keeps the reply in flight, and the run ends with status 1', async () => {
  const wire = latch();
  const scene = await openScene({ script: (call) => wire.opened.then(() => echo(call)) });
  scene.write('in.jsonl', rows(3));
  const run = scene.json('run in.jsonl --out out.jsonl --batch march --concurrency 1');
  await until(() => scene.simulator.inFlight);
  expect(await scene.cli('cancel march')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Cancelling 3 tasks .+ in flight may still succeed/),
  });
  wire.open();
  expect(await run).toMatchObject({ code: 1, value: { costUsd: 0.00012 } });
  expect(scene.results().map(({ status }) => status)).toEqual(['succeeded', 'cancelled', 'cancelled']);
  expect((await scene.cli('cancel march')).stdout).toBe('The batch march has no unfinished tasks.\n');
});

test('a retry is suggested for cancelled rows, and not for erased or empty ones', async () => {
  const scene = await openScene();
  const mill = await scene.open();
  for (const batch of ['erased', 'cancelled']) await mill.submit('echo', rows(1), { batch });
  await mill.submit('echo', [{ text: '' }], { batch: 'empty' });
  await mill.work({ batch: 'empty' });
  await mill.erase('erased.1');
  await mill.cancel('cancelled');
  expect((await scene.cli('results cancelled --out out.jsonl')).stderr).toContain('retry cancelled --cancelled');
  expect((await scene.cli('results erased --out out.jsonl')).stderr).not.toContain('retry');
  expect((await scene.cli('results empty --out out.jsonl')).stderr).toMatch(/Fill them in.+retry empty/);
});
