// Whether a job's calls could go through the Batch API. No batch is created.

import { wantsBatchApi } from '../batch-api/options.js';
import { messageOf } from '../core/errors.js';
import type { Job } from '../core/job.js';
import type { ModelSettings } from '../core/settings.js';
import type { Engine } from '../engine/engine.js';
import { hasBatchApi } from '../job/models.js';
import type { Check } from './report.js';

/** Gives what a run would say of models that take no batches. */
export function checkJobBatches(engine: Engine, job: Job): Check[] {
  const about = { area: 'job', name: job.name, aspect: 'batches' } as const;
  const checks: Check[] = [];
  const stopListening = engine.listen((event) => {
    if (event.type === 'notice') checks.push({ ...about, status: 'note', message: event.message });
  });
  try {
    wantsBatchApi(engine, job, { batchApi: true });
    return checks;
  } catch (error) {
    return [{ ...about, status: 'failed', message: messageOf(error) }];
  } finally {
    stopListening();
  }
}

/** A list is free, and shows that the server has the routes and that the key may use them. */
export async function checkModelBatches({ settings, resources }: Engine, model: ModelSettings): Promise<Check[]> {
  if (!hasBatchApi(settings, model)) return [];
  const about = { area: 'model', name: model.name, aspect: 'batches' } as const;
  try {
    await (await resources.client(model.provider).batches(model)).isBusy();
    return [{ ...about, status: 'ok', message: `The provider batches at ${model.provider} can be listed.` }];
  } catch (error) {
    return [{ ...about, status: 'failed', message: messageOf(error) }];
  }
}
