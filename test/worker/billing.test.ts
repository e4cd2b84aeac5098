import { expect, test } from 'vitest';
import { report } from '../../src/cli/text/summary.js';
import type { JsonObject } from '../../src/core/json.js';
import { toUsd } from '../../src/pricing/money.js';
import type { Script } from '../../src/simulate/types.js';
import { ECHO_JOB, rows } from '../support/scene.js';
import { CHEAP, finished, openRig, type Rig } from './rig.js';

/** $2 and $10 in the table. */
const SOL = { provider: 'main', model: 'gpt-6.1-sol' };
const jobs = { echo: { ...ECHO_JOB, maxOutputTokens: 1000 } };

const replying =
  (usage: JsonObject, service_tier: string | null = null): Script =>
  () => ({ body: { choices: [{ message: { content: 'Done.' }, finish_reason: 'stop' }], usage, service_tier } });
const servedAt = (tier: string | null): Script => replying({ prompt_tokens: 10, completion_tokens: 1000 }, tier);

async function moneyOf(rig: Rig, row: number): Promise<{ reserved: number; cost: number }> {
  const entries = await rig.journal(row);
  return {
    reserved: toUsd(entries.find((entry) => entry.type === 'intent')?.reserved ?? 0),
    cost: toUsd(entries.find((entry) => entry.type === 'reply')?.cost ?? 0),
  };
}

test.each<[object, string | null, number, number]>([
  [{ serviceTier: 'flex' }, 'flex', 0.5, 0],
  [{ serviceTier: 'flex' }, null, 0.5, 0],
  [{ body: { service_tier: 'priority' } }, 'priority', 2, 0],
  [{ serviceTier: 'scale' }, 'scale', 1, 1],
  [{ serviceTier: 'flex', price: { input: 2, output: 10 } }, 'priority', 1, 0],
])(
  'a model with %j, served at %s, is reserved and booked at %d times the standard',
  async (model, tier, share, warnings) => {
    const rig = await openRig({ script: servedAt(tier), config: { models: { cheap: { ...SOL, ...model } }, jobs } });
    await rig.submit(rows(2));
    await rig.mill.work({ batch: 'b' });

    const { reserved, cost } = await moneyOf(rig, 1);
    expect(cost).toBeCloseTo(0.01002 * share, 9);
    expect(reserved / cost).toSatisfy((ratio: number) => ratio >= 1 && ratio < 1.1);
    expect(rig.notices('served at the tier')).toHaveLength(warnings);
  },
);

test('once a dearer tier has served, a budget allows for it', async () => {
  const rig = await openRig({ script: servedAt('priority'), config: { models: { cheap: SOL }, jobs } });
  await rig.submit(rows(10), { budgetUsd: 0.035 });
  await rig.mill.work({ batch: 'b', concurrency: 1 });
  expect(rig.calls).toHaveLength(1);
  await rig.submit(rows(10), { budgetUsd: 0.12 });
  await rig.mill.work({ batch: 'b' });

  expect((await rig.mill.status('b')).costUsd).toBeCloseTo(5 * 0.02004, 9);
  expect(rig.notices("'priority', which costs more")).not.toEqual([]);
});

test("a worker follows a change of price, and reserves for it beforehand, though its config lacks the job's model", async () => {
  const models = { cheap: { provider: 'main', model: 'gemini-3.8-flash' } };
  const rig = await openRig({ script: servedAt(null), config: { models, jobs } });
  rig.configure({ models: { other: CHEAP }, jobs: {} });
  let shift = Date.parse('2026-12-31T23:50Z') - Date.now();
  await rig.worker({ tamper: (store) => ({ now: () => store.now() + shift }) });
  const callIn = async (batch: string) => {
    await rig.mill.submit('echo', rows(1, batch) as never[], { batch });
    return (await rig.summary(finished, batch)).costUsd;
  };

  expect(await callIn('b')).toBe(0.0037575);
  expect((await moneyOf(rig, 1)).reserved).toBeGreaterThan(0.007515);
  shift += 1_200_000;
  expect(await callIn('c')).toBe(0.007515);
});

test.each([
  [{ cached_tokens: 900 }, 0.00162, 'read 1,800 tokens, which saved $0.0016'],
  [{ cache_write_tokens: 900 }, -0.00045, 'read 0 tokens and wrote 1,800, which added $0.000450'],
])('the summary says what the prompt cache saved with %j', async (prompt_tokens_details, savedUsd, words) => {
  const cheap = { ...CHEAP, price: { input: 1, cachedInput: 0.1, cacheWrite: 1.25, output: 2 } };
  const script = replying({ prompt_tokens: 1000, completion_tokens: 10, prompt_tokens_details });
  const rig = await openRig({ script, config: { models: { cheap } } });
  await rig.submit(rows(2));
  await rig.mill.work({ batch: 'b' });

  const summary = await rig.mill.status('b');
  expect(summary.promptCache.savedUsd).toBe(savedUsd);
  expect(report(summary)).toContain(words);
});

test('the saving is against the strong model at its own tier', async () => {
  const models = { cheap: CHEAP, strong: { ...SOL, serviceTier: 'flex' } };
  const rig = await openRig({ script: servedAt('default'), config: { models } });
  await rig.submit(rows(1));
  await rig.mill.work({ batch: 'b' });

  expect((await rig.mill.status('b')).savingUsd).toBeCloseTo(0.00501 - 0.00201, 9);
});
