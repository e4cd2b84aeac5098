// Writes this version's stores to test/fixtures/stores, after a build: node scripts/stores/make.mjs REDIS_URL
// Use a Redis that you can throw away. The stores of a released version are never written again.
import { randomUUID } from 'node:crypto';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { DatabaseSync } from '@photostructure/sqlite';
import { databasePath } from '../../dist/store/sqlite/path.js';
import { fill } from './fill.mjs';
import { dump } from './redis-dump.mjs';

const [redis] = process.argv.slice(2);
const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
const folder = fileURLToPath(new URL(`../../test/fixtures/stores/${version}`, import.meta.url));
if (!redis) throw new Error('Give the URL of a Redis.');
if (existsSync(folder)) throw new Error(`The stores of ${version} exist already.`);
const write = (name, value) => writeFileSync(join(folder, name), `${JSON.stringify(value, null, 1)}\n`);
for (const backend of ['embedded', 'redis']) mkdirSync(join(folder, backend), { recursive: true });

const store = mkdtempSync(join(tmpdir(), 'millrace-kept-'));
write('embedded/provider.json', await fill({ store }));
// One file, with its write-ahead log folded in.
const database = new DatabaseSync(databasePath(store));
database.prepare('VACUUM INTO ?').run(databasePath(join(folder, 'embedded')));
database.close();
cpSync(join(store, 'blobs'), join(folder, 'embedded/blobs'), { recursive: true });
rmSync(store, { recursive: true });

const namespace = `kept-${randomUUID()}`;
write('redis/provider.json', await fill({ redis, namespace }));
write('redis/keys.json', await dump(redis, namespace));
