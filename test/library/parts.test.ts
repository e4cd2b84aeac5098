import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { defineJob } from '../../src/index.js';
import { backends } from '../support/redis.js';
import { collect, openScene, ROOT, rows } from '../support/scene.js';

const shout = defineJob({ name: 'shout', model: 'cheap', prompt: (row) => `${row.text}!` });

test.each(backends)('on %s, one instance submits and reads while another works', async (backend) => {
  const scene = await openScene({ backend });
  const producer = await scene.open({ jobs: [shout], env: { ...scene.env, SCENE_KEY: undefined } });
  expect((await producer.submit(shout, rows(2), { batch: 'march' })).tasks).toMatchObject({ total: 2, pending: 2 });
  expect((await collect(producer.results('march'))).map(({ status }) => status)).toEqual(['pending', 'pending']);

  const worker = await scene.open({ jobs: [shout] });
  const working = worker.work();
  const results = await collect(producer.results('march', { job: shout, wait: true }));
  expect(results.map(({ output }) => output)).toEqual(['re: row 1!', 're: row 2!']);
  await worker.close();
  await working;
  await expect(worker.status('march')).rejects.toThrow('Millrace was closed.');
});

test('working on one batch without its code is refused, instead of waiting for ever', async () => {
  const scene = await openScene();
  await (await scene.open({ jobs: [shout] })).submit(shout, rows(1), { batch: 'march' });
  await expect((await scene.open()).work({ batch: 'march' })).rejects.toThrow('Run the script that defines it');
});

test.each(backends)('on %s, a script prints nothing, traps no signal, and exits after close', async (backend) => {
  const scene = await openScene({ backend });
  scene.write(
    'script.mjs',
    `import { writeFileSync } from 'node:fs';
    import { Millrace } from ${JSON.stringify(pathToFileURL(join(ROOT, 'dist/index.js')))};
    const mill = await Millrace.open({ config: 'millrace.yaml' });
    const seen = [];
    for await (const { output } of mill.map('echo', [{ text: 'hi' }])) {
      seen.push(output, process.eventNames().filter((name) => String(name).startsWith('SIG')));
    }
    await mill.close();
    writeFileSync('seen.json', JSON.stringify(seen));`,
  );
  expect(await scene.node(['script.mjs']).exited).toEqual({ code: 0, stdout: '', stderr: '' });
  expect(JSON.parse(scene.read('seen.json'))).toEqual(['re: hi', []]);
});

test('a script that names its target in the wrong shape is told the right one', async () => {
  const mill = await (await openScene()).open();
  await mill.submit('echo', rows(1), { batch: 'march' });
  for (const steer of [mill.cancel, mill.pause, mill.resume, mill.retry]) {
    await expect(steer.call(mill, { batch: 'march' })).rejects.toThrow('the name of a batch, or { job: NAME }');
  }
  await expect(mill.erase({ task: 'march.1' })).rejects.toThrow('the id of a task, or { key: TEXT }');
  expect((await mill.status('march')).tasks.pending).toBe(1);
});
