import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import type { Config, Result, Summary } from '../../src/index.js';
import { folded } from '../../src/learn/meaning.js';
import { seededRandom, shuffled } from '../../src/learn/random.js';
import type { Script } from '../../src/simulate/server.js';
import { guessAll } from '../../src/target/guess.js';
import { WHY } from '../../src/target/records.js';
import { backends } from '../support/redis.js';
import { collect, openScene, promptOf, type Scene, type SceneOptions } from '../support/scene.js';

type Row = { text: string };
type Job = NonNullable<Config['jobs']>[string];

const TOPICS = ['billing', 'shipping', 'login'];
const label = { type: 'string', enum: TOPICS };
const JOB = {
  prompt: '{{text}}',
  model: 'auto',
  output: { type: 'object', properties: { label }, required: ['label'] },
};
const target = 0.9;

const numberIn = (text: string): number => Number(/\d+/.exec(text)?.[0]);
const truthOf = (text: string): string => TOPICS[numberIn(text) % 3] ?? '';
/** With `tells`, the text names its topic. */
const tickets = (count: number, tells = true): Row[] =>
  Array.from({ length: count }, (_, n) => ({ text: `Ticket ${n} ${tells ? `about ${TOPICS[n % 3]}` : ''}`.trim() }));

/** The cheap model is wrong on one row in `wrongEvery`, and says so if it is asked. */
function models(wrongEvery = 5): Script {
  const answer = (model: string, text: string, states: boolean) => {
    const isWrong = model === 'small' && numberIn(text) % wrongEvery === 0;
    const stated = states && { chance_of_being_right: isWrong && wrongEvery > 1 ? 40 : 95 };
    return { label: isWrong ? TOPICS[Math.floor(numberIn(text) / 3) % 3] : truthOf(text), ...stated };
  };
  return (call) => {
    const states = call.sent.includes('chance_of_being_right');
    if (call.format !== 'pack') return { content: answer(call.model, promptOf(call), states) };
    const { items } = JSON.parse(String(call.body.messages.at(-1)?.content)) as { items: Record<string, string>[] };
    return {
      content: { items: items.map(({ id, prompt = '' }) => ({ id, output: answer(call.model, prompt, states) })) },
    };
  };
}

const open = (job: Partial<Job> = {}, options: SceneOptions = {}) =>
  openScene({ script: models(), ...options, config: { jobs: { sort: { ...JOB, ...job } }, ...options.config } });

const askedOf = ({ simulator }: Scene, model: string): string[] =>
  simulator.calls.filter((call) => call.model === model).map(promptOf);

function expectTarget(results: Result<Row>[], summary: Summary): void {
  const agreeing = results.filter(({ input, output }) => Object(output).label === truthOf(input.text));
  expect(summary).toMatchObject({ state: 'finished', target: { wanted: target, fields: ['label'] } });
  expect(summary.target?.lowerBound).toBeGreaterThanOrEqual(target);
  expect(agreeing.length / results.length).toBeGreaterThanOrEqual(summary.target?.lowerBound ?? 2);
  expect(results.reduce((sum, { costUsd }) => sum + (costUsd ?? 0), 0)).toBeCloseTo(summary.costUsd ?? 0, 8);
}

async function runAll(scene: Scene, rows: Row[], options = {}) {
  const mill = await scene.open();
  const results = await collect(mill.map('sort', rows, { batch: 'b', target, ...options }));
  return { mill, results, summary: await mill.status('b') };
}

test('the command learns from the text, says who answered, and saves a router that later runs use', async () => {
  const scene = await open();
  scene.write('in.jsonl', tickets(500));
  const { value, stderr } = await scene.json('run in.jsonl --out out.jsonl --target 0.9 --save-router --batch b');
  const results = scene.results() as unknown as Result<Row>[];
  expectTarget(results, value);
  const strong = askedOf(scene, 'large');
  expect(strong.length).toBeLessThan(200);
  expect(results.flatMap(({ route, input }) => (route?.model === 'strong' ? input.text : [])).sort()).toEqual(
    strong.sort(),
  );
  expect(value.localTasks).toBe(500 - strong.length);
  expect(value.target?.saved).toBeGreaterThan(0.55);
  expect(stderr).toMatch(
    /Target of 0.9: at least 9[\d.]+% of the answers agree with the strong model on label.* It saved/,
  );

  expect(JSON.parse(scene.read('sort.router.json'))).toMatchObject({ format: 1, target });
  const mill = await scene.open();
  expect(await mill.run('sort', { text: 'Ticket 901 about shipping' })).toMatchObject({
    output: { label: 'shipping' },
  });
  expect(askedOf(scene, 'large')).toHaveLength(strong.length);
  expect((await scene.cli('clean b')).code).toBe(0);
});

test('the same rows in another order get the same answers, with packs, embeddings and a stated confidence', async () => {
  const rows = tickets(400, false);
  const byText = async (given: Row[]) => {
    const scene = await open({ pack: 20 });
    scene.configure({
      models: {
        cheap: { provider: 'main', model: 'small', price: { input: 1, output: 2 } },
        strong: { provider: 'main', model: 'large', price: { input: 10, output: 20 } },
        vectors: { provider: 'main', model: 'tiny', api: 'embeddings', price: { input: 0.01, output: 0 } },
      },
    });
    const { results, summary } = await runAll(scene, given);
    expectTarget(results, summary);
    expect(summary.models.find(({ model }) => model === 'tiny')?.costUsd).toBeGreaterThan(0);
    expect(scene.simulator.calls.length).toBeLessThan(100);
    expect(results.filter(({ route }) => route?.model === 'cheap' && route.confidence === 0.95).length).toBeGreaterThan(
      150,
    );
    return Object.fromEntries(results.map(({ input, output, route }) => [input.text, [output, route?.model]]));
  };
  expect(await byText(shuffled(rows, seededRandom(1)))).toEqual(await byText(rows));
});

test('where nothing cheap works, only the sample goes to the cheap model, and no router is saved', async () => {
  const scene = await open({}, { script: models(1) });
  const { mill, results, summary } = await runAll(scene, tickets(400, false));
  expectTarget(results, summary);
  expect(askedOf(scene, 'small')).toHaveLength(100);
  expect(await mill.saveRouter('b')).toBeNull();
  expect(existsSync(scene.path('sort.router.json'))).toBe(false);
});

test.each(backends.slice(-1))(
  'on %s, two workers finish what was submitted, through a cancel and a retry',
  async (backend) => {
    const scene = await open({}, { backend });
    const [mill, other] = [await scene.open(), await scene.open()];
    const submitted = await mill.submit('sort', tickets(400), { batch: 'b', target });
    expect(submitted).toMatchObject({ state: 'running', target: { lowerBound: null } });
    expect(submitted.waitingFor.map(({ limit }) => limit)).toEqual(['worker', 'target']);
    await mill.cancel('b');
    expect(await mill.retry('b', { cancelled: true })).toBe(400);
    await Promise.all([mill.work({ batch: 'b' }), other.work({ batch: 'b' })]);
    expectTarget(await collect(mill.results<Row>('b')), await mill.status('b'));
    const strong = askedOf(scene, 'large');
    expect(strong.length).toBeLessThan(200);
    expect(new Set(strong).size).toBe(strong.length);
  },
);

test('a budget stops it, and rows that wait for a round hold none of the money', async () => {
  const scene = await open({ maxOutputTokens: 50 });
  const rows = tickets(400, false);
  const stopped = await runAll(scene, rows, { budgetUsd: 0.03 });
  expect(stopped.summary).toMatchObject({ state: 'stopped', stoppedByBudget: 'batch' });
  expect(stopped.summary.costUsd).toBeLessThanOrEqual(0.03);
  // Too little for every waiting row to keep the worst case of a further call.
  const { results, summary } = await runAll(scene, rows, { budgetUsd: 0.19 });
  expectTarget(results, summary);
  expect(new Set(askedOf(scene, 'large')).size).toBe(askedOf(scene, 'large').length);
});

test('every call can go through the Batch API', async () => {
  const scene = await open({}, { batchTurnaroundMs: 0 });
  scene.configure({
    providers: { main: { baseUrl: scene.simulator.url, apiKeyEnv: 'SCENE_KEY', batchPollSeconds: 0.05 } },
  });
  const { results, summary } = await runAll(scene, tickets(300), { batchApi: true });
  expectTarget(results, summary);
  expect(summary.localTasks).toBeGreaterThan(100);
  expect(summary.batchApi.calls).toBe(scene.simulator.calls.length);
});

test('vectors tell the answer where the words do not', async () => {
  const random = seededRandom(1);
  const cases = Array.from({ length: 200 }, (_, n) => ({
    text: '',
    vector: folded(Float32Array.from({ length: 600 }, (_, at) => random() + (at % 4 === n % 4 ? 0.3 : 0))),
    strong: n < 90 ? { key: String(n % 4) } : undefined,
  }));
  const guesses = await guessAll(cases, true, () => undefined);
  expect(cases.filter((each, n) => guesses.get(each)?.best.key !== String(n % 4)).length).toBe(0);
});

test('duplicates are asked once, rules and checks come first, and a retried row goes to the strong model', async () => {
  let isBroken = true;
  const job = {
    rules: [{ when: { keywords: ['urgent'] }, model: 'cheap' }],
    verify: [{ when: { keywords: ['299', '296', '293'] }, field: 'label', equals: 'billing', onFail: 'fail' }],
  } as Partial<Job>;
  const script: Script = (call) =>
    isBroken && numberIn(promptOf(call)) % 10 === 7 ? { refusal: 'No.' } : models()(call);
  const scene = await open(job, { script });
  const rows = [...tickets(300), ...tickets(200), { text: 'Ticket 1 is urgent' }, { text: '' }];
  const { mill, results } = await runAll(scene, rows);
  const answered = askedOf(scene, 'large').filter((text) => numberIn(text) % 10 !== 7 && numberIn(text) < 290);
  expect(new Set(answered).size).toBe(answered.length);
  expect(results.slice(-2)).toMatchObject([
    { route: { reason: 'rule 1 matched' } },
    { error: { code: 'empty_prompt' } },
  ]);
  expect([293, 296, 299].map((n) => results[n]?.status)).toEqual(['failed', 'failed', 'failed']);

  const refused = results.filter(({ error }) => error?.code === 'refused');
  expect(refused.length).toBeGreaterThan(5);
  isBroken = false;
  await mill.retry('b', { code: 'refused' });
  await mill.work({ batch: 'b' });
  const later = await collect(mill.results('b'));
  expect(new Set(refused.map(({ row }) => later[row - 1]?.route?.model))).toEqual(new Set(['strong']));
});

test('the bound is a share of the answers, so rows that fail after the check lower it until they are retried', async () => {
  let isBroken = true;
  // The odd rows cannot be guessed, so most are beyond the cut.
  const rows = tickets(300).map(({ text }, n) => ({ text: n % 2 ? `Ticket ${n}` : text }));
  const healthy = await runAll(await open({}, { script: models(1) }), rows);
  const late = healthy.results.filter(({ route }) => route?.reason === WHY.beyond).map(({ input }) => input.text);
  const script: Script = (call) => (isBroken && late.includes(promptOf(call)) ? { refusal: 'No.' } : models(1)(call));
  const scene = await open({}, { script });
  const { mill, summary } = await runAll(scene, rows);
  const differing = 300 * (1 - (healthy.summary.target?.lowerBound ?? 1));
  expect(Math.min(differing, late.length)).toBeGreaterThan(10);
  expect(summary.tasks.failed).toBe(late.length);
  expect(summary.target?.lowerBound).toBeCloseTo(1 - differing / summary.tasks.succeeded, 9);
  expect((await scene.cli('status b')).stdout).toContain('under the target because rows failed');

  isBroken = false;
  await mill.retry('b');
  await mill.work({ batch: 'b' });
  expect((await mill.status('b')).target?.lowerBound).toBe(healthy.summary.target?.lowerBound);
});

test('with --limit the first rows make a batch of their own, and the full run starts afresh', async () => {
  const scene = await open();
  scene.write('in.jsonl', tickets(30));
  const first = await scene.json('run in.jsonl --out out.jsonl --target 0.9 --limit 10');
  expect(first.value).toMatchObject({ tasks: { total: 10, succeeded: 10 }, target: { lowerBound: 1 } });
  expect(first.stderr).toContain('met by asking the strong model');
  const { value } = await scene.json('submit in.jsonl --target 0.9');
  expect(value.batch).not.toBe(first.value.batch);
  expect(value).toMatchObject({ tasks: { pending: 30 }, target: { lowerBound: null } });
});

test('after a retry under a changed job, the rest goes to the strong model', async () => {
  const scene = await open({ maxOutputTokens: 50 });
  await (await runAll(scene, tickets(200), { budgetUsd: 0.02 })).mill.close();
  scene.configure({ jobs: { sort: { ...JOB, system: 'Think again.' } } });
  const mill = await scene.open();
  await mill.retry('b');
  await collect(mill.map('sort', tickets(200), { batch: 'b', target, budgetUsd: 10 }));
  expect(await mill.status('b')).toMatchObject({ tasks: { succeeded: 200 }, localTasks: 0, target: { lowerBound: 1 } });
});

test.each<[Partial<Job>, object, string]>([
  [{ output: undefined }, {}, 'its output is free text'],
  [{ output: { type: 'object', properties: { note: { type: 'string' } } } }, {}, 'its output is free text'],
  [{ tools: ['refund'] }, {}, "the tool 'refund' has side effects"],
  [{ model: 'cheap' }, {}, 'it names its model'],
  [{}, { target: 95 }, 'expected a share from 0.5 to under 1'],
])('%j with %j is refused before any call', async (job, options, message) => {
  const refund = {
    type: 'http',
    description: 'Refunds.',
    method: 'POST',
    url: 'https://shop.example/refunds',
  } as const;
  const scene = await open({}, { config: { tools: { refund }, jobs: { sort: { ...JOB, ...job } } } });
  await expect(runAll(scene, tickets(10), options)).rejects.toThrow(message);
  expect(scene.simulator.calls).toEqual([]);
});
