// What waits in the store, for the fleet's gauges. What is read of a batch does not grow with its size.

import type { ApprovalRecord } from '../approvals/approval.js';
import { type Counters, type StoredTask, UNFINISHED_STATES } from '../core/task.js';
import type { Engine } from '../engine/engine.js';
import type { BatchState } from '../flow/batch-state.js';
import { toolsIn } from '../job/tools.js';
import { countTasks } from '../records/ledger.js';
import { isBehindAnother, readablePayload } from '../records/task.js';
import { shareUsed } from '../tools/limit.js';
import { groupBy } from '../util/group.js';
import { webhookOutbox } from '../webhooks/delivery.js';
import type { Age, FleetState } from './fleet-state.js';

/** Leased tasks count, so that the age of one that keeps being retried does not drop to 0 during each attempt. */
const NEEDS_NO_PERSON = ['ready', 'leased', 'delayed'] as const;
/** Tasks that wait for something else, such as an approval, may come before the first that waits in a thread. */
const WAITING_SAMPLED = 50;

const secondsSince = (times: number[], now: number): number =>
  (now - times.reduce((first, time) => Math.min(first, time), now)) / 1000;

/** Rows are numbered as they arrive, so the first that is found in a batch is its oldest. */
async function ages(
  { records }: Engine,
  jobs: string[],
  states: BatchState[],
  firstIn: (batch: string) => Promise<StoredTask | undefined>,
): Promise<Age[]> {
  const found = await Promise.all(
    states.map(async ({ batch }) => {
      const task = await firstIn(batch.id);
      if (!task) return [];
      const arrival = readablePayload(task)?.at;
      const at = arrival ?? batch.createdAt;
      // A batch whose record is lost has no date.
      return at ? [{ job: batch.job, source: arrival === undefined ? 'batch' : 'live', at }] : [];
    }),
  );
  const heads = found.flat();
  return jobs.flatMap((job) =>
    (['live', 'batch'] as const).map((source) => {
      const times = heads.flatMap((head) => (head.job === job && head.source === source ? head.at : []));
      return { job, source, seconds: secondsSince(times, records.now()) };
    }),
  );
}

export function oldestTasks(engine: Engine, jobs: string[], states: BatchState[]): Promise<Age[]> {
  const busy = states.filter(({ counters }) => countTasks(counters, NEEDS_NO_PERSON) > 0);
  return ages(engine, jobs, busy, (batch) => engine.records.first(batch, NEEDS_NO_PERSON));
}

export function oldestInThreads(engine: Engine, states: BatchState[]): Promise<Age[]> {
  const held = states.filter(({ counters, jobs }) => counters.waiting && [...jobs.values()].some((job) => job.thread));
  const configured = Object.values(engine.settings.jobs).flatMap(({ name, thread }) => (thread ? name : []));
  return ages(engine, [...new Set([...configured, ...held.map(({ batch }) => batch.job)])], held, async (batch) => {
    for await (const task of engine.records.tasks(batch, { states: ['waiting'], limit: WAITING_SAMPLED }))
      if (isBehindAnother(task)) return task;
    return undefined;
  });
}

export function toolLimits(
  { settings }: Engine,
  approvals: ApprovalRecord[],
  today: Counters,
): FleetState['toolLimits'] {
  const limits = new Map(toolsIn(settings).flatMap(({ name, limit }) => (limit ? [[name, limit]] : [])));
  const waiting = groupBy(
    approvals.filter(({ reason }) => reason),
    ({ tool }) => tool,
  );
  // A tool in code has a limit that the config does not show.
  return [...new Set([...limits.keys(), ...waiting.keys()])].map((tool) => {
    const limit = limits.get(tool);
    const used = limit && limit.by === undefined ? shareUsed(tool, limit, today) : undefined;
    return { tool, used, waiting: waiting.get(tool)?.length ?? 0 };
  });
}

export function waitingApprovals(engine: Engine, jobs: string[], approvals: ApprovalRecord[]): FleetState['approvals'] {
  return jobs.flatMap((job) =>
    (['approval', 'uncertain'] as const).map((kind) => {
      const times = approvals.flatMap((each) => (each.job === job && each.kind === kind ? each.askedAt : []));
      return { job, kind, count: times.length, oldestSeconds: secondsSince(times, engine.records.now()) };
    }),
  );
}

export async function undeliveredWebhooks(
  { records }: Engine,
  jobs: string[],
  states: BatchState[],
): Promise<FleetState['webhooks']> {
  const counters = await records.counters(states.map(({ batch }) => webhookOutbox.of(batch.id)));
  return jobs.map((job) => {
    const own = counters.filter((_, index) => states[index]?.batch.job === job);
    return {
      job,
      pending: own.reduce((sum, each) => sum + countTasks(each, UNFINISHED_STATES), 0),
      gaveUp: own.reduce((sum, each) => sum + (each.failed ?? 0), 0),
    };
  });
}
