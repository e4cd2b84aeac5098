import type { Approval } from '../../approvals/decide.js';
import type { FleetState } from '../../metrics/fleet-state.js';
import type { Summary } from '../../status/summary.js';
import type { DeliveryCounts } from '../../webhooks/deliveries.js';
import { get } from './api.js';
import { paceOf, type Sample, withSample } from './pace.js';

export type Batch = Summary & { pace: number | null };
type Fleet = FleetState & { simulated?: true };

/** All that the header and the overview show, read together. */
export interface Desk {
  batches: Batch[];
  fleet: Fleet;
  approvals: Approval[];
  webhooks: DeliveryCounts;
  readAt: Date;
}

let samples = new Map<string, Sample[]>();

export const isPaused = ({ waitingFor }: Summary): boolean =>
  waitingFor.some(({ limit, tool }) => limit === 'paused' && !tool);
export const sum = <T>(items: T[], of: (item: T) => number): number =>
  items.reduce((total, item) => total + of(item), 0);

export async function readDesk(): Promise<Desk> {
  const [batches, fleet, approvals, webhooks] = await Promise.all([
    get<Summary[]>('/batches').then(withPace),
    get<Fleet>('/fleet'),
    get<Approval[]>('/approvals'),
    get<DeliveryCounts>('/webhooks/count'),
  ]);
  return { batches, fleet, approvals, webhooks, readAt: new Date() };
}

function withPace(summaries: Summary[]): Batch[] {
  const at = performance.now();
  samples = new Map(
    summaries
      // Live tasks can come and go between two readings.
      .filter((summary) => ['running', 'idle'].includes(summary.state) && !isPaused(summary))
      .map(({ batch, tasks }) => [
        batch,
        withSample(samples.get(batch) ?? [], { at, finished: tasks.succeeded + tasks.failed }),
      ]),
  );
  return summaries.map((summary) => ({ ...summary, pace: paceOf(samples.get(summary.batch) ?? []) }));
}
