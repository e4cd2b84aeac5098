import { factsOf } from '../core/pipelines.js';
import type { ModelSettings, Settings } from '../core/settings.js';
import { dialectOf } from '../job/models.js';
import { listed } from '../util/suggest.js';
import { complainOfReserved } from './names.js';
import type { Problem } from './problems.js';
import type { CheckedConfig } from './schema/config.js';
import type { CheckedJob } from './schema/jobs.js';
import { DEFAULT_PROVIDER } from './schema/providers.js';

/** Prices that the config does not give are left null. */
export function resolveModels(
  config: CheckedConfig,
  jobs: CheckedJob[],
  problems: Problem[],
): Record<string, ModelSettings> {
  const providers = Object.keys(config.providers);
  const usualProvider = (providers.length === 1 && providers[0]) || DEFAULT_PROVIDER;

  if (Object.keys(config.models).length === 0) {
    const stages = jobs.flatMap((job) => job.stages ?? []);
    const checks = [...jobs, ...stages].flatMap(({ verify }) => verify ?? []);
    const ids = [...jobs, ...stages, ...checks].flatMap(({ model = 'auto' }) => (model === 'auto' ? [] : model));
    for (const id of ids) {
      const message = complainOfReserved(id);
      if (message)
        problems.push({ path: ['model'], message: `${message} If it is the model's id, name the model under models.` });
    }
    const apiOf = (id: string) =>
      jobs.some((job) => job.model === id && factsOf(job).embeds) && { api: 'embeddings' as const };
    return Object.fromEntries(
      ids.map((id) => [id, { name: id, provider: usualProvider, id, price: null, ...apiOf(id) }]),
    );
  }

  const models: Record<string, ModelSettings> = {};
  for (const [
    name,
    { provider, model, price, toolCalls, vision, api, promptCache, dimensions, ...rest },
  ] of Object.entries(config.models)) {
    if (provider === undefined && providers.length > 1) {
      const message = `is missing; expected one of ${listed(providers)}.`;
      problems.push({ path: ['models', name, 'provider'], message });
    }
    models[name] = {
      name,
      provider: provider ?? usualProvider,
      id: model,
      price: price ?? null,
      ...rest,
      ...(toolCalls === false && { toolCalls }),
      ...(vision === false && { vision }),
      ...(api && api !== 'chat' && { api }),
      ...(dimensions && { body: { ...rest.body, dimensions } }),
      ...(promptCache === false && { promptCache }),
    };
  }
  problems.push(...findFallbackCycles(models), ...findUnfitFallbacks(models));
  return models;
}

/** Two tiers that differ by an effort which is ignored would be one model, with nothing to show it. */
export function findIgnoredEfforts({ providers, models }: Settings): Problem[] {
  return Object.values(models)
    .filter((model) => {
      const provider = providers[model.provider];
      return model.reasoningEffort && provider && dialectOf(provider, model).effortParameter === 'unsupported';
    })
    .map(({ name, provider }) => ({
      path: ['models', name, 'reasoningEffort'],
      message: providers[provider]?.messagesDialect
        ? `the provider '${provider}' ignores it on Chat Completions. Add api: messages.`
        : `the provider '${provider}' ignores it. Remove it, and put the provider's own setting under body.`,
    }));
}

function findUnfitFallbacks(models: Record<string, ModelSettings>): Problem[] {
  return Object.values(models).flatMap(({ name, api, fallback }) => {
    if (fallback === undefined || (api === 'embeddings') === (models[fallback]?.api === 'embeddings')) return [];
    return {
      path: ['models', name, 'fallback'],
      message: `only one of '${name}' and '${fallback}' has api: embeddings. Choose a model of the same kind.`,
    };
  });
}

function findFallbackCycles(models: Record<string, ModelSettings>): Problem[] {
  const problems: Problem[] = [];
  const reported = new Set<string>();
  for (const name of Object.keys(models)) {
    const chain = fallbackChain(models, name);
    if (reported.has(name) || models[chain.at(-1) ?? name]?.fallback !== name) continue;
    for (const member of chain) reported.add(member);
    const message = `the fallbacks go round in a circle (${[...chain, name].join(' → ')}). Remove one.`;
    problems.push({ path: ['models', name, 'fallback'], message });
  }
  return problems;
}

/** The model, its fallback, that one's fallback and so on, each once. */
export function fallbackChain(models: Record<string, ModelSettings>, first: string): string[] {
  const chain: string[] = [];
  for (
    let name: string | undefined = first;
    name !== undefined && !chain.includes(name);
    name = models[name]?.fallback
  ) {
    chain.push(name);
  }
  return chain;
}
