import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { backends } from '../support/redis.js';
import { collect, openScene, rows } from '../support/scene.js';

test('the command that init suggests runs the example with no key, and marks it simulated', async () => {
  const scene = await openScene();
  rmSync(scene.path('millrace.yaml'));
  const { stdout } = await scene.cli('init');
  const { code, value, stderr } = await scene.json(/millrace (run .*)/.exec(stdout)?.[1] ?? '');
  expect(code).toBe(0);
  expect(value.simulated).toBe(true);
  expect(value.models.map(({ model }) => model)).toEqual(['gpt-6-luna', 'gpt-6.1-sol']);
  expect(stderr).toContain('Simulated cost (nothing was billed)');
  expect(scene.read('results.csv')).toMatch(
    /^.*,category,urgency,summary,reply,millrace_status,.*,millrace_simulated\r\n/,
  );
  expect(scene.simulator.calls).toEqual([]);
});

test.each(backends)('on %s, a dry run leaves nothing for the real run to find', async (backend) => {
  const scene = await openScene({ backend });
  scene.write('in.jsonl', rows(2));
  const { value } = await scene.json('run in.jsonl --out out.jsonl --simulate');
  expect(scene.results().map(({ simulated }) => simulated)).toEqual([true, true]);

  const mill = await scene.open();
  await expect(mill.status(value.batch)).rejects.toThrow('There is no batch');
  const real = await collect(mill.map('echo', rows(2)));
  expect(real.map(({ output, simulated }) => [output, simulated])).toEqual([
    ['re: row 1', undefined],
    ['re: row 2', undefined],
  ]);
});

test('a command that finds nothing names --simulate, unless it was given', async () => {
  const scene = await openScene();
  await (await scene.open({ simulate: true })).submit('echo', rows(1), { batch: 'march' });
  const said = async (command: string): Promise<string> => {
    const { stdout, stderr } = await scene.cli(command);
    return stdout + stderr;
  };
  for (const command of ['find row', 'approvals', 'approve 0123456789ab', 'status march', 'inspect march 1'])
    expect(await said(command), command).toContain('add --simulate');
  expect(await said('status april --simulate')).toMatch(/There is no batch 'april'.+that are there\.$/m);
});

test("a dry run's results do not suggest repeating `results` for real answers", async () => {
  const scene = await openScene();
  const mill = await scene.open({ simulate: true });
  await mill.submit('echo', rows(1), { batch: 'march' });
  await mill.work({ batch: 'march' });
  expect((await scene.cli('results march --out out.jsonl --simulate')).stderr).toContain('submit the rows again');
});
