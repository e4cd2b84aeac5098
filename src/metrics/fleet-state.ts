/** `live` tasks came in one at a time. */
export interface Age {
  job: string;
  source: 'live' | 'batch';
  seconds: number;
}

/** The state of the whole store, which every process that is asked reports alike. */
export interface FleetState {
  workers: number;
  /** Unfinished tasks by job and state. */
  tasks: { job: string; state: string; count: number }[];
  models: { model: string; quotaUsed: number | null; inFlight: number; limits: Record<string, boolean> }[];
  /** By job: its batches that wait for money. */
  budgetBound: { job: string; batches: number }[];
  /** By job: its batches that have a fault. */
  setAside: { job: string; batches: number }[];
  /** By job: the share spent of the fullest budget among its unfinished batches. Jobs with none are left out. */
  budgetUsed: { job: string; share: number }[];
  /** The age of the oldest unfinished task that needs no person, or 0. */
  oldest: Age[];
  /** The same for tasks that wait behind an earlier one of their thread. Jobs without threads are left out. */
  oldestInThread: Age[];
  /** Tools with a daily limit. `used` is a share of it, unless each customer or the like has a limit of their own. */
  toolLimits: { tool: string; used: number | undefined; waiting: number }[];
  /** Tool calls that wait for a person. */
  approvals: { job: string; kind: 'approval' | 'uncertain'; count: number; oldestSeconds: number }[];
  webhooks: { job: string; pending: number; gaveUp: number }[];
  today: { costUsd: number; budgetUsd: number | undefined };
}
