import { readFileSync } from 'node:fs';
import { DatabaseSync } from '@photostructure/sqlite';
import { parquetMetadata, parquetReadObjects } from 'hyparquet';
import { expect, test } from 'vitest';
import { loadSettings } from '../../src/config/load.js';
import { pinJob } from '../../src/config/pin.js';
import type { JsonObject } from '../../src/core/json.js';
import { defineJob } from '../../src/index.js';
import { readEmbeddings } from '../../src/provider/reply/embeddings.js';
import { encodeVector, numbersOf } from '../../src/util/vector.js';
import { collect, openScene, rows } from '../support/scene.js';
import { openEmbeddingScene, TOKENS_A_TEXT, vectorOf } from './provider.js';

const EMBED = { prompt: '{{text}}', pipeline: 'embed' } as const;
const VECTORS = { model: 'text-embedding-3-small', api: 'embeddings' } as const;
const config = { jobs: { index: EMBED } };
const asFloats = (output: unknown) => (output as number[]).map(Math.fround);

function timesStored(scene: { path(name: string): string }, vector: unknown): number {
  const database = new DatabaseSync(scene.path('.millrace/millrace.db'), { readOnly: true });
  const texts = JSON.stringify(
    ['tasks', 'journal_parts', 'entries'].map((table) => database.prepare(`select * from ${table}`).all()),
  );
  database.close();
  return texts.split(encodeVector(vector as number[])).length - 1;
}

test('each row gets its own vector, which is stored once and written exactly', async () => {
  const scene = await openEmbeddingScene({ config });
  const input = rows(20);
  scene.write('in.jsonl', [...input, { id: 'blank', text: ' ' }]);
  expect((await scene.json('run in.jsonl --batch b --out out.jsonl')).value.costUsd).toBe(0.0002);
  const vectors = input.map(({ text }) => vectorOf(text));
  const results = scene.results();
  expect(results.pop()?.error?.code).toBe('empty_prompt');
  expect(results.map(({ output }) => asFloats(output))).toEqual(vectors);
  expect(vectors.map((vector) => timesStored(scene, vector))).toEqual(vectors.map(() => 1));

  await Promise.all(['parquet', 'csv'].map((format) => scene.cli(`results b --out out.${format}`)));
  const file = new Uint8Array(readFileSync(scene.path('out.parquet'))).buffer;
  expect(parquetMetadata(file).schema.find(({ name }) => name === 'element')?.type).toBe('FLOAT');
  expect((await parquetReadObjects({ file })).map(({ output }) => output ?? null)).toEqual([...vectors, null]);
  expect(scene.read('out.csv')).toContain(`"${JSON.stringify(results[0]?.output)}"`);
});

test('the cache gives a vector for as long as the batch that holds it is kept', async () => {
  const scene = await openEmbeddingScene({ config });
  const run = async (batch: string, text: string) => {
    scene.write('in.jsonl', [{ text }, { text }]);
    await scene.cli(`run in.jsonl --batch ${batch} --out out.jsonl`);
    expect(scene.results().map(({ output }) => asFloats(output))).toEqual([vectorOf(text), vectorOf(text)]);
  };
  await run('a', 'one');
  await run('b', 'one');
  expect(scene.server.embedded()).toEqual(['one']);
  await scene.cli('clean a');
  await run('a', 'two');
  await run('c', 'one');
  expect(scene.server.embedded()).toEqual(['one', 'two', 'one']);
});

test('a config with only an embedding model is priced, estimated, simulated and sent through the Batch API', async () => {
  const scene = await openScene();
  scene.configure({
    ...config,
    providers: {
      main: { baseUrl: scene.simulator.url, apiKeyEnv: 'SCENE_KEY', batchApi: true, batchPollSeconds: 0.05 },
    },
    models: { vectors: { ...VECTORS, dimensions: 24, price: { input: 1, output: 0 } } },
  });
  scene.write('in.jsonl', rows(5, 'a row of thirty bytes, row n'));
  const [estimate, simulated] = await Promise.all([
    scene.json<{ routed: JsonObject }>('estimate in.jsonl'),
    scene.json('run in.jsonl --simulate --out simulated.jsonl'),
  ]);
  expect(estimate.value.routed).toMatchObject({
    inputTokens: { low: 30, high: 50 },
    outputTokens: { low: 0, high: 0 },
  });
  const batched = await scene.json('run in.jsonl --batch-api --out out.jsonl');
  expect(batched.value.costUsd).toBe((simulated.value.costUsd ?? 0) / 2);
  const outputs = scene.results().map(({ output }) => output);
  expect(outputs).toEqual(scene.results('simulated.jsonl').map(({ output }) => output));
  expect(outputs[0]).toHaveLength(24);
  expect(timesStored(scene, outputs[0])).toBe(1);
});

test('rows share calls as far as the server allows, and what the job hides is in none of them', async () => {
  const scene = await openEmbeddingScene({ config: { jobs: { index: { ...EMBED, redact: { hide: ['email'] } } } } });
  scene.server.before = ({ input }) => input.length > 100 && { message: 'At most 100 requests can be in one batch.' };
  scene.write('in.jsonl', rows(300, 'ann@home.example'));
  await scene.cli('run in.jsonl --out out.jsonl');
  const sent = rows(300, '[EMAIL_1]').map(({ text }) => text);
  expect(scene.results().map(({ output }) => asFloats(output))).toEqual(sent.map((text) => vectorOf(text)));
  expect(scene.server.embedded().sort()).toEqual(sent.sort());
  expect(scene.server.calls.length).toBeLessThan(30);
});

test('a vector of another length than `dimensions` is no success', async () => {
  const scene = await openEmbeddingScene({ config });
  scene.configure({}, { dimensions: 8 });
  scene.server.data = (data) => data.map(({ index }) => ({ index, embedding: [1, 2, 3] }));
  scene.write('in.jsonl', rows(1));
  await scene.cli('run in.jsonl --out out.jsonl');
  expect(scene.results()[0]?.error?.message).toContain('gave a vector of 3 numbers, and not 8');
});

test('a text that the server cut down to its context gets no vector, and the rest of its call do', async () => {
  const scene = await openEmbeddingScene({ config });
  scene.server.tokensIn = (text) => Math.min(512, Math.ceil(text.length / 4));
  scene.write('in.jsonl', [...rows(3), { text: 'The pump ran warm. '.repeat(1000) }]);
  await scene.cli('run in.jsonl --out out.jsonl');
  const ends = scene.results().map(({ status, error }) => error?.code ?? status);
  expect(ends).toEqual(['succeeded', 'succeeded', 'succeeded', 'context_length']);
});

test('a reply with too few vectors or a bad one is booked, and only the row at fault fails, until it is retried', async () => {
  const scene = await openEmbeddingScene({ config });
  const input = rows(8);
  const bad = encodeVector(vectorOf(input[2]?.text ?? ''));
  scene.server.data = (data) =>
    data.slice(0, 4).map((item) => (item.embedding === bad ? { ...item, embedding: [1, null] } : item));
  scene.write('in.jsonl', input);
  const { value } = await scene.json('run in.jsonl --batch b --out out.jsonl');
  expect(scene.results().map(({ output, error }) => error?.code ?? asFloats(output))).toEqual(
    input.map(({ text }, index) => (index === 2 ? 'invalid_output' : vectorOf(text))),
  );
  expect(value.costUsd).toBeCloseTo((scene.server.embedded().length * TOKENS_A_TEXT) / 1e6, 9);

  scene.server.data = (data) => data;
  await scene.cli('retry b');
  await scene.cli('run in.jsonl --batch b --out out.jsonl');
  expect(scene.results().map(({ output }) => asFloats(output))).toEqual(input.map(({ text }) => vectorOf(text)));
});

test("a batch's vectors are of one length, whichever call or cache they come from", async () => {
  const scene = await openEmbeddingScene({ config });
  scene.write('in.jsonl', rows(1));
  await scene.cli('run in.jsonl --out out.jsonl');
  scene.server.data = (data) => data.map(({ index }) => ({ index, embedding: [1, 2, 3] }));
  scene.write('in.jsonl', rows(3));
  await scene.cli('run in.jsonl --out out.jsonl');
  const results = scene.results();
  expect(new Set(results.flatMap(({ output }) => (output ? asFloats(output).length : []))).size).toBe(1);
  expect(results.find(({ error }) => error)?.error?.message).toContain("and the batch's others have");

  await scene.cli('run in.jsonl --batch new --fresh --out out.jsonl');
  expect(scene.results().map(({ output }) => output)).toEqual(results.map(() => [1, 2, 3]));
});

test('the library gives numbers, for a batch and for a live task, and `inspect` shows no encoding', async () => {
  const scene = await openEmbeddingScene({});
  const index = defineJob({ name: 'index', prompt: ({ text }) => `${text}`, pipeline: 'embed' });
  const mill = await scene.open({ jobs: [index] });
  const [mapped] = await collect(mill.map(index, [{ text: 'one' }]));
  const live = await mill.run(index, { text: 'two' });
  expect([mapped, live].map((result) => result?.output?.map(Math.fround))).toEqual([vectorOf('one'), vectorOf('two')]);
  expect((await mill.inspect(live.id)).steps).toMatchObject([{ reply: { content: '(a vector of 32 numbers)' } }]);
});

const ONE = encodeVector([1, 2]);
test.each<[string, JsonObject[], boolean]>([
  ['numbers with no index', [{ embedding: [1, 2] }, { embedding: [3, 4] }], true],
  [
    'any order',
    [
      { index: 1, embedding: [3, 4] },
      { index: 0, embedding: ONE },
    ],
    true,
  ],
  ['too few', [{ embedding: ONE }], false],
  [
    'an index twice',
    [
      { index: 0, embedding: ONE },
      { index: 0, embedding: ONE },
    ],
    false,
  ],
  ['two lengths', [{ embedding: ONE }, { embedding: [1] }], false],
  ['a null', [{ embedding: ONE }, { embedding: [1, null] }], false],
  ['zeros', [{ embedding: ONE }, { embedding: [0, 0] }], false],
  ['NaN', [{ embedding: ONE }, { embedding: encodeVector([1, Number.NaN]) }], false],
  ['words', [{ embedding: ONE }, { embedding: 'not a vector' }], false],
])('a reply with %s', (_, data, isRead) => {
  expect(readEmbeddings({ data }, 2)?.message.content).toBe(isRead ? `${ONE}\n${encodeVector([3, 4])}` : null);
});

test.each<JsonObject>([{}, { data: [] }, { data: [{ embedding: [[1, 2]] }] }])(
  '%j is no list of embeddings',
  (body) => {
    expect(readEmbeddings(body, 1)).toBeUndefined();
  },
);

test('any 32-bit float comes back from its digits', () => {
  const values = Float32Array.from({ length: 20_000 }, (_, n) => Math.sin(n) * 10 ** ((n % 76) - 40));
  expect(asFloats(numbersOf(encodeVector(values)))).toEqual([...values]);
});

const pin = async (object: object) => pinJob(await loadSettings({ object, directory: '.' }, { env: {} }), 'j');
const CHAT = { model: 'gpt-4o-mini' };

test("a model's id is enough, and its price comes from the table", async () => {
  const { models } = await pin({ jobs: { j: { ...EMBED, model: VECTORS.model } } });
  expect(models[VECTORS.model]).toMatchObject({ api: 'embeddings', price: { input: 0.02, output: 0 } });
});

test.each<[object, object, string]>([
  [{ models: { c: CHAT, v: VECTORS } }, { ...EMBED, model: 'c' }, "and 'c' is not one. Choose from: v."],
  [{ models: { c: CHAT } }, EMBED, 'needs a model with api: embeddings. Add one under models.'],
  [{ models: { v: VECTORS, w: VECTORS } }, EMBED, 'Choose from: v, w.'],
  [{ models: { v: VECTORS } }, { ...EMBED, system: 'Be brief.' }, 'has no use with pipeline: embed'],
  [{ models: { v: VECTORS } }, { prompt: '{{text}}' }, 'or set pipeline: embed'],
  [{ models: { c: CHAT, v: VECTORS } }, { prompt: '{{text}}', model: 'v' }, 'or set pipeline: embed'],
  [{ models: { c: { ...CHAT, dimensions: 8 } } }, { prompt: '{{text}}' }, 'is the length of a vector'],
  [
    { models: { c: CHAT }, tools: { kb: { type: 'docs', folder: '.', embeddings: 'c' } } },
    { prompt: '{{text}}' },
    "'c' is not one",
  ],
])('a config is refused with the way out: %#', async (rest, j, message) => {
  await expect(pin({ ...rest, jobs: { j } })).rejects.toThrow(message);
});
