// A batch's rows as the rounds see them, read afresh from the store for each round.
import { cacheKeyOf } from '../cache/cache.js';
import type { Job } from '../core/job.js';
import type { Nanos } from '../core/money.js';
import { isFinished, type StoredTask } from '../core/task.js';
import { answerKey } from '../job/agreement.js';
import { promptFor } from '../job/prompt.js';
import { readableEntries } from '../records/ledger.js';
import { endingOf, readablePayload } from '../records/task.js';
import { scrubbed } from '../redaction/remove.js';
import { MOST_CHARACTERS } from '../router/learned/features.js';
import { groupBy } from '../util/group.js';
import { digest } from '../util/json.js';
import { excerpt } from '../util/text.js';
import type { WorkerContext } from '../worker/context.js';
import type { Evidence } from './guess.js';
import type { Pause } from './pause.js';
import { type Answer, noteIn, TARGET_LANE } from './records.js';

export type HeldRow = Pick<StoredTask, 'row' | 'epoch'>;

/** The rows that ask the same. A model is asked for only one of them. */
export interface Case extends Evidence {
  /** Those that wait for an order. */
  held: HeldRow[];
  succeeded: number[];
  strong?: Evidence['strong'] & Answer & { cost: Nanos };
  cheap?: Evidence['cheap'] & { answer?: Answer; row: number; cost: Nanos };
  /** It was put to both models as part of the random sample. */
  isSampled?: true;
  hasFailed?: true;
}

type Placed = { place: string; found: Case };

interface Reading {
  /** In an order that is as good as random, and follows from their text alone. */
  cases: Case[];
  /** Some row is still carrying out an order. */
  isBusy: boolean;
}

export async function readCases(
  { records, resources }: Pick<WorkerContext, 'records' | 'resources'>,
  batch: string,
  job: Job,
  pause: Pause,
): Promise<Reading> {
  const fields = job.target?.fields ?? [];
  const code = resources.codeOf(job);
  const cases = new Map<string, Placed>();
  let isBusy = false;
  for await (const page of records.pages(batch, { journals: true })) {
    for (const task of page) {
      await pause();
      const { row, epoch, state } = task;
      const isHeld = state === 'waiting' && task.lane === TARGET_LANE;
      isBusy ||= !isHeld && !isFinished(state);
      const entries = readableEntries(task.journal);
      const order = noteIn(entries, 'order');
      const payload = readablePayload(task);
      if (!payload || !(isHeld || order)) continue;
      const { input, attachments } = payload;
      let prompt: string;
      try {
        prompt = promptFor(job, input, code?.prompt);
      } catch {
        // It wakes when the rounds are over, and fails with that error.
        continue;
      }

      const identity =
        job.cache === false ? String(row) : cacheKeyOf(job, resources.options.settings, input, prompt, attachments);
      // Scrubbed, since a router file holds its words. Copied, since a part of a string keeps the whole in memory.
      const text = Buffer.from(
        excerpt(
          scrubbed(job, prompt, () => '…'),
          MOST_CHARACTERS,
        ),
      ).toString();
      const known = cases.get(identity) ?? { place: digest(prompt), found: { text, held: [], succeeded: [] } };
      cases.set(identity, known);
      const found: Case = known.found;
      if (isHeld) found.held.push({ row, epoch });
      if (order?.strong && order.cheap) found.isSampled = true;

      const vector = noteIn(entries, 'vector');
      if (vector) found.vector = new Int8Array(Buffer.from(vector, 'base64'));
      const cheap = noteIn(entries, 'cheap');
      if (cheap) {
        const key = cheap.answer && answerKey(cheap.answer.output, fields);
        found.cheap ??= { ...cheap, row, key, confidence: cheap.answer?.route.confidence };
      }
      if (state === 'failed') found.hasFailed = true;
      if (state !== 'succeeded') continue;
      found.succeeded.push(row);
      const { output = null, route, citations, allStrong } = endingOf(task);
      if (order?.strong && route)
        found.strong ??= { key: answerKey(output, fields), output, route, citations, cost: allStrong ?? 0 };
    }
  }
  return { cases: await unordered(cases.values(), pause), isBusy };
}

async function unordered(cases: Iterable<Placed>, pause: Pause): Promise<Case[]> {
  const seen = new Map<string, number>();
  const placed: Placed[] = [];
  for (const { place, found } of cases) {
    const earlier = seen.get(place) ?? 0;
    seen.set(place, earlier + 1);
    // Cases with one prompt, as under `--fresh` or with attachments, must not all come together.
    placed.push({ place: earlier > 0 ? digest(`${place} ${earlier}`) : place, found });
    await pause();
  }
  // In parts, by the first character, since one sort of a large batch can outlast the worker's lease.
  const parts = [...groupBy(placed, ({ place }) => place.charAt(0))].sort(([a], [b]) => (a < b ? -1 : 1));
  const sorted: Case[] = [];
  for (const [, part] of parts) {
    await pause();
    for (const { found } of part.sort((a, b) => (a.place < b.place ? -1 : 1))) sorted.push(found);
  }
  return sorted;
}

/** The first of these rows asks for them all. After a failure each finds out for itself, rather than one in each round. */
export const askers = ({ hasFailed }: Case, rows: HeldRow[]): HeldRow[] => (hasFailed ? rows : rows.slice(0, 1));
