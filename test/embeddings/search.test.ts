import { rmSync } from 'node:fs';
import { DatabaseSync } from '@photostructure/sqlite';
import { describe, expect, test } from 'vitest';
import { openEngine } from '../../src/app/open.js';
import type { JobConfig } from '../../src/config/load.js';
import { loadSettings } from '../../src/config/load.js';
import { vectorTable } from '../../src/embeddings/stored.js';
import { encodeVector } from '../../src/util/vector.js';
import { backends } from '../support/redis.js';
import { latch, until } from '../support/scene.js';
import { openEmbeddingScene, TOKENS_A_TEXT, vectorOf } from './provider.js';

const RUN = 'run in.jsonl --out out.jsonl';
const KB = { type: 'docs', folder: 'kb', embeddings: 'vectors' } as const;
const SEARCH = {
  stages: [
    { name: 'found', tool: 'kb', arguments: { query: '{{text}}' } },
    { name: 'reply', prompt: 'Hello' },
  ],
  answer: 'found',
  model: 'cheap',
};
const PAGES = {
  returns: 'A refund takes five days.',
  delivery: 'The courier rings twice.',
  parts: 'Part ZX4471 fits every kettle.',
};

async function openSearch({
  backend = 'embedded' as 'embedded' | 'redis',
  branches = 8,
  job = SEARCH as JobConfig,
} = {}) {
  const scene = await openEmbeddingScene({ backend, config: { tools: { kb: KB }, jobs: { ask: job } } });
  for (const [name, text] of Object.entries(PAGES)) scene.write(`kb/${name}.md`, `# Policy\n\n${text}`);
  const sections = Array.from({ length: branches }, (_, n) => `# Branch ${n}\n\nCome back to branch ${n} at dawn.`);
  scene.write('kb/branches.md', sections.join('\n\n'));
  let asked = 0;
  return {
    ...scene,
    passages: branches + 3,
    /** Those that were paid for, each of which starts with a heading. */
    embedded: () => scene.server.embedded().filter((text) => text.includes('\n')),
    async ask(texts: string[], flags = '') {
      scene.write(
        'in.jsonl',
        texts.map((text) => ({ text, asked: asked++ })),
      );
      const outcome = await scene.json(RUN + flags);
      return { ...outcome, found: scene.results().map(({ output }) => String(output).match(/\w+(?=\.md#)/g) ?? []) };
    },
    async stored(): Promise<number> {
      const settings = await loadSettings({ file: scene.path('millrace.yaml') }, { env: scene.env });
      const engine = await openEngine({ settings, env: scene.env });
      return engine.records
        .keys(vectorTable)
        .then(({ length }) => length)
        .finally(() => engine.close());
    },
  };
}

describe.each(backends)('on the %s store', (backend) => {
  test('finds by meaning and by words, and embeds only what has changed', async () => {
    const scene = await openSearch({ backend });
    const first = await scene.ask(['Can I have my money back?', 'ZX4471']);
    // Eight branches have the word 'back'.
    expect(first.found[0]?.slice(0, 4)).toContain('returns');
    expect(first.found[1]?.slice(0, 4)).toContain('parts');
    expect(scene.embedded()).toHaveLength(scene.passages);
    expect(first.value.costUsd).toBeCloseTo(((scene.passages + 2) * TOKENS_A_TEXT) / 1e6 + 2 * 0.00012, 9);

    scene.write('kb/delivery.md', '# Policy\n\nReset your password online.');
    scene.write('kb/moved.md', scene.read('kb/returns.md'));
    for (const name of ['returns', 'parts']) rmSync(scene.path(`kb/${name}.md`));
    expect((await scene.ask(['I am locked out'])).found[0]?.[0]).toBe('delivery');
    expect(scene.embedded().slice(scene.passages)).toEqual(['Policy\nReset your password online.']);
    expect(await scene.stored()).toBe(scene.passages - 1);
  });
});

test('workers that start together embed each passage once, many to a call', async () => {
  const scene = await openSearch({ backend: backends.at(-1), branches: 400 });
  scene.write(
    'in.jsonl',
    Array.from({ length: 12 }, (_, n) => ({ text: `parcel ${n}` })),
  );
  await scene.cli('submit in.jsonl --batch b');
  // No passage is answered until both workers have searched.
  const queries = () => scene.server.calls.flatMap(({ input }) => input).filter((text) => !text.includes('\n'));
  scene.server.before = async ({ input }) =>
    void (input[0]?.includes('\n') && (await until(() => queries().length === 12)));
  for (const _ of [1, 2]) scene.start('worker --concurrency 2');
  await until(async () => (await scene.json('status b')).value.tasks.succeeded === 12);
  expect(scene.embedded()).toHaveLength(scene.passages);
  expect(scene.server.calls.filter(({ input }) => input[0]?.includes('\n'))).toHaveLength(5);
});

test('after a kill, only the calls that were in flight are made again', async () => {
  const scene = await openSearch({ branches: 600 });
  const never = latch();
  let calls = 0;
  scene.server.before = ({ input }) => (input.length > 1 && ++calls > 2 ? never.opened : undefined);
  scene.write('in.jsonl', [{ text: 'my parcel' }]);
  const run = scene.start(RUN);
  // Four go out at once. One that had yet to arrive at the kill would be answered, and count as paid for.
  await until(async () => calls === 2 + 4 && (await scene.stored()) === 2 * 96);
  await run.signal('SIGKILL');
  scene.server.before = () => undefined;
  expect((await scene.cli(RUN)).code).toBe(0);
  expect(scene.embedded()).toHaveLength(scene.passages);
  const database = new DatabaseSync(scene.path('.millrace/millrace.db'), { readOnly: true });
  const journalBytes = Number(database.prepare('select length(journal) + part_bytes as n from tasks').get()?.n);
  database.close();
  // It has neither their texts nor their vectors, which would be 100 KB.
  expect(journalBytes).toBeLessThan(12_000);
});

test('another model embeds all again, and `clean` drops the vectors of a tool that has gone', async () => {
  const scene = await openSearch();
  await scene.ask(['parcel']);
  scene.configure({}, { dimensions: 8 });
  expect((await scene.ask(['parcel'])).found[0]?.[0]).toBe('delivery');
  expect(scene.embedded()).toHaveLength(2 * scene.passages);
  await scene.cli('clean --older-than 0');
  expect(await scene.stored()).toBe(scene.passages);
  scene.configure({ tools: {}, jobs: {} });
  await scene.cli('clean');
  expect(await scene.stored()).toBe(scene.passages);
  await scene.cli('clean --older-than 0');
  expect(await scene.stored()).toBe(0);
});

test('a refused call is divided, and a refused passage is still found by its words', async () => {
  const scene = await openSearch();
  scene.server.before = ({ input }) =>
    (input.length > 4 || input.join().includes('fits every')) && {
      message: 'Not this.',
      type: 'invalid_request_error',
    };
  const { found, stderr } = await scene.ask(['ZX4471']);
  expect(found[0]).toContain('parts');
  expect(stderr).toContain('The passage parts.md#Policy is found by its words alone.');
  expect(scene.embedded()).toHaveLength(scene.passages - 1);
});

test('a reply with too few vectors is booked and divided, and a passage with a bad vector is found by its words', async () => {
  const scene = await openSearch();
  const bad = encodeVector(vectorOf(`Policy\n${PAGES.parts}`));
  scene.server.data = (data) =>
    data.slice(0, 4).map((item) => (item.embedding === bad ? { ...item, embedding: [0, 0] } : item));
  const { found, stderr } = await scene.ask(['ZX4471']);
  expect(found[0]).toContain('parts');
  expect(stderr).toContain('The passage parts.md#Policy is found by its words alone.');
  expect(await scene.stored()).toBe(scene.passages);
  expect(scene.results()[0]?.usage.inputTokens).toBeGreaterThan(scene.server.embedded().length * TOKENS_A_TEXT);
});

test("passages count against the batch's budget and not a task's, and never wait for the Batch API", async () => {
  const scene = await openSearch({ branches: 300, job: { ...SEARCH, budgetUsd: 0.0025 } });
  expect((await scene.ask(['parcel'], ' --budget 0.001')).value.tasks.succeeded).toBe(0);
  expect(scene.embedded().length * TOKENS_A_TEXT).toBeLessThan(1000);
  const { found, value } = await scene.ask(['parcel', 'refund'], ' --batch-api --concurrency 1');
  expect(found.map(([first]) => first)).toEqual(['delivery', 'returns']);
  expect(value.costUsd).toBeGreaterThan(0.003);
});

test('what a job redacts reaches no embedding model, even where the query is cut', async () => {
  const job: JobConfig = {
    prompt: '{{text}}',
    model: 'cheap',
    pipeline: 'rag',
    tools: ['kb'],
    retrieval: { rewrite: false },
    redact: { hide: ['email'] },
  };
  const scene = await openSearch({ job });
  scene.write('kb/staff.md', '# Staff\n\nWrite to quentin@shop.example.');
  await scene.ask([0, 485, 1485].map((place) => `${'.'.repeat(place)} marjorie.lee@home.example wants a refund`));
  const sent = scene.server.embedded();
  expect(sent).toHaveLength(scene.passages + 1 + 3);
  expect(sent.join()).not.toMatch(/marjorie|quentin/);
});
