// Jobs and tools written in code, and their translation to what the rest of the system works with.

import type { ZodType, z } from 'zod';
import type { JobConfig } from '../config/load.js';
import { UsageError } from '../core/errors.js';
import type { EarlierTask } from '../core/job.js';
import type { Json, JsonObject } from '../core/json.js';
import { PIPELINES } from '../core/pipelines.js';
import type { Result } from '../core/result.js';
import type { CustomPipeline, Run } from '../core/run.js';
import type { ToolPolicy } from '../core/settings.js';
import type { Tool, ToolContext } from '../core/tool.js';
import { givesList } from '../job/stages.js';
import type { CheckOutcome } from '../solve/solve.js';
import { type Policy, withPolicy } from '../tools/policy.js';
import { digest } from '../util/json.js';
import type { JobCode } from '../worker/resources.js';
import { checkInputSchema, complaintOf, jsonSchemaOf, parsed, withZod, withZodFormats } from './schemas.js';

export interface ToolDefinition<Arguments = never> extends Partial<ToolPolicy>, Policy<Arguments> {
  name: string;
  description: string;
  parameters: ZodType;
  /** What it returns goes to the model: text as it is, anything else as JSON. So does the message of what it throws. */
  execute(args: Arguments, context: ToolContext): unknown;
}

interface PromptContext {
  /** The earlier tasks of its thread, oldest first. Empty if the job has no `thread`. */
  thread: EarlierTask[];
}

interface JobOptions extends Omit<JobConfig, 'prompt' | 'output' | 'tools' | 'pipeline'> {
  name: string;
  /** Tools from `defineTool`, or names from the config. */
  tools?: (ToolDefinition | string)[];
  /**
   * A batch runs only under the version that it started with. By default this is a hash of the text of its functions;
   * set it yourself if they depend on anything outside themselves, or if a bundler rewrites them.
   */
  version?: string;
}

/** `Row` is what goes in and `Output` what comes out; `Input` is a row as the input schema parsed it. */
export interface JobDefinition<Row = never, Output = unknown, Input = never> extends JobOptions {
  input?: ZodType;
  /** Without it, the output is plain text. */
  output?: ZodType<Output>;
  /** A function of the row, or a template as in the config. */
  prompt?: string | ((input: Input, context: PromptContext) => string);
  pipeline?: JobConfig['pipeline'] | ((run: Run, task: never) => Promise<unknown>);
  check?(output: Output, input: Input): CheckOutcome | Promise<CheckOutcome>;
  /** Never set: it carries the type of a row. */
  readonly accepts?: (row: Row) => void;
}

export function defineTool<Parameters extends ZodType>(
  tool: ToolDefinition<z.output<Parameters>> & { parameters: Parameters },
): ToolDefinition<z.output<Parameters>> {
  return tool;
}

type Stages = NonNullable<JobConfig['stages']>;
type AnswerStage<All extends Stages, Answer> = [Answer] extends [never]
  ? All extends [...unknown[], infer Last]
    ? Last
    : never
  : Extract<All[number], { name: Answer }>;
/** A stage with `split` or `forEach` gives a list of what `output` describes. */
type OutputOf<Stage, Item> = [Extract<Stage, { split: object } | { forEach: string }>] extends [never] ? Item : Item[];

/** Its output is the prompt's vector. */
export function defineJob<Input extends ZodType = ZodType<JsonObject, object>>(
  job: JobOptions & {
    input?: Input;
    prompt: string | ((input: z.output<Input>, context: PromptContext) => string);
    pipeline: 'embed';
  },
): JobDefinition<z.input<Input>, number[], z.output<Input>>;
export function defineJob<
  Input extends ZodType = ZodType<JsonObject, object>,
  Output extends ZodType = ZodType<string, string>,
  const All extends Stages = Stages,
  Answer extends string = never,
>(
  job: JobOptions & {
    input?: Input;
    output?: Output;
    stages?: All;
    answer?: Answer;
    prompt?: string | ((input: z.output<Input>, context: PromptContext) => string);
    /** A built-in one by name, or your own. */
    pipeline?: JobConfig['pipeline'] | CustomPipeline<z.output<Input>, z.input<Output>>;
    /** Null accepts an answer, and a complaint sends it back. It must give the same for the same answer. */
    check?(output: z.output<Output>, input: z.output<Input>): CheckOutcome | Promise<CheckOutcome>;
  },
): JobDefinition<z.input<Input>, OutputOf<AnswerStage<All, Answer>, z.output<Output>>, z.output<Input>>;
export function defineJob(job: JobOptions): JobOptions {
  return job;
}

/** A template sees a parsed row as it would see a stored one: a date, for one, is text. */
const asJson = (row: unknown): JsonObject => JSON.parse(JSON.stringify(row)) as JsonObject;

const versionOf = (job: JobDefinition): string =>
  job.version ?? digest([job.prompt, job.pipeline, job.check].join('\n')).slice(0, 8);

export function configOf(job: JobDefinition): Record<string, unknown> {
  const { name, version: _version, input, check: _check, output, prompt, pipeline, tools = [], ...rest } = job;
  if (prompt === undefined && typeof pipeline !== 'function' && !job.stages) {
    throw new UsageError(`The job '${name}' has no prompt. Give it one, or stages, or a pipeline of its own.`);
  }
  if (job.check && typeof pipeline !== 'function' && pipeline && PIPELINES[pipeline]?.embeds)
    throw new UsageError(`The job '${name}' gives a vector, which its check cannot send back. Remove it.`);
  checkInputSchema(input, `The input of the job '${name}'`);
  return {
    ...rest,
    ...(typeof prompt === 'string' && { prompt }),
    pipeline: typeof pipeline === 'function' ? 'custom' : pipeline,
    ...(output && { output: jsonSchemaOf(output, `The output of the job '${name}'`) }),
    tools: tools.map((tool) => (typeof tool === 'string' ? tool : tool.name)),
    codeVersion: versionOf(job),
  };
}

export function codeOf(job: JobDefinition, render: (input: JsonObject) => string): JobCode {
  const { input, output, prompt = '', pipeline, check } = job;
  return {
    version: versionOf(job),
    rendersPrompt: typeof prompt === 'function',
    prompt: (row, thread) => {
      const checked = parsed(input, row);
      const text =
        typeof prompt === 'string'
          ? render({ ...asJson(checked), ...(thread && { thread }) })
          : prompt(checked as never, { thread: thread ?? [] });
      refusePromise(text);
      if (typeof text !== 'string') throw new Error(`the prompt function returned ${typeof text}, not text.`);
      return text;
    },
    check:
      (output ?? check) &&
      (async (value, row) => {
        const outcome = await output?.safeParseAsync(value);
        if (outcome && !outcome.success) return complaintOf(outcome.error);
        return (await check?.(outcome ? outcome.data : value, parsed(input, row) as never)) ?? null;
      }),
    custom:
      typeof pipeline === 'function'
        ? (run, task) =>
            pipeline(withZodFormats(run), {
              ...task,
              input: parsed(input, task.input),
              ask: withZod(task.ask),
            } as never) as Promise<Json>
        : undefined,
  };
}

function refusePromise(text: unknown): void {
  if (!(text instanceof Promise)) return;
  text.catch(() => {});
  throw new Error(
    'the prompt function is async, and must return its text at once. Put what it awaits in the row, or fetch that with run.step in a pipeline of your own.',
  );
}

/** The store holds what the model wrote; the schema's defaults and transforms apply on the way out. */
export async function typedResult(
  job: JobDefinition | string | undefined,
  result: Result,
): Promise<Result<unknown, unknown>> {
  if (typeof job !== 'object' || !job.output || result.status !== 'succeeded') return result;
  const schema = givesList(job) ? job.output.array() : job.output;
  const outcome = await schema.safeParseAsync(result.output);
  if (outcome.success) return { ...result, output: outcome.data };
  throw new UsageError(
    `Row ${result.row}: its stored answer does not fit the job's output (${complaintOf(outcome.error)}). If the schema has changed, give the job a new version, or read the results without the job.`,
  );
}

/** The tools in code among these. The AI SDK's look alike, so they get a word of their own. */
export function toolsIn(tools: (ToolDefinition | string)[] = [], owner: string): ToolDefinition[] {
  const isForeign = (tool: ToolDefinition | string): boolean =>
    typeof tool !== 'string' && (tool?.name === undefined || typeof tool.execute !== 'function' || !tool.parameters);
  if (Array.isArray(tools) && !tools.some(isForeign)) return tools.filter((tool) => typeof tool !== 'string');
  throw new UsageError(
    `The tools of ${owner} must be a list, each from defineTool({ name, description, parameters, execute }). For a tool() of the AI SDK, add a name and give its inputSchema as parameters.`,
  );
}

export function toolOf(tool: ToolDefinition): Tool {
  const { name, description, parameters, sideEffects = false } = tool;
  const { timeoutSeconds = 30, maxResultChars = 8000, idempotent = !sideEffects } = tool;
  if (!/^[\w-]{1,64}$/.test(name))
    throw new UsageError(`'${name}' cannot name a tool. Use up to 64 letters, digits, dashes and underscores.`);
  const plain: Tool = {
    name,
    description,
    timeoutSeconds,
    maxResultChars,
    idempotent,
    sideEffects,
    parameters: jsonSchemaOf(parameters, `The parameters of the tool '${name}'`),
    execute: (args, context) => tool.execute(parsed(parameters, args) as never, context),
  };
  // An `idempotencyKey` function keeps the arguments as they were sent, from which the stored keys were made.
  return withPolicy(plain, { ...(tool as Policy), approval: approvalOf(tool) });
}

/** A function judges the arguments that `execute` would get, or a default or a transform could slip past it. */
function approvalOf({ approval, parameters }: ToolDefinition): Policy['approval'] {
  const rule = typeof approval === 'function' ? { when: approval } : approval;
  if (typeof rule !== 'object' || typeof rule.when !== 'function') return rule as Policy['approval'];
  const { when } = rule;
  return { ...rule, when: (args) => when(parsed(parameters, args) as never) };
}
