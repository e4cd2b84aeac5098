import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { defineJob, defineTool } from '../../src/index.js';
import { backends } from '../support/redis.js';
import { collect, ECHO_JOB, echo, openScene, promptOf, type Scene } from '../support/scene.js';

const CARD = '4242 4242 4242 4242';
const redact = { hide: ['email', 'phone'], drop: ['card'] };
const config = { jobs: { echo: { ...ECHO_JOB, redact } } };
const sentIn = ({ simulator }: Scene): string => simulator.calls.map(({ sent }) => sent).join('\n');

describe.each(backends)('on %s', (backend) => {
  test('rows that differ only in a hidden value get their own answers, in a batch and live', async () => {
    const scene = await openScene({ backend, config });
    const mill = await scene.open();
    const rows = ['a', 'b', 'a'].map((name) => ({
      text: `${name}@example.com paid with ${CARD}`,
      n: 4111111111111111,
    }));
    const results = await collect(mill.map('echo', rows, { key: () => `k ${CARD}` }));
    results.push(await mill.run('echo', rows[1], { key: `k ${CARD}` }));
    await expect(mill.run('echo', rows[1], { key: CARD })).rejects.toThrow('key would be stored as [card removed]');
    expect(results.map(({ output }) => output)).toEqual(
      [...'abab'].map((name) => `re: ${name}@example.com paid with [card removed]`),
    );
    expect(scene.prompts()).toEqual(Array(3).fill('[EMAIL_1] paid with [card removed]'));
    const traces = await Promise.all(results.map(({ id }) => mill.inspect(id)));
    expect(JSON.stringify([results, traces])).not.toMatch(/4242 4242|411111/);
  });

  test('steps side by side keep their placeholders over a replay, and none is asked twice', async () => {
    const scene = await openScene({ backend });
    const sent: unknown[] = [];
    const send = defineTool({
      name: 'send',
      description: 'Sends.',
      parameters: z.object({ text: z.string() }),
      sideEffects: true,
      approval: true,
      execute: ({ text }) => `${sent.push(text)} with ${CARD}`,
    });
    const job = defineJob({
      name: 'own',
      model: 'cheap',
      redact,
      tools: [send],
      async pipeline(run, task) {
        const ask = async (name: string, ms: number) => {
          // The slow one comes second at first, and first on a replay.
          const text = await run.step(name, async () => {
            await new Promise((resolve) => setTimeout(resolve, ms));
            return `${name}@example.com ${CARD}`;
          });
          return task.ask(`ask ${name}`, text);
        };
        const text = (await Promise.all([ask('slow', 100), ask('quick', 0)])).join(' & ');
        return `${text} ${(await run.tool('send', { name: 'send', arguments: { text } })).text}`;
      },
    });
    const mill = await scene.open({ jobs: [job] });
    await collect(mill.map(job, [{}], { batch: 'b' }));
    const [approval] = await mill.approvals('b');
    await mill.decide(approval.id, { verdict: 'approved' });
    const [{ output, id }] = await collect(mill.map(job, [{}], { batch: 'b' }));
    const text = 're: slow@example.com [card removed] & re: quick@example.com [card removed]';
    expect([output, sent]).toEqual([`${text} 1 with [card removed]`, [text]]);
    expect(scene.prompts()).toEqual(['[EMAIL_1] [card removed]', '[EMAIL_2] [card removed]']);
    expect(JSON.stringify(await mill.inspect(id))).not.toContain(CARD);
  });
});

test('a schema and a review judge the real value, and the provider is not asked to enforce its format', async () => {
  const output = { type: 'object', properties: { to: { type: 'string', format: 'email' } }, required: ['to'] };
  const verify = [{ contains: ['ana@'] }, { review: 'Right.' }];
  const scene = await openScene({
    config: { jobs: { echo: { ...ECHO_JOB, prompt: '{{text}} {{mobile}}', redact, output, verify } } },
    script: ({ model }) => ({ content: model === 'large' ? { problems: '', approved: true } : { to: '[EMAIL_1]' } }),
  });
  const result = await (await scene.open()).run('echo', { text: 'ana@example.com', mobile: 2025550143 });
  expect(result.output).toEqual({ to: 'ana@example.com' });
  expect(scene.simulator.calls).toHaveLength(2);
  expect(sentIn(scene)).not.toMatch(/ana@|2025550143|"format":"email"/);
});

test("a value that only an earlier row's column gives away stays hidden in its thread", async () => {
  const prompt = '{% for earlier in thread %}{{earlier.output}} / {% endfor %}{{mobile}}';
  const scene = await openScene({
    config: { jobs: { echo: { ...ECHO_JOB, prompt, redact, thread: { by: '{{id}}' } } } },
  });
  const mill = await scene.open();
  await mill.run('echo', { id: 1, mobile: '2025550143' });
  expect((await mill.run('echo', { id: 1, mobile: 'none' })).output).toBe('re: re: 2025550143 / none');
  expect(sentIn(scene)).not.toContain('2025550143');
});

test('an invented placeholder is asked for again, never succeeds, and can be retried', async () => {
  const scene = await openScene({ config, script: (call) => (call.index < 4 ? { content: '[EMAIL_7]' } : echo(call)) });
  const mill = await scene.open();
  const run = () => collect(mill.map('echo', [{ text: 'a@example.com' }], { batch: 'b' }));
  expect(await run()).toMatchObject([{ error: { code: 'invalid_output' } }]);
  expect(scene.simulator.calls).toHaveLength(3);
  await mill.retry('b');
  expect(await run()).toMatchObject([{ output: 're: a@example.com' }]);
});

test("errors keep placeholders, whether they are a model's or thrown by code", async () => {
  const scene = await openScene({ config, script: (call) => ({ refusal: `Not ${promptOf(call)}` }) });
  const job = defineJob({
    name: 'own',
    model: 'cheap',
    redact,
    pipeline: (_run, { input }) => Promise.reject(new Error(`No ${input.text}, ${CARD}`)),
  });
  const mill = await scene.open({ jobs: [job] });
  const row = { text: 'a@example.com' };
  expect((await mill.run('echo', row)).error?.message).toBe("Model 'cheap' refused: Not [EMAIL_1]");
  expect((await mill.run(job, row)).error?.message).toBe('No [EMAIL_1], [card removed]');
});

test("a value that a tool's limit cuts in two is not sent", async () => {
  const scene = await openScene({
    script: ({ index }) => (index === 0 ? { toolCalls: [{ name: 'look', arguments: {} }] } : { content: 'Done.' }),
  });
  const look = defineTool({
    name: 'look',
    description: 'Looks.',
    parameters: z.object({}),
    maxResultChars: 20,
    execute: () => 'It is margaret.jones@example.com',
  });
  const job = defineJob({ ...ECHO_JOB, name: 'own', pipeline: 'react', redact, tools: [look] });
  await (await scene.open({ jobs: [job] })).run(job, { text: 'Who?' });
  expect(sentIn(scene)).toContain('It is [EMAIL_');
  expect(sentIn(scene)).not.toContain('margaret');
});

test('a pattern that runs long fails its row, and no other', async () => {
  const scene = await openScene({
    config: { jobs: { echo: { ...ECHO_JOB, redact: { patterns: { id: '(x+)+y' } } } } },
  });
  const results = await collect((await scene.open()).map('echo', [{ text: 'x'.repeat(60) }, { text: 'xxy' }]));
  expect(results).toMatchObject([{ error: { code: 'slow_pattern' } }, { output: 're: xxy' }]);
  expect(scene.prompts()).toEqual(['[ID_1]']);
});

test.each([
  [{ hide: ['emial'] }, "Did you mean 'email'"],
  [{ patterns: { id: '(' } }, 'Invalid regular expression'],
  [{ patterns: { id: '\\d*' } }, 'matches an empty text'],
  [{}, 'names nothing'],
])('%j is refused', async (redact, message) => {
  const scene = await openScene({ config: { jobs: { echo: { ...ECHO_JOB, redact } } } });
  await expect(scene.open()).rejects.toThrow(message);
});

test('provider batches, trials, the judge and the router file hold nothing that is hidden', async () => {
  const output = { type: 'object', properties: { team: { enum: ['billing', 'other'] } }, required: ['team'] };
  const scene = await openScene({
    config: {
      jobs: {
        echo: { ...ECHO_JOB, prompt: '{{text}} {{phone}}', redact },
        sort: { prompt: '{{text}}', output, redact },
      },
    },
    script: (call) => {
      const properties = call.body.response_format?.json_schema?.schema.properties ?? {};
      if (JSON.stringify(properties).includes('team'))
        return { content: { team: promptOf(call).includes('refund') ? 'billing' : 'other' } };
      return call.body.response_format ? undefined : { content: `${call.model}: ${promptOf(call)}` };
    },
  });
  scene.configure({
    providers: { main: { baseUrl: scene.simulator.url, apiKeyEnv: 'SCENE_KEY', batchPollSeconds: 0.1 } },
  });
  const row = (n: number) => ({
    text: `${n % 2 ? 'refund margaret' : 'hello william'}@example.com ${CARD} no ${n}`,
    phone: 2025550143,
    team: n % 2 ? 'billing' : 'other',
  });
  scene.write('few.jsonl', [row(1), row(2)]);
  scene.write(
    'many.jsonl',
    Array.from({ length: 300 }, (_, n) => row(n)),
  );
  for (const command of [
    'run few.jsonl --job echo --batch-api --out out.jsonl',
    'compare few.jsonl --job echo --report report.html',
    'tune many.jsonl --job sort --gold team --sample 100 --target 0.8',
  ]) {
    expect(await scene.cli(command), command).toMatchObject({ code: 0 });
  }
  expect(scene.results()[0].output).toBe('small: refund margaret@example.com [card removed] no 1 2025550143');
  expect(scene.simulator.calls[0].lane).toBe('batch');
  expect(sentIn(scene)).toContain('You judge');
  expect(sentIn(scene)).not.toMatch(/margaret|william|2025550143|4242 4242/);
  expect(scene.read('report.html')).not.toContain(CARD);
  const router = scene.read('sort.router.json');
  expect(router).toContain('refund');
  expect(router).not.toMatch(/margaret|william|"4242"/);
});

test('a repeated request is known by its body without the dropped values', async () => {
  const mill = await (await openScene({ config })).open();
  const send = (text: string) => mill.run('echo', { text }, { idempotencyKey: 'once' });
  const { id } = await send(`Paid with ${CARD}`);
  expect(await send('Paid with 4111111111111111')).toMatchObject({ id, replayed: true });
  await expect(send(`Refund ${CARD}`)).rejects.toThrow('another input');
});

test.each([{ idempotencyKey: '{{to}}' }, { limit: { perDay: 5, by: '{{from}}' } }])(
  'a dropped value does not make two customers one to %j',
  async (rules) => {
    const sent: string[] = [];
    const tool = { name: 'send', description: 'Sends.', parameters: z.object({ to: z.string() }), sideEffects: true };
    const job = defineJob({
      name: 'own',
      model: 'cheap',
      redact: { drop: ['email'] },
      tools: [defineTool({ ...tool, ...rules, execute: ({ to }) => sent.push(to) })],
      stages: [
        { name: 'draft', prompt: 'Hi' },
        { name: 'send', tool: 'send', arguments: { to: '{{from}}' } },
      ],
    });
    const mill = await (await openScene()).open({ jobs: [job] });
    expect((await mill.run(job, { from: 'ann@example.com' })).error?.message).toContain('removed by redact.drop');
    await mill.run(job, { from: 'c-17' });
    expect(sent).toEqual(['c-17']);
  },
);
