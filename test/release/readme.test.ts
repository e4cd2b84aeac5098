// The manual's shell commands, typed in their order in a folder that holds the example.
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { parse as parseYaml } from 'yaml';
import { freePort } from '../support/ports.js';
import { API_KEY, openScene, ROOT, type Scene } from '../support/scene.js';
import { blocksOf, commandsIn, GUIDES, PAGES, textOf } from './manual.js';

/** The scene's OPENAI_BASE_URL is its simulator. */
const KEY = { OPENAI_API_KEY: API_KEY };
const ALL_SUCCEEDED = Array(40).fill('succeeded');

const commandsOf = (page: string): string[][] => blocksOf('sh', [page]).flatMap(({ text }) => commandsIn(text));
const statusesIn = (scene: Scene): string[] =>
  parse<{ millrace_status: string }>(scene.read('results.csv'), { columns: true, bom: true }).map(
    (row) => row.millrace_status,
  );

async function openFolder(examplesAt?: string): Promise<Scene> {
  const scene = await openScene({ script: undefined });
  rmSync(scene.path('millrace.yaml'));
  const filter = (path: string) => !path.endsWith('.millrace');
  if (examplesAt) cpSync(join(ROOT, 'examples/support'), scene.path(examplesAt), { recursive: true, filter });
  return scene;
}

/** Gives all that the commands printed. A worker is left running. */
async function type(scene: Scene, commands: string[][]): Promise<string> {
  let printed = '';
  for (const args of commands) {
    const running = scene.start(args, KEY);
    if (args[0] === 'worker') continue;
    const { code, stdout, stderr } = await running.exited;
    expect(code, `millrace ${args.join(' ')}\n${stdout}${stderr}`).toBe(0);
    printed += stdout + stderr;
  }
  return printed;
}

test("the README's commands print what it shows", async () => {
  const scene = await openFolder('examples/support');
  expect(await type(scene, commandsOf('README.md'))).toContain(blocksOf('text', ['README.md'])[0].text);
  expect(statusesIn(scene)).toEqual(ALL_SUCCEEDED);
});

test('Getting started leads from an empty folder to results, and asks for each row once', async () => {
  const scene = await openFolder();
  const [dryRun, real] = blocksOf('sh', ['docs/start.md']).map(({ text }) => commandsIn(text));
  await type(scene, dryRun);
  scene.write('millrace.yaml', blocksOf('yaml', ['docs/start.md'])[0].text);
  await type(scene, real);
  expect(statusesIn(scene)).toEqual(ALL_SUCCEEDED);
  expect(scene.simulator.calls.filter(({ format }) => format !== 'route')).toHaveLength(40);
});

test.each(['service', 'tracing'])('the first requests of docs/%s.md get an answer', async (name) => {
  const scene = await openFolder('.');
  const [{ text }] = blocksOf('sh', [`docs/${name}.md`]);
  const [port, token] = [String(await freePort()), 'a-token-of-the-manual'];
  const serve = commandsIn(text.replaceAll('8080', port))[0];
  await scene.start(serve, { ...KEY, MILLRACE_TOKEN: token }).says(port);
  const [post, get] = [...text.matchAll(/localhost:8080([^\s"]+)/g)].map(
    ([, path]) => `http://127.0.0.1:${port}${path}`,
  );
  const headers = { Authorization: `Bearer ${token}`, 'Content-Type': 'application/json' };
  const accepted = await fetch(post, { method: 'POST', headers, body: /--json '(.+)'/.exec(text)[1] });
  expect(accepted.status).toBe(202);
  const { id } = await accepted.json();
  expect(await (await fetch(get.replace('ID', id), { headers })).json()).toMatchObject({ status: 'succeeded' });
});

test("the pages on OpenAI's API answer their own request and batch file", async () => {
  const scene = await openFolder();
  const [api, batches] = [['docs/openai-api.md'], ['docs/openai-batches.md']];
  scene.write('millrace.yaml', blocksOf('yaml', api)[0].text);
  const [{ text }] = blocksOf('sh', api);
  const port = String(await freePort());
  await scene.start(commandsIn(text.replaceAll('8080', port))[0], KEY).says(port);
  const answer = await fetch(`http://127.0.0.1:${port}${/localhost:8080(\S+)/.exec(text)[1]}`, {
    method: 'POST',
    headers: { 'Content-Type': 'application/json' },
    body: /--json '(.+)'/.exec(text)[1],
  });
  expect(await answer.json()).toMatchObject({ object: 'chat.completion' });

  scene.write('requests.jsonl', blocksOf('json', batches)[0].text);
  await type(scene, commandsOf(batches[0]));
  expect(JSON.parse(scene.read('results.jsonl'))).toMatchObject({ custom_id: 'q1', response: { status_code: 200 } });
});

test('the file of docs/threads.md has its first row replaced', async () => {
  const scene = await openFolder();
  const page = ['docs/threads.md'];
  const { jobs } = parseYaml(blocksOf('yaml', page)[0].text);
  scene.configure({ jobs: { reply: { ...jobs.reply, model: 'cheap' } } });
  scene.write('messages.csv', blocksOf('csv', page)[0].text);
  expect((await scene.cli(commandsOf(page[0])[0])).code).toBe(1);
  const ends = scene.results('replies.jsonl').map(({ status, error }) => error?.code ?? status);
  expect(ends).toEqual(['replaced', 'succeeded', 'succeeded']);
});

const DRY_RUN = [
  'actions',
  'attachments',
  'batch-api',
  'batches',
  'doctor',
  'documents',
  'embeddings',
  'files',
  'finding',
  'long-texts',
  'measuring',
  'packing',
  'providers',
  'target',
  'tuning',
];
const PLACEHOLDERS = { BATCH: 'march', ROW: '1', TASK: 'march.1', NAME: 'claude-haiku-4-5' };

/** What a page takes its reader to have already. */
const PREPARE: Record<string, (scene: Scene) => unknown> = {
  actions: (scene) => scene.cli('run tickets.csv --out results.csv --batch march --simulate'),
  attachments(scene) {
    scene.write('scans/0412.pdf', '%PDF-1.7 <</Type/Page>>');
    scene.write('receipts.csv', 'id,file\n1,scans/0412.pdf\n');
  },
  batches: (scene) => scene.write('tickets.csv', `plan,subject,text\n${'free,Late,Where is it?\n'.repeat(7)}`),
  documents: (scene) => scene.write('invoices/luna.txt', 'Café Luna, 12.50, due 1 May'),
  embeddings: (scene) => scene.configure(parseYaml(blocksOf('yaml', ['docs/embeddings.md'])[0].text)),
  finding(scene) {
    const ticket = (_: unknown, index: number) => ({ id: `T-${index + 1}`, org: 'Acme', text: 'A blue kettle' });
    scene.write('march.jsonl', Array.from({ length: 77 }, ticket));
    scene.configure(parseYaml(blocksOf('yaml', ['docs/finding.md'])[0].text));
    return scene.cli('submit march.jsonl --key id --batch march --simulate');
  },
  'long-texts'(scene) {
    scene.write('reports.jsonl', [{ text: 'The pump ran warm. '.repeat(3000) }]);
    scene.configure(parseYaml(blocksOf('yaml', ['docs/long-texts.md'])[0].text));
  },
  measuring(scene) {
    scene.write('tickets.csv', 'id,text,team\nT-1,Where is it?,delivery\nT-2,Charged twice,billing\n');
    const output = { type: 'object', properties: { team: { type: 'string', enum: ['delivery', 'billing'] } } };
    const job = { prompt: '{{text}}', output };
    scene.configure({
      jobs: { triage: job, terse: { ...job, system: 'Terse' }, detailed: { ...job, system: 'Full' } },
    });
  },
  tuning: (scene) =>
    scene.write(
      'labelled.csv',
      scene
        .read('tickets.csv')
        .replace('id,', 'category,')
        .replace(/^T-\d+/gm, 'delivery'),
    ),
};

test.each(DRY_RUN)('the commands of docs/%s.md work as a dry run', async (name) => {
  const scene = await openFolder('.');
  await PREPARE[name]?.(scene);
  const commands = commandsOf(`docs/${name}.md`)
    // A decision needs a call that waits, so docs.test.ts only checks its flags.
    .filter((args) => !args.includes('ID'))
    .map((args) => [...args.map((word) => PLACEHOLDERS[word] ?? word), '--simulate']);
  await type(scene, commands);
});

test('no page has commands that are not run here, except those that need Docker or a bucket', () => {
  const run = [
    'README.md',
    ...GUIDES,
    ...['start', 'service', 'tracing', 'threads', 'openai-api', 'openai-batches', ...DRY_RUN].map(
      (name) => `docs/${name}.md`,
    ),
  ];
  expect(PAGES.filter((page) => !run.includes(page) && commandsOf(page).length > 0)).toEqual([
    'docs/operations.md',
    'docs/stores.md',
  ]);
});

test('a mistyped key is reported as Configuration shows', async () => {
  const scene = await openFolder();
  const example = blocksOf('yaml', ['docs/start.md'])[0].text;
  scene.write('millrace.yaml', example.replace(/ +prompt:/, '    maxStpes: 3\n$&'));
  const [shown] = /^millrace\.yaml:.+/m.exec(textOf('docs/configuration.md'));
  expect((await scene.cli('doctor --simulate')).stderr).toContain(shown);
});
