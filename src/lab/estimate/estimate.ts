// What a file will cost and how long it will take, before it is run.

import { attachedRows } from '../../attachments/rows.js';
import { wantsBatchApi } from '../../batch-api/options.js';
import { UsageError } from '../../core/errors.js';
import type { Job, Model } from '../../core/job.js';
import type { Engine } from '../../engine/engine.js';
import { quotaFor } from '../../flow/quota.js';
import { hasBatchApi } from '../../job/models.js';
import { tierJobs } from '../../job/tuning.js';
import type { Rows } from '../../producer/rows.js';
import { columnsUsed, leavesModelOpen, type Subject, untestableColumn } from '../../router/index.js';
import { usableRows } from '../../submit/documents.js';
import { type FileOptions, withRows } from '../../submit/files.js';
import { canWrite, unfitness } from '../../target/job.js';
import { gateTable } from '../../worker/tables.js';
import { pinVariant, strongModelOf } from '../compare/variants.js';
import { subjectMaker } from '../subjects.js';
import { type Advice, adviceOn, type Tiers } from './advice.js';
import { assumptionsOf } from './assumptions.js';
import { type CostRange, Workload } from './cost.js';
import { type Quota, tpmIn } from './duration.js';
import { runFirstRows, type SampleOptions } from './first-rows.js';
import { type Forecast, Forecaster, type Routes } from './forecast.js';
import type { TooLong } from './long-rows.js';
import { type Projection, project } from './projection.js';

/** About what one worker's memory holds of rows of a few kilobytes. */
const USUAL_MOST_TASKS = 5000;

export type { CostRange } from './cost.js';
export type { Forecast } from './forecast.js';
export type { Range } from './tokens.js';

export interface EstimateOptions extends FileOptions, SampleOptions {
  /** Rows a day, for the month's figures. */
  daily?: number;
  batchApi?: boolean;
  /** Runs this many rows, for measured figures. */
  sample?: number;
}

/** Later releases may add fields. */
export interface Estimate {
  job: string;
  rows: number;
  dailyRows: number | null;
  routes: Routes;
  /** The job as it is configured. */
  routed: Forecast;
  allStrong: Forecast & { model: string };
  measured?: Projection & { batch: string; budgetUsd: number | null };
  /** The routed job at the batch price, and the worst case of a deadline, in which every call is made in real time. */
  batchApi?: { cost: CostRange | null; atDeadline: CostRange | null };
  limits: Quota[];
  /** Models that may be called and have no price. */
  unpriced: string[];
  /** The models whose `contextTokens` some rows do not fit, or may not. */
  tooLong: TooLong[];
  assumptions: string[];
  /** What each lever that applies would save by itself. */
  advice: Advice[];
  simulated?: true;
}

export async function estimate(
  engine: Engine,
  name: string,
  path: string,
  options: EstimateOptions,
): Promise<Estimate> {
  const { daily, sample, concurrency = USUAL_MOST_TASKS } = options;
  checkOptions(options);
  const job = await engine.pin(name);
  const strong = strongModelOf(engine.settings, job);
  const strongJob = await pinVariant(engine, name, { model: strong });
  const [routed, allStrong] = [new Forecaster(job), new Forecaster(strongJob)];
  const tiers = unfitness(job, engine.settings) ? undefined : tiersOf(job);
  const add = (subject: Subject): void => {
    for (const forecaster of [routed, allStrong]) forecaster.add(subject);
    if (!tiers || !leavesModelOpen(job, subject)) return;
    tiers.rows++;
    for (const workload of [tiers.cheap, tiers.strong]) workload.add(subject);
  };

  const run = await withRows(engine, path, job, options, async (rows) => {
    await readInto(add, engine, job, attachedRows(job, usableRows(engine, [job], rows)), options.signal);
    if (sample === undefined) return undefined;
    return runFirstRows(engine, job, { path, rows, count: routed.rows }, sample, options);
  });

  const known = Object.values({ ...job.models, ...strongJob.models });
  const isAnswered = ({ id }: Model): boolean => run?.summary.models.some(({ model }) => model === id) ?? false;
  const called = [...routed.models, ...allStrong.models];
  const models = known.filter((model) => called.includes(model.name) || isAnswered(model));
  // Read after the sample, whose replies may have named the limits.
  const quotas = await readQuotas(engine, models);
  const measured = run && {
    batch: run.summary.batch,
    budgetUsd: run.summary.budgetUsd,
    ...project(run.traces, { job, rows: routed.rows, quotas, concurrency, dailyRows: daily }),
  };
  const forecast = routed.forecast(quotas, daily);
  const batchApi = wantsBatchApi(engine, job, options)
    ? {
        cost: routed.costThroughBatchApi((model) => hasBatchApi(engine.settings, model)),
        atDeadline: forecast.cost,
      }
    : undefined;
  return {
    job: name,
    rows: routed.rows,
    dailyRows: daily ?? null,
    routes: routed.routes,
    routed: forecast,
    batchApi,
    allStrong: { model: strong, ...allStrong.forecast(quotas, daily) },
    measured,
    limits: quotas,
    unpriced: models.filter(({ price }) => !price).map((model) => model.name),
    tooLong: routed.longRows.found,
    assumptions: assumptionsOf(
      job,
      routed.routes.classified,
      run?.traces.filter(({ result }) => result.cached).length ?? 0,
    ),
    advice: adviceOn({
      settings: engine.settings,
      workload: routed.workload,
      models: Object.values(job.models).filter((model) => routed.models.includes(model.name)),
      usesBatchApi: batchApi !== undefined,
      tpmOf: tpmIn(quotas),
      tiers,
    }),
    ...(engine.simulated && { simulated: true }),
  };
}

function tiersOf(job: Job): Tiers {
  const { cheap, strong } = tierJobs(job);
  return { rows: 0, cheap: new Workload(cheap), strong: new Workload(strong), mayNeedNoCall: canWrite(job) };
}

function checkOptions({ sample, budgetUsd, batch, again }: EstimateOptions): void {
  if (sample !== undefined && sample < 2) throw new UsageError('An interval needs a --sample of at least 2 rows.');
  if (sample === undefined && (budgetUsd ?? batch ?? again) !== undefined) {
    throw new UsageError('--budget, --batch and --again are for the rows of --sample N. Without it, nothing is run.');
  }
}

async function readInto(
  add: (subject: Subject) => void,
  engine: Engine,
  job: Job,
  rows: Rows,
  signal?: AbortSignal,
): Promise<void> {
  const subjectOf = subjectMaker(engine, job, rows);
  let unseen = columnsUsed(job);
  let columns: string[] | undefined;
  for await (const page of rows.pages()) {
    signal?.throwIfAborted();
    for (const subject of page.map(subjectOf)) {
      columns ??= Object.keys(subject.input);
      unseen = unseen.filter((column) => !Object.hasOwn(subject.input, column));
      add(subject);
    }
  }
  const [missing] = unseen;
  if (!columns) throw new UsageError('The file has no rows to estimate from.');
  if (missing === undefined) return;
  throw untestableColumn(job, missing, columns);
}

/** The lower of each limit in the config and the one that the provider last named. */
async function readQuotas({ records, settings }: Engine, models: Model[]): Promise<Quota[]> {
  const quotas = models.map((model) => ({ model: model.name, ...quotaFor(settings, model) }));
  const gates = await records.getAll(
    gateTable,
    quotas.map(({ key }) => key),
  );
  return quotas.map(({ model, key, limits }, index) => {
    const learned = gates[index]?.pace.advertised ?? {};
    const [rpm = null, tpm = null] = (['rpm', 'tpm'] as const).map((limit) => {
      const least = Math.min(limits[limit] ?? Infinity, learned[limit] ?? Infinity);
      return Number.isFinite(least) ? least : null;
    });
    const isConfigured = rpm === (limits.rpm ?? null) && tpm === (limits.tpm ?? null);
    const source = (rpm ?? tpm) === null ? null : isConfigured ? 'configured' : 'learned';
    return { model, pool: key, rpm, tpm, concurrency: limits.concurrency ?? null, source };
  });
}
