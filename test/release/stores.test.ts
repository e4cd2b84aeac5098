// Every release must open, read and finish the stores that earlier ones wrote.
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { answer, deskOptions, SCAN } from '../../scripts/stores/desk.mjs';
import { restore } from '../../scripts/stores/redis-dump.mjs';
import * as library from '../../src/index.js';
import { backends } from '../support/redis.js';
import { collect, openScene, ROOT } from '../support/scene.js';

const STORES = join(ROOT, 'test/fixtures/stores');
const TEN_YEARS_MS = 3650 * 86_400_000;
const OUTPUTS = {
  finished: ['re: succeeded', null],
  waiting: ['re: refund of A1 done'],
  'half-done': ['re: lookup of B2 done'],
  parked: ['re: parked 1', 're: parked 2'],
  delayed: ['re: delayed'],
  ready: ['re: ready'],
};

/** Opens a copy in which all that can expire has, so that the date of the test makes no difference. */
async function openKept(version: string, backend: 'embedded' | 'redis') {
  const read = (name: string) => JSON.parse(readFileSync(join(STORES, version, backend, name), 'utf8'));
  const scene = await openScene({ backend, script: answer, apiKey: undefined });
  const { batches, files } = read('provider.json');
  scene.simulator.batches.push(...batches);
  for (const [id, text] of Object.entries<string>(files)) scene.simulator.files.set(id, text);

  const { MILLRACE_REDIS_URL: redis, MILLRACE_NAMESPACE: namespace } = scene.env;
  if (redis) await restore(redis, namespace, read('keys.json'));
  else {
    cpSync(join(STORES, version, backend), scene.path('store'), { recursive: true });
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + TEN_YEARS_MS, shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
  }
  const listed = await scene.json<library.Summary[]>(redis ? 'status' : 'status --store store');
  const toolCalls: string[] = [];
  const mill = await scene.open({
    ...deskOptions(library, scene.simulator.url, (call: string) => toolCalls.push(call)),
    ...(redis ? { redis, namespace } : { store: scene.path('store') }),
  });
  return { mill, listed: listed.value, toolCalls, simulator: scene.simulator };
}

describe.each(readdirSync(STORES))('a store of %s', (version) => {
  test.each(backends)('on %s is read, and finished with no recorded step repeated', async (backend) => {
    const { mill, listed, toolCalls, simulator } = await openKept(version, backend);
    expect(listed.map(({ batch }) => batch)).toEqual(expect.arrayContaining(Object.keys(OUTPUTS)));
    expect(await collect(mill.results('finished'))).toMatchObject([
      { status: 'succeeded', input: { text: 'succeeded' }, output: 're: succeeded', costUsd: 0.00012 },
      { status: 'failed', error: { code: 'invalid_request' } },
    ]);
    expect((await mill.inspect('half-done.1')).steps).toMatchObject([
      { type: 'model', step: 'turn1', modelId: 'small' },
      { type: 'tool', tool: 'lookup', arguments: { order: 'B2' }, result: { ok: true, text: 'lookup of B2 done' } },
    ]);
    expect(await mill.find({ text: 'succeeded' })).toMatchObject([{ id: 'finished.1' }]);
    // The same rows and job must still name the same batch, or an upgrade would pay for them again.
    expect(await mill.submit('echo', [{ text: 'unnamed' }])).toMatchObject({ state: 'finished', costUsd: 0.00012 });
    const approvals = await mill.approvals();
    expect(approvals).toMatchObject([{ kind: 'approval', tool: 'refund', arguments: { order: 'A1' } }]);
    await mill.decide(approvals[0].id, { verdict: 'approved', by: 'lead' });

    for (const [batch, outputs] of Object.entries(OUTPUTS)) {
      await mill.work({ batch });
      expect((await collect(mill.results(batch))).map(({ output }) => output)).toEqual(outputs);
    }
    expect(toolCalls).toEqual(['refund A1']);
    const asked = simulator.calls.map(({ body }) => body.messages.at(-1)?.content);
    expect(asked).toEqual(['refund of A1 done', 'lookup of B2 done', 'delayed', 'ready']);
    expect(simulator.batches).toHaveLength(1);
    expect(await mill.status('half-done')).toMatchObject({ state: 'finished', costUsd: 0.00024 });
    expect(await mill.status('parked')).toMatchObject({ state: 'finished', costUsd: 0.00012 });
  });
});

describe.each(readdirSync(STORES).filter((version) => version !== '0.1.0'))('a store of %s', (version) => {
  test.each(backends)('on %s keeps its vectors, packs, threads and attachments', async (backend) => {
    const { mill, simulator } = await openKept(version, backend);
    const outputsOf = async (batch: string) => (await collect(mill.results(batch))).map(({ output }) => output);
    expect(await outputsOf('packed')).toEqual(['re: one', 're: two', 're: three']);
    expect(await mill.status('packed')).toMatchObject({ state: 'finished', costUsd: 0.00012 });
    const [vector] = (await outputsOf('vectors')) as number[][];
    expect(Math.hypot(...vector)).toBeCloseTo(1);
    expect(await mill.find({ key: 'T-1 second' })).toMatchObject([{ id: 'thread.2' }]);

    for (const batch of ['thread', 'attached']) await mill.work({ batch });
    expect(await outputsOf('thread')).toEqual(['re: first after 0', 're: second after 1']);
    expect(simulator.calls).toHaveLength(3);
    expect(simulator.calls[2].sent).toContain(SCAN);
  });
});
