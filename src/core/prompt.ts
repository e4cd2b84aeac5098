import { messageOf, TaskError } from './errors.js';
import type { Job } from './job.js';
import type { JsonObject } from './json.js';
import { memoize } from './memoize.js';
import { compileTemplate } from './template.js';
import type { Known } from './transcript.js';

const templateOf = memoize((job: Job) => compileTemplate(job.prompt ?? ''));

/** The row's prompt, from the job's function if it has one and otherwise from its template. */
export function promptFor(job: Job, input: JsonObject, fromCode?: (input: JsonObject) => string): string {
  try {
    return fromCode ? fromCode(input) : templateOf(job).render(input);
  } catch (error) {
    throw new TaskError('bad_input', messageOf(error));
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
