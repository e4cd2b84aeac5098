import type { Emit } from '../core/events.js';
import type { Job } from '../core/job.js';
import { PIPELINES } from '../core/pipelines.js';
import { compiledTemplatesOf, isModelStage } from '../job/stages.js';
import type { Subject } from '../router/index.js';
import { textOf } from '../util/json.js';
import { memoize } from '../util/memoize.js';

const DATA_IN_TEXT = /data:(image\/[\w.+-]{1,20}|application\/pdf);base64,[\w+/-]{16}/;

/** The names of the jobs that have been warned of, for each engine. */
const warnedBy = memoize((_: Emit) => new Set<string>());

/** Gives a function that is shown each row, and warns once if a prompt holds a file as text. */
export function dataUrlWarner(job: Job, emit: Emit): (subject: Subject) => void {
  const warned = warnedBy(emit);
  const templates = (job.stages ?? []).filter(isModelStage).flatMap((stage) => [...compiledTemplatesOf(stage)]);
  const inStages = templates.flatMap(([, { variables }]) => variables);
  const isWritten = templates.some(([source]) => DATA_IN_TEXT.test(source));
  return ({ input, prompt }) => {
    if (warned.has(job.name) || PIPELINES[job.pipeline].forwards) return;
    if (
      !isWritten &&
      !DATA_IN_TEXT.test(prompt) &&
      !inStages.some((name) => DATA_IN_TEXT.test(textOf(input[name] ?? '')))
    )
      return;
    warned.add(job.name);
    const message = `A prompt of the job '${job.name}' holds a data: URL, which is paid for as text and which no model can see. Take it out of the prompt, and name it under attachments, or with --attach.`;
    emit({ type: 'notice', level: 'warn', message });
  };
}
