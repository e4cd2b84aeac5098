import { Gauge, type Registry } from 'prom-client';
import type { FleetState } from './fleet-state.js';

/** Gauges of the whole fleet. Every worker reports the same values, so queries take their `max`, never their sum. */
export function fleetMetrics(registry: Registry): (state: FleetState | null) => void {
  const gauges: Gauge[] = [];
  const gauge = (name: string, help: string, labelNames: string[]): Gauge => {
    const made = new Gauge({ name: `millrace_${name}`, help, labelNames, registers: [registry] });
    gauges.push(made);
    return made;
  };
  const up = gauge('store_up', 'Whether this process could read the store for this scrape.', []);
  const workers = gauge('workers', 'Running workers. Fleet-wide.', []);
  const tasks = gauge('queue_tasks', 'Unfinished tasks. Fleet-wide.', ['job_name', 'state']);
  const quota = gauge(
    'quota_used_ratio',
    'The share in use of the fuller of the request and token limits. Fleet-wide.',
    ['model'],
  );
  const inFlight = gauge('calls_in_flight', 'Model calls in flight. Fleet-wide.', ['model']);
  const binding = gauge('binding_limit', "1 for the limit that holds a model's calls back. Fleet-wide.", [
    'model',
    'limit',
  ]);
  const budgetBound = gauge('budget_bound_batches', 'Batches whose tasks wait for money. Fleet-wide.', ['job_name']);
  const setAside = gauge('set_aside_batches', 'Batches that are left alone for a fault. Fleet-wide.', ['job_name']);
  const budgetUsed = gauge(
    'batch_budget_used_ratio',
    'The share spent of the fullest budget among unfinished batches. Fleet-wide.',
    ['job_name'],
  );
  const oldest = gauge(
    'oldest_task_age_seconds',
    'The age of the oldest unfinished task that needs no person. Fleet-wide.',
    ['job_name', 'source'],
  );
  const oldestInThread = gauge(
    'oldest_thread_wait_seconds',
    'The age of the oldest task that waits behind an earlier one of its thread. Fleet-wide.',
    ['job_name', 'source'],
  );
  const limitUsed = gauge('tool_limit_used_ratio', "The share used of a tool's daily limit. Fleet-wide.", ['tool']);
  const overLimit = gauge('tool_limit_calls_waiting', 'Calls that a daily limit left to a person. Fleet-wide.', [
    'tool',
  ]);
  const approvals = gauge('approvals_waiting', 'Tool calls that wait for a person. Fleet-wide.', ['job_name', 'kind']);
  const oldestApproval = gauge('oldest_approval_age_seconds', 'How long the first of those has waited. Fleet-wide.', [
    'job_name',
    'kind',
  ]);
  const webhooks = gauge('webhooks', 'Webhooks that have not been delivered. Fleet-wide.', ['job_name', 'state']);
  const dayCost = gauge('day_cost_usd', 'The cost so far this UTC day. Fleet-wide.', []);
  const dayBudget = gauge('day_budget_usd', 'The daily budget, where one is set.', []);

  return (state) => {
    // A value that could not be read is left out, since 0 would be a lie.
    for (const each of gauges) {
      each.reset();
      each.remove({});
    }
    up.set(state ? 1 : 0);
    if (!state) return;
    workers.set(state.workers);
    for (const { job, state: name, count } of state.tasks) tasks.set({ job_name: job, state: name }, count);
    for (const { job, batches } of state.budgetBound) budgetBound.set({ job_name: job }, batches);
    for (const { job, batches } of state.setAside) setAside.set({ job_name: job }, batches);
    for (const { job, share } of state.budgetUsed) budgetUsed.set({ job_name: job }, share);
    for (const { job, source, seconds } of state.oldest) oldest.set({ job_name: job, source }, seconds);
    for (const { job, source, seconds } of state.oldestInThread) oldestInThread.set({ job_name: job, source }, seconds);
    for (const { tool, used, waiting } of state.toolLimits) {
      if (used !== undefined) limitUsed.set({ tool }, used);
      overLimit.set({ tool }, waiting);
    }
    for (const { job, kind, count, oldestSeconds } of state.approvals) {
      approvals.set({ job_name: job, kind }, count);
      oldestApproval.set({ job_name: job, kind }, oldestSeconds);
    }
    for (const { job, pending, gaveUp } of state.webhooks) {
      webhooks.set({ job_name: job, state: 'pending' }, pending);
      webhooks.set({ job_name: job, state: 'gave_up' }, gaveUp);
    }
    for (const { model, quotaUsed, limits, ...rest } of state.models) {
      if (quotaUsed !== null) quota.set({ model }, quotaUsed);
      inFlight.set({ model }, rest.inFlight);
      for (const [limit, binds] of Object.entries(limits)) binding.set({ model, limit }, Number(binds));
    }
    dayCost.set(state.today.costUsd);
    if (state.today.budgetUsd !== undefined) dayBudget.set(state.today.budgetUsd);
  };
}
