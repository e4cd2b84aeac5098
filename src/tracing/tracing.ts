// A span for each task, model call and tool call. A replayed step makes no call, and so no span. Attributes are names
// from the config, ids, codes and figures, never text from a row, a model or a tool.
import { createHash } from 'node:crypto';
import type { WorkerEvent } from '../core/events.js';
import type { Nanos } from '../core/money.js';
import type { TaskContext } from '../worker/context.js';
import type { Feature } from '../worker/feature.js';
import { formatTraceparent, parseTraceparent, type SpanIds } from './traceparent.js';
import type { Tracer } from './tracer.js';

/** The presets for which the `gen_ai` conventions have another name. */
const PROVIDER_NAMES: Record<string, string> = { azure: 'azure.ai.openai', gemini: 'gcp.gemini' };

export function tracing(tracer: Tracer): Feature {
  const parents = new WeakMap<TaskContext, SpanIds>();
  return {
    onStart(context) {
      const span = startTask(tracer, context);
      const parent = span.spanContext();
      parents.set(context, parent);
      const { emit, records } = context;
      context.emit = (event) => {
        emit({ ...event, traceId: parent.traceId });
        if (event.type === 'reply' || event.type === 'miss') traceCall(tracer, context, parent, event);
        if (event.type !== 'finish') return;
        span.setAttributes({
          'millrace.status': event.status,
          'millrace.model': event.route?.modelId,
          'millrace.cost_usd': dollars(event.cost),
        });
        tracer.end(span, records.now(), event.error?.code);
      };
    },

    wrap: (next) => ({
      async callTool(context, use, given) {
        const { name } = use.tool;
        const span = tracer.start(`execute_tool ${name}`, {
          parent: parents.get(context),
          at: context.records.now(),
          attributes: { 'gen_ai.operation.name': 'execute_tool', 'gen_ai.tool.name': name },
        });
        const traceparent = formatTraceparent(span.spanContext());
        const result = await next.callTool(context, use, { ...given, traceparent });
        const failure = result.uncertain ? 'outcome_unknown' : 'tool_error';
        tracer.end(span, context.records.now(), result.ok ? undefined : failure);
        return result;
      },
    }),

    activeTraceparent() {
      const active = tracer.active();
      return active && formatTraceparent(active);
    },

    close: () => tracer.close(),
  };
}

/**
 * Every worker that claims the task starts the same span, with ids that follow from the task, and only the one that
 * finishes the task ends it. A retry after that is another span in the same trace.
 */
function startTask(tracer: Tracer, { tags, payload, lease, records, batchState }: TaskContext) {
  const lastEnd = lease.entries.findLastIndex(({ type }) => type === 'end');
  const hex = (text: string, digits: number): string =>
    createHash('sha256').update(`${tags.task} ${batchState().batch.createdAt} ${text}`).digest('hex').slice(0, digits);
  let at = (lastEnd < 0 && payload.at) || records.now();
  for (const entry of lease.entries.slice(lastEnd + 1))
    if ('at' in entry) at = Math.min(at, entry.at - ('ms' in entry ? entry.ms : 0));
  return tracer.start(`task ${tags.job}`, {
    parent: parseTraceparent(payload.traceparent),
    ids: { traceId: hex('trace', 32), spanId: hex(`span ${lastEnd}`, 16) },
    at,
    attributes: { 'millrace.job': tags.job, 'millrace.batch': tags.batch, 'millrace.task': tags.task },
  });
}

function traceCall(
  tracer: Tracer,
  { job, resources, records }: TaskContext,
  parent: SpanIds,
  event: Extract<WorkerEvent, { type: 'reply' | 'miss' }>,
): void {
  const model = Object.values(job.models).find(({ id }) => id === event.model);
  const preset = model && resources.options.settings.providers[model.provider]?.preset;
  const operation = model?.api === 'embeddings' ? 'embeddings' : 'chat';
  const reply = event.type === 'reply' ? event : undefined;
  const now = records.now();
  const span = tracer.start(`${operation} ${event.model}`, {
    parent,
    at: now - event.seconds * 1000,
    isClient: true,
    attributes: {
      'gen_ai.operation.name': operation,
      'gen_ai.provider.name': preset ? (PROVIDER_NAMES[preset] ?? preset) : model?.provider,
      'gen_ai.request.model': event.model,
      'gen_ai.usage.input_tokens': reply?.usage.inputTokens,
      'gen_ai.usage.output_tokens': reply?.usage.outputTokens,
      'gen_ai.usage.cache_read.input_tokens': reply?.usage.cachedTokens,
      'millrace.cost_usd': dollars(reply?.cost),
      'millrace.batch_api': event.batched,
      'millrace.pack_rows': event.pack?.size,
    },
  });
  tracer.end(span, now, event.type === 'miss' ? event.failure.code : undefined);
}

const dollars = (cost: Nanos | null | undefined): number | undefined =>
  typeof cost === 'number' ? cost / 1e9 : undefined;
