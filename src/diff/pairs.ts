// Finds each row of one batch in another. It holds a page of rows at a time, and 21 bytes for each row of the old batch.
import { hash } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { StoredTask } from '../core/task.js';
import type { Records } from '../records/records.js';
import { readablePayload } from '../records/task.js';

export type PairedBy = 'key' | 'row';

/** One side is missing for a row that only the other batch has. */
export interface Pair {
  old?: StoredTask;
  new?: StoredTask;
}

/** Rows that arrive after `rows` was counted are left out. */
export interface Extent {
  batch: string;
  rows: number;
}

export class Pairs {
  /** Rows of the old batch share a key, and were paired in their order. */
  hasRepeatedKeys = false;

  private constructor(
    private readonly records: Records,
    private readonly older: Extent,
    private readonly newer: Extent,
    readonly by: PairedBy,
  ) {}

  static async of(records: Records, older: Extent, newer: Extent): Promise<Pairs> {
    const areKeyed = (await hasKeys(records, older)) && (await hasKeys(records, newer));
    return new Pairs(records, older, newer, areKeyed ? 'key' : 'row');
  }

  /** In the order of the new batch, and then the rows that it lacks. */
  async *pages(): AsyncGenerator<Pair[]> {
    const { records, older, newer } = this;
    const index = new RowIndex(older.rows);
    for await (const page of pagesOf(records, older)) for (const task of page) index.add(this.#markOf(task), task.row);
    index.seal();

    for await (const page of pagesOf(records, newer)) {
      const rows = page.map((task) => {
        const mark = this.#markOf(task);
        const row = index.take(mark);
        this.hasRepeatedKeys ||= row !== undefined && index.has(mark) && keyOf(task) !== undefined;
        return row;
      });
      const found = await this.#oldRows(rows.filter((row) => row !== undefined));
      yield page.map((task, at) => ({ old: found.get(rows[at] ?? 0), new: task }));
    }
    for (const rows of index.untaken()) yield [...(await this.#oldRows(rows)).values()].map((old) => ({ old }));
  }

  /** Among keyed rows, one with no key goes by its input, since its place may have changed. */
  #markOf(task: StoredTask): bigint {
    if (this.by === 'row') return BigInt(task.row);
    const identity = JSON.stringify(keyOf(task) ?? readablePayload(task)?.input ?? null);
    return hash('sha256', identity, 'buffer').readBigUInt64LE();
  }

  async #oldRows(rows: number[]): Promise<Map<number, StoredTask>> {
    const { records, older } = this;
    const [after, last] = [Math.min(...rows) - 1, Math.max(...rows)];
    const tasks: (StoredTask | null)[] = [];
    // Rows that have kept their order come in one read.
    if (last - after === rows.length) {
      for await (const page of records.pages(older.batch, { after, limit: rows.length })) tasks.push(...page);
    } else tasks.push(...(await Promise.all(rows.map((row) => records.task({ batch: older.batch, row })))));
    return new Map(tasks.flatMap((task) => (task ? [[task.row, task]] : [])));
  }
}

const keyOf = (task: StoredTask): string | undefined => readablePayload(task)?.key || undefined;

async function* pagesOf(records: Records, { batch, rows }: Extent): AsyncGenerator<StoredTask[]> {
  for await (const page of records.pages(batch, { limit: rows })) {
    yield page;
    // SQLite answers at once, so a long read would hold up this process's leases.
    await nextTurn();
  }
}

async function hasKeys(records: Records, extent: Extent): Promise<boolean> {
  for await (const page of pagesOf(records, extent)) if (page.some(keyOf)) return true;
  return false;
}

const UNTAKEN_AT_ONCE = 250;

/** Row numbers by a 64-bit mark: a chained hash table in typed arrays, since a `Map` takes five times the memory. */
class RowIndex {
  /** These four are by an entry's number, which counts from 1 so that 0 ends a chain. */
  readonly #marks: BigUint64Array;
  readonly #rows: Uint32Array;
  readonly #next: Uint32Array;
  readonly #taken: Uint8Array;
  readonly #heads: Uint32Array;
  #size = 0;

  constructor(most: number) {
    this.#marks = new BigUint64Array(most + 1);
    this.#rows = new Uint32Array(most + 1);
    this.#next = new Uint32Array(most + 1);
    this.#taken = new Uint8Array(most + 1);
    this.#heads = new Uint32Array(most + 1);
  }

  add(mark: bigint, row: number): void {
    this.#marks[++this.#size] = mark;
    this.#rows[this.#size] = row;
  }

  /** Chains the entries from the last, so that those of one mark are taken in order. */
  seal(): void {
    for (let entry = this.#size; entry > 0; entry--) {
      const bucket = this.#bucketOf(this.#marks[entry] ?? 0n);
      this.#next[entry] = this.#heads[bucket] ?? 0;
      this.#heads[bucket] = entry;
    }
  }

  has(mark: bigint): boolean {
    return this.#find(mark).entry !== 0;
  }

  take(mark: bigint): number | undefined {
    const { entry, before } = this.#find(mark);
    if (entry === 0) return undefined;
    const next = this.#next[entry] ?? 0;
    if (before === 0) this.#heads[this.#bucketOf(mark)] = next;
    else this.#next[before] = next;
    this.#taken[entry] = 1;
    return this.#rows[entry];
  }

  *untaken(): Generator<number[]> {
    let rows: number[] = [];
    for (let entry = 1; entry <= this.#size; entry++) {
      if (!this.#taken[entry]) rows.push(this.#rows[entry] ?? 0);
      if (rows.length < UNTAKEN_AT_ONCE) continue;
      yield rows;
      rows = [];
    }
    yield rows;
  }

  #find(mark: bigint): { entry: number; before: number } {
    let [before, entry] = [0, this.#heads[this.#bucketOf(mark)] ?? 0];
    while (entry !== 0 && this.#marks[entry] !== mark) [before, entry] = [entry, this.#next[entry] ?? 0];
    return { entry, before };
  }

  #bucketOf(mark: bigint): number {
    return Number(mark % BigInt(this.#heads.length));
  }
}
