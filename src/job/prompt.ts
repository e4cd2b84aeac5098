import { messageOf, TaskError } from '../core/errors.js';
import type { EarlierTask, Job } from '../core/job.js';
import type { JsonObject } from '../core/json.js';
import { PIPELINES } from '../core/pipelines.js';
import type { Known } from '../records/transcript.js';
import { compileTemplate } from '../template/template.js';
import { digest } from '../util/json.js';
import { memoize } from '../util/memoize.js';
import { markRemoved } from '../util/removed.js';
import { textToRoute } from './forwarded.js';
import { isModelStage } from './stages.js';

const templateOf = memoize((job: Job) => compileTemplate(job.prompt ?? ''));

const threadKeyOf = memoize((job: Job) => compileTemplate(job.thread?.by ?? ''));
export const threadVariablesOf = (job: Job): string[] => threadKeyOf(job).variables;

/** Names the row's thread without giving away its key. */
export function threadIdOf(job: Job, input: JsonObject): string | undefined {
  if (!job.thread) return undefined;
  try {
    const key = threadKeyOf(job).render(input).trim();
    // Or all such rows would see each other's text.
    if (key === '') throw new Error(`${job.thread.by} is empty for this row. Give it a value.`);
    if (job.redact?.drop.some((kind) => key.includes(markRemoved(kind))))
      throw new Error(`${job.thread.by} holds a value that redact.drop removes. Use an id, or redact.hide.`);
    return digest(JSON.stringify([job.name, key]));
  } catch (error) {
    throw new TaskError('bad_input', `thread.by: ${messageOf(error)}`);
  }
}

/** What a job's templates see. */
export const scopeOf = (job: Job, input: JsonObject, thread: EarlierTask[] = []): JsonObject =>
  job.thread ? { ...input, thread } : input;

export type PromptCode = (input: JsonObject, thread?: EarlierTask[]) => string;

/** The row's prompt, from the job's function if it has one and otherwise from its template. */
export function promptFor(job: Job, input: JsonObject, fromCode?: PromptCode, thread?: EarlierTask[]): string {
  if (PIPELINES[job.pipeline].forwards) return textToRoute(input);
  try {
    return fromCode
      ? fromCode(input, job.thread && (thread ?? []))
      : templateOf(job).render(scopeOf(job, input, thread));
  } catch (error) {
    throw new TaskError('bad_input', messageOf(error));
  }
}

/** Tells one text from another, in few bytes. */
export const promptMark = (prompt: string): string => digest(prompt).slice(0, 12);

type WithSystem = Pick<Job, 'system' | 'systemTemplate'>;

const systemTemplateOf = memoize((part: WithSystem) => compileTemplate(part.systemTemplate ?? ''));

/** The job itself and those of its stages that have a `systemTemplate`. */
const templatedParts = memoize((job: Job): WithSystem[] =>
  [job, ...(job.stages ?? []).filter(isModelStage)].filter(({ systemTemplate }) => systemTemplate !== undefined),
);

export const systemVariablesOf = (job: Job): string[] =>
  templatedParts(job).flatMap((part) => systemTemplateOf(part).variables);

/** The job with this row's system messages in place of their templates. */
export function jobForRow(job: Job, input: JsonObject, thread?: EarlierTask[]): Job {
  const parts = templatedParts(job);
  if (parts.length === 0) return job;
  const filled = <T extends object>(part: T): T =>
    parts.includes(part)
      ? { ...part, system: systemTemplateOf(part).render(scopeOf(job, input, thread)), systemTemplate: undefined }
      : part;
  try {
    return { ...filled(job), stages: job.stages?.map(filled) };
  } catch (error) {
    throw new TaskError('bad_input', `systemTemplate: ${messageOf(error)}`);
  }
}

/** What need not be journaled with a call, because anyone can tell it from the store. A prompt from code is not that. */
export function knownTexts(job: Job, input: JsonObject, rendered?: string): Known {
  if (job.codeVersion !== undefined) return { system: job.system };
  try {
    return { system: job.system, prompt: rendered ?? promptFor(job, input) };
  } catch {
    return { system: job.system };
  }
}
