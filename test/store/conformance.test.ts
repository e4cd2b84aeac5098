import { describe, expect, test, vi } from 'vitest';
import { BadChange } from '../../src/core/errors.js';
import type { Change, ScanOptions } from '../../src/core/task.js';
import { backends } from '../support/redis.js';
import { claim, eventually, held, newLocation, open, rows, stateOf, withLeased } from './stores.js';

const entry = { table: 'signals', key: 'go' };
const rowsOf = (tasks: { row: number }[]) => tasks.map(({ row }) => row);
const waitOn = (value: string | null, until?: number): Partial<Change> => ({
  move: { to: 'waiting', lane: 'lane', on: { ...entry, value }, until },
});

describe.each(backends)('the %s store', (kind) => {
  const empty = () => open(newLocation(kind));
  const leased = (count: number) => withLeased(newLocation(kind), count);

  describe('queues', () => {
    test('ignores rows that exist, also within one call', async () => {
      const store = await empty();
      expect(await store.add('b', rows(2))).toBe(2);
      const again = [2, 7, 7].map((row, index) => ({ row, lane: 'lane', payload: `again${index}` }));
      expect(await store.add('b', again)).toBe(1);
      expect(await store.add('b', [])).toBe(0);
      expect((await store.scan('b', { after: 0, limit: 9 })).map((task) => task.payload)).toEqual([
        'p1',
        'p2',
        'again1',
      ]);
      expect(await store.counters(['b', 'none'])).toEqual([{ ready: 3 }, {}]);
    });

    test('keeps lanes and batches apart, and gives the lowest rows first', async () => {
      const store = await empty();
      await store.add('b', [...rows(3, 'lane', 9).reverse(), ...rows(2, 'slow')]);
      await store.add('c', rows(1));
      await store.join('w', () => {});
      const task = { batch: 'b', state: 'leased', lane: 'lane', epoch: 1, crashed: false, journal: '', result: null };
      expect(await claim(store, 2)).toEqual([9, 10].map((row) => ({ ...task, row, payload: `p${row}` })));
      expect(rowsOf(await claim(store, 5))).toEqual([11]);
      expect(new Set(await store.queues())).toEqual(
        new Set([
          { batch: 'b', lane: 'slow', started: 0, fresh: 2 },
          { batch: 'c', lane: 'lane', started: 0, fresh: 1 },
        ]),
      );
      expect(await store.counters(['b'])).toEqual([{ ready: 2, leased: 3 }]);
    });

    test('tells started tasks from fresh ones', async () => {
      const store = await leased(3);
      await store.commit([
        held(1, 1, { move: { to: 'ready', lane: 'next', fresh: true } }),
        held(2, 1, { move: { to: 'ready', lane: 'next' }, append: 'step' }),
        held(3, 1, { move: { to: 'ready', lane: 'next' } }),
      ]);
      expect(await store.queues()).toEqual([{ batch: 'b', lane: 'next', started: 2, fresh: 1 }]);
      expect(await store.claim('w', [{ batch: 'b', lane: 'next', started: 1, fresh: 0 }])).toMatchObject([
        { row: 2, epoch: 2, lane: 'next', journal: 'step' },
      ]);
      expect(rowsOf(await store.claim('w', [{ batch: 'b', lane: 'next', started: 5, fresh: 5 }]))).toEqual([3, 1]);
      expect(await store.queues()).toEqual([]);
    });

    test('gives nothing to a stranger, and no task to two workers', async () => {
      const where = newLocation(kind);
      const stores = [await open(where), await open(where)] as const;
      await stores[0].add('b', rows(100));
      expect(await claim(stores[0], 1, 'stranger')).toEqual([]);
      await Promise.all(stores.map((store, index) => store.join(`w${index}`, () => {})));
      const claimed = await Promise.all(stores.map((store, index) => claim(store, 70, `w${index}`)));
      expect(rowsOf(claimed.flat()).sort((a, b) => a - b)).toEqual(rowsOf(rows(100)));
    });

    test('hints at new work', async () => {
      const store = await empty();
      const onWork = vi.fn();
      await store.join('w', onWork);
      await store.add('b', rows(1));
      await eventually(() => expect(onWork).toHaveBeenCalled());
    });

    test('answers reads that are asked for together, each as of its turn', async () => {
      const store = await empty();
      const other = { ...entry, key: 'other' };
      await store.add('b', [], { write: [{ ...entry, value: 'old' }] });
      const answers = await Promise.all([
        store.read([other]),
        store.read([entry, other]),
        store.add('b', [], { write: [{ ...entry, value: 'new' }] }),
        store.read([entry]),
      ]);
      expect(answers).toEqual([[null], ['old', null], 0, ['new']]);
    });

    test('counts the tallies of applied changes only, also when entries come and go in the group', async () => {
      const store = await leased(3);
      const verdicts = await store.commit([
        held(1, 1, { tally: { b: { cost: 1 } }, write: [{ ...entry, value: 'v' }] }),
        held(1, 1, { tally: { b: { cost: 10 } } }),
        held(4, 1, { tally: { b: { cost: 100 }, other: { cost: 1 } } }),
        held(2, 1, waitOn('v')),
        held(3, 1, { tally: { b: { cost: 1000 } }, write: [{ ...entry, value: null }] }),
      ]);
      expect(verdicts).toEqual(['applied', 'applied', 'fenced', 'applied', 'applied']);
      expect(await store.counters(['b', 'other'])).toEqual([{ leased: 2, ready: 1, cost: 1001 }, {}]);
      expect(await store.read([entry])).toEqual([null]);
    });

    test('takes ten thousand tasks in each call', async () => {
      const store = await leased(10_000);
      const all = rowsOf(rows(10_000));
      const verdicts = await store.commit(all.map((row) => held(row, 1, waitOn(null))));
      expect(verdicts).toEqual(all.map(() => 'applied'));
      await store.update(entry, () => ({ value: 'now' }));
      expect(await store.queues()).toEqual([{ batch: 'b', lane: 'lane', started: 10_000, fresh: 0 }]);
      expect(rowsOf(await claim(store, 10_000))).toEqual(all);
      await store.leave('w');
      expect(rowsOf(await store.scan('b', { after: 0, limit: 20_000, states: ['ready'] }))).toEqual(all);
      await store.remove('b');
      expect(await store.queues()).toEqual([]);
    });
  });

  describe('changes', () => {
    test('writes journal, payload, result, counters and entries together', async () => {
      const store = await leased(1);
      const verdicts = await store.commit([
        held(1, 1, { append: 'a', result: 'early', tally: { b: { cost: 5 }, all: { cost: 5 } } }),
        held(1, 2, { append: 'b', payload: 'new', durable: true, tally: { b: { cost: -2 } } }),
      ]);
      expect(verdicts).toEqual(['applied', 'applied']);
      expect(await store.get({ batch: 'b', row: 1 })).toMatchObject({ journal: 'ab', payload: 'new', result: 'early' });
      await store.commit([
        held(1, 3, {
          journal: 'x',
          append: 'y',
          result: null,
          move: { to: 'failed' },
          write: [{ ...entry, value: '' }],
        }),
      ]);
      expect(await store.get({ batch: 'b', row: 1 })).toMatchObject({ state: 'failed', journal: 'xy', result: null });
      expect(await store.counters(['b', 'all'])).toEqual([{ failed: 1, cost: 3 }, { cost: 5 }]);
      expect(await store.read([entry])).toEqual(['']);
    });

    test('fences another epoch, another worker, an ended lease and a missing task', async () => {
      const store = await leased(1);
      const effects = { append: 'x', tally: { b: { cost: 1 } } };
      const verdicts = await store.commit([
        held(1, 1, { ...effects, fence: { epoch: 2, worker: 'w', sequence: 1 } }),
        held(1, 1, { ...effects, fence: { epoch: 1, worker: 'other', sequence: 1 } }),
        held(2, 1, effects),
        held(1, 1, { ...effects, batch: 'missing' }),
        held(1, 1, { move: { to: 'succeeded' } }),
        held(1, 2, effects),
      ]);
      expect(verdicts).toEqual(['fenced', 'fenced', 'fenced', 'fenced', 'applied', 'fenced']);
      expect(await store.counters(['b'])).toEqual([{ succeeded: 1 }]);
    });

    test('applies a resent change once, even the one that ended the lease', async () => {
      const store = await leased(1);
      const effects = { append: 'x', tally: { b: { cost: 1 } }, spawn: [{ batch: 'hooks', lane: 'l', payload: '' }] };
      const changes = [held(1, 1, effects), held(1, 2, { ...effects, move: { to: 'succeeded' } })];
      expect(await store.commit(changes)).toEqual(['applied', 'applied']);
      expect(await store.commit(changes)).toEqual(['applied', 'applied']);
      expect((await store.get({ batch: 'b', row: 1 }))?.journal).toBe('xx');
      expect(await store.counters(['b', 'hooks'])).toEqual([{ succeeded: 1, cost: 2 }, { ready: 2 }]);
    });

    test('lets an outsider change a task only as it was read', async () => {
      const store = await leased(1);
      await store.add('b', rows(1, 'lane', 2));
      const verdicts = await store.commit([
        { batch: 'b', row: 1, fence: { epoch: 1, state: 'leased' }, append: 'no move' },
        { batch: 'b', row: 1, fence: { epoch: 1, state: 'ready' }, move: { to: 'cancelled' } },
        { batch: 'b', row: 1, fence: { epoch: 1, state: 'leased' }, move: { to: 'cancelled' } },
        held(1, 1, { move: { to: 'succeeded' } }),
        { batch: 'b', row: 2, fence: { epoch: 0, state: 'ready' }, payload: 'edited' },
        { batch: 'b', row: 2, fence: { epoch: 0, state: 'ready' }, move: { to: 'cancelled' } },
        { batch: 'b', row: 2, fence: { epoch: 1, state: 'ready' }, move: { to: 'cancelled' } },
        { batch: 'b', row: 1, fence: { epoch: 2, state: 'cancelled' }, move: { to: 'ready', lane: 'l', fresh: true } },
      ]);
      expect(verdicts).toEqual(['fenced', 'fenced', 'applied', 'fenced', 'applied', 'fenced', 'applied', 'applied']);
      expect(await store.queues()).toEqual([{ batch: 'b', lane: 'l', started: 0, fresh: 1 }]);
      await store.leave('w');
      expect(await store.counters(['b'])).toEqual([{ ready: 1, cancelled: 1 }]);
    });

    test('holds a ceiling across two connections, and a refusal uses no number', async () => {
      const where = newLocation(kind);
      const stores = [await withLeased(where, 8), await open(where)];
      const spend = (row: number, most: number) =>
        held(row, 1, { append: 'x', tally: { b: { cost: 10 } }, ceilings: [{ account: 'b', counter: 'cost', most }] });
      const verdicts = await Promise.all(
        stores.map((store, half) => store.commit([1, 2, 3, 4].map((row) => spend(row + half * 4, 30)))),
      );
      expect(verdicts.flat().filter((verdict) => verdict === 'applied')).toHaveLength(3);
      expect(await stores[0]?.commit([spend(8, 39), spend(8, 40)])).toEqual(['refused', 'applied']);
      expect(await stores[1]?.counters(['b'])).toEqual([{ leased: 8, cost: 40 }]);
    });

    test('checks expectations against the writes before them', async () => {
      const store = await leased(2);
      const lead = (row: number) =>
        held(row, 1, { expect: [{ ...entry, value: null }], write: [{ ...entry, value: `row ${row}` }] });
      const follow = held(2, 1, { expect: [{ ...entry, value: 'row 1' }] });
      expect(await store.commit([lead(1), lead(2), follow])).toEqual(['applied', 'refused', 'applied']);
      expect(await store.read([entry])).toEqual(['row 1']);
    });

    test('counts large integers exactly, and rejects a group with a fraction whole', async () => {
      const store = await leased(1);
      const most = Number.MAX_SAFE_INTEGER - 1;
      const ceilings = [{ account: 'a', counter: 'n', most }];
      const add = (sequence: number, n: number) => held(1, sequence, { tally: { a: { n } }, ceilings });
      expect(await store.commit([add(1, most - 1), add(2, 2), add(2, 1)])).toEqual(['applied', 'refused', 'applied']);
      await expect(store.commit([add(3, -1), add(4, 0.5)])).rejects.toThrow('whole numbers, not 0.5');
      expect(await store.counters(['a'])).toEqual([{ n: most }]);
    });

    test('spawns after the highest row', async () => {
      const store = await leased(1);
      await store.add('hooks', rows(1, 'lane', 40));
      const spawn = ['hooks', 'hooks', 'new'].map((batch, index) => ({ batch, lane: 'out', payload: `s${index}` }));
      await store.commit([held(1, 1, { spawn })]);
      expect(await store.scan('hooks', { after: 40, limit: 9 })).toMatchObject([
        { row: 41, payload: 's0', state: 'ready', lane: 'out' },
        { row: 42, payload: 's1' },
      ]);
      expect(await store.queues()).toContainEqual({ batch: 'new', lane: 'out', started: 0, fresh: 1 });
      expect((await store.get({ batch: 'new', row: 1 }))?.payload).toBe('s2');
    });
  });

  describe('waits', () => {
    const oneStarted = [{ batch: 'b', lane: 'lane', started: 1, fresh: 0 }];

    test('delays a task until its time', async () => {
      const store = await leased(2);
      const until = store.now() + 200.5;
      await store.commit([
        held(1, 1, { move: { to: 'delayed', lane: 'lane', until } }),
        held(2, 1, { move: { to: 'delayed', lane: 'lane', until: until + 3_600_000 } }),
      ]);
      await eventually(async () => expect(await store.queues()).toEqual(oneStarted));
      expect(store.now()).toBeGreaterThan(until - 50);
      expect(await store.counters(['b'])).toEqual([{ ready: 1, delayed: 1 }]);
    });

    test('wakes a task when its entry changes, and not when it is written the same', async () => {
      const store = await leased(2);
      await store.update(entry, () => ({ value: 'no' }));
      await store.commit([held(1, 1, waitOn('no'))]);
      await store.update(entry, () => ({ value: 'no' }));
      expect(await store.queues()).toEqual([]);
      await store.commit([held(2, 1, { write: [{ ...entry, value: null }] })]);
      expect(await store.queues()).toEqual(oneStarted);
      expect(await store.counters(['b'])).toEqual([{ ready: 1, leased: 1 }]);
    });

    test('does not miss a change that comes first, or in the same commit', async () => {
      const store = await leased(4);
      await store.commit([
        held(1, 1, waitOn(null)),
        held(2, 1, { write: [{ ...entry, value: 'yes' }] }),
        held(3, 1, waitOn(null)),
        held(4, 1, { write: [{ ...entry, value: 'mine' }], ...waitOn('mine') }),
        { batch: 'b', row: 1, fence: { epoch: 1, state: 'ready' }, result: 'seen awake' },
      ]);
      expect(await store.scan('b', { after: 0, limit: 9 })).toMatchObject([
        { state: 'ready', result: 'seen awake' },
        { state: 'leased' },
        { state: 'ready' },
        { state: 'waiting' },
      ]);
    });

    test('ends a wait at its time, and then forgets the entry', async () => {
      const store = await leased(1);
      await store.commit([held(1, 1, waitOn(null, store.now() + 50))]);
      await eventually(async () => expect(await store.queues()).toEqual(oneStarted));
      await claim(store, 1);
      await store.update(entry, () => ({ value: 'late' }));
      expect(await stateOf(store, 1)).toBe('leased');
    });

    test.each(['before', 'after'])('ends a wait when the entry expires, as set %s the wait began', async (when) => {
      const store = await leased(1);
      const expiring = (_: unknown, now: number) => ({ value: 'v', expiresAt: now + 200 });
      await store.update(entry, when === 'before' ? expiring : () => ({ value: 'v' }));
      await store.commit([held(1, 1, waitOn('v'))]);
      if (when === 'after') await store.update(entry, expiring);
      await eventually(async () => expect(await store.queues()).toEqual(oneStarted));
    });

    test('never wakes a task that was cancelled while it waited', async () => {
      const store = await leased(1);
      await store.commit([
        held(1, 1, waitOn(null, store.now() - 1)),
        { batch: 'b', row: 1, fence: { epoch: 1, state: 'waiting' }, move: { to: 'cancelled' } },
      ]);
      await store.update(entry, () => ({ value: 'go' }));
      expect(await store.queues()).toEqual([]);
      expect(await store.counters(['b'])).toEqual([{ cancelled: 1 }]);
    });
  });

  describe('leases', () => {
    test('returns the tasks of a worker that stopped renewing, as crashed', async () => {
      const where = newLocation(kind);
      const survivor = await open(where);
      const dead = await withLeased(where, 1, { leaseMs: 1500 });
      await dead.close();
      await survivor.join('survivor', () => {});
      await eventually(async () => expect(await stateOf(survivor, 1)).toBe('ready'));

      expect(await survivor.workers()).toBe(1);
      expect([await survivor.renew('w'), await survivor.renew('survivor')]).toEqual([false, true]);
      expect(await survivor.commit([held(1, 1, { append: 'late' })])).toEqual(['fenced']);
      expect(await claim(survivor, 1)).toEqual([]);
      expect(await claim(survivor, 1, 'survivor')).toMatchObject([{ epoch: 2, crashed: true, journal: '' }]);

      const fence = { epoch: 2, worker: 'survivor' };
      await survivor.commit([{ batch: 'b', row: 1, fence: { ...fence, sequence: 1 }, append: 'x' }]);
      expect((await survivor.get({ batch: 'b', row: 1 }))?.crashed).toBe(true);
      await survivor.commit([{ batch: 'b', row: 1, fence: { ...fence, sequence: 2 }, move: { to: 'succeeded' } }]);
      expect((await survivor.get({ batch: 'b', row: 1 }))?.crashed).toBe(false);
    });

    test('returns only the unfinished tasks of a worker that leaves, not as crashed', async () => {
      const store = await leased(2);
      await store.add('b', rows(1, 'lane', 3));
      await store.join('other', () => {});
      await claim(store, 1, 'other');
      await store.commit([held(1, 1, { move: { to: 'succeeded' } })]);
      await store.leave('w');
      expect(await store.scan('b', { after: 0, limit: 9 })).toMatchObject([
        { state: 'succeeded' },
        { state: 'ready', crashed: false },
        { state: 'leased' },
      ]);
      expect(await store.queues()).toEqual([{ batch: 'b', lane: 'lane', started: 1, fresh: 0 }]);
      expect([await store.workers(), await store.renew('w')]).toEqual([1, false]);
    });
  });

  describe('reading and removing', () => {
    test('scans by row and state, with finished journals only on request', async () => {
      const store = await leased(4);
      await store.add('b', [...rows(1, 'other', 5), ...rows(1, 'lane', 2 ** 32 - 1)]);
      await store.commit([
        held(1, 1, { append: 'j1', move: { to: 'failed' } }),
        held(2, 1, { append: 'j2' }),
        held(3, 1, { append: 'j3', move: { to: 'succeeded' } }),
        held(4, 1, { move: { to: 'ready', lane: 'lane' } }),
      ]);
      const scan = (options: Partial<ScanOptions>) => store.scan('b', { after: 0, limit: 9, ...options });
      expect((await scan({ limit: 3 })).map((task) => task.journal)).toEqual(['', 'j2', '']);
      expect((await scan({ limit: 3, journals: true })).map((task) => task.journal)).toEqual(['j1', 'j2', 'j3']);
      expect(rowsOf(await scan({ after: 3 }))).toEqual([4, 5, 2 ** 32 - 1]);
      expect(rowsOf(await scan({ states: ['ready', 'failed'], limit: 3 }))).toEqual([1, 4, 5]);
      expect(rowsOf(await scan({ states: ['leased', 'succeeded'], after: 2 }))).toEqual([3]);
      expect(await scan({ states: [] })).toEqual([]);
      expect(await store.scan('missing', { after: 0, limit: 9 })).toEqual([]);
      await expect(store.add('b', rows(1, 'lane', 2 ** 32))).rejects.toThrow('not 4294967296');
    });

    test('removes one batch, whose old waits and leases never touch its successor', async () => {
      const store = await leased(3);
      await store.add('c', rows(1));
      await store.commit([
        held(1, 1, { ...waitOn(null), tally: { b: { cost: 1 }, all: { cost: 1 } } }),
        held(2, 1, { move: { to: 'delayed', lane: 'lane', until: store.now() } }),
      ]);
      await store.remove('b');
      expect(await store.get({ batch: 'b', row: 1 })).toBeNull();
      expect(await store.commit([held(3, 1, { tally: { b: { cost: 1 } } })])).toEqual(['fenced']);
      expect(await store.counters(['b', 'c', 'all'])).toEqual([{}, { ready: 1 }, { cost: 1 }]);

      expect(await store.add('b', rows(3))).toBe(3);
      await store.update(entry, () => ({ value: 'go' }));
      await store.leave('w');
      await store.compact();
      expect(await store.queues()).toContainEqual({ batch: 'b', lane: 'lane', started: 0, fresh: 3 });
      expect(await store.counters(['b'])).toEqual([{ ready: 3 }]);
    });

    test('keeps odd names apart and text whole', async () => {
      const store = await empty();
      const names = ['a', 'a:b', 'b', '{x}', '123', 'a b', 'a\0b', '"\\', '😀', '%s', 'constructor'];
      const text = 'nul\0 emoji😀 "quotes" \\u0000 \n\u2028/end';
      await store.join('w:{1} x', () => {});
      for (const name of names) await store.add(name, [{ row: 1, lane: name, payload: name + text }]);
      const tasks = await store.claim(
        'w:{1} x',
        (await store.queues()).map((queue) => ({ ...queue })),
      );
      expect(tasks.map((task) => task.payload).sort()).toEqual(names.map((name) => name + text).sort());
      for (const name of names) {
        const change = (sequence: number): Change => ({
          batch: name,
          row: 1,
          fence: { epoch: 1, worker: 'w:{1} x', sequence },
          append: text,
          result: text,
          tally: { [name]: { [name]: 1 } },
          write: [{ table: name, key: name, value: text }],
        });
        await store.commit([change(1), change(2)]);
        expect(await store.get({ batch: name, row: 1 })).toMatchObject({
          lane: name,
          journal: text + text,
          result: text,
        });
        expect(await store.counters([name])).toEqual([{ leased: 1, [name]: 2 }]);
        expect(await store.list(name, { after: '', limit: 9 })).toEqual([{ key: name, value: text }]);
      }
      await store.update({ table: 'a:b', key: 'c' }, () => ({ value: 'one' }));
      expect(await store.read([{ table: 'a', key: 'b:c' }])).toEqual([null]);
    });

    test('stores half a surrogate pair as the replacement character', async () => {
      const store = await leased(1);
      await store.add('b', [{ row: 2, lane: 'lane', payload: 'cut \ud83d' }]);
      await store.commit([held(1, 1, { append: 'cut \ud83d, not \\ud83d' })]);
      expect(await store.scan('b', { after: 0, limit: 2 })).toMatchObject([
        { journal: 'cut \ufffd, not \\ud83d' },
        { payload: 'cut \ufffd' },
      ]);
    });
  });

  describe('entries', () => {
    test('loses no update among two connections', async () => {
      const where = newLocation(kind);
      const stores = [await open(where), await open(where)];
      const increment = (value: string | null) => ({ value: String(Number(value) + 1), before: Number(value) });
      const results = await Promise.all(stores.flatMap((store) => rows(50).map(() => store.update(entry, increment))));
      expect(new Set(results.map(({ before }) => before)).size).toBe(100);
      expect(await stores[0]?.read([entry])).toEqual(['100']);
    });

    test('decides on the current value, even when it changes nothing or throws', async () => {
      const where = newLocation(kind);
      const [mine, theirs] = [await open(where), await open(where)];
      await mine.update(entry, () => ({ value: 'old' }));
      await theirs.update(entry, () => ({ value: 'new' }));
      expect(await mine.update(entry, (value) => ({ value }))).toEqual({ value: 'new' });
      await theirs.update(entry, () => ({ value: 'newer' }));
      const onlyAfterNewer = (value: string | null) => {
        if (value !== 'newer') throw new Error(`found ${value}`);
        return { value: 'newest' };
      };
      expect(await mine.update(entry, onlyAfterNewer)).toEqual({ value: 'newest' });
      await expect(mine.update(entry, onlyAfterNewer)).rejects.toThrow('found newest');
      expect(await mine.update(entry, () => ({ value: null }))).toEqual({ value: null });
      expect(await theirs.read([entry])).toEqual([null]);
    });

    test('keeps an unlisted entry, and deletes one in the commit that wrote it', async () => {
      const store = await leased(2);
      const write = (key: string, value: string | null) => ({ table: 's', key, value, isUnlisted: true as const });
      await store.commit([
        held(1, 1, { write: [write('kept', 'v'), write('gone', 'v')] }),
        held(2, 1, { write: [write('gone', null)] }),
      ]);
      await store.compact();
      expect(await store.read(['kept', 'gone'].map((key) => ({ table: 's', key })))).toEqual(['v', null]);
    });

    test('lists a table in pages, without expired or deleted entries', async () => {
      const store = await empty();
      const put = (key: string, value: string | null, expiresAt?: number) =>
        store.update({ table: 's', key }, () => ({ value, expiresAt }));
      for (const key of ['d', 'b', 'a', 'c', 'e', 'Z']) await put(key, key, store.now() + 3_600_000);
      await put('a', 'a', store.now() + 50);
      await put('c', null);
      await put('d', 'd', store.now() + 50);
      await put('d', 'd');
      await eventually(async () => expect(await store.read([{ table: 's', key: 'a' }])).toEqual([null]));
      const keys = async (after: string) => (await store.list('s', { after, limit: 2 })).map(({ key }) => key);
      expect([await keys(''), await keys('b'), await keys('e')]).toEqual([['Z', 'b'], ['d', 'e'], []]);
      await store.compact();
      expect([await keys(''), await keys('b')].flat()).toEqual(['Z', 'b', 'd', 'e']);
      expect(await store.update({ table: 's', key: 'a' }, (value) => ({ value }))).toEqual({ value: null });
    });
  });

  test('rejects calls once closed, and has everything when opened again', async () => {
    const where = newLocation(kind);
    const store = await withLeased(where, 1);
    await store.commit([held(1, 1, { result: 'done', move: { to: 'succeeded' } })]);
    await store.close();
    await expect(store.queues()).rejects.toThrow('The store is closed.');
    expect(await (await open(where)).get({ batch: 'b', row: 1 })).toMatchObject({ state: 'succeeded', result: 'done' });
  });

  const all = { after: 0, limit: 99 };
  const fresh = (count: number, lane = 'lane') => ({ batch: 'b', lane, started: 0, fresh: count });

  describe('long text', () => {
    test('keeps a journal whole through appends of any size, and replaces all of it', async () => {
      const store = await leased(1);
      const pieces = [10, 900, 900, 9000, 1, 40_000, 5].map((size, index) => `${index}é\0`.repeat(size));
      await store.commit(pieces.slice(0, 4).map((append, index) => held(1, index + 1, { append })));
      for (const [index, append] of pieces.entries()) await store.commit([held(1, index + 1, { append })]);
      await store.commit([held(1, 8, { move: { to: 'ready', lane: 'lane', fresh: true } })]);
      expect(await store.claim('w', [fresh(1)])).toMatchObject([{ journal: pieces.join('') }]);
      await store.commit([{ batch: 'b', row: 1, fence: { epoch: 2, state: 'leased' }, move: { to: 'failed' } }]);
      expect(await store.scan('b', all)).toMatchObject([{ journal: '' }]);
      await store.commit([{ batch: 'b', row: 1, fence: { epoch: 3, state: 'failed' }, journal: 'x', append: 'y' }]);
      expect(await store.scan('b', { ...all, journals: true })).toMatchObject([{ journal: 'xy' }]);
    });

    test.each([100, 30_000])('ends a page or a claim with the task that passes its bytes, of %i each', async (size) => {
      const store = await empty();
      const payload = 'é'.repeat(size / 2);
      const tasks = [...rows(4), ...rows(2, 'other', 5)].map((task) => ({ ...task, payload }));
      await store.add('b', tasks);
      await store.join('w', () => {});
      expect(await store.scan('b', { ...all, maxBytes: 1 })).toMatchObject([{ payload }]);
      expect(rowsOf(await store.scan('b', { ...all, maxBytes: size * 2.5 }))).toEqual([1, 2, 3]);
      expect(rowsOf(await store.claim('w', [fresh(9), fresh(9, 'other')], 1))).toEqual([1]);
      expect(rowsOf(await store.claim('w', [fresh(9), fresh(9, 'other')], size * 3.5))).toEqual([2, 3, 4, 5]);
      expect(await store.queues()).toEqual([fresh(1, 'other')]);
      await store.commit([held(1, 1, { append: payload, result: payload })]);
      expect(rowsOf(await store.scan('b', { ...all, maxBytes: size * 2.5 }))).toEqual([1]);
    });

    test('reads and lists large entries among small ones', async () => {
      const store = await leased(1);
      const write = ['', '😀\0'.repeat(50_000), 'small'].map((value, index) => ({
        table: 't',
        key: `${index}`,
        value,
      }));
      await store.commit([held(1, 1, { write })]);
      const values = write.map(({ value }) => value);
      expect(await store.read([...write, entry])).toEqual([...values, null]);
      expect((await store.list('t', { after: '', limit: 9 })).map(({ value }) => value)).toEqual(values);
      expect(await store.update({ table: 't', key: '1' }, (value) => ({ value }))).toEqual({ value: values[1] });
    });
  });

  test('names what changed after a revision', async () => {
    const store = await leased(2);
    let { revision, topics } = await store.changes(0);
    expect([topics, (await store.changes(revision + 1e6)).topics]).toEqual(['all', 'all']);
    const changedBy = async (write: Promise<unknown>) => {
      await write;
      ({ revision, topics } = await store.changes(revision));
      return [...topics].sort();
    };
    expect(await changedBy(store.renew('w'))).toEqual([]);
    expect(await changedBy(store.update(entry, () => ({ value: 'quiet' })))).toEqual([]);
    expect(await changedBy(store.update(entry, () => ({ value: 'loud', topic: 't' })))).toEqual(['t']);
    expect(await changedBy(store.add('c', rows(1)))).toEqual(['c']);
    expect(await store.queues(['c', 'none'])).toEqual([{ ...fresh(1), batch: 'c' }]);
    expect(await store.queues(['b'])).toEqual([]);
    const change = held(1, 1, { tally: { day: { cost: 1 } }, write: [{ ...entry, value: null, topic: 'u' }] });
    expect(await changedBy(store.commit([change]))).toEqual(['b', 'day', 'u']);
    expect(await changedBy(store.remove('c'))).toEqual(['c']);
    await changedBy(store.commit([held(2, 1, { move: { to: 'delayed', lane: 'lane', until: store.now() + 100 } })]));
    await eventually(async () => {
      await store.changes(revision);
      expect(await store.counters(['b'])).toEqual([{ leased: 1, ready: 1 }]);
    });
  });

  describe('conditions', () => {
    const taking = { expect: [{ ...entry, value: null }], write: [{ ...entry, value: 'taken' }] };

    test('adds tasks and writes entries together, or does neither', async () => {
      const store = await empty();
      expect(await store.add('b', rows(2), taking)).toBe(2);
      expect(await store.add('b', rows(3), { ...taking, write: [{ ...entry, value: 'again' }] })).toBe('refused');
      expect([await store.read([entry]), await store.queues()]).toEqual([['taken'], [fresh(2)]]);
    });

    test('adds tasks that wait, and that have not started once they are ready', async () => {
      const store = await empty();
      const waits = [
        { on: { ...entry, value: 'taken' } },
        { on: { ...entry, value: null } },
        { until: store.now() + 100 },
      ];
      const tasks = rows(3).map((task, index) => ({ ...task, wait: waits[index] }));
      await store.add('b', tasks, taking);
      await eventually(async () => expect(await store.queues()).toEqual([fresh(2)]));
      expect(await store.counters(['b'])).toEqual([{ waiting: 1, ready: 2 }]);
      await store.update(entry, () => ({ value: null }));
      expect(await store.queues()).toEqual([fresh(3)]);
    });

    test('removes a batch only if the entries hold and the named batches are finished', async () => {
      const store = await leased(1);
      const conditions = { ...taking, ifFinished: ['b', 'none'] };
      expect(await store.remove('b', conditions)).toBe(false);
      await store.commit([held(1, 1, { move: { to: 'failed' } })]);
      expect(await store.remove('b', { ...conditions, expect: taking.write })).toBe(false);
      expect([await store.read([entry]), await store.counters(['b'])]).toEqual([[null], [{ failed: 1 }]]);
      expect(await store.remove('b', conditions)).toBe(true);
      expect([await store.read([entry]), await store.counters(['b'])]).toEqual([['taken'], [{}]]);
    });
  });

  test('finds tasks by exactly their key, the newest first, until they are erased or removed', async () => {
    const store = await empty();
    const keys = ['k', 'K', 'k ', 'k\0x', '', '__proto__', '"😀'];
    const tasks = rows(keys.length).map((task, index) => ({ ...task, key: keys[index] }));
    await store.add('b', tasks);
    for (const { key, row } of tasks) expect(await store.find(key, { limit: 9 })).toEqual([{ batch: 'b', row }]);
    await store.add('c', tasks);
    await store.add('b', [...tasks, { ...tasks[0], row: 20 }]);
    const found = async (limit: number) => (await store.find('k', { limit })).map(({ batch, row }) => batch + row);
    expect([await found(9), await found(1)]).toEqual([['b20', 'c1', 'b1'], ['b20']]);
    await store.commit([{ batch: 'b', row: 20, fence: { epoch: 0, state: 'ready' }, key: null }]);
    await store.remove('c');
    expect(await found(1)).toEqual(['b1']);
  });

  test('keeps a blob until the last task that uses it lets go', async () => {
    const store = await empty();
    const bytes = Uint8Array.from([0, 255, 128]);
    const kept = async () => {
      await store.compact();
      return Promise.all(['aa', 'bb'].map((hash) => store.getBlob(hash).then((blob) => blob && [...blob])));
    };
    for (const hash of ['aa', 'bb']) await store.putBlob(hash, bytes);
    for (const batch of ['b', 'c']) await store.add(batch, [{ ...rows(1)[0], blobs: ['aa'] }]);
    await store.remove('c');
    expect(await kept()).toEqual([[...bytes], [...bytes]]);
    await store.commit([{ batch: 'b', row: 1, fence: { epoch: 0, state: 'ready' }, blobs: [] }]);
    expect(await kept()).toEqual([null, [...bytes]]);
  });

  test("keeps a blob for a submission under way, though another process's task with it comes and goes", async () => {
    const where = newLocation(kind);
    const [slow, quick] = [await open(where), await open(where)];
    const tasks = [{ ...rows(1)[0], blobs: ['aa'] }];
    const isKeptWithout = async (batch: string) => {
      await quick.remove(batch);
      await quick.compact();
      return (await slow.getBlob('aa')) !== null;
    };
    for (const store of [slow, quick]) await store.putBlob('aa', Uint8Array.of(1));
    await quick.add('b', tasks);
    expect(await isKeptWithout('b')).toBe(true);
    await slow.add('c', tasks);
    expect(await isKeptWithout('c')).toBe(false);
  });

  test.each<[string, Partial<Change>]>([
    ['an unsafe integer', { tally: { b: { cost: 2 ** 53 } } }],
    ['a time that is no number', { move: { to: 'delayed', lane: 'lane', until: Number.NaN } }],
    ['a follow-up with no row left', { spawn: [{ batch: 'full', lane: 'lane', payload: '' }] }],
  ])('rejects a group that holds %s as bad, and changes nothing', async (_, bad) => {
    const store = await leased(2);
    await store.add('full', rows(1, 'lane', 2 ** 32 - 1));
    await expect(store.commit([held(1, 1, { append: 'x' }), held(2, 1, bad)])).rejects.toThrow(BadChange);
    expect(await store.scan('b', all)).toMatchObject([{ journal: '' }, { state: 'leased' }]);
  });

  test.each(['constructor', '__proto__'])('takes %s for an ordinary name', async (name) => {
    const store = await leased(1);
    const ceilings = [name, 'name'].map((counter) => ({ account: name, counter, most: 1 }));
    const tally = { [name]: { [name]: 1 } };
    const changes = [held(1, 1, { tally, ceilings }), held(1, 2, { tally, ceilings })];
    expect(await store.commit(changes)).toEqual(['applied', 'refused']);
    expect(await store.commit([held(1, 2, { tally: {}, ceilings: [{ ...ceilings[0], most: 0 }] })])).toEqual([
      'refused',
    ]);
    expect((await store.counters([name, 'b'])).map((counters) => counters[name])).toEqual([1, undefined]);
  });
});
