import { openApprovals } from '../approvals/decide.js';
import { batchApiNote } from '../batch-api/call-record.js';
import type { Model } from '../core/job.js';
import { type StoredTask, UNFINISHED_STATES } from '../core/task.js';
import { type BatchState, bindingBudget, startable } from '../flow/batch-state.js';
import { gateAt } from '../flow/gate.js';
import { gateKeyOf } from '../flow/quota.js';
import { type GateReading, readGate } from '../flow/reading.js';
import { explainRefusalStop, refusalStop } from '../flow/same-refusal.js';
import { laneOf } from '../job/models.js';
import { formatUsd, toUsd } from '../pricing/money.js';
import type { Miss } from '../records/journal.js';
import { countTasks, readableEntries } from '../records/ledger.js';
import { noteOf, THREAD_PAUSE } from '../records/task.js';
import { TARGET_LANE, WAITING_FOR } from '../target/records.js';
import { targetOf } from '../target/summary.js';
import type { CheckedState, StoreView } from '../worker/batch-states.js';
import { fullWorkerTable } from '../worker/capacity.js';
import { gateTable, lackTable, outboxLackTable, pausedToolTable } from '../worker/tables.js';

/** What holds a batch back. Later releases may add limits. */
export interface Obstacle {
  limit:
    | NonNullable<GateReading['limit']>
    | 'budget'
    | 'paused'
    | 'backoff'
    | 'batch-api'
    | 'person'
    | 'thread'
    | 'target'
    | 'worker'
    | 'submit'
    | 'fault'
    | 'running';
  message: string;
  /** Set where one tool is paused, and not the batch. */
  tool?: string;
}

/** An obstacle, and what it means for single tasks. */
export interface Hindrance extends Obstacle {
  /** Whether it is why this task waits. Absent where it only sums up tasks that each have their own reason. */
  holds?(task: StoredTask): boolean;
  /** The message without the provider's words, which may quote a row. */
  unquoted?: string;
}

const everyTask = (): boolean => true;
/** Any other task has a note of what it waits for. */
const isQueued = (task: StoredTask): boolean => noteOf(task) === null;

export async function readGates(
  { records, batchStates }: StoreView,
  models: Model[],
): Promise<Map<string, GateReading>> {
  const states = await records.getAll(
    gateTable,
    models.map((model) => gateKeyOf(batchStates.terms, model)),
  );
  const now = records.now();
  return new Map(
    models.map((model, index) => [laneOf(model), readGate(gateAt(states[index] ?? null, now), laneOf(model), now)]),
  );
}

export const modelsOf = ({ jobs }: BatchState): Model[] =>
  [...jobs.values()].flatMap((job) => Object.values(job.models));

/** None of its tasks is running, and none can start until a person acts. */
export function isStopped(batchState: CheckedState, gates: Map<string, GateReading>, batched: number): boolean {
  const { batch, counters, queues, paused } = batchState;
  if (batchState.fault) return !counters.leased;
  // Rows that are still to come may be able to start, and each is owed a result.
  if (!batch.sealed) return false;
  const queued = queues.reduce((sum, queue) => sum + queue.started + queue.fresh, 0);
  // The queues and the counters are read apart. Where they disagree, tasks are on the move.
  if (counters.leased || queued !== (counters.ready ?? 0)) return false;
  if (paused) return true;
  if (batched > 0) return [...gates.values()].some(({ limit }) => limit === 'account');
  // Its next round is due.
  if (queued === 0 && targetOf(batchState)) return false;
  return !counters.delayed && startable(batchState).every((queue) => gates.get(queue.lane)?.limit === 'account');
}

/** The gravest first. */
export async function obstaclesOf(
  view: StoreView,
  batchState: CheckedState,
  gates: Map<string, GateReading>,
  batched: number,
): Promise<Hindrance[]> {
  const { batch, counters } = batchState;
  const obstacles: Hindrance[] = [];
  const add = (limit: Obstacle['limit'], message: string, holds?: Hindrance['holds'], unquoted?: string): number =>
    obstacles.push({ limit, message, holds, unquoted });
  if (batchState.fault) return [{ limit: 'fault', message: `a repair. ${batchState.fault}`, holds: everyTask }];
  const outboxLack = await view.records.get(outboxLackTable, batch.id);
  if (outboxLack) add('worker', `a worker that can finish it. ${outboxLack}`);
  if (!batch.sealed && !batch.live) add('submit', 'the rest of its rows; if the submit was cut short, run it again');
  if (countTasks(counters, UNFINISHED_STATES) === 0) return obstacles;
  const stop = refusalStop(batch, counters, view.records.now());
  if (stop && !batch.paused) {
    const refused = await view.records.task({ batch: batch.id, row: stop.row });
    const miss = readableEntries(refused?.journal ?? '').findLast((entry): entry is Miss => entry.type === 'miss');
    add('account', `a fix to the job. ${explainRefusalStop(miss?.message)}`, everyTask, 'a fix to the job');
    return obstacles;
  }
  if (batchState.paused) {
    add(
      'paused',
      `\`millrace resume ${batch.paused ? batch.id : `--job ${batch.job}`}\`, since it is paused`,
      everyTask,
    );
    return obstacles;
  }

  const budget = bindingBudget(batchState);
  if (budget) {
    const sums = `${formatUsd(toUsd(budget.counters.cost ?? 0))} of ${formatUsd(toUsd(budget.most))} is spent`;
    const wayOut =
      budget.scope === 'day' ? 'wait for midnight UTC, or raise budget.dailyUsd' : 'raise --budget to go on';
    // While calls are out, what they reserved comes back, and nobody needs to act yet.
    const outlook =
      counters.leased || batched > 0
        ? 'the rest is reserved for the calls in flight'
        : `the rest does not cover the worst case of more work; ${wayOut}`;
    add('budget', `the ${budget.scope}'s budget: ${sums}, and ${outlook}`, isQueued);
  }
  const needsModels = batched > 0 || counters.leased || counters.delayed || startable(batchState).length > 0;
  for (const [lane, reading] of needsModels ? gates : []) {
    // Of a gate's limits, only a stop also holds the calls that go through the Batch API.
    const isInLane = (task: StoredTask): boolean =>
      task.lane === lane && (isQueued(task) || (reading.limit === 'account' && noteOf(task) === batchApiNote(lane)));
    if (reading.limit)
      add(reading.limit, describe(lane, reading), isInLane, describe(lane, { ...reading, detail: '' }));
  }
  // Workers may be full of other batches' tasks. A gate's limit binds first, since more room would not help.
  const isGated = [...gates.values()].some(({ limit }) => limit);
  const full = !isGated && startable(batchState).length > 0 && (await view.records.get(fullWorkerTable, 'latest'));
  if (full) add('concurrency', full, isQueued);
  if (counters.delayed && !obstacles.some(({ limit }) => limit === 'outage')) {
    const task = await view.records.first(batch.id, ['delayed']);
    const example = task && noteOf(task) ? `. Row ${task.row} waits for ${noteOf(task)}` : '';
    if (task && noteOf(task) === THREAD_PAUSE) add('thread', THREAD_PAUSE);
    else add('backoff', `another attempt at ${counters.delayed} of its tasks, after an error${example}`);
  }
  const needsFix = obstacles.some(({ limit }) => limit === 'account');
  if (batched > 0) {
    const calls = `${batched.toLocaleString('en-US')} calls`;
    const deadline = batch.deadline ? `; the deadline is ${new Date(batch.deadline.at).toISOString()}` : '';
    // Under a stop, a provider may have taken all of the calls or none.
    add(
      'batch-api',
      needsFix
        ? `${calls} that are meant for the Batch API${deadline}. Any that a provider has taken go on there, and are billed`
        : `the provider's Batch API, on ${calls}${deadline}. It is safe to stop and come back`,
    );
  }
  if (counters.waiting) obstacles.push(...(await peopleAwaited(view, batchState)));
  const isLearning = Boolean(counters.waiting && targetOf(batchState));
  if (isLearning) add('target', WAITING_FOR, ({ lane }) => lane === TARGET_LANE);

  if (
    !counters.leased &&
    (batched > 0 || startable(batchState).length > 0 || (isLearning && !counters.ready)) &&
    !needsFix
  ) {
    const [lack, workers] = await Promise.all([view.records.get(lackTable, batch.id), view.records.fleet.workers()]);
    if (lack) obstacles.unshift({ limit: 'worker', message: `a worker that can run it. ${lack}`, holds: isQueued });
    else if (workers === 0)
      obstacles.unshift({ limit: 'worker', message: 'a worker; start one with `millrace worker`', holds: isQueued });
  }
  if (obstacles.length === 0)
    add('running', counters.leased ? `the tasks under way (${counters.leased.toLocaleString('en-US')})` : 'its turn');
  return obstacles;
}

async function peopleAwaited(view: StoreView, { batch, jobs }: BatchState): Promise<Obstacle[]> {
  const tools = [...new Set([...jobs.values()].flatMap((job) => job.tools.map(({ name }) => name)))];
  if (tools.length === 0) return [];
  const pauses = await view.records.getAll(pausedToolTable, tools);
  const obstacles = tools
    .filter((_, index) => pauses[index])
    .map(
      (name): Obstacle => ({
        limit: 'paused',
        message: `\`millrace resume --tool ${name}\`, since that tool is paused`,
        tool: name,
      }),
    );
  const [first, ...others] = await openApprovals(view, batch.id);
  if (!first) return obstacles;
  const what =
    first.kind === 'approval' ? `approval of ${first.tool}` : `a person to say whether ${first.tool} happened`;
  const more = `, and ${others.length} more ${others.length === 1 ? 'decision' : 'decisions'}`;
  const message = `${what}${others.length > 0 ? more : ''}; see \`millrace approvals\``;
  return [...obstacles, { limit: 'person', message }];
}

function describe(lane: string, { limit, detail, quotaUsed, rpm, tpm, inFlight }: GateReading): string {
  const used = `${Math.round((quotaUsed ?? 0) * 100)}% in use`;
  const why = detail ? `: ${detail}` : '';
  switch (limit) {
    case 'requests':
      return `the request limit of ${lane} (${rpm?.toLocaleString('en-US')} a minute, ${used})`;
    case 'tokens':
      return `the token limit of ${lane} (${tpm?.toLocaleString('en-US')} a minute, ${used})`;
    case 'concurrency':
      return `the concurrency of ${lane} (${inFlight} calls in flight)${why}`;
    case 'throttled':
      return `the rate limit of ${lane}${why}`;
    case 'outage':
      return `the end of an outage of ${lane}${why}`;
    default:
      return `a fix to ${lane}${why}`;
  }
}
