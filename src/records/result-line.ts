import type { Result } from '../core/result.js';
import type { StoredTask } from '../core/task.js';
import { isFinished } from '../core/task.js';
import { toUsd } from '../pricing/money.js';
import { Ledger, readableEntries } from './ledger.js';
import type { Ending } from './task.js';
import { endingOf, outputOf, readablePayload, taskId } from './task.js';

export interface Presentation {
  simulated: boolean;
  /** What a pending task waits for, from `status/waiting.ts`. */
  waitingFor: string;
}

export function resultOf(task: StoredTask, { simulated, waitingFor }: Presentation): Result {
  // A task whose payload is damaged fails with that cause, and still has its line.
  const { key = null, input = {} } = readablePayload(task) ?? {};
  const { state } = task;
  const ending: Omit<Ending, 'calls'> = isFinished(state)
    ? endingOf(task)
    : { route: null, ...new Ledger(task.batch, readableEntries(task.journal)).totals };
  return {
    id: taskId(task.batch, task.row),
    key,
    row: task.row,
    status: isFinished(state) ? state : 'pending',
    input,
    output: outputOf(ending),
    error: ending.error ?? null,
    route: ending.route,
    usage: ending.usage,
    costUsd: ending.cost === null ? null : toUsd(ending.cost),
    ...(ending.cached && { cached: true }),
    ...(ending.citations && { citations: ending.citations }),
    ...(!isFinished(state) && { waitingFor }),
    ...(simulated && { simulated }),
  } as Result;
}
