import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { openScene, rows } from '../support/scene.js';

const RUN = 'run in.jsonl --out out.jsonl';

test.each([
  ['a flag out of range', `${RUN} --limit 0`, 'Expected a whole number from 1'],
  ['a bad last row', 'run bad.jsonl --out out.jsonl', 'bad.jsonl, line 3'],
  ['two things on standard output', 'run in.jsonl --out -', 'both want standard output'],
  ['an empty --redis', `${RUN} --redis=`, "'redis' is empty"],
  ['a Redis URL as the folder', `${RUN} --store redis://127.0.0.1:1`, 'as --redis'],
  ['a provider for a job of the config', `${RUN} --provider gemini`, '--provider is for a job without a config'],
  ['a namespace without Redis', `${RUN} --namespace shop`, 'Add --redis URL'],
  [
    'a budget with an unpriced model',
    `${RUN} --budget 1 --prompt {{text}} --model home-made`,
    "a price for 'home-made'",
  ],
])('%s gives status 2 and one JSON error, and sends nothing', async (_, args, complaint) => {
  const scene = await openScene();
  scene.write('in.jsonl', rows(2));
  scene.write('bad.jsonl', [...rows(2), { body: 'no text' }]);
  const { code, value, stderr } = await scene.json(args, { OPENAI_API_KEY: 'any' });
  expect(stderr).toContain(complaint);
  expect(value).toEqual({ error: { code: 'usage', message: expect.stringContaining(complaint) } });
  expect(code).toBe(2);
  expect(scene.simulator.calls).toEqual([]);
  expect(existsSync(scene.path('out.jsonl'))).toBe(false);
});

test('a missing key names its variable', async () => {
  const scene = await openScene();
  scene.write('in.jsonl', rows(1));
  const { code, stdout, stderr } = await scene.cli(RUN, { SCENE_KEY: undefined });
  expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
  expect(stderr).toContain('Set SCENE_KEY');
});

test('asking for a batch where there is no store makes none, and prints no control characters', async () => {
  const scene = await openScene();
  const { code, stderr } = await scene.cli(['status', 'march\u001b[2J']);
  expect(code).toBe(2);
  expect(stderr).toContain("There is no batch 'march\uFFFD[2J', and no store");
  expect(existsSync(scene.path('.millrace'))).toBe(false);
});
