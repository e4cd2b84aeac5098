import { expect, onTestFinished, test, vi } from 'vitest';
import { logger } from '../../src/cli/log.js';
import { startService } from '../server/service.js';
import { ECHO_JOB, echo, openScene, promptOf, rows, serve, until } from '../support/scene.js';

test('a saving is printed only where there was a choice of model, and one pipeline is not named', async () => {
  const routed = { prompt: '{{text}}', model: 'auto', pipeline: 'direct' } as const;
  const scene = await openScene({ config: { jobs: { echo: ECHO_JOB, routed } } });
  scene.write('in.jsonl', rows(2));
  const fixed = await scene.json('run in.jsonl --out out.jsonl --job echo');
  expect(fixed.value.savingUsd).toBeGreaterThan(0);
  expect(fixed.stderr).not.toMatch(/strong model|pipeline/i);
  const chosen = await scene.json('run in.jsonl --out out.jsonl --job routed --simulate');
  expect(chosen.value.routed).toBe(true);
  expect(chosen.stderr).toMatch(/Estimated (saving|extra cost) against the strong model alone: \$/);
});

test('an unknown key is answered with every allowed one', async () => {
  const scene = await openScene();
  scene.write('millrace.yaml', 'jobs: { a: { prompt: a, qqqqqqqq: 1 } }');
  const { stderr } = await scene.cli('run in.jsonl --out out.jsonl');
  expect(stderr.match(/Choose from: (.*)\./)[1].split(', ')).toEqual(
    expect.arrayContaining(['system', 'thread', 'hook', 'pack', 'redact']),
  );
});

test('a batch whose live tasks have all ended is idle', async () => {
  const scene = await openScene();
  const { submit, get } = await startService(scene);
  await submit('one');
  const { batch, state } = await until(async () =>
    (await get('/v1/batches')).body.find(({ tasks }) => tasks.succeeded === 1),
  );
  expect(state).toBe('idle');
  expect((await scene.cli(`status ${batch}`)).stdout).toContain(`${batch} is idle: 1 succeeded`);
});

test("a failed task's log line has its cause, and no text of the row or the answer", async () => {
  const scene = await openScene({
    script: (call) => {
      if (promptOf(call) === 'secret 1') return { status: 400, body: { error: { message: 'Not secret 1.' } } };
      return promptOf(call) === 'secret 2' ? { content: null, refusal: 'Not secret 2.' } : echo(call);
    },
  });
  scene.write('in.jsonl', [...rows(3, 'secret'), { text: '' }]);
  const { stderr } = await scene.cli('run in.jsonl --out out.jsonl --batch b --log-level info');
  const lines = stderr.split('\n').filter((line) => line.startsWith('{'));
  expect(lines.join()).not.toContain('secret');
  const causes = lines.map((line) => JSON.parse(line)).flatMap(({ task, cause }) => (cause ? [[task, cause]] : []));
  expect(Object.fromEntries(causes)).toEqual({
    'b.1': 'Provider "main" refused the request. For the whole message: millrace inspect b.1',
    'b.2': 'The model declined to answer. For the whole message: millrace inspect b.2',
    'b.4': 'The prompt is empty for this row, so nothing was sent.',
  });
});

// These failures take a minute or an hour to come about.
test.each([
  ['server_error', 'After 9 attempts: Provider "main" failed (secret).', 'After 9 attempts: Provider "main" failed.'],
  [
    'timeout',
    `Stage 'a', part 2 of 3: The answer could not be reviewed. After 9 attempts: Provider "main" was late (secret).`,
    `Stage 'a', part 2 of 3: The answer could not be reviewed. After 9 attempts: Provider "main" was late.`,
  ],
  ['timeout', "The job's own code ran for 60 minutes.", "The job's own code finished no step in time."],
])('the log names the cause of %s: %s', async (code, message, cause) => {
  const write = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  const ending = { status: 'failed', route: null, cost: 0, allStrong: 0, error: { code, message } } as const;
  logger('info')({ type: 'finish', job: 'a', batch: 'b', task: 'b.1', ...ending });
  const [line] = await until(() => write.mock.lastCall);
  expect(JSON.parse(String(line)).cause).toBe(`${cause} For the whole message: millrace inspect b.1`);
});

test('an OpenAI batch file without its --format is named as one, whatever the config holds', async () => {
  const scene = await openScene();
  scene.write('in.jsonl', [{ custom_id: 'a', method: 'POST', url: '/v1/chat/completions', body: {} }]);
  scene.write('rows.jsonl', rows(1));
  const hinted = { code: 2, stderr: expect.stringContaining('add --format openai-batch') };
  expect(await scene.cli('submit in.jsonl')).toMatchObject(hinted);
  scene.configure({ jobs: {} });
  expect(await scene.cli('run in.jsonl --out out.jsonl')).toMatchObject(hinted);
  expect((await scene.cli('run rows.jsonl --out out.jsonl')).stderr).not.toContain('openai-batch');
});

test('while S3 is away, the 503 for a task names the bucket as the cause, but not its address', async () => {
  const endpoint = await serve((_, response) => response.writeHead(503).end());
  const scene = await openScene({ config: { jobs: { echo: { ...ECHO_JOB, attachments: ['{{photo}}'] } } } });
  const env = { AWS_ENDPOINT_URL: endpoint, AWS_ACCESS_KEY_ID: 'a', AWS_SECRET_ACCESS_KEY: 'b' };
  const { post } = await startService(scene, '--blobs s3://files/x', env);
  const photo =
    'data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
  const { status, body } = await post('/v1/tasks', { job: 'echo', input: { text: 'a', photo } });
  expect([status, body.error.message]).toEqual([503, expect.stringContaining('the S3 bucket for its attachments')]);
  expect(body.error.message).not.toContain('127.0.0.1');
});
