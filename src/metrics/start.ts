import { setTimeout as sleep } from 'node:timers/promises';
import { collectDefaultMetrics, Registry } from 'prom-client';
import { openApprovals } from '../approvals/decide.js';
import { UNFINISHED_STATES } from '../core/task.js';
import type { Engine } from '../engine/engine.js';
import { type BatchState, bindingBudget } from '../flow/batch-state.js';
import { BINDING_LIMITS } from '../flow/reading.js';
import { laneOf } from '../job/models.js';
import { toUsd } from '../pricing/money.js';
import { countTasks, dayAccount, dayOf } from '../records/ledger.js';
import { modelsOf, readGates } from '../status/obstacles.js';
import { groupBy } from '../util/group.js';
import { fleetMetrics } from './fleet.js';
import type { FleetState } from './fleet-state.js';
import { queueMetrics } from './queues.js';
import { oldestInThreads, oldestTasks, toolLimits, undeliveredWebhooks, waitingApprovals } from './waits.js';
import { workMetrics } from './work.js';

export interface Metrics {
  contentType: string;
  text(): Promise<string>;
}

/** A scrape must still give this process's own counters while the store is away. */
const STORE_PATIENCE_MS = 2000;

export function startMetrics(engine: Engine): Metrics {
  const registry = new Registry();
  if (engine.simulated) registry.setDefaultLabels({ simulated: 'true' });
  collectDefaultMetrics({ register: registry });
  // These are gauges named like counters, which promtool rejects. Each is only the sum of another metric.
  for (const kind of ['handles', 'requests', 'resources']) registry.removeSingleMetric(`nodejs_active_${kind}_total`);
  engine.listen(workMetrics(registry, engine.settings));
  const show = fleetMetrics(registry);
  const readQueues = queueMetrics(registry, engine);
  return {
    contentType: registry.contentType,
    async text() {
      const queues = readQueues(STORE_PATIENCE_MS);
      show(await Promise.race([fleetState(engine).catch(() => null), sleep(STORE_PATIENCE_MS, null, { ref: false })]));
      await queues;
      return registry.metrics();
    },
  };
}

export async function fleetState(engine: Engine): Promise<FleetState> {
  const { records, settings } = engine;
  const states = await engine.batchStates.all();
  const jobs = [...new Set([...Object.keys(settings.jobs), ...states.map(({ batch }) => batch.job)])];
  const byJob = groupBy(states, ({ batch }) => batch.job);
  const of = (job: string) => byJob.get(job) ?? [];
  const models = [
    ...new Map(
      [...states.flatMap(modelsOf), ...Object.values(settings.models)].map((model) => [model.id, model]),
    ).values(),
  ];
  const [gates, oldest, oldestInThread, approvals, webhooks] = await Promise.all([
    readGates(engine, models),
    oldestTasks(engine, jobs, states),
    oldestInThreads(engine, states),
    openApprovals(engine),
    undeliveredWebhooks(engine, jobs, states),
  ]);
  const today = await records.account(dayAccount(dayOf(records.now())));
  return {
    workers: await records.fleet.workers(),
    tasks: jobs.flatMap((job) =>
      UNFINISHED_STATES.map((state) => ({
        job,
        state,
        count: of(job).reduce((sum, { counters }) => sum + (counters[state] ?? 0), 0),
      })),
    ),
    models: models.map((model) => {
      const gate = gates.get(laneOf(model));
      const limits = Object.fromEntries(BINDING_LIMITS.map((limit) => [limit, gate?.limit === limit]));
      return { model: model.id, quotaUsed: gate?.quotaUsed ?? null, inFlight: gate?.inFlight ?? 0, limits };
    }),
    budgetBound: jobs.map((job) => ({ job, batches: of(job).filter(bindingBudget).length })),
    setAside: jobs.map((job) => ({ job, batches: of(job).filter(({ fault }) => fault).length })),
    budgetUsed: jobs.flatMap((job) => {
      const shares = of(job).flatMap(budgetShare);
      return shares.length > 0 ? [{ job, share: Math.max(...shares) }] : [];
    }),
    oldest,
    oldestInThread,
    toolLimits: toolLimits(engine, approvals, today),
    approvals: waitingApprovals(engine, jobs, approvals),
    webhooks,
    today: { costUsd: toUsd(today.cost ?? 0), budgetUsd: settings.dailyBudgetUsd },
  };
}

function budgetShare({ batch, counters }: BatchState): number[] {
  return batch.budget && countTasks(counters, UNFINISHED_STATES) > 0 ? [(counters.cost ?? 0) / batch.budget] : [];
}
