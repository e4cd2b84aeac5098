import { Counter, exponentialBuckets, Histogram, type Registry } from 'prom-client';

/** From 50 ms to 410 s, since reasoning models take minutes. */
const SECONDS = exponentialBuckets(0.05, 2, 14);

/** Every label comes from the config or a fixed set, so the number of series stays flat. */
export function instruments(registry: Registry) {
  const registers = [registry];
  const counter = <Label extends string>(name: string, help: string, labelNames: Label[]): Counter<Label> =>
    new Counter({ name: `millrace_${name}_total`, help, labelNames, registers });
  const histogram = <Label extends string>(name: string, help: string, labelNames: Label[]): Histogram<Label> =>
    new Histogram({ name: `millrace_${name}_duration_seconds`, help, labelNames, buckets: SECONDS, registers });

  return {
    tokens: counter('tokens', 'Tokens billed, cached and reasoning ones included.', ['model', 'job_name', 'type']),
    cached: counter('cached_tokens', 'The part of the input tokens that the provider had cached.', [
      'model',
      'job_name',
    ]),
    reasoning: counter('reasoning_tokens', 'The part of the output tokens that was reasoning.', ['model', 'job_name']),
    cost: counter('cost_usd', 'The cost of recorded calls, in US dollars.', ['model', 'job_name']),
    requests: counter('requests', 'Model calls, by how they ended.', ['model', 'outcome']),
    requestSeconds: histogram('request', 'The time that a model call spent in flight.', ['model']),
    tasks: counter('tasks', 'Finished tasks, by the route that they took.', [
      'job_name',
      'status',
      'model',
      'pipeline',
    ]),
    failures: counter('task_failures', 'Failed tasks, by error code.', ['job_name', 'code']),
    batchCost: counter('batch_api_cost_usd', 'The part of the cost that was at Batch API prices.', [
      'model',
      'job_name',
    ]),
    taskCost: counter('task_cost_usd', 'What finished tasks cost, in US dollars.', ['job_name']),
    allStrong: counter('all_strong_cost_usd', 'About what those tasks would have cost on the strong model alone.', [
      'job_name',
    ]),
    // A counter cannot fall, so a saving that may be negative takes two.
    promptCacheSaved: counter('prompt_cache_saved_usd', "What the provider's prompt cache took off calls.", [
      'model',
      'job_name',
    ]),
    promptCacheExtra: counter('prompt_cache_extra_usd', 'What it added to calls that mainly wrote to it.', [
      'model',
      'job_name',
    ]),
    cacheHits: counter('answer_cache_hits', 'Tasks that were answered from the cache, with no call.', ['job_name']),
    cacheSaved: counter('answer_cache_saved_usd', 'What those answers had cost when they were made.', ['job_name']),
    audits: counter('audits', 'Cheaply routed tasks that the strong model checked.', ['job_name', 'outcome']),
    packs: counter('packs', 'Answered calls that several rows shared.', ['model', 'job_name']),
    packedRows: counter('packed_rows', 'Rows that got their answer from such a call.', ['model', 'job_name']),
    packSplits: counter('pack_splits', 'Packs that were split for being refused, cut off or unreadable.', [
      'model',
      'job_name',
    ]),
    toolCalls: counter('tool_calls', 'Tool calls, by how they ended.', ['tool', 'outcome']),
    toolSeconds: histogram('tool', 'The time that a tool call took.', ['tool']),

    deliveries: counter('webhook_attempts', 'Attempts to deliver a webhook, by how they ended.', [
      'job_name',
      'outcome',
    ]),
  };
}

export type Instruments = ReturnType<typeof instruments>;
