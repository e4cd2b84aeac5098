import type { Dialect } from '../core/dialect.js';
import type { Job, Model } from '../core/job.js';
import type { ProviderSettings, Settings } from '../core/settings.js';

/** Holds the tasks that a budget refused, until there is money for them. Other lanes are named after a model or a tool. */
export const BUDGET_LANE = 'budget';

export const laneOf = (model: Model): string => `${model.provider}/${model.id}`;

export const toolLane = (tool: string): string => `tool:${tool}`;

export function modelNamed(job: Job, name: string): Model {
  const model = Object.hasOwn(job.models, name) && job.models[name];
  if (!model) throw new Error(`The job '${job.name}' has no model '${name}'.`);
  return model;
}

export const dialectOf = ({ dialect, messagesDialect }: ProviderSettings, { api }: Pick<Model, 'api'>): Dialect =>
  (api === 'messages' && messagesDialect) || dialect;

export function hasBatchApi({ providers }: Settings, { provider, api, servesSearch }: Model): boolean {
  if (servesSearch) return false;
  const offered = providers[provider]?.batchApi ?? false;
  return offered === 'messages' ? api === offered : offered;
}

/** A fallback gets the same request, so one without tool calls decides for the models before it too. */
export function speaksInText(models: Job['models'], name: string | undefined): boolean {
  const model = name === undefined ? undefined : models[name];
  return model !== undefined && (model.toolCalls === false || speaksInText(models, model.fallback));
}
