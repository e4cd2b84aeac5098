import { createHash } from 'node:crypto';
import { attachedRows } from '../attachments/rows.js';
import { type BatchApiOptions, checkDeadlineAhead, wantsBatchApi, withBatchApi } from '../batch-api/options.js';
import { UsageError } from '../core/errors.js';
import type { Job } from '../core/job.js';
import { Refusal } from '../core/refusal.js';
import type { Engine } from '../engine/engine.js';
import { attaches } from '../job/attachments.js';
import { outputSchemaOf } from '../job/stages.js';
import { type CheckedRows, checkRows } from '../producer/check.js';
import { enqueue } from '../producer/enqueue.js';
import { OutputCheck } from '../producer/output/check.js';
import { collected, type Rows } from '../producer/rows.js';
import { type Batch, batchTable, pointerTable } from '../records/batch.js';
import { definitionOf, saveBatch } from '../records/batch-lifecycle.js';
import { countTasks } from '../records/ledger.js';
import type { NewRow } from '../records/task.js';
import { droppedRows } from '../redaction/remove.js';
import { columnsRead, columnsUsed, untestableColumn } from '../router/index.js';
import { withTarget } from '../target/job.js';
import { startRounds } from '../target/records.js';
import { joinRows } from '../threads/join.js';
import { unpriced } from '../worker/batch-states.js';
import { belongingsOf } from '../worker/feature.js';
import { preparer } from './admit.js';
import { mismatchOf, newBatch, resumed } from './batch-record.js';
import { jobToResume, noteEarlierBatch } from './earlier-batch.js';
import { addressesOf, aliasKey, checkBatchName, fingerprintOf, originKey, unnamedBatchId } from './identity.js';
import { rowAskedOtherwise } from './prompt-change.js';

export interface Submission extends BatchApiOptions {
  /** Asks for every row, whatever the cache holds. */
  fresh?: boolean;
  /** The share of the rows that must agree with the strong model, such as 0.95. The batch learns which can do without it. */
  target?: number;
  /** Names the batch. Without it, the name is a hash of the rows and the job. */
  batch?: string;
  /** The most that the batch may cost over every run of it. */
  budgetUsd?: number;
  /** Batches of a higher priority go first. The default is 0. */
  priority?: number;
  /** Starts a new batch even though an earlier one over the same input has had side effects. */
  again?: boolean;
  /** Where the paths of attachments start, and which they cannot leave. Without it a row can name no path. */
  attachmentFolder?: string;
  signal?: AbortSignal;
}

export interface FileSubmission extends Submission, Pick<Batch, 'isOpenAi' | 'order'> {
  /** The file's path, by which a changed file is known to follow an earlier one. */
  origin?: string;
  /** Where the results will be written, so that what would not fit there is told before any call. */
  resultsPath?: string;
  limit?: number;
  isTrial?: boolean;
  onQueued?(rows: number, of: number | undefined): void;
}

export interface OpenBatch {
  batch: Batch;
  /** Queues the rows and seals the batch. Workers can start on it meanwhile. */
  fill(): Promise<void>;
}

/** Checks the rows, and finds their batch or makes it. */
export async function openBatch(
  engine: Engine,
  defined: Job,
  given: Rows,
  options: FileSubmission,
): Promise<OpenBatch> {
  const { records, settings } = engine;
  const asked: Job = options.fresh ? { ...defined, cache: false } : defined;
  const { target: share, limit, signal } = options;
  const job = share === undefined ? asked : withTarget(asked, { share, limit }, settings);
  checkOptions(engine, job, options);
  const isBatched = wantsBatchApi(engine, job, options);
  const kept = droppedRows(job, attachedRows(job, given, records));
  const rows = kept.rereadable || options.batch !== undefined ? kept : await collected(kept);
  const checked = rows.rereadable ? await checkInput(engine, job, rows, options) : null;

  const fingerprint = fingerprintOf(job);
  const id =
    options.batch ??
    (await unnamed(engine, job, `${options.isTrial ? 'trial ' : ''}${checked?.digest}`, fingerprint, checked?.prompts));
  const origins = (options.isTrial ? [] : [options.origin, checked?.digest]).flatMap((origin) =>
    origin ? [originKey(job.name, origin)] : [],
  );
  let pinned = job;
  const batch = await saveBatch(records, belongingsOf(engine.features), id, async (existing) => {
    if (options.deadline !== existing?.deadline?.text) checkDeadlineAhead(options.deadline, records.now());
    const mismatch = existing && (existing.live ? 'live tasks' : mismatchOf(existing, fingerprint, checked));
    if (mismatch) throw nameTaken(id, mismatch);
    const row = existing && options.batch !== undefined && (await rowAskedOtherwise(engine, job, existing));
    if (row) throw nameTaken(id, `another prompt for row ${row} than the job's function now gives`);
    if (!existing) await noteEarlierBatch(engine, await records.getAll(pointerTable, origins), options.again);
    pinned = existing ? await jobToResume(engine, job, existing, limit) : job;

    const [definition, now] = [definitionOf(pinned), records.now()];
    const found = existing ?? {
      ...newBatch(id, job, definition, fingerprint, checked, now),
      columnSchemas: given.columnSchemas,
    };
    const next = resumed(found, definition, addressesOf(job, settings), options);
    // Retention starts over: whoever submits it again is about to read it.
    if (next.readAt !== undefined) next.readAt = now;
    if (next.sealed && checked?.digest === next.inputDigest) {
      const grows = countTasks(await records.account(id)) < Math.min(checked.count, limit ?? Infinity);
      if (grows) Object.assign(next, { sealed: false, readAt: undefined });
    }
    return { batch: withBatchApi(next, isBatched, options.deadline, now), job: pinned, pointers: origins };
  });

  if (pinned.target && !batch.cancelled) await startRounds(records, id);

  const onPage = (queued: number): void => {
    engine.nudge();
    options.onQueued?.(queued, checked ? Math.min(checked.count, limit ?? Infinity) : undefined);
  };
  const prepare = preparer(engine, pinned);
  const admissions = engine.features.flatMap((feature) => feature.admission?.(pinned, engine, id) ?? []);
  const place =
    pinned.thread && !batch.isTrial ? (page: NewRow[]) => joinRows(records, pinned, batch.id, page) : undefined;
  return {
    batch,
    fill: () =>
      enqueue(records, batch, {
        rows,
        prepare,
        admissions,
        place,
        checked,
        attaches: attaches(job),
        limit,
        signal,
        onPage,
      }),
  };
}

const nameTaken = (id: string, by: string): Refusal =>
  new Refusal('conflict', `The name '${id}' is taken by a batch with ${by}. Choose another name for this one.`);

function checkOptions({ settings }: Engine, job: Job, { batch, budgetUsd, priority }: FileSubmission): void {
  if (batch !== undefined) checkBatchName(batch);
  if (budgetUsd !== undefined && !(budgetUsd >= 0 && Number.isFinite(budgetUsd))) {
    throw new UsageError(`The budget is ${budgetUsd}; expected dollars, such as 2.50.`);
  }
  if (priority !== undefined && !Number.isInteger(priority))
    throw new UsageError(`The priority is ${priority}; expected a whole number.`);
  const complaint = (budgetUsd ?? settings.dailyBudgetUsd ?? job.taskBudgetUsd) !== undefined && unpriced(job);
  if (complaint) throw new UsageError(complaint);
}

/** Reads every row before any is queued. */
async function checkInput(
  engine: Engine,
  job: Job,
  rows: Rows,
  { limit, signal, resultsPath }: FileSubmission,
): Promise<CheckedRows & { prompts?: string }> {
  const prepare = preparer(engine, { ...job, learned: undefined });
  const prompts = engine.resources.codeOf(job)?.rendersPrompt ? createHash('sha256') : undefined;
  const output = resultsPath === undefined ? undefined : new OutputCheck(resultsPath);
  const noting: typeof prepare = (input) => {
    const prepared = prepare(input);
    prompts?.update(JSON.stringify(prepared.prompt));
    output?.see(input);
    return prepared;
  };
  const checked = await checkRows(rows, noting, signal);
  const { columns, count } = checked;
  const missing = count > 0 && columnsUsed(job).find((name) => !columns.includes(name));
  if (missing) throw untestableColumn(job, missing, columns);
  const shape = { columns, output: outputSchemaOf(job), simulated: engine.simulated };
  output?.end(shape, Math.min(count, limit ?? count), (message) =>
    engine.emit({ type: 'notice', level: 'warn', message }),
  );
  if (count > 1 && job.prompt !== undefined && columnsRead(job).length === 0) {
    const message =
      'The prompt names no column, so every row gets the same one. A column goes in double braces: {{text}}.';
    engine.emit({ type: 'notice', level: 'warn', message });
  }
  if (limit !== undefined && limit < count) {
    const message = `Taking the first ${limit.toLocaleString('en-US')} of ${count.toLocaleString('en-US')} rows. A run of the whole file reuses them.`;
    engine.emit({ type: 'notice', level: 'info', message });
  }
  return { ...checked, prompts: prompts?.digest('hex') };
}

/** `prompts` is a digest of what a prompt function renders. It enters the id only once the plain id is taken by other text. */
async function unnamed(
  engine: Engine,
  job: Job,
  input: string,
  fingerprint: string,
  prompts?: string,
): Promise<string> {
  const plain = await idOrAlias(engine, job, input, fingerprint);
  if (prompts === undefined) return plain;
  const fits = async (batch: Batch | null) => !batch || !(await rowAskedOtherwise(engine, job, batch));
  for (let ordinal = 1; ; ordinal++) {
    const id = unnamedBatchId(job.name, `${input} ${prompts} ${ordinal}`, fingerprint);
    const batch = await engine.records.get(batchTable, id);
    if (!batch) return (await fits(await engine.records.get(batchTable, plain))) ? plain : id;
    if (await fits(batch)) return id;
  }
}

async function idOrAlias({ records }: Engine, job: Job, inputDigest: string, fingerprint: string): Promise<string> {
  const id = unnamedBatchId(job.name, inputDigest, fingerprint);
  const [own, alias] = await Promise.all([records.get(batchTable, id), records.get(pointerTable, aliasKey(id))]);
  return !own && alias && (await records.get(batchTable, alias)) ? alias : id;
}
