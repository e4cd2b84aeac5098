import { UsageError } from '../core/errors.js';
import type { Job } from '../core/job.js';
import type { Engine } from '../engine/engine.js';
import { hasBatchApi } from '../job/models.js';
import type { Batch } from '../records/batch.js';
import { parseSpan, parseTime } from '../util/time.js';

export interface BatchApiOptions {
  /** Sends the calls through the provider's Batch API, at half price. By default, as the job says. */
  batchApi?: boolean;
  /** Moves what is left to real-time calls in time for this: a span such as `90m`, `6h` or `2d`, or an ISO time with its zone. */
  deadline?: string;
}

function deadlineAt(text: string, now: number): number {
  // A date alone is not taken, since it could mean that day's start or its end.
  const at = text.includes('T') ? parseTime(text) : now + parseSpan(text);
  if (Number.isFinite(at)) return Math.round(at);
  throw new UsageError(
    `The deadline '${text}' is not clear. Give a span such as 90m, 6h or 2d, or a time with its zone, such as 2027-01-31T09:00+01:00.`,
  );
}

export function checkDeadlineAhead(text: string | undefined, now: number): void {
  if (text !== undefined && deadlineAt(text, now) <= now)
    throw new UsageError(`The deadline '${text}' has passed. Give a later one, or run without --batch-api.`);
}

/** Checks the options, and says whether the job's calls would go through the Batch API. */
export function wantsBatchApi({ settings, emit }: Engine, job: Job, { batchApi, deadline }: BatchApiOptions): boolean {
  if (!(batchApi ?? settings.jobs[job.name]?.batchApi)) {
    if (deadline !== undefined)
      throw new UsageError(
        'A deadline is for the Batch API, since real-time calls go as fast as they can. Add --batch-api, or drop it.',
      );
    return false;
  }
  if (deadline !== undefined) deadlineAt(deadline, 0);
  const models = Object.values(job.models).filter(({ servesSearch }) => !servesSearch);
  const without = models.filter((model) => !hasBatchApi(settings, model));
  const providers = [...new Set(without.map(({ provider }) => provider))];
  const needsApi = providers.some((name) => settings.providers[name]?.batchApi === 'messages');
  const lack = `No Batch API that Millrace speaks is known for the provider ${providers.join(' or ')}${needsApi ? ' without api: messages' : ''}`;
  const remedy = needsApi ? 'set that on its models' : "set batchApi: true on a provider that has OpenAI's";
  if (without.length === models.length) throw new UsageError(`${lack}. Run without it, or ${remedy}.`);
  if (without.length > 0)
    emit({ type: 'notice', level: 'warn', message: `${lack}, so it gets real-time calls, at the full price.` });
  return true;
}

/** A span counts from the first run that gave it, so the same command tomorrow means the same moment. */
export function withBatchApi(batch: Batch, isWanted: boolean, text: string | undefined, now: number): Batch {
  if (!isWanted) return batch.batchApi ? { ...batch, batchApi: false } : batch;
  const deadline =
    text === undefined || text === batch.deadline?.text
      ? batch.deadline
      : { text, setAt: now, at: deadlineAt(text, now) };
  return { ...batch, batchApi: true, deadline };
}
