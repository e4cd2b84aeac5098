// What a config must hold to about the models that give vectors.
import { listed } from '../util/suggest.js';
import type { Problem } from './problems.js';
import type { CheckedConfig } from './schema/config.js';
import type { CheckedJob } from './schema/jobs.js';

/** These shape or check a written answer. */
const FOR_TEXT = [
  'system',
  'systemTemplate',
  'attachments',
  'output',
  'tools',
  'stages',
  'retrieval',
  'verify',
  'router',
  'rules',
  'maxOutputTokens',
  'temperature',
] as const;

const embeddingModelsOf = ({ models }: CheckedConfig): string[] =>
  Object.keys(models).filter((name) => models[name]?.api === 'embeddings');

/** Undefined if the model gives vectors. */
function complainOfModel(name: string, config: CheckedConfig): string | undefined {
  const fitting = embeddingModelsOf(config);
  if (fitting.includes(name)) return undefined;
  const wayOut = fitting.length > 0 ? `Choose from: ${listed(fitting)}.` : 'Add one under models.';
  return `needs a model with api: embeddings${name === 'auto' ? '' : `, and '${name}' is not one`}. ${wayOut}`;
}

export function findUnfitEmbeddings(config: CheckedConfig): Problem[] {
  const ofTools = Object.entries(config.tools).flatMap(([name, tool]) => {
    const message = tool.type === 'docs' && tool.embeddings && complainOfModel(tool.embeddings, config);
    return message ? { path: ['tools', name, 'embeddings'], message } : [];
  });
  const ofModels = Object.entries(config.models).flatMap(([name, { api, dimensions }]) => {
    const message = 'is the length of a vector. Add api: embeddings, or remove it.';
    return dimensions && api !== 'embeddings' ? { path: ['models', name, 'dimensions'], message } : [];
  });
  return [...ofTools, ...ofModels];
}

/** For `pipeline: embed`. Vectors of two models cannot be compared, so `auto` stands only for the only one. */
export function resolveEmbedJob(job: CheckedJob, config: CheckedConfig, problems: Problem[]): CheckedJob {
  for (const key of FOR_TEXT) {
    const value = job[key];
    if (value === undefined || (Array.isArray(value) && value.length === 0)) continue;
    problems.push({
      path: [key],
      message: "has no use with pipeline: embed, which gives the prompt's vector. Remove it.",
    });
  }
  const [only, another] = embeddingModelsOf(config);
  const model = job.model === 'auto' && only && !another ? only : job.model;
  const isId = model !== 'auto' && Object.keys(config.models).length === 0;
  const complaint = isId ? undefined : complainOfModel(model, config);
  if (complaint) problems.push({ path: ['model'], message: `pipeline: embed ${complaint}` });
  // With `auto` left in place, the router would add its own complaint.
  return { ...job, model: model === 'auto' ? '' : model, maxSteps: 1 };
}
