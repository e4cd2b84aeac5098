import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { backends } from '../support/redis.js';
import { API_KEY, ECHO_JOB, openScene, rows } from '../support/scene.js';

const RUN = 'run in.jsonl --out out.jsonl --batch b';

test.each(backends)("on %s, status tells of the day's budget without reading the config", async (backend) => {
  const config = { jobs: { echo: { ...ECHO_JOB, maxOutputTokens: 100 } }, budget: { dailyUsd: 0.001 } };
  const scene = await openScene({ backend, config });
  scene.write('in.jsonl', rows(20));
  expect((await scene.cli(RUN)).code).toBe(3);

  const other = await scene.cli('run in.jsonl --out other.jsonl --prompt {{text}} --model small', {
    OPENAI_API_KEY: API_KEY,
  });
  expect(other.code).toBe(0);

  scene.write('millrace.yaml', 'jobs: [half edited');
  const { value } = await scene.json('status b');
  expect(value.state).toBe('stopped');
  expect(value.waitingFor).toMatchObject([{ limit: 'budget', message: expect.stringContaining('of $0.0010') }]);
  expect((await scene.cli('inspect b 1')).stdout).toContain('re: row 1');
});

test('status finds the gate of a model in a pool', async () => {
  const cheap = { provider: 'main', model: 'small', pool: 'shared' };
  const scene = await openScene({ config: { models: { cheap } } });
  scene.write('in.jsonl', rows(2));
  expect((await scene.cli(RUN, { SCENE_KEY: 'wrong' })).code).toBe(3);
  expect((await scene.json('status b')).value).toMatchObject({ state: 'stopped', waitingFor: [{ limit: 'account' }] });
});

test.each([
  ['status --config other.yaml', 'There is no config at other.yaml'],
  ['status --config .', 'There is no config at .'],
  ['estimate in.csv --target 0.95', '--target is a flag of: millrace run, '],
  ['run in.csv --out out.csv --base-url x', 'Set OPENAI_BASE_URL'],
  ['run in.csv --out out.csv --config other.yaml', 'name another with --config'],
  ['retry', '`millrace status` lists the batches'],
  ['inspect march 17', 'and no store in'],
  ['inspect march.17', 'and no store in'],
])('%s says what is missing, and makes no store', async (args, complaint) => {
  const scene = await openScene();
  expect(await scene.cli(args)).toMatchObject({ code: 2, stderr: expect.stringContaining(complaint) });
  expect(existsSync(scene.path('.millrace'))).toBe(false);
});

test('a command that a message suggests leads to the same store', async () => {
  const scene = await openScene();
  const mill = await scene.open({ simulate: true });
  await mill.submit('echo', rows(1), { batch: 'b' });
  await mill.pause('b');
  expect(await mill.inspect('b.1')).toMatchObject({ waitingFor: expect.stringContaining('it is paused') });
  expect((await scene.cli('status b --simulate')).stdout).toContain('`millrace resume b --simulate`');
  expect((await scene.cli('results b --out out.jsonl --simulate')).stderr).toContain('`millrace resume b --simulate`');
  expect((await scene.cli('clean b --simulate')).stderr).toContain('`millrace cancel b --simulate`');
});
