import { UsageError } from '../core/errors.js';
import type { Job, Model } from '../core/job.js';
import { PIPELINES } from '../core/pipelines.js';
import { attaches } from './attachments.js';

/** Far under what providers take. More would save next to no requests, and make each reply many megabytes. */
const USUAL_TEXTS_TO_EMBED = 256;

/** The most rows of a batch that may share one call to the model. Texts that are embedded cannot sway each other. */
export function mostRowsOf(
  { pack, pipeline, target }: Pick<Job, 'pack' | 'pipeline' | 'target'>,
  { api }: Model,
): number {
  const embedsEveryRow = api === 'embeddings' && (PIPELINES[pipeline].embeds || target);
  return pack ?? (embedsEveryRow ? USUAL_TEXTS_TO_EMBED : 1);
}

export function packObstacleOf(job: Job): string | undefined {
  if (attaches(job)) return 'it has attachments, and a model could not tell whose they are';
  if (PIPELINES[job.pipeline].isAgent && job.model !== 'auto') return "an agent's turns are its own conversation";
  return undefined;
}

export function checkPack(job: Job): void {
  const obstacle = job.pack !== undefined && packObstacleOf(job);
  if (obstacle)
    throw new UsageError(`The job '${job.name}' cannot be packed: ${obstacle}. Remove pack, or give --pack 1.`);
}
