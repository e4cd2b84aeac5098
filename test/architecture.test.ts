import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, normalize, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';

const SRC = fileURLToPath(new URL('../src', import.meta.url));

/** From the ground up. A folder may import those of the rows before its own, and those that `BESIDE` names. */
const LAYERS = [
  ['core'],
  ['util'],
  ['pricing', 'quirks', 'store'],
  ['schema', 'records'],
  ['template'],
  ['job'],
  ['config', 'flow', 'provider', 'tools', 'pipelines', 'router', 'producer', 'simulate'],
  ['solve', 'learn'],
  ['worker'],
  ['engine'],
  [
    'cache',
    'threads',
    'approvals',
    'webhooks',
    'batch-api',
    'redaction',
    'tracing',
    'attachments',
    'target',
    'packing',
    'embeddings',
  ],
  ['status', 'costs', 'retention', 'submit', 'control', 'service', 'bullmq', 'metrics', 'lab', 'diff'],
  ['gateway'],
  ['app'],
  ['doctor', 'library', 'server'],
  ['cli', 'index.ts'],
];

const BESIDE: Record<string, string[]> = {
  approvals: ['webhooks'],
  webhooks: ['approvals'],
  diff: ['status'],
  target: ['cache', 'redaction'],
  packing: ['batch-api'],
  'batch-api': ['packing'],
  embeddings: ['redaction'],
  retention: ['status'],
  submit: ['status'],
  control: ['status', 'retention', 'submit'],
  service: ['status', 'submit'],
  bullmq: ['status', 'control', 'service'],
  metrics: ['status', 'bullmq'],
  lab: ['status', 'submit', 'control'],
};

/** `app` opens the store, `doctor` checks Redis's own settings, and `bullmq` connects as the store does. */
const MAY_IMPORT_STORE = ['records', 'app', 'doctor', 'bullmq'];

function importsOf(folder: string): string[] | undefined {
  const layer = LAYERS.findIndex((folders) => folders.includes(folder));
  if (layer < 0) return folder === TYPES_ONLY ? [] : undefined;
  const below = LAYERS.slice(0, layer).flat();
  return [
    ...below.filter((other) => other !== 'store' || MAY_IMPORT_STORE.includes(folder)),
    ...(BESIDE[folder] ?? []),
  ];
}

/** It runs in a browser, so it takes types from anywhere and code from nowhere. */
const TYPES_ONLY = 'web';

const IMPORT = /\b(?:(?:import|export)\s+(type\s)?[^'";]*?\bfrom|import|require)\s*\(?\s*['"`](\.[^'"`]*)['"`]/g;

const folderOf = (path: string): string => normalize(path).split(sep)[0]?.replace(/\.js$/, '.ts') ?? '';

function breaches(file: string, text: string): string[] {
  const from = folderOf(file);
  const allowed = importsOf(from);
  if (!allowed) return [`${file} is in a folder that has no rule`];
  return [...text.matchAll(IMPORT)].flatMap(([, isType, target = '']) => {
    const to = folderOf(join(dirname(file), target));
    const isAllowed = from === TYPES_ONLY ? isType : allowed.includes(to);
    return to === from || isAllowed ? [] : [`${file} imports ${to}`];
  });
}

test('every folder imports only what it may', () => {
  const files = readdirSync(SRC, { recursive: true, encoding: 'utf8' }).filter((file) => /\.[cm]?[jt]sx?$/.test(file));
  expect(files).toContain(join('store', 'backend.ts'));
  expect(files.flatMap((file) => breaches(file, readFileSync(join(SRC, file), 'utf8')))).toEqual([]);
});

test.each([
  ['flow/a.ts', "import {\n  type A,\n  b,\n} from '../store/open.js';", ['flow/a.ts imports store']],
  ['store/redis/a.ts', "export * from '../../worker/a.js';", ['store/redis/a.ts imports worker']],
  ['worker/a.ts', "import '../cache/cache.js';", ['worker/a.ts imports cache']],
  ['cli/a.ts', "await import('../store/open.js');", ['cli/a.ts imports store']],
  ['core/a.ts', "import '../index.js';", ['core/a.ts imports index.ts']],
  ['server/a.ts', "import type { A } from '../cli/a.js';", ['server/a.ts imports cli']],
  ['web/a.tsx', "import type { A } from '../app/a.js';\nimport { b } from '../core/b.js';", ['web/a.tsx imports core']],
  ['lab/a.ts', "import { a } from '../router/a.js';\nimport { b } from '../core/b.js';", []],
  ['utils/a.ts', '', ['utils/a.ts is in a folder that has no rule']],
])('the check judges %s rightly', (file, text, found) => {
  expect(breaches(file, text)).toEqual(found);
});
