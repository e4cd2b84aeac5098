import { createOpenAI } from '@ai-sdk/openai';
import { embed, generateText, jsonSchema, stepCountIs, streamText, tool } from 'ai';
import { OpenAI } from 'openai';
import { expect, test } from 'vitest';
import { batchOf, startService, TOKEN } from '../server/service.js';
import { echo, latch, openScene, promptOf, type SceneOptions, until } from '../support/scene.js';

const price = { input: 1, output: 2 };
const MODELS = {
  cheap: { model: 'small', price },
  strong: { model: 'large', price: { input: 10, output: 20 } },
  claude: { model: 'haiku', api: 'messages', price },
  reasoner: { model: 'thinker', api: 'responses', price },
  vectors: { model: 'embedder', api: 'embeddings', price },
} as const;

const ask = (content: string, more = {}) => ({
  model: 'cheap',
  messages: [{ role: 'user' as const, content }],
  ...more,
});
const keyed = (key: string) => ({ headers: { 'Idempotency-Key': key } });
const refusalOf = (request: Promise<unknown>) =>
  request.then(
    () => expect.unreachable(),
    (error) => error,
  );

async function open({ config, ...options }: SceneOptions = {}) {
  const scene = await openScene({ ...options, config: { models: MODELS, jobs: {}, ...config } });
  const mill = await scene.open();
  const client = new OpenAI({ fetch: mill.fetch, apiKey: 'unused', baseURL: 'http://127.0.0.1:1/v1', maxRetries: 0 });
  return { scene, mill, client, chat: client.chat.completions, calls: scene.simulator.calls };
}

test('a request goes as it is, and is a task that can be inspected and erased', async () => {
  const { mill, chat, calls, client } = await open();
  const body = ask('hello', { model: 'large', user: 'customer-9', stop: null, x_own: { deep: [1] } });
  const { data, request_id: id } = await chat.create(body).withResponse();
  expect(JSON.parse(calls[0].sent)).toEqual(body);
  expect(data.choices[0].message.content).toBe('re: hello');
  expect(await mill.inspect(id)).toMatchObject({
    job: 'openai',
    status: 'succeeded',
    output: data,
    costUsd: 0.0012,
    route: { model: 'strong' },
    steps: [{ outcome: 'answered' }],
  });
  expect(await mill.erase({ key: 'customer-9' })).toBe(1);
  expect((await client.models.list()).data.map(({ id }) => id)).toEqual([...Object.keys(MODELS), 'auto']);
  expect((await client.models.retrieve('small')).id).toBe('cheap');
});

test("auto follows the config's rules, and then its classifier", async () => {
  const { chat, calls } = await open({
    config: { router: { rules: [{ when: { keywords: ['lawyer'] }, model: 'strong' }] } },
    script: (call) =>
      call.format === 'route' ? { content: { complexity: 'simple', approach: 'answer' } } : echo(call),
  });
  await chat.create(ask('My lawyer will call.', { model: 'auto' }));
  await chat.create(ask('Hello.', { model: 'auto' }));
  expect(calls.map(({ model, format }) => format ?? model)).toEqual(['large', 'route', 'small']);
});

test.each(['cheap', 'claude', 'reasoner'])("Vercel's AI SDK streams and calls tools on %s", async (name) => {
  const { mill } = await open({
    script: ({ body: { tools, messages } }) =>
      tools && messages.at(-1)?.role !== 'tool'
        ? { toolCalls: [{ name: 'find', arguments: { order: 7 } }] }
        : { content: `got ${messages.at(-1)?.content}` },
  });
  const model = createOpenAI({ fetch: mill.fetch, apiKey: 'unused', baseURL: 'http://127.0.0.1:1/v1' }).chat(name);
  const inputSchema = jsonSchema<{ order: number }>({ type: 'object', properties: { order: { type: 'number' } } });
  const tools = { find: tool({ inputSchema, execute: async ({ order }) => `parcel ${order}` }) };
  const request = { model, prompt: 'Where?', tools, stopWhen: stepCountIs(2), maxRetries: 0 };
  expect((await generateText(request)).text).toBe('got parcel 7');
  const streamed = streamText(request);
  expect(await streamed.text).toBe('got parcel 7');
  expect((await streamed.totalUsage).outputTokens).toBeGreaterThan(0);
});

test('embeddings are booked, and only models of the right kind serve', async () => {
  const { scene, mill, client, chat } = await open({ config: { budget: { dailyUsd: 0.001 } } });
  const { data, request_id: id } = await client.embeddings
    .create({ model: 'vectors', input: ['abcd', 'efgh'] })
    .withResponse();
  expect(await mill.inspect(id)).toMatchObject({ costUsd: 0.000002, usage: { inputTokens: 2, outputTokens: 0 } });
  const model = createOpenAI({ fetch: mill.fetch, apiKey: 'unused', baseURL: 'http://127.0.0.1:1' }).embedding(
    'vectors',
  );
  expect((await embed({ model, value: 'efgh' })).embedding).toEqual([...data.data[1].embedding]);
  expect(await refusalOf(chat.create(ask('a', { model: 'vectors' })))).toMatchObject({ status: 400, param: 'model' });

  scene.configure({ models: { vectors: MODELS.vectors } });
  expect((await scene.cli('doctor --json')).stdout).toContain('embedder answers');
  scene.configure({ jobs: { wrong: { prompt: '{{text}}', model: 'vectors' } } });
  await expect((await scene.open()).run('wrong', { text: 'a' })).rejects.toThrow('writes no text');
});

test("one client's bad requests stop nobody else's", async () => {
  const errors = [
    { message: 'Bad request.', type: 'invalid_request_error', param: null, code: null },
    { message: 'Unsupported value.', type: 'invalid_request_error', param: 'temperature', code: 'unsupported_value' },
    { message: 'The model `x` does not exist.', type: 'invalid_request_error', param: null, code: 'model_not_found' },
  ];
  const { chat, calls } = await open({
    script: (call) =>
      promptOf(call) === 'good' ? echo(call) : { status: 400, body: { error: errors[Number(promptOf(call))] } },
  });
  const kinds = [...Array(30).fill(0), 1, 2];
  const refusals = await Promise.all(kinds.map((kind) => refusalOf(chat.create(ask(String(kind))))));
  expect(refusals.map(({ status, error }) => [status, error])).toEqual(kinds.map((kind) => [400, errors[kind]]));
  expect((await chat.create(ask('good'))).choices[0].message.content).toBe('re: good');
  expect(await refusalOf(chat.create(ask('good', { model: 'claude', n: 2 })))).toMatchObject({
    status: 400,
    param: 'n',
  });
  expect(await refusalOf(chat.create(ask('good', { max_tokens: -5 })))).toMatchObject({
    status: 400,
    param: 'max_tokens',
  });
  expect(calls).toHaveLength(kinds.length + 1);
});

test('a budget caps each request alike, refuses for good what it cannot pay, and makes others wait their turn', async () => {
  const { mill, chat, calls } = await open({
    config: { budget: { dailyUsd: 0.1 } },
    script: (call) => (promptOf(call) === 'long' ? { finish: 'length', usage: { outputTokens: 4096 } } : echo(call)),
  });
  expect((await chat.create(ask('long'))).choices[0].finish_reason).toBe('length');
  expect(calls.map(({ body }) => body.max_completion_tokens ?? body.max_tokens)).toEqual([4096]);

  const refusal = await refusalOf(chat.create(ask('dear', { max_tokens: 10_000, n: 8 })));
  expect(refusal).toMatchObject({ status: 429, code: 'insufficient_quota', type: 'insufficient_quota' });
  await expect(mill.retry(batchOf(refusal.requestID))).rejects.toThrow('must send them again');
  expect(await mill.retry({ job: 'openai' }, { cancelled: true })).toBe(0);
  expect((await mill.inspect(refusal.requestID)).status).toBe('failed');
  // Each reserves more than half of what is left.
  await Promise.all(['a', 'b', 'c'].map((text) => chat.create(ask(text, { max_tokens: 30_000 }))));
  expect(calls.map(promptOf).sort()).toEqual(['a', 'b', 'c', 'long']);
});

test('a picture counts as a picture, and not by its bytes', async () => {
  const { chat } = await open({ config: { budget: { dailyUsd: 0.1 } } });
  const content = [{ type: 'image_url', image_url: { url: `data:image/png;base64,${'A'.repeat(500_000)}` } }];
  expect((await chat.create(ask('', { messages: [{ role: 'user', content }] }))).choices).toHaveLength(1);
});

test('a client that hangs up leaves no work behind, unless it has a key to come back with', async () => {
  const { mill, chat, calls } = await open();
  const { request_id: id } = await chat.create(ask('first')).withResponse();
  const name = id.replace(/\.\d+$/, '');
  await mill.pause(name);
  const hangUp = new AbortController();
  const { signal } = hangUp;
  const waits = [chat.create(ask('dropped'), { signal }), chat.create(ask('kept'), { signal, ...keyed('k') })].map(
    refusalOf,
  );
  await until(async () => (await mill.status(name)).tasks.total === 3);
  hangUp.abort();
  await Promise.all(waits);
  await until(async () => (await mill.status(name)).tasks.cancelled === 1);
  await mill.resume(name);
  expect((await chat.create(ask('kept'), keyed('k'))).choices[0].message.content).toBe('re: kept');
  expect((await refusalOf(chat.create(ask('other'), keyed('k')))).status).toBe(409);
  expect(calls.map(promptOf)).toEqual(['first', 'kept']);
});

test('a model without a key or with a wrong one is a 503 that says so, and the others serve', async () => {
  const scene = await openScene();
  const baseUrl = scene.simulator.url;
  const names = ['SCENE_KEY', 'WRONG_KEY', 'UNSET_KEY'];
  scene.configure({
    providers: Object.fromEntries(names.map((name) => [name, { baseUrl, apiKeyEnv: name }])),
    models: Object.fromEntries(names.map((name) => [name, { provider: name, model: 'small' }])),
    jobs: {},
  });
  const { fetch } = await scene.open({ env: { ...scene.env, WRONG_KEY: 'not-the-key' } });
  const answers = await Promise.all(
    names.map(async (model) => {
      const response = await fetch('http://127.0.0.1:1/v1/chat/completions', {
        method: 'POST',
        body: JSON.stringify(ask('a', { model })),
      });
      return [response.status, (await response.json()).error?.message];
    }),
  );
  expect(answers).toEqual([
    [200, undefined],
    [503, expect.stringContaining('Set WRONG_KEY')],
    [503, expect.stringContaining('Set UNSET_KEY')],
  ]);
});

test("serve takes the operator's token alone, and refuses bad bodies in OpenAI's shape", async () => {
  const scene = await openScene({ config: { jobs: {} } });
  const env = { MILLRACE_TOKEN: TOKEN, MILLRACE_SUBMIT_TOKEN: 'the-token-of-the-help-desk' };
  const { port, get, post } = await startService(scene, '', env);
  const path = '/openai/v1/chat/completions';
  const desk = { authorization: `Bearer ${env.MILLRACE_SUBMIT_TOKEN}` };
  const large = ask('x'.repeat(2 ** 24));
  const refused = [
    [401, await post(path, ask('a'), { authorization: 'Bearer wrong' })],
    [403, await post(path, ask('a'), desk)],
    [403, await get('/openai/v1/models', desk)],
    [400, await post(path, '{"model":')],
    [400, await post(path, [])],
    [400, await post(path, { model: 'cheap' })],
    [404, await post(path, ask('a', { model: 'constructor' }))],
    [404, await post('/openai/v1/responses', {})],
    [413, await post(path, `${'['.repeat(50_000)}${']'.repeat(50_000)}`)],
  ] as const;
  for (const [status, answer] of refused)
    expect(answer).toMatchObject({
      status,
      body: { error: { message: expect.any(String), type: 'invalid_request_error' } },
    });
  expect(JSON.stringify((await post('/v1/chat/completions', ask('a'))).body)).toContain('ends with /openai/v1');
  expect((await get('/openai/models')).status).toBe(200);

  const client = new OpenAI({ baseURL: `http://127.0.0.1:${port}/openai/v1`, apiKey: TOKEN });
  expect(await refusalOf(client.chat.completions.create(large))).toMatchObject({ status: 413, code: 'too_large' });
  const chunked = { method: 'POST', duplex: 'half', body: new Blob([JSON.stringify(large)]).stream() };
  expect(
    (await fetch(`${client.baseURL}/chat/completions`, { ...chunked, headers: { authorization: `Bearer ${TOKEN}` } }))
      .status,
  ).toBe(413);
  const whole = await client.chat.completions
    .stream(ask('hello', { stream_options: { include_usage: true } }))
    .finalChatCompletion();
  expect(whole).toMatchObject({ choices: [{ message: { content: 're: hello' } }], usage: { total_tokens: 110 } });
  const task = `/v1/tasks/${(await post(path, ask('b'))).headers['x-request-id']}`;
  expect([(await get(task)).status, (await get(task, desk)).status]).toEqual([200, 404]);
  expect(scene.prompts()).toEqual(['b', 'hello']);
});

test('a stopping service still answers the call in flight, and a key gets that reply from the next', async () => {
  const held = latch();
  const scene = await openScene({ config: { jobs: {} }, script: (call) => held.opened.then(() => echo(call)) });
  const { post, running } = await startService(scene);
  const send = (to: typeof post) => to('/openai/v1/chat/completions', ask('slow'), { 'idempotency-key': 'k' });
  const answer = send(post);
  await until(() => scene.simulator.inFlight);
  const exited = running.signal('SIGTERM');
  await running.says('Stopping');
  held.open();
  const { status, body, headers } = await answer;
  expect([status, (await exited).code]).toEqual([200, 0]);
  expect((await send((await startService(scene)).post)).body).toEqual(body);
  expect(scene.prompts()).toEqual(['slow']);
  expect((await scene.cli(`inspect ${headers['x-request-id']}`)).stdout).toContain('re: slow');
});
