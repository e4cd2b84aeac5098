// Each computed saving is held against the ledgers of two real runs on the stand-in provider, with the lever and without.
import { expect, test } from 'vitest';
import { openEngine } from '../../src/app/open.js';
import { loadSettings } from '../../src/config/load.js';
import type { Config } from '../../src/index.js';
import { type Estimate, estimate } from '../../src/lab/estimate/estimate.js';
import { collect, openScene, rows } from '../support/scene.js';

const output = {
  type: 'object',
  properties: { team: { type: 'string', enum: ['cards', 'loans'] } },
  required: ['team'],
};
const rules = (sentences: number): string => 'Be brief, be kind, and promise nothing. '.repeat(sentences);

interface Setup {
  preset?: 'openai' | 'anthropic' | 'deepseek' | 'ollama';
  model?: object;
  job?: object;
  batchApi?: boolean;
}

async function open(count = 60) {
  const scene = await openScene({ script: () => undefined });
  const tickets = rows(count, 'Where is the card that I ordered? It is order');
  scene.write('in.jsonl', tickets);
  let runs = 0;
  const configOf = ({ preset = 'openai', model, job }: Setup) =>
    ({
      providers: { main: { preset, baseUrl: scene.simulator.url, apiKeyEnv: 'SCENE_KEY', batchPollSeconds: 0.1 } },
      models: {
        cheap: { provider: 'main', model: 'gpt-6-luna', ...model },
        strong: { provider: 'main', model: 'gpt-6.1-sol' },
      },
      jobs: { sort: { prompt: '{{text}}', output, model: 'cheap', cache: false, ...job } },
    }) as Config;
  return {
    scene,
    configOf,
    async estimated(setup: Setup): Promise<Estimate> {
      const settings = await loadSettings({ object: configOf(setup), directory: scene.directory }, { env: scene.env });
      const engine = await openEngine({ settings, env: scene.env });
      return estimate(engine, 'sort', scene.path('in.jsonl'), { batchApi: setup.batchApi }).finally(() =>
        engine.close(),
      );
    },
    async billed(setup: Setup, options = {}): Promise<number> {
      const mill = await scene.open({ config: configOf(setup), store: scene.path(`store${runs++}`) });
      const results = await collect(mill.map('sort', tickets, { batch: 'run', batchApi: setup.batchApi, ...options }));
      expect(results.filter(({ status }) => status !== 'succeeded')).toEqual([]);
      return (await mill.status('run')).costUsd ?? Number.NaN;
    },
  };
}

const [short, long] = [{ system: rules(20) }, { system: rules(200) }];
const claude = { model: 'claude-sonnet-4-5' };

test.each<[string, string, Setup, Setup]>([
  ['promptCache', 'promptCache: true on cheap', { job: long, model: { promptCache: false } }, { job: long }],
  [
    'promptCache',
    'api: messages on cheap',
    { preset: 'anthropic', job: { system: rules(600) }, model: claude },
    { preset: 'anthropic', job: { system: rules(600) }, model: { ...claude, api: 'messages' } },
  ],
  ['batchApi', '--batch-api', { job: short }, { job: short, batchApi: true }],
  ['flex', 'serviceTier: flex on cheap', { job: long }, { job: long, model: { serviceTier: 'flex' } }],
  ['pack', '--pack 20', { job: short }, { job: { ...short, pack: 20 } }],
  ['pack', '--pack 20', { job: long }, { job: { ...long, pack: 20 } }],
])('%s (%s) saves what was computed', async (name, how, off, on) => {
  const { estimated, billed } = await open();
  const [offered, used] = [await estimated(off), await estimated(on)].map(({ advice }) =>
    advice.find(({ lever }) => lever === name),
  );
  // At a provider of its own, whose cache the first run has not filled.
  const [before, after] = [await billed(off), await (await open()).billed(on)];

  expect(offered).toMatchObject({ how, inUse: false, basis: 'computed' });
  expect(used).toMatchObject({ inUse: true });
  for (const { saving, share } of [offered, used]) {
    expect(before - after).toBeGreaterThanOrEqual(saving.lowUsd);
    expect(before - after).toBeLessThanOrEqual(saving.highUsd);
    expect(1 - after / before).toBeGreaterThan(share.low - 0.05);
    expect(1 - after / before).toBeLessThan(share.high + 0.05);
    expect(share.high - share.low).toBeLessThan(0.25);
  }
});

test('a packed job is estimated in packs, which its limits make smaller', async () => {
  const { scene, estimated, billed } = await open(50);
  const setup = { job: { ...short, pack: 20 } };
  const { calls, cost } = (await estimated(setup)).routed;
  const bill = await billed(setup);
  expect(calls).toEqual({ low: 3, high: 3 });
  expect(scene.simulator.calls).toHaveLength(3);
  expect(bill).toBeGreaterThan(cost.lowUsd);
  expect(bill).toBeLessThan(cost.highUsd);
  expect((await estimated({ job: { ...setup.job, maxOutputTokens: 3000 } })).routed.calls.high).toBe(10);
});

test('with a systemTemplate, the estimate says that it counts no packs, and a sample measures them', async () => {
  const { scene, configOf, estimated } = await open(40);
  const setup = { job: { systemTemplate: '{% if text %}Be brief.{% endif %}', pack: 20 } };
  const caveat = 'count as unpacked, though a run packs';
  expect((await estimated({ job: { ...short, pack: 20 } })).assumptions.join()).not.toContain(caveat);

  scene.configure(configOf(setup));
  const { value } = await scene.json<Estimate>('estimate in.jsonl --job sort --sample 20');
  expect(value.routed.calls).toEqual({ low: 40, high: 40 });
  expect(value.assumptions.join()).toContain(caveat);
  expect(scene.simulator.calls).toHaveLength(1);
  expect(value.measured?.calls).toEqual({ low: 2, high: 2 });
});

test('only the levers that apply are offered', async () => {
  const { estimated } = await open(200);
  const levers = async (setup: Setup) =>
    (await estimated(setup)).advice.map(({ lever, basis }) => (basis === 'limits' ? `${lever}?` : lever)).join(' ');
  const price = { input: 1, cachedInput: 0.1, output: 2 };

  expect(await levers({ job: { ...long, model: 'auto' } })).toBe('promptCache batchApi flex pack target?');
  expect(await levers({ job: { ...short, model: 'auto', output: undefined } })).toBe('batchApi flex pack');
  expect(await levers({ job: short, batchApi: true })).toBe('batchApi pack');
  expect(await levers({ job: { systemTemplate: `{{id}} ${rules(200)}` } })).toBe('batchApi flex');
  expect(await levers({ preset: 'deepseek', job: long, model: { price } })).toBe('promptCache? pack');
  expect(await levers({ preset: 'ollama', job: long, model: { model: 'llama' } })).toBe('');
  expect(await levers({ job: short, model: { model: 'gpt-4o-mini' } })).toBe('batchApi pack');
  const bare = { output: undefined, maxOutputTokens: 20 };
  expect(await levers({ job: bare })).toBe('batchApi flex');
  expect((await estimated({ job: { ...bare, pack: 20 } })).advice.at(-1)?.saving.highUsd).toBeLessThan(0);
  const vectors = { model: 'text-embedding-3-small', api: 'embeddings', price: { input: 0.02, output: 0 } };
  const embedded = await estimated({ job: { pipeline: 'embed', output: undefined }, model: vectors });
  expect(embedded.routed).toMatchObject({ calls: { high: 1 }, outputTokens: { high: 0 } });
  expect(embedded.advice.map(({ lever }) => lever)).toEqual(['batchApi']);
});

test("a target's saving is within its limits, and the text says that it cannot be known", async () => {
  const { scene, configOf, estimated, billed } = await open(200);
  const job = { ...short, model: 'auto' };
  const { saving } = (await estimated({ job })).advice.at(-1);
  const saved = (await billed({ job: { ...short, model: 'strong' } })) - (await billed({ job }, { target: 0.95 }));
  expect(saved).toBeGreaterThanOrEqual(saving.lowUsd);
  expect(saved).toBeLessThanOrEqual(saving.highUsd);

  scene.configure(configOf({ job }));
  const { stdout } = await scene.cli('estimate in.jsonl');
  expect(stdout).toMatch(/Batch API .* 50% +computed +--batch-api\n/);
  expect(stdout).toContain('cannot be known before the run');
  expect(stdout).toMatch(/a target .* only a range +--target 0\.95\n$/);
});
