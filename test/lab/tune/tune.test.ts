import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import type { Comparison } from '../../../src/lab/compare/compare.js';
import type { Tuning } from '../../../src/lab/tune/outcome.js';
import { confidenceOf } from '../../../src/provider/reply/confidence.js';
import type { Script } from '../../../src/simulate/server.js';
import { latch, openScene, promptOf, until } from '../../support/scene.js';

const OUTPUT = {
  type: 'object',
  properties: { team: { type: 'string', enum: ['cards', 'loans'] } },
  required: ['team'],
};
const JOB = { prompt: '{{text}}', output: OUTPUT };
const USAGE = { inputTokens: 100, outputTokens: 10 };

const teamOf = (n: number) => (n % 2 ? 'cards' : 'loans');
const otherTeam = (n: number) => teamOf(n + 1);
const numberIn = (call: Parameters<Script>[0]) => Number(promptOf(call).match(/\d+/)[0]);
const range = (from: number, count: number) => Array.from({ length: count }, (_, index) => from + index);
const telling = (n: number) => ({
  text: `${n}: about my ${n % 2 ? 'debit card' : 'mortgage'}`,
  gold: teamOf(n).toUpperCase(),
});
/** Nothing in the text tells the team or the difficulty: both follow from the row's place. */
const scrambled = (n: number) => Math.floor(Math.abs(Math.sin(n) * 1e6));
const mute = (n: number) => ({ text: `Ticket ${n}` });

test('gold labels teach a classifier that answers with no call, until the job changes', async () => {
  const script: Script = (call) =>
    call.format === 'route' ? undefined : { content: { team: teamOf(numberIn(call)) }, usage: USAGE };
  const scene = await openScene({ config: { jobs: { sort: { ...JOB, audit: 0 } } }, script });
  scene.write('taught.jsonl', [...range(1, 400).map(telling), { text: '0: other', gold: 'savings' }]);
  const tuned = await scene.json<Tuning>('tune taught.jsonl --gold gold --sample 150 --report report.html');
  expect(tuned.stderr).toMatch(/Putting 150 rows through both models, for about \$/);
  expect(tuned.value).toMatchObject({ saves: true, measure: 'accuracy', badGold: [{ value: 'savings', rows: 1 }] });
  expect(new Set(scene.prompts()).size).toBe(150);
  expect(scene.read('report.html')).toContain('<svg');

  const calls = scene.simulator.calls.length;
  await scene.cli('tune taught.jsonl --gold gold --sample 150');
  expect(scene.simulator.calls).toHaveLength(calls);

  scene.write('in.jsonl', range(1001, 50).map(telling));
  const { value: summary } = await scene.json('run in.jsonl --out out.jsonl');
  expect(scene.results().map(({ output }) => output)).toEqual(range(1001, 50).map((n) => ({ team: teamOf(n) })));
  expect(summary.localTasks).toBeGreaterThan(40);
  expect(scene.simulator.calls).toHaveLength(calls + 50 - summary.localTasks);
  expect(summary.savingUsd).toBeCloseTo(50 * 0.0012 - summary.costUsd, 8);

  scene.configure({ jobs: { sort: { ...JOB, system: 'Be quick.' } } });
  const stale = await scene.json('run in.jsonl --out out.jsonl');
  expect(stale.stderr).toContain('sort.router.json is not used');
  expect(stale.value.localTasks).toBe(0);
});

test('a model that refuses log-probabilities states its confidence, and the audit notices when that stops holding', async () => {
  let hasDrifted = false;
  const script: Script = (call) => {
    if ('logprobs' in call.body)
      return {
        status: 400,
        body: { error: { message: "Unsupported parameter: 'logprobs'.", code: 'unsupported_parameter' } },
      };
    const n = scrambled(numberIn(call));
    if (call.model === 'large') return { content: { team: teamOf(n) }, usage: USAGE };
    const isHard = n % 3 === 0;
    return {
      content: { team: isHard || hasDrifted ? otherTeam(n) : teamOf(n), chance_of_being_right: isHard ? 55 : 95 },
      usage: USAGE,
    };
  };
  const scene = await openScene({ config: { jobs: { sort: { ...JOB, audit: 0.5 } } }, script });
  scene.write('taught.jsonl', range(1, 300).map(mute));
  expect((await scene.json<Tuning>('tune taught.jsonl')).value).toMatchObject({ saves: true, signal: 'stated' });

  const fresh = range(1001, 120);
  scene.write('in.jsonl', fresh.map(mute));
  const healthy = await scene.json('run in.jsonl --out out.jsonl');
  expect(scene.results().map(({ output }) => output)).toEqual(fresh.map((n) => ({ team: teamOf(scrambled(n)) })));
  expect(scene.results().find(({ route }) => route.model === 'strong').route.reason).toContain(
    'cheap was unsure (0.55',
  );
  expect(healthy.value.audit).toMatchObject({ agreement: 1, target: 0.95 });
  expect(healthy.stderr).not.toContain('Warning');

  hasDrifted = true;
  expect((await scene.cli('run in.jsonl --out out.jsonl --fresh')).stderr).toContain(
    "below the router's target of 95%",
  );
});

test('a flawless cheap model is not routed around, and the sample that is asked for is enough', async () => {
  const script: Script = (call) => ({ content: { team: teamOf(scrambled(numberIn(call))) }, usage: USAGE });
  const scene = await openScene({ config: { jobs: { sort: JOB } }, script });
  scene.write('in.jsonl', range(1, 200).map(mute));

  const { stdout } = await scene.cli('tune in.jsonl --sample 12');
  expect(stdout).toContain('small agreed with large on every sampled row (12), but that is too few');
  expect(existsSync(scene.path('sort.router.json'))).toBe(false);
  const { value } = await scene.json<Tuning>(`tune in.jsonl ${/--sample \d+/.exec(stdout)[0]}`);
  expect(value).toMatchObject({ saved: 'new', saves: true, shares: { strong: 0 } });
});

const disagreeing: Script = (call) =>
  call.format === 'route'
    ? undefined
    : { content: { team: call.model === 'small' && numberIn(call) === 1 ? 'loans' : 'cards' }, usage: USAGE };

test('a small sample proves nothing, and a batch keeps the routing that it started with', async () => {
  const scene = await openScene({ config: { jobs: { sort: JOB } }, script: disagreeing });
  scene.write('in.jsonl', range(1, 30).map(mute));
  await scene.cli('run in.jsonl --out out.jsonl --limit 2');
  expect((await scene.cli('tune in.jsonl')).stdout).toMatch(
    /Nothing cheaper can be shown.*About \d+ more sampled rows/,
  );
  expect((await scene.cli('run in.jsonl --out out.jsonl')).stderr).toContain('keeps the routing that it started with');
  expect(scene.results().every(({ route }) => route.reason.startsWith('classified'))).toBe(true);
  await scene.cli('run in.jsonl --out out.jsonl --batch tuned');
  expect(scene.results().map(({ route }) => route.model)).toEqual(Array(30).fill('strong'));
});

test('a budget stops tuning, and mistakes are named before anything is sent', async () => {
  const scene = await openScene({ config: { jobs: { sort: JOB } }, script: undefined });
  scene.write('in.jsonl', range(1, 40).map(telling));
  expect(await scene.cli('tune in.jsonl --gold glod')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("Did you mean 'gold'"),
  });
  expect(await scene.cli('tune in.jsonl --gold text')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('gives the answer away'),
  });
  expect(scene.simulator.calls).toHaveLength(0);
  expect((await scene.cli('tune in.jsonl --budget 0.01')).code).toBe(3);
  expect(scene.simulator.calls.filter(({ model }) => model === 'large')).toHaveLength(0);
});

test('a comparison after tuning measures the new router', async () => {
  const scene = await openScene({ config: { jobs: { sort: JOB } }, script: disagreeing });
  scene.write('in.jsonl', range(1, 2).map(telling));
  const callsPerRow = async () =>
    (await scene.json<Comparison>('compare in.jsonl --models auto --gold gold')).value.variants[0]?.perRow.calls;

  expect(await callsPerRow()).toBe(2);
  await scene.cli('tune in.jsonl');
  expect(await callsPerRow()).toBe(1);
});

test('an interrupt between two trials is no fault', async () => {
  const held = latch();
  let isAsked = false;
  const script: Script = async () => {
    isAsked = true;
    await held.opened;
    return { content: { team: 'cards' }, usage: USAGE };
  };
  const scene = await openScene({ config: { jobs: { sort: JOB } }, script });
  scene.write('in.jsonl', [mute(1)]);

  const tuning = scene.start('tune in.jsonl');
  await until(() => isAsked);
  void tuning.signal('SIGINT');
  await tuning.says('Stopping');
  held.open();

  expect(await tuning.exited).toMatchObject({ code: 130, stderr: expect.stringContaining('same command again') });
});

test("confidence is the probability of the chosen fields' tokens alone", () => {
  const parts: [string, number][] = [
    ['{"why":"', 1],
    ['the \\"team\\": unclear', 0.1],
    ['","team":"', 1],
    ['car', 0.5],
    ['ds', 0.8],
    ['"}', 1],
  ];
  const choice = { logprobs: { content: parts.map(([token, p]) => ({ token, logprob: Math.log(p) })) } };
  expect(confidenceOf(choice, ['team'])).toBeCloseTo(0.4, 10);
  expect(confidenceOf(choice, ['absent'])).toBeUndefined();
  expect(confidenceOf({ logprobs: null }, ['team'])).toBeUndefined();
});
