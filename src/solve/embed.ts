import type { Route, Solution } from '../core/result.js';
import type { Run } from '../core/run.js';
import { modelNamed } from '../job/models.js';
import { embed } from '../pipelines/embed.js';
import { decodeVector } from '../util/vector.js';
import { failed } from './parts.js';
import type { Task } from './task.js';

/** Its output is the vector as it is stored. `outputOf` in records/task.ts makes numbers of it. */
export async function solveEmbedding(run: Run, { job, prompt }: Task): Promise<Solution> {
  const routeTo = (name: string): Route => ({
    model: name,
    modelId: modelNamed(job, name).id,
    pipeline: job.pipeline,
    reason: `the job names the model${name === job.model ? '' : `; ${job.model} was unavailable, so its fallback ${name} replied`}`,
  });
  try {
    const { model, vector } = await embed(run, 'answer', job.model, prompt);
    const [asked, { length }] = [modelNamed(job, job.model).body?.dimensions, decodeVector(vector)];
    if (typeof asked === 'number' && asked !== length) {
      const message = `Model '${model}' gave a vector of ${length} numbers, and not ${asked}. Remove its dimensions, or use a model that takes them.`;
      return { route: routeTo(model), error: { code: 'invalid_output', message } };
    }
    return { route: routeTo(model), output: vector };
  } catch (error) {
    return failed(routeTo(job.model), error);
  }
}
