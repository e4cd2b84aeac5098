// What docs/compatibility.md promises. A line may be added with `vitest -u`. A release's own folder never changes.
import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { buildProgram } from '../../src/cli/program.js';
import * as library from '../../src/index.js';
import { startService } from '../server/service.js';
import { openScene, until } from '../support/scene.js';
import { textOf } from './manual.js';

interface Schema {
  properties?: Record<string, Schema>;
  additionalProperties?: Schema;
  items?: Schema;
  anyOf?: Schema[];
  const?: string;
}

const RELEASES = readdirSync(new URL('surface', import.meta.url)).filter((name) => !name.endsWith('.txt'));

async function holds(name: string, lines: string[]): Promise<void> {
  const released = RELEASES.flatMap((version) =>
    textOf(`test/release/surface/${version}/${name}.txt`).trim().split('\n'),
  );
  expect(lines).toEqual(expect.arrayContaining(released));
  await expect(`${[...new Set(lines)].sort().join('\n')}\n`).toMatchFileSnapshot(`surface/${name}.txt`);
}

function keysOf({ properties = {}, additionalProperties, items, anyOf = [] }: Schema, parent: string): string[] {
  const path = properties.type?.const ? `${parent}(${properties.type.const})` : parent;
  return [
    ...Object.entries(properties).flatMap(([key, value]) => [`${path}.${key}`, ...keysOf(value, `${path}.${key}`)]),
    ...(additionalProperties ? keysOf(additionalProperties, `${path}.*`) : []),
    ...(items ? keysOf(items, `${path}[]`) : []),
    ...anyOf.flatMap((option) => keysOf(option, path)),
  ];
}

test('the exports', async () => {
  const { Millrace } = library;
  const methodsOf = (owner: object) =>
    Object.getOwnPropertyNames(owner).filter((name) => !['constructor', 'length', 'name', 'prototype'].includes(name));
  const types = textOf('src/index.ts')
    .match(/\w+(?=,| })/g)
    .filter((name) => !(name in library));
  await holds('exports', [
    ...Object.keys(library),
    ...types.map((name) => `type ${name}`),
    ...methodsOf(Millrace).map((name) => `Millrace.${name}`),
    ...methodsOf(Millrace.prototype).map((name) => `Millrace#${name}`),
  ]);
});

test('the commands and their flags', async () => {
  const lines = buildProgram().commands.flatMap((command) => [
    `${command.name()} ${command.usage()}`,
    ...command.options.map(({ flags }) => `${command.name()} ${flags}`),
  ]);
  await holds('commands', lines);
});

test('the config keys', async () => {
  const keys = keysOf(JSON.parse(textOf('millrace.schema.json')), '');
  await holds(
    'config',
    keys.map((key) => key.slice(1)),
  );
});

test('the HTTP routes', async () => {
  const { get } = await startService(await openScene());
  const paths: Record<string, object> = (await get('/v1/openapi.json')).body.paths;
  const outside = ['/', '/healthz', '/readyz', '/metrics', '/v1/openapi.json'];
  for (const path of outside) await until(async () => (await get(path)).status === 200);
  await holds('routes', [
    ...outside.map((path) => `${path} GET`),
    ...Object.entries(paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => `${path} ${method.toUpperCase()}`),
    ),
  ]);
});
