import type { Registry } from 'prom-client';
import { usesCache } from '../cache/cache.js';
import type { Emit } from '../core/events.js';
import type { Settings } from '../core/settings.js';
import { FINISHED_STATES } from '../core/task.js';
import { mostRowsOf } from '../job/pack.js';
import { toolNamesIn } from '../job/tools.js';
import { toUsd } from '../pricing/money.js';
import { countsCall } from '../records/ledger.js';
import { type Instruments, instruments } from './instruments.js';
import { FAILURE_CODES, NO_ROUTE, routesOf } from './labels.js';

/** Counts what this process does. */
export function workMetrics(registry: Registry, settings: Settings): Emit {
  const meters = instruments(registry);
  startAtZero(meters, settings);

  return (event) => {
    if ((event.type === 'reply' || event.type === 'miss') && countsCall(event)) {
      const { model } = event;
      meters.requests.inc({ model, outcome: event.type === 'reply' ? 'ok' : OUTCOMES[event.failure.scope] });
      // A call through the Batch API waits for hours, which says nothing of the model's speed.
      if (!event.batched) meters.requestSeconds.observe({ model }, event.seconds);
    }
    if ((event.type === 'reply' || event.type === 'miss') && event.pack) {
      const labels = { model: event.model, job_name: event.job };
      if (event.type === 'reply' && countsCall(event)) meters.packs.inc(labels);
      if (event.type === 'reply' && !event.pack.nextSize) meters.packedRows.inc(labels);
      if (event.pack.isSplit && countsCall(event)) meters.packSplits.inc(labels);
    }
    if (event.type === 'reply') {
      const { model, job: job_name, usage } = event;
      meters.tokens.inc({ model, job_name, type: 'input' }, usage.inputTokens);
      meters.tokens.inc({ model, job_name, type: 'output' }, usage.outputTokens);
      meters.cached.inc({ model, job_name }, usage.cachedTokens);
      meters.reasoning.inc({ model, job_name }, usage.reasoningTokens);
      if (event.cost !== null) meters.cost.inc({ model, job_name }, toUsd(event.cost));
      if (event.batched && event.cost !== null) meters.batchCost.inc({ model, job_name }, toUsd(event.cost));
      if (event.promptCacheSaving) {
        const saving = toUsd(event.promptCacheSaving);
        meters.promptCacheSaved.inc({ model, job_name }, Math.max(0, saving));
        meters.promptCacheExtra.inc({ model, job_name }, Math.max(0, -saving));
      }
    } else if (event.type === 'finish') {
      const { job: job_name, status, route, error } = event;
      meters.tasks.inc({
        job_name,
        status,
        ...(route ? { model: route.modelId, pipeline: route.pipeline } : NO_ROUTE),
      });
      if (event.cost !== null) meters.taskCost.inc({ job_name }, toUsd(event.cost));
      if (event.cost !== null) meters.allStrong.inc({ job_name }, toUsd(event.allStrong ?? event.cost));
      if (event.cacheSaving !== undefined) meters.cacheHits.inc({ job_name });
      if (event.cacheSaving) meters.cacheSaved.inc({ job_name }, toUsd(event.cacheSaving));
      if (route?.audit) meters.audits.inc({ job_name, outcome: route.audit });
      if (error) meters.failures.inc({ job_name, code: error.code });
    } else if (event.type === 'tool') {
      meters.toolCalls.inc({ tool: event.tool, outcome: event.ok ? 'ok' : 'error' });
      meters.toolSeconds.observe({ tool: event.tool }, event.seconds);
    } else if (event.type === 'delivery') {
      meters.deliveries.inc({ job_name: event.job, outcome: event.outcome });
    }
  };
}

function startAtZero(meters: Instruments, settings: Settings): void {
  const models = Object.values(settings.models);
  for (const { id: model } of models) {
    for (const outcome of ['ok', ...Object.values(OUTCOMES)]) meters.requests.inc({ model, outcome }, 0);
    meters.requestSeconds.zero({ model });
  }
  for (const tool of toolNamesIn(settings)) {
    for (const outcome of ['ok', 'error']) meters.toolCalls.inc({ tool, outcome }, 0);
    meters.toolSeconds.zero({ tool });
  }
  for (const job of Object.values(settings.jobs)) {
    const job_name = job.name;
    for (const known of models) {
      const { id: model, price } = known;
      for (const type of ['input', 'output']) meters.tokens.inc({ model, job_name, type }, 0);
      for (const part of [meters.cached, meters.reasoning]) part.inc({ model, job_name }, 0);
      if (mostRowsOf(job, known) > 1)
        for (const meter of [meters.packs, meters.packedRows, meters.packSplits]) meter.inc({ model, job_name }, 0);
      // A cost that is not known is never shown as 0.
      if (price)
        for (const cost of [meters.cost, meters.promptCacheSaved, meters.promptCacheExtra])
          cost.inc({ model, job_name }, 0);
    }
    if (models.every(({ price }) => price))
      for (const cost of [meters.taskCost, meters.allStrong]) cost.inc({ job_name }, 0);
    if (usesCache(job, {})) {
      meters.cacheHits.inc({ job_name }, 0);
      if (models.some(({ price }) => price)) meters.cacheSaved.inc({ job_name }, 0);
    }
    for (const route of routesOf(settings, job)) {
      for (const status of FINISHED_STATES) meters.tasks.inc({ job_name, status, ...route }, 0);
    }
    for (const code of FAILURE_CODES) meters.failures.inc({ job_name, code }, 0);
    for (const outcome of ['agreed', 'disagreed']) meters.audits.inc({ job_name, outcome }, 0);
    for (const outcome of job.webhook ? ['delivered', 'failed', 'gave_up'] : [])
      meters.deliveries.inc({ job_name, outcome }, 0);
  }
}

const OUTCOMES = {
  task: 'rejected',
  throttled: 'rate_limited',
  down: 'unavailable',
  flaky: 'error',
  account: 'account',
} as const;
