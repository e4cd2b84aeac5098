import * as z from 'zod';
import { GROUPINGS } from '../../core/job.js';
import type { Json } from '../../core/json.js';
import { ROUTABLE_PIPELINES } from '../../core/pipelines.js';
import { isJsonObject } from '../../util/json.js';
import { hookSchema } from './hook.js';
import {
  amount,
  check,
  complainOfAddress,
  count,
  host,
  jsonSchema,
  type Names,
  reference,
  seconds,
  section,
  template,
  text,
} from './parts.js';
import { variableName } from './providers.js';
import { redactSchema } from './redact.js';
import { rulesSchema, tiersShape } from './router.js';
import { verifySchema } from './verify.js';

const temperature = z.number().min(0).max(2);
const stageName = z.string().regex(/^[A-Za-z][\w-]*$/, 'expected letters, digits, _ and -, starting with a letter.');
const stepLimits = section({ simple: count, medium: count, complex: count });

const split = section({ text: template, tokens: z.int().min(50), overlap: z.int().nonnegative().optional() });

const webhook = section({
  url: z.string().superRefine(check(complainOfAddress)),
  secretEnv: variableName,
  includeInput: z.boolean().default(false),
  timeoutSeconds: seconds.default(15),
  maxAttempts: count.default(12),
});

const tags = z.record(z.string(), template).superRefine((given, context) => {
  for (const name of Object.keys(given).filter((each) => GROUPINGS.includes(each))) {
    const message = `is taken, since \`costs --by ${name}\` works without a tag. Give the tag another name.`;
    context.addIssue({ code: 'custom', path: [name], message });
  }
});

const queueName = text.regex(/^[^:]*$/, "expected a name without ':', as BullMQ does.");
const queue = z.union(
  [queueName, section({ name: queueName, prefix: text.default('bull'), urlEnv: variableName.optional() })],
  { error: "a BullMQ queue's name, or { name: … }" },
);

/** With no models to name, a job's model is the provider's id for it. */
const modelChoice = (names: Names) => (names.models.length > 0 ? reference('model', [...names.models, 'auto']) : text);

/** One shape for both kinds of stage, so that a mistake is reported by its key. */
function stageSchema(names: Names) {
  return section({
    name: stageName,
    split: split.optional(),
    forEach: text.optional(),
    system: z.string().optional(),
    systemTemplate: template.optional(),
    prompt: template.optional(),
    attachments: z.array(template).optional(),
    output: jsonSchema.optional(),
    tools: z.array(reference('tool', names.tools)).optional(),
    model: modelChoice(names).optional(),
    pipeline: z.enum(['auto', ...ROUTABLE_PIPELINES]).optional(),
    verify: verifySchema(names).optional(),
    maxSteps: count.optional(),
    maxOutputTokens: count.optional(),
    temperature: temperature.optional(),
    tool: text.optional(),
    arguments: z.record(z.string(), z.custom<Json>()).optional(),
    optional: z.boolean().optional(),
  });
}

function jobShape(names: Names) {
  return {
    system: z.string().optional(),
    systemTemplate: template.optional(),
    prompt: template.optional(),
    attachments: z.array(template).optional(),
    attachmentHosts: z.array(host).optional(),
    output: jsonSchema.optional(),
    tools: z.array(reference('tool', names.tools)).default([]),
    model: modelChoice(names).default('auto'),
    pipeline: z.enum(['auto', ...ROUTABLE_PIPELINES, 'chain', 'embed']).default('auto'),
    stages: z.array(stageSchema(names)).min(1).optional(),
    answer: text.optional(),
    retrieval: section({
      tool: text.optional(),
      argument: text.optional(),
      rewrite: z.boolean().optional(),
      otherwise: z.custom<Json>().optional(),
    }).optional(),
    verify: verifySchema(names).optional(),
    redact: redactSchema.optional(),
    router: section(tiersShape(names)).optional(),
    rules: rulesSchema(names).default([]),
    maxSteps: z
      .union([count, stepLimits], {
        error: 'a whole number, or one each for simple, medium and complex',
      })
      .default(10),
    maxReplans: z.int().nonnegative().optional(),
    maxOutputTokens: count.optional(),
    temperature: temperature.optional(),
    pack: count.optional(),
    audit: z.number().min(0).max(1).optional(),
    budgetUsd: amount.optional(),
    tags: tags.optional(),
    batchApi: z.boolean().optional(),
    cache: z.boolean().optional(),
    webhook: webhook.optional(),
    hook: hookSchema.optional(),
    queue: queue.optional(),
    thread: section({
      by: template,
      onNew: z.enum(['queue', 'replace']).default('queue'),
      waitSeconds: z.number().min(0).max(86_400).default(0),
    }).optional(),
  };
}

/** Reported along with the job's other mistakes. */
const NO_PROMPT = {
  path: ['prompt'],
  error: 'is missing; expected text.',
  when: ({ value }: { value: unknown }) => isJsonObject(value),
};

export function jobSchema(names: Names) {
  return section(jobShape(names)).refine((job) => (job.prompt ?? job.stages) !== undefined, NO_PROMPT);
}

/** Code may make the prompt itself or be the pipeline, and then says which version of the code that is. */
export function codeJobSchema(names: Names) {
  return section({
    ...jobShape(names),
    pipeline: z.enum(['auto', ...ROUTABLE_PIPELINES, 'chain', 'embed', 'custom']).default('auto'),
    codeVersion: text.optional(),
  }).refine((job) => (job.prompt ?? job.stages ?? job.codeVersion) !== undefined, NO_PROMPT);
}

export type CheckedStage = z.output<ReturnType<typeof stageSchema>>;
export type JobConfig = z.input<ReturnType<typeof jobSchema>>;
export type CodeJobConfig = z.input<ReturnType<typeof codeJobSchema>>;
export type CheckedJob = z.output<ReturnType<typeof codeJobSchema>>;
