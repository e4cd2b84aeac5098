import { countTasks, UNFINISHED_STATES } from '../core/backend.js';
import { type Batch, batchCell, readJson, storeDefinition } from '../core/batch.js';
import { deferredCalls } from '../core/deferred.js';
import { UsageError } from '../core/errors.js';
import type { Job } from '../core/job.js';
import { formatUsd, toNanos } from '../core/money.js';
import { suggest } from '../core/suggest.js';
import { shapeOf } from '../core/tuning.js';
import { type CheckedRows, checkRows } from '../producer/check.js';
import { enqueue } from '../producer/enqueue.js';
import { collected, type Rows } from '../producer/rows.js';
import { columnsRead, columnsUsed } from '../router/index.js';
import { unpriced } from '../worker/survey.js';
import { admitter } from './admit.js';
import { type BatchApiOptions, checkDeadlineAhead, wantsBatchApi, withBatchApi } from './batch-api.js';
import type { Engine } from './engine.js';
import { addressesOf, aliasCell, checkBatchName, fingerprintOf, originCell, unnamedBatchId } from './identity.js';
import { Refusal } from './refusal.js';
import { glance } from './summary.js';

export interface Submission extends BatchApiOptions {
  /** Asks for every row, whatever the cache holds. */
  fresh?: boolean;
  /** Names the batch. Without it, the name is a hash of the rows and the job. */
  batch?: string;
  /** The most that the batch may cost over every run of it. */
  budgetUsd?: number;
  /** Batches of a higher priority go first. The default is 0. */
  priority?: number;
  /** Starts a new batch even though an earlier one over the same input has had side effects. */
  again?: boolean;
  signal?: AbortSignal;
}

export interface FileSubmission extends Submission {
  /** The file's path, by which a changed file is known to follow an earlier one. */
  origin?: string;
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
  const job: Job = options.fresh ? { ...defined, cache: false } : defined;
  const { backend, settings } = engine;
  checkOptions(engine, job, options);
  const isDeferred = wantsBatchApi(engine, job, options);
  const rows = given.rereadable || options.batch !== undefined ? given : await collected(given);
  const checked = rows.rereadable
    ? await checkRows(rows, admitter(engine, { ...job, learned: undefined }), options.signal)
    : null;
  if (checked) checkRuleColumns(job, checked);
  if (checked && checked.count > 1 && job.prompt !== undefined && columnsRead(job).length === 0) {
    const message =
      'The prompt names no column, so every row gets the same one. A column goes in double braces: {{text}}.';
    engine.emit({ type: 'notice', level: 'warn', message });
  }

  const fingerprint = fingerprintOf(job);
  const addresses = addressesOf(job, settings);
  const id =
    options.batch ?? (await unnamed(engine, job, `${options.isTrial ? 'trial ' : ''}${checked?.digest}`, fingerprint));
  const origins = (options.isTrial ? [] : [options.origin, checked?.digest]).flatMap((origin) =>
    origin ? [originCell(job.name, origin)] : [],
  );
  const existing = await readJson<Batch>(backend, batchCell(id));
  if (options.deadline !== existing?.deadline?.text) checkDeadlineAhead(options.deadline, backend.now());
  if (existing?.live) throw nameTaken(id, 'live tasks');
  if (checked && options.limit !== undefined && options.limit < checked.count) {
    const message = `Taking the first ${options.limit.toLocaleString('en-US')} of ${checked.count.toLocaleString('en-US')} rows. A run of the whole file reuses them.`;
    engine.emit({ type: 'notice', level: 'info', message });
  }
  if (existing) await checkLimit(engine, id, options.limit);
  else await noteEarlierBatch(engine, await backend.read(origins), options.again);
  if (existing && existing.addresses !== addresses) {
    const message = `A provider's address has changed. The rows of ${id} that are finished stay as they are; to ask for them again, name a new batch with --batch.`;
    engine.emit({ type: 'notice', level: 'warn', message, batch: id });
  }

  const pinned = existing ? await withItsRouter(engine, job, existing) : job;
  const admit = admitter(engine, pinned);
  const definition = await storeDefinition(backend, pinned);
  const { batch, isTaken } = await backend.update(batchCell(id), (value, now) => {
    const found =
      value === null ? newBatch(id, job, definition, fingerprint, checked, now) : (JSON.parse(value) as Batch);
    const hasOtherInput = checked && found.inputDigest !== null && found.inputDigest !== checked.digest;
    const isTaken = hasOtherInput
      ? 'other rows'
      : !found.fingerprints.includes(fingerprint) && 'another version of the job';
    const batch = isTaken
      ? found
      : {
          ...withBatchApi(resumed(found, definition, options), isDeferred, options.deadline, now),
          addresses,
          isTrial: options.isTrial ?? found.isTrial,
        };
    return { batch, isTaken, value: JSON.stringify(batch) };
  });
  if (isTaken) throw nameTaken(id, isTaken);
  for (const cell of origins) await backend.update(cell, () => ({ value: id }));

  const onPage = (queued: number): void => {
    engine.nudge();
    options.onQueued?.(queued, checked ? Math.min(checked.count, options.limit ?? Infinity) : undefined);
  };
  return {
    batch,
    fill: () => enqueue(backend, batch, { rows, admit, checked, limit: options.limit, signal: options.signal, onPage }),
  };
}

const nameTaken = (id: string, by: string): Refusal =>
  new Refusal('conflict', `The name '${id}' is taken by a batch with ${by}. Choose another name for this one.`);

function checkOptions({ settings }: Engine, job: Job, { batch, budgetUsd, priority }: Submission): void {
  if (batch !== undefined) checkBatchName(batch);
  if (budgetUsd !== undefined && !(budgetUsd >= 0 && Number.isFinite(budgetUsd))) {
    throw new UsageError(`The budget is ${budgetUsd}; expected dollars, such as 2.50.`);
  }
  if (priority !== undefined && !Number.isInteger(priority))
    throw new UsageError(`The priority is ${priority}; expected a whole number.`);
  const complaint = (budgetUsd ?? settings.dailyBudgetUsd ?? job.taskBudgetUsd) !== undefined && unpriced(job);
  if (complaint) throw new UsageError(complaint);
}

function checkRuleColumns(job: Job, { columns, count }: CheckedRows): void {
  const missing = count > 0 && columnsUsed(job).find((name) => !columns.includes(name));
  if (missing)
    throw new UsageError(
      `A rule of the job '${job.name}' tests the column '${missing}', which no row has. ${suggest(missing, columns)}`,
    );
}

async function unnamed({ backend }: Engine, job: Job, inputDigest: string, fingerprint: string): Promise<string> {
  const id = unnamedBatchId(job.name, inputDigest, fingerprint);
  const [own, alias] = await backend.read([batchCell(id), aliasCell(id)]);
  return !own && alias && (await readJson<Batch>(backend, batchCell(alias))) ? alias : id;
}

async function checkLimit({ backend }: Engine, id: string, limit = Infinity): Promise<void> {
  const [counters = {}] = await backend.counters([id]);
  const queued = countTasks(counters);
  if (queued <= limit || countTasks(counters, UNFINISHED_STATES) === 0) return;
  throw new UsageError(
    `The batch ${id} already has ${queued} rows queued, so --limit ${limit} cannot hold. Raise it or leave it out.`,
  );
}

/** A changed file or job is a new batch with a budget of its own, which must not come as a surprise. */
async function noteEarlierBatch(engine: Engine, pointers: (string | null)[], again = false): Promise<void> {
  const { backend, emit } = engine;
  for (const id of new Set(pointers)) {
    const earlier = id && (await readJson<Batch>(backend, batchCell(id)));
    if (!id || !earlier) continue;
    const out = await deferredCalls(backend, earlier);
    if (out > 0 && !again) {
      throw new UsageError(
        `This would be a new batch, and the earlier one for this input has ${out} calls at the Batch API that it would pay for again. First run \`millrace cancel ${id}\`, which keeps the answers that are ready, or let \`millrace worker\` finish it. Add --again to go ahead regardless.`,
      );
    }
    const [{ sideEffects = 0 } = {}] = await backend.counters([id]);
    if (sideEffects > 0 && !again) {
      throw new UsageError(
        `The input, the job or the name has changed, so this would be a new batch, and it could repeat the side effects of the earlier one (${id}, tool calls: ${sideEffects}). Add --again to go ahead, or use \`millrace retry ${id}\` for its failed rows alone.`,
      );
    }
    const { costUsd } = await glance(engine, id);
    const message = `This is a new batch, with a budget of its own. The earlier one for this input, ${id}, cost ${costUsd === null ? 'an unknown sum' : formatUsd(costUsd)}.`;
    emit({ type: 'notice', level: 'info', message });
  }
}

/** A batch goes on with the router that it started with, so that all of its rows are routed alike. */
async function withItsRouter({ surveyor, emit }: Engine, job: Job, batch: Batch): Promise<Job> {
  const started = await surveyor.definition(batch.definition);
  if (shapeOf(started) !== shapeOf(job) || JSON.stringify(started.learned) === JSON.stringify(job.learned)) return job;
  const message = `${batch.id} keeps the routing that it started with. To use the present router, name a new batch with --batch.`;
  emit({ type: 'notice', level: 'warn', message, batch: batch.id });
  return { ...job, learned: started.learned, audit: started.audit };
}

export function newBatch(
  id: string,
  job: Job,
  definition: string,
  fingerprint: string,
  checked: CheckedRows | null,
  now: number,
): Batch {
  return {
    id,
    job: job.name,
    definition,
    inUse: [definition],
    definitions: [definition],
    addresses: '',
    fingerprints: [fingerprint],
    inputDigest: checked?.digest ?? null,
    columns: checked?.columns ?? [],
    createdAt: now,
    sealed: false,
    priority: 0,
  };
}

/** The rows that are left run as the job is defined now: with new prices, or as a retry mended it. */
function resumed(batch: Batch, definition: string, { budgetUsd, priority, origin }: FileSubmission): Batch {
  const inUse = [...new Set([...batch.inUse.filter((key) => key !== batch.definition), definition])];
  const budget = budgetUsd === undefined ? batch.budget : toNanos(budgetUsd);
  const definitions = [...new Set([...batch.definitions, definition])];
  return {
    ...batch,
    definition,
    inUse,
    definitions,
    budget,
    priority: priority ?? batch.priority,
    origin: origin ?? batch.origin,
  };
}
