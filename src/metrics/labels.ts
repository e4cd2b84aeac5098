// The label values that are known before any event. Prometheus sees no rise in a series that is born at 1, so each of
// these starts at 0.

import { pipelinesOf } from '../core/pipelines.js';
import type { JobSettings, Settings } from '../core/settings.js';
import { LOCAL } from '../job/tuning.js';

/** A code that is not here is counted too, from its first failure on. */
export const FAILURE_CODES = `
  bad_input bad_reply connection_lost content_filter context_length cut_off empty_answer empty_prompt exception
  flagged gave_up incomplete_result invalid_output invalid_plan invalid_request no_progress no_text not_found refused rejected
  repeated_calls request_too_large server_error step_limit task_budget timeout tool_failures unavailable
  replaced thread_erased too_many_parts unfinished_reply unparsed_tool_call unreadable_file verification_failed web_page worker_crashed`
  .trim()
  .split(/\s+/);

export const NO_ROUTE = { model: 'none', pipeline: 'none' };

export function routesOf(settings: Settings, job: JobSettings): { model: string; pipeline: string }[] {
  const pipelines = new Set(pipelinesOf(job));
  for (const { pipeline } of job.rules) if (pipeline) pipelines.add(pipeline);
  return [
    NO_ROUTE,
    ...(job.model === 'auto' ? [{ model: LOCAL, pipeline: LOCAL }] : []),
    ...Object.values(settings.models).flatMap(({ id }) => [...pipelines].map((pipeline) => ({ model: id, pipeline }))),
  ];
}
