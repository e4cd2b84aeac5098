// Answers of jobs without tools are kept under all that shaped them, so that no row is paid for twice.

import type { RowAttachments } from '../core/attachment.js';
import type { Job } from '../core/job.js';
import type { JsonObject } from '../core/json.js';
import { PIPELINES } from '../core/pipelines.js';
import type { JobSettings, Settings } from '../core/settings.js';
import { isFinished, type NewTask, type TaskRef } from '../core/task.js';
import { hashOf } from '../job/fields.js';
import { jobForRow } from '../job/prompt.js';
import { LOCAL } from '../job/tuning.js';
import type { Batch } from '../records/batch.js';
import { awaitedTable } from '../records/lifecycle.js';
import type { Records } from '../records/records.js';
import { Table } from '../records/table.js';
import { asDuplicateOf, type Ending, endingOf, hasVector, taskId } from '../records/task.js';
import { digest } from '../util/json.js';
import { memoize } from '../util/memoize.js';
import { DAY_MS } from '../util/time.js';
import type { TaskContext } from '../worker/context.js';
import type { Feature } from '../worker/feature.js';
import { afterMishap, Park } from '../worker/park.js';

/** `cost` is what the answer cost when it was made. */
type CachedAnswer = Pick<Ending, 'route' | 'output' | 'citations' | 'cost'> & {
  /** The models' own `body` fields, which the key leaves out as release 0.1's did. That release noted none here. */
  bodies?: string;
  /** In place of a vector, which is too long to store twice: the task whose result has it. */
  heldBy?: TaskRef;
};

export const answerTable = new Table<CachedAnswer>('answer', {
  isUnlisted: true,
  // Release 0.1 also left short-lived notes here.
  codec: { encode: JSON.stringify, decode: (text) => (text.startsWith('{') ? JSON.parse(text) : null) },
});
/** The duplicate that asks in place of a first row which brought no answer, by cache key and batch. */
const heirTable = new Table<number>('heir', { keptMs: DAY_MS });

const bodiesOf = memoize(({ models }: Job): string => {
  const bodies = Object.values(models).map(({ body }) => body);
  return bodies.some(Boolean) ? digest(JSON.stringify(bodies)) : '';
});
const fits = (answer: CachedAnswer | null | undefined, job: Job): answer is CachedAnswer =>
  Boolean(answer) && (answer?.bodies ?? bodiesOf(job)) === bodiesOf(job);

export const cache: Feature = {
  isUsedBy: usesCache,

  /** Rows that need no call of their own go in a lane that no quota paces. */
  admission(job, { records, resources }) {
    if (!usesCache(job, {})) return undefined;
    const firstRows = new FirstRows();
    return async (page, stored) => {
      const firsts: NewTask[] = [];
      const keys: string[] = [];
      for (const { task, input, prompt, attached } of page) {
        const key = cacheKeyOf(job, resources.options.settings, input, prompt, attached);
        const firstRow = firstRows.earlier(key, task.row);
        if (task.row <= stored) continue;
        if (firstRow) Object.assign(task, { lane: LOCAL, payload: asDuplicateOf(task.payload, firstRow) });
        else {
          firsts.push(task);
          keys.push(key);
        }
      }
      const answers = await records.getAll(answerTable, keys);
      for (const [index, task] of firsts.entries()) if (fits(answers[index], job)) task.lane = LOCAL;
    };
  },

  wrap: (next) => ({
    async solve(context, task) {
      const { job, lease, resources } = context;
      if (!usesCache(job, context.batchState().batch)) return next.solve(context, task);
      const cacheKey = cacheKeyOf(job, resources.options.settings, task.input, task.prompt, task.attachments);
      // Only rows that were put in this lane at their admission are looked up.
      const found = lease.task.lane === LOCAL && !lease.ledger.started ? await lookUp(context, cacheKey) : null;
      if (found instanceof Park) return found;
      if (found) {
        lease.record({ type: 'cached', cost: found.cost });
        return { route: found.route, output: found.output, citations: found.citations, cached: true, cacheKey };
      }
      const outcome = await next.solve(context, task);
      if (!(outcome instanceof Park)) outcome.cacheKey = cacheKey;
      return outcome;
    },
  }),

  onEnd({ task, ending, entries, now }, context) {
    const { route, output, citations, cost, cacheKey, cached } = ending;
    if (!context || !cacheKey || cached || !route || output === undefined) return undefined;
    if (entries.some((entry) => entry.type === 'reply' && entry.isFallback)) return undefined;
    const answer = {
      route: route.audit ? { ...route, audit: undefined } : route,
      output: hasVector(ending) ? undefined : output,
      heldBy: hasVector(ending) ? { batch: task.batch, row: task.row } : undefined,
      citations,
      cost,
      bodies: bodiesOf(context.job),
    };
    return { write: [answerTable.write(cacheKey, answer, now, context.resources.options.settings.cacheDays * DAY_MS)] };
  },
};

async function readAnswer(records: Records, key: string): Promise<CachedAnswer | null> {
  const answer = await records.get(answerTable, key);
  if (!answer?.heldBy) return answer;
  const holder = await records.task(answer.heldBy);
  // Its batch may have been removed, and its name given to another.
  const ending = holder?.state === 'succeeded' ? endingOf(holder) : undefined;
  return ending?.cacheKey === key ? { ...answer, output: ending.output } : null;
}

/** The stored answer, or a wait for the identical row that is getting it. Null if the task must ask for itself. */
async function lookUp({ lease, records, payload, job }: TaskContext, key: string): Promise<CachedAnswer | Park | null> {
  const { batch, row } = lease.task;
  const heirKey = `${key} ${batch}`;
  try {
    for (let mayBeNew = true; ; mayBeNew = !mayBeNew) {
      const answer = await readAnswer(records, key);
      if (fits(answer, job)) return answer;
      if (payload.twinOf === undefined) return null;
      const heir = await records.get(heirTable, heirKey);
      const asking = { batch, row: heir ?? payload.twinOf };
      if (asking.row === row) return null;
      // Noted before its state is read, so that its end cannot slip between the two.
      const id = taskId(batch, asking.row);
      if (!(await records.get(awaitedTable, id))) await records.put(awaitedTable, id, true);
      const state = (await records.task(asking))?.state;
      if (state && !isFinished(state)) {
        return new Park(
          { to: 'waiting', lane: LOCAL, on: awaitedTable.holding(id, true) },
          `row ${asking.row}, which is identical`,
        );
      }
      // It may have finished between the reads.
      if (mayBeNew) continue;
      // One duplicate takes over from a first row that brought no answer. If that fails too, the fault is likely the
      // row's, and each finds out for itself rather than in turn.
      if (heir !== null) return null;
      await records.update(heirTable, heirKey, (taken) => taken ?? row);
    }
  } catch (error) {
    return afterMishap(LOCAL, records.now(), error);
  }
}

const FIRST_SLOTS = 1024;

/** The first row that had each key. A million rows take 24 MB here, and several times that in a Map of strings. */
export class FirstRows {
  /** 48 bits of each key. Two that collide make one row wait for another, and never share an answer. */
  #hashes = new Float64Array(FIRST_SLOTS);
  #rows = new Uint32Array(FIRST_SLOTS);
  #count = 0;

  /** Gives an earlier row with this key, or notes this one as the first. */
  earlier(key: string, row: number): number | undefined {
    // The key's first eight characters, which lie between '-' and 'z', as the digits of a number.
    let hash = 0;
    for (let at = 0; at < 8; at++) hash = hash * 79 + key.charCodeAt(at) - 45;
    const first = this.#rows[this.#slotOf(hash)];
    if (first) return first;
    this.#put(hash, row);
    if (++this.#count > this.#rows.length * 0.7) this.#grow();
    return undefined;
  }

  #slotOf(hash: number): number {
    let slot = hash % this.#rows.length;
    while (this.#rows[slot] && this.#hashes[slot] !== hash) slot = (slot + 1) % this.#rows.length;
    return slot;
  }

  #put(hash: number, row: number): void {
    const slot = this.#slotOf(hash);
    this.#hashes[slot] = hash;
    this.#rows[slot] = row;
  }

  #grow(): void {
    const [hashes, rows] = [this.#hashes, this.#rows];
    this.#hashes = new Float64Array(rows.length * 2);
    this.#rows = new Uint32Array(rows.length * 2);
    rows.forEach((row, slot) => {
      if (row) this.#put(hashes[slot] ?? 0, row);
    });
  }
}

/** Code of the user's own, like a tool, may depend on more than we can see. A thread's answer depends on its past, and one under a target on its batch. */
export function usesCache(job: Job | JobSettings, batch: Pick<Batch, 'live'>): boolean {
  return (
    job.cache !== false &&
    !job.thread &&
    !job.target &&
    job.tools.length === 0 &&
    !PIPELINES[job.pipeline].runsCode &&
    !batch.live
  );
}

const scopes = new WeakMap<Job, string>();

function scopeOf(job: Job, { providers }: Settings): string {
  let scope = scopes.get(job);
  if (scope === undefined) {
    scope = hashOf(job, 'cache', providers);
    scopes.set(job, scope);
  }
  return scope;
}

/** Columns that the job never reads, such as an id, are no part of it. */
export function cacheKeyOf(
  job: Job,
  settings: Settings,
  input: JsonObject,
  prompt: string,
  attachments?: RowAttachments,
): string {
  const mayReadAnyColumn = job.stages ?? job.verify ?? job.codeVersion;
  const read = mayReadAnyColumn ? input : job.rules.map(({ when }) => when.column && input[when.column]);
  const system = job.systemTemplate === undefined ? '' : JSON.stringify(jobForRow(job, input).system);
  // By their bytes, so a file that is renamed is not read again.
  const hashes = attachments && Object.values(attachments.byTemplate).map((list) => list.map(({ hash }) => hash));
  const seen = hashes ? JSON.stringify(hashes) : '';
  return digest(`${scopeOf(job, settings)} ${JSON.stringify(read)}${system}${seen} ${prompt}`);
}
