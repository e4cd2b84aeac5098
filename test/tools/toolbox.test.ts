import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { UsageError } from '../../src/core/errors.js';
import type { Tool } from '../../src/core/tool.js';
import { type Entries, folderWith, open, toolboxOf } from './support.js';

const module = { type: 'module', description: 'Echo', path: 'tools.mjs' } as const;

it('loads only what is asked for, and once', async () => {
  const code = { name: 'code' } as Tool;
  const toolbox = await toolboxOf(
    { a: { type: 'http', description: 'Look', url: 'https://shop.example/' }, b: module },
    { code: [code] },
  );
  expect(toolbox.get('a')).toBeUndefined();
  const [first, second] = await toolbox.load(['a', 'code', 'a']);
  expect(second).toBe(code);
  expect((await toolbox.load(['a']))[0]).toBe(first);
  expect(toolbox.get('a')).toBe(first);
  await expect(toolbox.load(['cod'])).rejects.toThrow("There is no tool 'cod'. Did you mean 'code'?");
});

it('tries again after a failure', async () => {
  const directory = await folderWith();
  const toolbox = await toolboxOf({ echo: module }, { directory });
  await expect(toolbox.load(['echo'])).rejects.toThrow('there is no file');
  await writeFile(join(directory, 'tools.mjs'), 'export default () => 1');
  expect(await toolbox.load(['echo'])).toMatchObject([{ name: 'echo', sideEffects: false }]);
});

it.each<[Entries[string], string]>([
  [{ ...module, export: 'eho' }, "exports no function 'eho'. Set export. Did you mean 'echo'?"],
  [{ ...module, path: 'broken.mjs' }, 'failed (no luck)'],
  [{ type: 'docs', folder: 'nowhere' }, 'cannot read'],
  [{ type: 'docs', folder: '.' }, 'has no pages'],
  [{ type: 'sql', file: 'nothing.db' }, 'there is no file'],
  [{ type: 'sql', file: 'tools.mjs' }, 'as a SQLite database'],
  [{ type: 'sql', urlEnv: 'DB_URL' }, 'the environment variable DB_URL is not set'],
  [{ type: 'mcp', command: './no-server', tools: ['a'] }, 'ENOENT'],
  [{ type: 'mcp', command: process.execPath, args: ['broken.mjs'], tools: ['a'] }, 'no luck'],
])('says why %j cannot be loaded', async (entry, reason) => {
  const directory = await folderWith({ 'tools.mjs': 'export const echo = () => 1', 'broken.mjs': "throw 'no luck'" });
  const error = await open(entry, { directory }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(UsageError);
  expect(error.message).toContain(reason);
});

it("gives a module's function the arguments and the context, and keeps the row from its changes", async () => {
  const source = 'export const it = (args, { input, idempotencyKey }) => [args, input.id++, idempotencyKey]';
  const call = await open(module, { directory: await folderWith({ 'tools.mjs': source }) });
  const input = { id: 1 };
  expect(await call({ a: 2 }, input)).toEqual({ ok: true, text: '[{"a":2},1,"k1"]' });
  expect(input).toEqual({ id: 1 });
});
