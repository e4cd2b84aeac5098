import type { CallFailure, PackPlace } from './call.js';
import type { Nanos, Usage } from './money.js';
import type { Failure, Route } from './result.js';
import type { FinishedState } from './task.js';

interface TaskEvent {
  job: string;
  batch: string;
  task: string;
  /** Where tracing is on. */
  traceId?: string;
}

interface CallEvent extends TaskEvent {
  model: string;
  seconds: number;
  batched?: true;
  /** Each row of a pack reports its share of the reply. Only one of them reports a miss. */
  pack?: PackPlace;
}

/** What a worker reports. Metrics and logs are both fed from these. */
export type WorkerEvent =
  | (CallEvent & {
      type: 'reply';
      usage: Usage;
      cost: Nanos | null;
      /** Negative for a call that paid more to write to the provider's cache than it gained by reading. */
      promptCacheSaving?: Nanos;
    })
  | (CallEvent & { type: 'miss'; failure: CallFailure })
  | (TaskEvent & { type: 'tool'; tool: string; seconds: number; ok: boolean })
  | (TaskEvent & {
      type: 'finish';
      status: FinishedState;
      route: Route | null;
      cost: Nanos | null;
      allStrong: Nanos | null;
      error?: Failure;
      /** Set where the cache answered: what that answer had cost, or null if that is not known. */
      cacheSaving?: Nanos | null;
    })
  | (TaskEvent & { type: 'delivery'; outcome: 'delivered' | 'failed' | 'gave_up'; error?: string })
  /** Something that whoever runs the worker should know: why it waits, or that it goes on again. */
  | {
      type: 'notice';
      level: 'info' | 'warn' | 'error';
      message: string;
      batch?: string;
      task?: string;
      traceId?: string;
    };

export type Emit = (event: WorkerEvent) => void;
