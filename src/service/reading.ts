// Reading results for someone who is waiting on a connection.

import type { Result } from '../core/result.js';
import { isFinished, type StoredTask } from '../core/task.js';
import type { Engine } from '../engine/engine.js';
import { parseTaskId } from '../records/task.js';
import { Watch } from '../records/watcher.js';
import { requireTask } from '../status/inspect.js';
import { markRead, resultPages } from '../status/results.js';
import { glance } from '../status/summary.js';
import { ResultLines } from '../status/waiting.js';

/** A busy batch changes all the time, so a wait reads again only after a tenth of the time so far, and at most this. */
const LONGEST_GAP_MS = 500;
/** A batch can stop with no change of its own, as when its job is paused. */
const IDLE_BATCH_MS = 2000;

export interface Patience {
  seconds: number;
  /** True once nobody is left to answer, or the service is stopping. */
  isOver(): boolean;
}

export interface ResultsQuery {
  only?: Result['status'];
  code?: string;
  /** Starts after this row. */
  after?: number;
  /** Ends before this row. A limit then keeps the results nearest to it. */
  before?: number;
  /** The most results to give. */
  limit?: number;
}

export class Reader {
  readonly #watches = new Map<string, Set<Watch>>();
  readonly stop: () => void;

  constructor(private readonly engine: Engine) {
    this.stop = engine.listen((event) => {
      for (const watch of this.#watches.get(event.task) ?? []) watch.ring();
    }, 'finish');
  }

  /** The result line, as soon as the task is finished or the time is up. */
  async task(id: string, patience: Patience, owner?: string): Promise<Result> {
    return new ResultLines(this.engine, owner !== undefined).of(await this.#await(id, patience, owner));
  }

  /** The same, but undefined for a task that is still pending, which spares finding out why. */
  async ended(id: string, patience: Patience): Promise<Result | undefined> {
    const task = await this.#await(id, patience);
    return isFinished(task.state) ? new ResultLines(this.engine).of(task) : undefined;
  }

  async #await(id: string, patience: Patience, owner?: string): Promise<StoredTask> {
    const watch = new Watch(this.engine.records.watcher, [parseTaskId(id)?.batch ?? id]);
    const watches = this.#watches.get(id) ?? new Set();
    this.#watches.set(id, watches.add(watch));
    try {
      return await readUntil(
        () => requireTask(this.engine, id, owner),
        ({ state }) => isFinished(state),
        patience,
        watch,
      );
    } finally {
      watches.delete(watch);
      if (watches.size === 0) this.#watches.delete(id);
    }
  }

  /** Waits until the batch is finished or stopped or the time is up, and gives its results a page at a time. */
  async results(id: string, query: ResultsQuery, patience: Patience): Promise<AsyncGenerator<Result[]>> {
    const { engine } = this;
    const { only, limit = Infinity } = query;
    const before = await readUntil(
      () => glance(engine, id),
      ({ state }) => state === 'finished' || state === 'stopped',
      patience,
      new Watch(engine.records.watcher, [id]),
      IDLE_BATCH_MS,
    );
    return (async function* () {
      let given = 0;
      for await (const page of selected(engine, id, query, await startOf(engine, id, query))) {
        const wanted = page.slice(0, limit - given);
        given += wanted.length;
        yield wanted;
        if (given >= limit) break;
      }
      // A look at a part, as the page takes, must not start the retention period.
      if (only === undefined && query.limit === undefined && given === before.tasks.total)
        await markRead(engine, id, before);
    })();
  }
}

async function* selected(engine: Engine, id: string, query: ResultsQuery, after: number): AsyncGenerator<Result[]> {
  const { code, only = code === undefined ? undefined : 'failed', before = Infinity } = query;
  for await (const page of resultPages(engine, id, { only, limit: before - 1 }, after)) {
    const chosen = code === undefined ? page : page.filter(({ error }) => error?.code === code);
    if (chosen.length > 0) yield chosen;
  }
}

/** The row to start after. A store reads only forwards, so this looks ever further back until there is a page. */
async function startOf(engine: Engine, id: string, query: ResultsQuery): Promise<number> {
  const { after = 0, before, limit } = query;
  if (before === undefined || limit === undefined) return after;
  for (let span = limit + 1; ; span *= 4) {
    const start = Math.max(after, before - span);
    let rows: number[] = [];
    for await (const page of selected(engine, id, query, start))
      rows = [...rows, ...page.map(({ row }) => row)].slice(-limit);
    if (rows.length === limit || start === after) return (rows[0] ?? before) - 1;
  }
}

/** Reads again after a change, or after `idleMs` without one, and stops the watch at the end. */
async function readUntil<T>(
  read: () => Promise<T>,
  isFinal: (value: T) => boolean,
  patience: Patience,
  watch: Watch,
  idleMs = Infinity,
): Promise<T> {
  const startedAt = performance.now();
  const waited = (): number => performance.now() - startedAt;
  const left = (): number => (patience.isOver() ? 0 : patience.seconds * 1000 - waited());
  try {
    for (;;) {
      const value = await read();
      if (isFinal(value) || left() <= 0) return value;
      const idleAt = waited() + idleMs;
      for (let hasNews = false; !hasNews && left() > 0 && waited() < idleAt; )
        hasNews = await watch.next(Math.min(left(), LONGEST_GAP_MS), waited() / 10);
    }
  } finally {
    watch.stop();
  }
}
