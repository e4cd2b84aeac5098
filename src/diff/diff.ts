// What changed between the stored results of two batches. It makes no call, and changes nothing in the store.
import { isDeepStrictEqual } from 'node:util';
import { UsageError } from '../core/errors.js';
import type { JsonObject } from '../core/json.js';
import type { Result } from '../core/result.js';
import type { StoredTask } from '../core/task.js';
import { isClosed } from '../job/agreement.js';
import { answerSchemaOf } from '../job/stages.js';
import type { Warn } from '../producer/output/check.js';
import { checkOutput } from '../producer/output/target.js';
import { readBatch } from '../records/batch.js';
import { resultOf } from '../records/result-line.js';
import { dereferenced } from '../schema/walk.js';
import { glance } from '../status/summary.js';
import { isJsonObject } from '../util/json.js';
import { suggest } from '../util/suggest.js';
import type { StoreView } from '../worker/batch-states.js';
import { ChangeCounts, changesBetween, type LabelChange, WHOLE } from './changes.js';
import { type ChangedRow, writeChanged } from './file.js';
import { type Pair, type PairedBy, Pairs } from './pairs.js';

const NAMED_ROWS = 10;

export interface DiffOptions {
  /** The fields of the output that count; by default all. */
  fields?: string[];
  /** A file for the changed rows, in any format that results have. */
  out?: string;
}

interface Side {
  batch: string;
  job: string;
  rows: number;
  /** Rows that succeeded or failed. */
  finished: number;
  /** Of the whole batch so far. Null if a model that was called has no known price. */
  costUsd: number | null;
  /** Rows that the cache answered, at no cost. */
  cached: number;
  /** Rows that the other batch lacks, and the first ten of them. */
  unpaired: number;
  firstUnpaired: { row: number; key: string | null }[];
}

/** Later releases may add fields. */
export interface Diff {
  old: Side;
  new: Side;
  by: PairedBy;
  /** Rows share a key, and were paired in their order. */
  repeatedKeys: boolean;
  /** Those in both batches: the sum of `changed`, `unchanged`, `failedInBoth` and `unfinished`. */
  rows: number;
  /** Rows with another answer, `newlyFailed` and `newlySucceeded` among them. */
  changed: number;
  unchanged: number;
  newlyFailed: number;
  newlySucceeded: number;
  failedInBoth: number;
  /** Pending or cancelled on either side, and so not compared. */
  unfinished: number;
  /** Of the rows that were compared. */
  inputsChanged: number;
  /** How often each field changed, in rows that succeeded on both sides. Plain text is the field `output`. */
  fields: Record<string, number>;
  /** The 20 commonest changes of label. */
  labels: LabelChange[];
  simulated?: true;
}

export async function diff(
  view: StoreView,
  oldId: string,
  newId: string,
  { fields, out }: DiffOptions = {},
  warn?: Warn,
): Promise<Diff> {
  const { records, simulated } = view;
  const [older, newer] = [await readSide(view, oldId), await readSide(view, newId)];
  const known = [...new Set([older, newer].flatMap(({ schemas }) => (schemas ? Object.keys(schemas) : [WHOLE])))];
  checkFields(fields, known);
  if (out !== undefined) for (const { batch } of [older, newer]) await checkOutput(out, batch.origin);

  const pairs = await Pairs.of(records, older.side, newer.side);
  const closed = [older, newer].flatMap((each) => each.closed);
  const tally = new Tally(older.side, newer.side, new ChangeCounts(fields ?? known, closed), { fields, simulated });
  async function* changed(): AsyncGenerator<ChangedRow[]> {
    for await (const page of pairs.pages()) yield page.flatMap((pair) => tally.add(pair) ?? []);
  }
  if (out === undefined) for await (const _ of changed());
  else {
    const schemas = { old: older.schemas, new: newer.schemas };
    await writeChanged(out, changed(), { ...newer.batch, schemas, simulated }, warn);
  }
  return {
    old: older.side,
    new: newer.side,
    by: pairs.by,
    repeatedKeys: pairs.hasRepeatedKeys,
    ...tally.counts,
    fields: tally.changes.fields,
    labels: tally.changes.labels,
    ...(simulated && { simulated }),
  };
}

/** A retry may have brought in other versions of the job, so the fields are those of them all. */
async function readSide(view: StoreView, id: string) {
  const batch = await readBatch(view.records, id);
  const { job, tasks, costUsd, cachedTasks } = await glance(view, id);
  const side: Side = {
    batch: id,
    job,
    rows: tasks.total,
    finished: tasks.succeeded + tasks.failed,
    costUsd,
    cached: cachedTasks,
    unpaired: 0,
    firstUnpaired: [],
  };
  const versions = await Promise.all(batch.definitions.map((key) => view.batchStates.definitionIfUsable(key)));
  const outputs = versions.map((version) => dereferenced((version && answerSchemaOf(version)) ?? {}));
  const members = outputs.map(({ properties }) => properties);
  const schemas: JsonObject | null = members.every(isJsonObject)
    ? Object.fromEntries(members.flatMap(Object.entries))
    : null;
  const closed = Object.entries(schemas ?? { [WHOLE]: outputs[0] }).filter(([, each]) => isClosed(each, ['boolean']));
  return { batch, side, schemas, closed: closed.map(([name]) => name) };
}

function checkFields(fields: string[] | undefined, known: string[]): void {
  if (fields?.length === 0) throw new UsageError('The list of fields is empty. Name one, or leave the list out.');
  const unknown = fields?.find((field) => !known.includes(field));
  if (unknown !== undefined)
    throw new UsageError(`Neither batch has the field '${unknown}' in its output. ${suggest(unknown, known)}`);
}

class Tally {
  readonly counts = {
    rows: 0,
    changed: 0,
    unchanged: 0,
    newlyFailed: 0,
    newlySucceeded: 0,
    failedInBoth: 0,
    unfinished: 0,
    inputsChanged: 0,
  };

  constructor(
    private readonly older: Side,
    private readonly newer: Side,
    readonly changes: ChangeCounts,
    private readonly options: { fields?: string[]; simulated: boolean },
  ) {}

  /** Gives the row if it changed. */
  add(pair: Pair): ChangedRow | undefined {
    const [old, newer] = [pair.old, pair.new].map((task) => task && this.#resultOf(task));
    if (old && newer) return this.#compare(old, newer);
    const [side, alone] = old ? [this.older, old] : [this.newer, newer];
    if (alone && ++side.unpaired <= NAMED_ROWS) side.firstUnpaired.push({ row: alone.row, key: alone.key });
    return undefined;
  }

  #compare(old: Result, newer: Result): ChangedRow | undefined {
    const { counts } = this;
    counts.rows++;
    if ([old, newer].some(({ status }) => status !== 'succeeded' && status !== 'failed')) {
      counts.unfinished++;
      return undefined;
    }
    if (!isDeepStrictEqual(old.input, newer.input)) counts.inputsChanged++;
    if (old.status !== newer.status) {
      counts.changed++;
      counts[newer.status === 'failed' ? 'newlyFailed' : 'newlySucceeded']++;
      return { old, new: newer, fields: [] };
    }
    const changes = changesBetween(old.output, newer.output, this.options.fields);
    counts[old.status === 'failed' ? 'failedInBoth' : changes.length > 0 ? 'changed' : 'unchanged']++;
    for (const change of changes) this.changes.add(change);
    return changes.length > 0 ? { old, new: newer, fields: changes.map(({ field }) => field) } : undefined;
  }

  #resultOf(task: StoredTask): Result {
    return resultOf(task, { simulated: this.options.simulated, waitingFor: '' });
  }
}
