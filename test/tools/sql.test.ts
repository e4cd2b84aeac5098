import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'libsql';
import pg from 'pg';
import { beforeAll, describe, expect, it } from 'vitest';
import { findPostgres, startPostgres } from './postgres.js';
import { folderWith, open } from './support.js';

const TABLE = `CREATE TABLE orders (id bigint, item text);
  INSERT INTO orders VALUES (1, 'tea; pot'), (2, NULL), (9007199254740993, 'lamp')`;
const ENDLESS = 'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n)';
const failure = (reason: string) => ({ ok: false, text: expect.stringContaining(reason) });

type Query = (query: string) => Promise<{ ok: boolean; text: string }>;

function behavesAsSql(connect: (settings?: object) => Promise<Query>) {
  it('gives rows as JSON, up to the cap', async () => {
    const query = await connect({ maxRows: 2 });
    expect((await query("SELECT * FROM orders WHERE id > 1 AND id != length(';') ORDER BY id DESC;")).text).toBe(
      '{"id":9007199254740993,"item":"lamp"}\n{"id":2,"item":null}',
    );
    expect((await query(`${ENDLESS} SELECT i FROM n`)).text).toMatch(/^{"i":1}\n{"i":1}\n\[Only the first 2 rows/);
    expect((await query('SELECT * FROM orders WHERE id = 0 -- none')).text).toBe('No rows.');
    expect(await query('SELECT colour FROM orders')).toEqual(failure('colour'));
  });

  it('changes nothing', async () => {
    const query = await connect();
    for (const statement of [
      'DELETE FROM orders',
      'DROP TABLE orders',
      'SELECT 1; DELETE FROM orders',
      'COMMIT; DELETE FROM orders',
      'WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone',
    ]) {
      expect(await query(statement)).toEqual(failure('Only one SELECT statement'));
    }
    await query('SELECT 1) AS a; DELETE FROM orders; SELECT * FROM (SELECT 1');
    expect((await query('SELECT count(*) AS n FROM orders')).text).toBe('{"n":3}');
  });

  it('answers many queries at once, each with its own rows', async () => {
    const query = await connect();
    const numbers = Array.from({ length: 20 }, (_, index) => index);
    const results = await Promise.all(numbers.map((n) => query(`SELECT ${n} AS n`)));
    expect(results.map(({ text }) => JSON.parse(text).n)).toEqual(numbers);
  });

  it('stops runaway queries, which frees their places', async () => {
    const query = await connect({ timeoutSeconds: 1 });
    const results = await Promise.all([1, 2, 3, 4, 5].map(() => query(`${ENDLESS} SELECT count(*) FROM n`)));
    expect(results.map(({ ok }) => ok)).toEqual([false, false, false, false, false]);
    await expect.poll(() => query('SELECT 1 AS n'), { timeout: 60_000 }).toEqual({ ok: true, text: '{"n":1}' });
  });
}

describe('SQLite', () => {
  async function connect(settings = {}) {
    const directory = await folderWith();
    const db = new Database(join(directory, 'shop #1?.db'));
    db.exec(`PRAGMA journal_mode = WAL; ${TABLE}`);
    db.close();
    const call = await open({ type: 'sql', file: 'shop #1?.db', ...settings }, { directory });
    return Object.assign((query: string) => call({ query }), { directory });
  }
  behavesAsSql(connect);

  it('touches no other file', async () => {
    const query = await connect();
    const other = join(query.directory, 'other');
    expect(await query(`VACUUM INTO '${other}'`)).toEqual(failure('Only one SELECT'));
    expect(await query(`ATTACH '${other}' AS other`)).toEqual(failure('Only one SELECT'));
    expect(await query(`SELECT "WriteFile"('${other}', 'x')`)).toEqual(failure('writefile is not allowed'));
    expect(await query(`SELECT readfile('${other}')`)).toEqual(failure('readfile is not allowed'));
    expect(await query(`SELECT name FROM fsdir('${query.directory}')`)).toEqual(failure('fsdir is not allowed'));
    expect(readdirSync(query.directory)).not.toContain('other');
    expect((await query("SELECT sqrt(value) AS root, x'00ff' AS data FROM json_each('[4]')")).text).toBe(
      '{"root":2,"data":"(2 bytes)"}',
    );
  });
});

const bin = findPostgres();

describe.skipIf(!bin)('PostgreSQL', () => {
  let cluster: ReturnType<typeof startPostgres>;
  let admin: pg.Client;
  const READERS = "FROM pg_stat_activity WHERE usename = 'writer'";

  beforeAll(() => {
    cluster = startPostgres(bin as string);
    return () => cluster.stop();
  });
  beforeAll(async () => {
    admin = new pg.Client(cluster.url('postgres'));
    await admin.connect();
    // The role may write, so that it is the transaction that refuses.
    await admin.query(
      `${TABLE}; CREATE SEQUENCE numbers; CREATE ROLE writer LOGIN; GRANT ALL ON orders, numbers TO writer`,
    );
    return () => admin.end();
  });

  async function connect(settings = {}, role = 'writer') {
    const call = await open({ type: 'sql', urlEnv: 'DB_URL', ...settings }, { env: { DB_URL: cluster.url(role) } });
    return (query: string) => call({ query });
  }
  behavesAsSql(connect);

  it('refuses a write within a function', async () => {
    expect(await (await connect())("SELECT nextval('numbers')")).toEqual(failure('read-only transaction'));
  });

  it('ends a query on the server when the time is up', async () => {
    const query = await connect({ timeoutSeconds: 1 });
    expect(await query("SELECT set_config('statement_timeout', '0', false), pg_sleep(600)")).toMatchObject({
      ok: false,
    });
    const running = async () => (await admin.query(`SELECT 1 ${READERS} AND state = 'active'`)).rowCount;
    await expect.poll(running, { timeout: 60_000 }).toBe(0);
  });

  it('connects again after it was cut off', async () => {
    const query = await connect();
    await admin.query(`SELECT pg_terminate_backend(pid) ${READERS}`);
    await expect.poll(() => query('SELECT 1 AS n'), { timeout: 60_000 }).toEqual({ ok: true, text: '{"n":1}' });
  });

  it('refuses a superuser, and explains a failed login without its password', async () => {
    await expect(connect({}, 'postgres')).rejects.toThrow('logs in as a superuser');
    await expect(connect({}, 'nobody:secret-1')).rejects.toThrow(
      `The tool 'it' cannot be loaded: cannot connect to the database in DB_URL (role "nobody" does not exist).`,
    );
  });
});

it('explains a PostgreSQL URL that cannot be read, without its password', async () => {
  const env = { DB_URL: 'postgres://reader:se/cret@db.invalid/shop' };
  const { name, message } = await open({ type: 'sql', urlEnv: 'DB_URL' }, { env }).catch((error) => error);
  expect([name, message]).toEqual(['UsageError', expect.stringMatching(/'it'.*DB_URL.*percent-encode/)]);
  expect(message).not.toContain('cret');
});
