import type { Job, JsonSchema, ModelStage, Stage, ToolDeclaration } from '../core/job.js';
import type { Json, JsonObject } from '../core/json.js';
import { PIPELINES } from '../core/pipelines.js';
import { compileTemplate, type Template } from '../template/template.js';
import { memoize } from '../util/memoize.js';

export const isModelStage = (stage: Stage): stage is ModelStage => 'prompt' in stage;

/** An entry stands for the tool of its name, or for all that came from it. */
export function toolsNamed<T extends ToolDeclaration>(tools: T[], entries: string[]): T[] {
  return tools.filter(({ name, source }) => entries.some((entry) => entry === name || entry === source));
}

/** The stage whose result is the job's output. */
export function answerStage<T extends { name: string }>(job: { stages?: T[]; answer?: string }): T | undefined {
  return job.answer === undefined ? job.stages?.at(-1) : job.stages?.find(({ name }) => name === job.answer);
}

/** A stage as a job of its own. The one that gives the chain's answer has the job's output and checks. */
export const stageJob = (job: Job, stage: ModelStage): Job => stageJobs(job)(stage);

const stageJobs = memoize((job: Job) =>
  memoize((stage: ModelStage): Job => {
    const whole: Partial<Job> = stage === answerStage(job) ? job : {};
    const verify = [...(stage.verify ?? []), ...(whole.verify ?? [])];
    return {
      ...job,
      stages: undefined,
      answer: undefined,
      system: stage.system ?? job.system,
      prompt: stage.prompt,
      attachments: stage.attachments ?? job.attachments,
      model: stage.model,
      pipeline: stage.pipeline,
      tools: toolsNamed(job.tools, stage.tools),
      output: stage.output ?? whole.output,
      verify: verify.length > 0 ? verify : undefined,
      maxSteps: stage.maxSteps ?? job.maxSteps,
      stepLimits: stage.maxSteps === undefined ? job.stepLimits : undefined,
      maxOutputTokens: stage.maxOutputTokens ?? whole.maxOutputTokens,
      temperature: stage.temperature ?? job.temperature,
    };
  }),
);

/** What a stage's templates see. */
export function stageScope(input: JsonObject, prompt: string, stages: JsonObject): JsonObject {
  return { ...input, ...(prompt !== '' && { prompt }), stages };
}

/** The template of the text that a stage splits, or of the list that it goes through. */
export const sourceOf = ({ split, forEach }: Stage): string | undefined => split?.text ?? forEach;

/** The name by which a stage's templates see the part or item. Undefined for a stage that runs once. */
export function partNameOf({ split, forEach }: Pick<Stage, 'split' | 'forEach'>): 'chunk' | 'item' | undefined {
  return split ? 'chunk' : forEach === undefined ? undefined : 'item';
}

/** Whether the job's output is a list, of which its schema describes each item. */
export function givesList(job: { stages?: Pick<Stage, 'name' | 'split' | 'forEach'>[]; answer?: string }): boolean {
  return partNameOf(answerStage(job) ?? {}) !== undefined;
}

/** Of a row's whole output. */
export function outputSchemaOf(job: Job): JsonSchema | undefined {
  if (PIPELINES[job.pipeline].embeds) return { type: 'array', items: { type: 'number', format: 'float32' } };
  return givesList(job) ? { type: 'array' } : job.output;
}

/** With that of the stage that answers, where the job declares none. */
export function answerSchemaOf(job: Job): JsonSchema | undefined {
  if (givesList(job)) return { type: 'array' };
  const stage = answerStage(job);
  return job.output ?? (stage && isModelStage(stage) ? stage.output : undefined);
}

/** The names that a stage's templates read, other than its own part. */
export function variablesOf(stage: Stage): string[] {
  return [...compiledTemplatesOf(stage)].flatMap(([source, { variables }]) =>
    variables.filter((name) => source === sourceOf(stage) || name !== partNameOf(stage)),
  );
}

export function templatesOf(stage: Stage): string[] {
  return isModelStage(stage) ? [stage.prompt] : textsIn(stage.arguments);
}

/** A stage's templates, by their source. */
export const compiledTemplatesOf = memoize(
  (stage: Stage) =>
    new Map<string, Template>(
      [sourceOf(stage) ?? [], templatesOf(stage)].flat().map((source) => [source, compileTemplate(source)]),
    ),
);

export function textsIn(value: Json): string[] {
  if (typeof value === 'string') return [value];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(textsIn) : [];
}
