import { setTimeout as sleep } from 'node:timers/promises';
import { Gauge, type Registry } from 'prom-client';
import { queuesOf } from '../bullmq/work.js';
import type { Engine } from '../engine/engine.js';

/** Gives the function that reads the BullMQ queues. One that does not answer in time is left out. */
export function queueMetrics(registry: Registry, engine: Engine): (patienceMs: number) => Promise<void> {
  const jobs = new Gauge({
    name: 'millrace_bullmq_jobs',
    help: "Unfinished jobs in a job's BullMQ queue. Fleet-wide.",
    labelNames: ['job_name', 'state'],
    registers: [registry],
  });
  const up = new Gauge({
    name: 'millrace_bullmq_up',
    help: "Whether this process could read a job's BullMQ queue for this scrape.",
    labelNames: ['job_name'],
    registers: [registry],
  });
  return async (patienceMs) => {
    const reads = queuesOf(engine.settings).map(async ({ job, queue }) => {
      const { depthOf } = await import('../bullmq/depth.js');
      const depth = depthOf(engine, job, queue).catch(() => null);
      return { job, counts: await Promise.race([depth, sleep(patienceMs, null, { ref: false })]) };
    });
    const depths = await Promise.all(reads);
    jobs.reset();
    for (const { job, counts } of depths) {
      up.set({ job_name: job }, counts ? 1 : 0);
      for (const [state, count] of Object.entries(counts ?? {})) jobs.set({ job_name: job, state }, count);
    }
  };
}
