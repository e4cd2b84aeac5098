// Each pipeline, on the real worker and SQLite, with the stand-in as its model, killed after each of its writes.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { openEngine } from '../../src/app/open.js';
import { type CodeJobConfig, loadSettings } from '../../src/config/load.js';
import type { CustomPipeline } from '../../src/core/run.js';
import type { StoredTask } from '../../src/core/task.js';
import type { Tool } from '../../src/core/tool.js';
import { rowsOfScript } from '../../src/producer/rows.js';
import { type JournalEntry, parseJournal } from '../../src/records/journal.js';
import { Records } from '../../src/records/records.js';
import { startSimulator } from '../../src/simulate/server.js';
import type { Backend } from '../../src/store/backend.js';
import { openBackend } from '../../src/store/open.js';
import { openBatch } from '../../src/submit/submit.js';
import { Worker } from '../../src/worker/worker.js';
import { DOCS, LABEL, LOOKUP } from '../support/scripted-run.js';

const TASK = { batch: 'crash', row: 1 };
const SOON = { timeout: 15_000, interval: 5 };

const custom: CustomPipeline = async (run, { ask, answer, prompt }) => {
  await run.step('draw', () => Math.random());
  const order = await run.tool('order', { name: 'lookup', arguments: { key: '7' } });
  return answer('write', await ask('draft', `${prompt} ${order.text}`));
};

/** The job, and every call that it makes when nothing goes wrong. */
const CASES: Record<string, [CodeJobConfig, string[]]> = {
  direct: [{ model: 'auto' }, ['route', 'answer']],
  react: [{ pipeline: 'react', tools: ['lookup'] }, ['turn1', 'turn1/tool1', 'turn2']],
  'text react': [{ pipeline: 'react', model: 'local', tools: ['lookup'] }, ['turn1', 'turn1/tool1', 'turn2']],
  plan: [
    { pipeline: 'plan', tools: ['lookup'] },
    ['plan', 'step1/tool', 'step2/turn1', 'step2/turn1/tool1', 'step2/turn2', 'answer'],
  ],
  rag: [{ tools: ['docs'] }, ['route', 'rewrite', 'search1', 'answer']],
  chain: [
    {
      stages: [
        { name: 'order', tool: 'lookup', arguments: { key: '{{text}}' } },
        { name: 'analyst', prompt: '{{stages.order}}', model: 'strong' },
        { name: 'writer', prompt: '{{stages.analyst}}' },
      ],
    },
    ['order/tool', 'analyst/answer', 'writer/answer'],
  ],
  verify: [{ verify: [{ review: 'Is it kind?' }] }, ['answer', 'answer/review1', 'answer.2', 'answer.2/review1']],
  custom: [{ pipeline: 'custom', tools: ['lookup'] }, ['order', 'draft/answer', 'write/answer']],
};

const isOutcome = (entry: JournalEntry) => entry.type === 'reply' || entry.type === 'tool';

/** One task in a store of its own, with a count of the calls that reach the world. */
async function setUp(job: CodeJobConfig) {
  const directory = await mkdtemp(join(tmpdir(), 'millrace-crash-'));
  const simulator = await startSimulator({
    latencyMs: 0,
    record: true,
    script: ({ format, text }) =>
      format === 'review' && !text.includes('Be kinder.')
        ? { content: { problems: 'Be kinder.', approved: false } }
        : undefined,
  });
  const execute = vi.fn(() => '[source: returns.md#Window]\n30 days.');
  const policy = { timeoutSeconds: 30, maxResultChars: 8000, sideEffects: false, idempotent: true };
  const tools: Tool[] = [LOOKUP, DOCS].map((tool) => ({ ...tool, ...policy, execute }));
  const object = {
    providers: { main: { baseUrl: simulator.url } },
    models: { cheap: { model: 'small' }, strong: { model: 'large' }, local: { model: 'plain', toolCalls: false } },
  };
  const extraJobs = { job: { prompt: '{{text}}', model: 'cheap', output: LABEL, codeVersion: '1', ...job } };
  const settings = await loadSettings({ object, directory }, { env: {}, extraJobs, extraTools: ['lookup', 'docs'] });
  const engine = await openEngine({
    settings,
    env: {},
    store: directory,
    tools,
    code: new Map([['job', { version: '1', custom }]]),
  });
  const store = await openBackend({ directory });
  onTestFinished(async () => {
    await Promise.all([engine.close(), store.close(), simulator.close()]);
    await rm(directory, { recursive: true, force: true });
  });
  const rows = rowsOfScript([{ text: 'How long do returns take?' }]);
  await (await openBatch(engine, await engine.pin('job'), rows, { batch: TASK.batch })).fill();

  const stored = async () => (await store.get(TASK)) as StoredTask;
  const workerOn = (backend: Backend) =>
    new Worker({ records: new Records(backend), resources: engine.resources, concurrency: 1, emit: () => {} });
  return {
    stored,
    calls: () => simulator.calls.length + execute.mock.calls.length,
    async finish() {
      const worker = workerOn(store);
      const running = worker.run();
      await vi.waitFor(async () => expect((await stored()).state).toMatch(/succeeded|failed/), SOON);
      worker.stop();
      await running;
    },
    /** Works until the stored journal is longer than this, and then leaves the task to be found abandoned. */
    async dieAfter(entries: number) {
      const { backend, death } = mortal(store, entries);
      const worker = workerOn(backend);
      void worker.run();
      const name = await death;
      worker.stop();
      // A short lease in its name, which nobody renews, saves the test the wait for an ordinary one to run out.
      const hasty = await openBackend({ directory }, { leaseMs: 100 });
      await hasty.join(name, () => {});
      await vi.waitFor(async () => expect((await stored()).state).not.toBe('leased'), SOON);
      await hasty.close();
    },
  };
}

/**
 * A backend that falls silent after the write that takes the journal past so many entries. The number of writes would
 * not do, since it depends on timing. `death` gives the name of its worker.
 */
function mortal(real: Backend, entries: number): { backend: Backend; death: Promise<string> } {
  let isDead = false;
  let name = '';
  let die = (_name: string): void => {};
  const death = new Promise<string>((resolve) => {
    die = resolve;
  });
  const silence = () => new Promise<never>(() => {});
  const backend = new Proxy(real, {
    get(target, key: keyof Backend) {
      const member = target[key];
      if (typeof member !== 'function') return member;
      if (key === 'now') return () => target.now();
      return async (...args: unknown[]) => {
        if (isDead) return silence();
        if (key === 'join') name = String(args[0]);
        const outcome = await Reflect.apply(member, target, args);
        if (key === 'commit' && parseJournal((await real.get(TASK))?.journal ?? '').length > entries) {
          isDead = true;
          die(name);
        }
        return isDead ? silence() : outcome;
      };
    },
  });
  return { backend, death };
}

it.each(Object.keys(CASES))(
  '%s runs no finished step again, wherever it is killed',
  { timeout: 60_000 },
  async (name) => {
    const [job, steps] = CASES[name] as [CodeJobConfig, string[]];
    const outputs = new Set<string>();
    const boundaries = new Set<number>();
    // The write before a tool that only reads has no entry.
    for (let journaled = -1, isOver = false; !isOver; ) {
      const world = await setUp(job);
      await world.dieAfter(journaled);
      const atDeath = await world.stored();
      journaled = parseJournal(atDeath.journal).length;
      const finished = parseJournal(atDeath.journal).filter(isOutcome).length;
      const callsBefore = world.calls();
      isOver = atDeath.state === 'succeeded' || atDeath.state === 'failed';
      await world.finish();

      const { state, journal, result } = await world.stored();
      const entries = parseJournal(journal);
      const values = entries.flatMap((entry) => (entry.type === 'value' ? entry.step : []));
      expect(state, result ?? '').toBe('succeeded');
      expect(world.calls() - callsBefore).toBe(steps.length - finished);
      expect(entries.filter(isOutcome).map(({ step }) => step)).toEqual(steps);
      expect(values).toEqual([...new Set(values)]);
      outputs.add(JSON.stringify(JSON.parse(result ?? '').output));
      boundaries.add(finished);
    }
    expect([...boundaries]).toEqual(Array.from({ length: steps.length + 1 }, (_, count) => count));
    expect(outputs.size).toBe(1);
  },
);
