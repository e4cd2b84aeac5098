import { pinModel } from '../config/pin.js';
import { UsageError } from '../core/errors.js';
import type { Job, Target } from '../core/job.js';
import type { Json } from '../core/json.js';
import { PIPELINES } from '../core/pipelines.js';
import type { Settings } from '../core/settings.js';
import { defaultFields, isClosed } from '../job/agreement.js';
import { jobFieldsOf, needsOf } from '../job/fields.js';
import { membersOf } from '../schema/index.js';
import { dereferenced } from '../schema/walk.js';
import { isJsonObject } from '../util/json.js';

/** The job as a batch with this target runs it. Throws if agreeing with the strong model has no meaning for it. */
export function withTarget(job: Job, { share, limit }: Pick<Target, 'share' | 'limit'>, settings: Settings): Job {
  if (!(typeof share === 'number' && share >= 0.5 && share < 1))
    throw new UsageError(`The target is ${share}; expected a share from 0.5 to under 1, such as 0.95.`);
  const fields = defaultFields(job.output);
  const why = unfitness(job, settings);
  if (why) throw new UsageError(`The job '${job.name}' cannot run with a target: ${why}`);

  const embedder = Object.values(settings.models).find(({ api, price }) => api === 'embeddings' && price);
  const pinned = jobFieldsOf({
    ...job,
    models: embedder ? { ...job.models, [embedder.name]: pinModel({ ...embedder, fallback: undefined }) } : job.models,
    learned: undefined,
    audit: undefined,
    target: { share, fields, embeddings: embedder?.name, limit },
  });
  return { ...pinned, needs: needsOf(pinned) };
}

/** Why the job cannot run with a target; undefined if it can. */
export function unfitness(job: Job, { tools }: Settings): string | undefined {
  const fields = defaultFields(job.output);
  const { hasStages, runsCode, forwards, embeds } = PIPELINES[job.pipeline];
  if (hasStages || runsCode || forwards || embeds)
    return `its pipeline is '${job.pipeline}', which chooses its own models. Run it without one.`;
  if (fields.length === 0 && !isClosed(job.output && dereferenced(job.output)))
    return 'its output is free text, in which two right answers would differ. Give it an `output` with an enum, a boolean or a number.';
  const acting = job.tools.find(
    ({ acts, name, source }) => acts || Reflect.get(tools[source ?? name] ?? {}, 'approval'),
  );
  if (acting)
    return `the tool '${acting.name}' has side effects or needs approval, and a row may be put to two models. Use \`millrace tune\`, which calls no such tool.`;
  if (job.thread)
    return 'the rows of a thread wait for each other, so they cannot be asked in rounds. Remove `thread`.';
  if (job.model !== 'auto') return 'it names its model. Set `model: auto`.';
  if (job.tiers.simple === job.tiers.complex) return 'its tiers are one model. Define a cheap and a strong one.';
  const unpriced = Object.values(job.models).find(({ price }) => price === null);
  return unpriced && `no price is known for '${unpriced.id}'. Give one under models.${unpriced.name}.price.`;
}

/** A classifier can write the output only if all of it is judged, and it has seen all that the models have. */
export function canWrite({ output, attachments }: Job, fields = defaultFields(output)): boolean {
  const names = Object.keys(membersOf(output && dereferenced(output).properties));
  return !attachments?.length && names.every((name) => fields.includes(name));
}

/** For giving one row's output to another: any further member is about the first. */
export function judgedPart(output: Json, fields: string[]): Json {
  if (!isJsonObject(output) || fields.length === 0) return output;
  return Object.fromEntries(fields.flatMap((name) => (output[name] === undefined ? [] : [[name, output[name]]])));
}
