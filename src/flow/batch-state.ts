// Which of a batch's tasks may start. Workers decide by it, and `status` explains by it, so the two cannot disagree.

import type { Job } from '../core/job.js';
import type { Nanos } from '../core/money.js';
import { PIPELINES, pipelinesOf } from '../core/pipelines.js';
import type { Counters, Queue } from '../core/task.js';
import { BUDGET_LANE } from '../job/models.js';
import { LOCAL } from '../job/tuning.js';
import type { Batch } from '../records/batch.js';
import { affordable, type Budget, type Experience } from './budget.js';

export interface BatchState {
  batch: Batch;
  /** The definitions in use, by digest. */
  jobs: Map<string, Job>;
  /** By a person, or for a while because its first calls were all refused. */
  paused: boolean;
  counters: Counters;
  budgets: Budget[];
  /** The worst case of the last first call, and of the last later call, that a budget refused. */
  need: { fresh: Nanos; started: Nanos };
  /** The first calls of one of its models are out to find an output cap, and the others wait for that. */
  isProbing?: boolean;
  queues: Queue[];
}

const GUESSED_AGENT_CALLS = 4;

export function experienceOf({ counters, jobs }: BatchState): Experience {
  const calls = (job: Job): number => {
    const isAgent = pipelinesOf(job).some((name) => !PIPELINES[name].isOneCall);
    return (job.model === 'auto' ? 1 : 0) + (isAgent ? GUESSED_AGENT_CALLS : 1);
  };
  return {
    finished: (counters.succeeded ?? 0) + (counters.failed ?? 0) - (counters.cached ?? 0),
    finishedCost: counters.finishedCost ?? 0,
    finishedCalls: counters.finishedCalls ?? 0,
    guessedCalls: Math.max(...[...jobs.values()].map(calls)),
  };
}

/** The batch's queues, cut down to the tasks that neither a pause nor a budget holds back. */
export function startable(batchState: BatchState): Queue[] {
  const { queues, budgets, need } = batchState;
  // A cancelled batch's stragglers are claimed only to be closed.
  if (batchState.batch.cancelled) return queues;
  if (batchState.paused) return [];
  const refused = queues.find((queue) => queue.lane === BUDGET_LANE);
  if (!refused) return queues;

  const experience = experienceOf(batchState);
  const { isProbing } = batchState;
  const started = isProbing ? 0 : Math.min(refused.started, affordable(need.started, false, budgets, experience));
  const fresh =
    isProbing || refused.started > 0 ? 0 : Math.min(refused.fresh, affordable(need.fresh, true, budgets, experience));
  return queues
    .map((queue) =>
      queue === refused ? { ...queue, started, fresh } : queue.lane === LOCAL ? queue : { ...queue, fresh: 0 },
    )
    .filter((queue) => queue.started + queue.fresh > 0);
}

/** The budget with the least room left, if tasks are waiting for money. */
export function bindingBudget({ queues, budgets, isProbing }: BatchState): Budget | undefined {
  if (isProbing || !queues.some((queue) => queue.lane === BUDGET_LANE)) return undefined;
  const room = ({ most, counters }: Budget): Nanos => most - (counters.promised ?? 0);
  return budgets.toSorted((a, b) => room(a) - room(b))[0];
}
