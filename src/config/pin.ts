import { UsageError } from '../core/errors.js';
import type { Job, Model, ToolDeclaration } from '../core/job.js';
import type { Rates } from '../core/money.js';
import { PIPELINES } from '../core/pipelines.js';
import type { JobSettings, Settings } from '../core/settings.js';
import { jobFieldsOf, modelFieldsOf, needsOf } from '../job/fields.js';
import { checkPack } from '../job/pack.js';
import { isModelStage, toolsNamed } from '../job/stages.js';
import { listed, suggest } from '../util/suggest.js';
import { fallbackChain } from './models.js';
import { checkToolUse } from './pin-check.js';

/**
 * The job as plain data, with all that shapes its answers and nothing else: no limits, addresses or other models.
 * Keys come in a fixed order, so its JSON can be hashed. Schemas keep their own order, which models follow.
 */
export function pinJob(settings: Settings, name: string, declarations: ToolDeclaration[] = []): Job {
  const job = find('job', name, Object.values(settings.jobs));
  const { classifier, simple, medium, complex } = job.tiers;
  const tools = pinTools(settings, job.tools, declarations);
  const pinned = jobFieldsOf({
    ...job,
    tools,
    tiers: { classifier, simple, medium, complex },
    models: { ...pinModels(settings, job), ...pinSearchModels(settings, tools) },
    notifies: job.webhook && true,
    pack: job.pack === 1 && !PIPELINES[job.pipeline].embeds ? undefined : job.pack,
  });
  const needs = needsOf(pinned);
  if (needs.length > 0) pinned.needs = needs;
  checkToolUse(pinned);
  checkPack(pinned);
  // Just what a worker will read from the store: no undefined, and nothing shared with the settings.
  const plain: Job = JSON.parse(JSON.stringify(pinned));
  // As in a worker, so that estimates go by the rates that calls will be booked at.
  for (const { name, price } of Object.values(plain.models)) {
    const inTable = settings.models[name]?.price?.listed;
    if (price && inTable) price.listed = inTable;
  }
  return plain;
}

/** The name may be left out where there is only one job. */
export function chooseJob(settings: Settings, name: string | undefined): string {
  const names = Object.keys(settings.jobs);
  const config = settings.file ?? 'The config';
  const [first] = names;
  if (first === undefined) {
    throw new UsageError(`${config} has no jobs. Add one under jobs, or give --prompt TEXT --model ID.`);
  }
  if (name === undefined) {
    if (names.length === 1) return first;
    throw new UsageError(`${config} has several jobs. Choose one with --job: ${listed(names)}.`);
  }
  if (names.includes(name)) return name;
  const hint = suggest(name, names);
  throw new UsageError(
    `${config} has no job '${name}'. ${hint}${hint.startsWith('Did') ? ` Its jobs: ${listed(names)}.` : ''}`,
  );
}

/** Every entry under `tools`, or tool in code, that the job or its stages name. */
export function toolEntriesOf(settings: Settings, jobName: string): string[] {
  return [...new Set(find('job', jobName, Object.values(settings.jobs)).tools)];
}

function pinTools(settings: Settings, entries: string[], declarations: ToolDeclaration[]): ToolDeclaration[] {
  const written = Object.values(settings.tools).flatMap((tool) => (tool.type === 'http' ? [tool] : []));
  const tools = entries.flatMap((entry) => {
    const given = toolsNamed(declarations, [entry]);
    return given.length > 0 ? given : [find<ToolDeclaration>('tool', entry, [...written, ...declarations])];
  });
  return [...new Set(tools)].map(pinTool);
}

function pinTool(tool: ToolDeclaration & { sideEffects?: boolean }): ToolDeclaration {
  const { name, description, parameters, source, retrieves, embeddings, sideEffects } = tool;
  return { name, description, parameters, source, retrieves, embeddings, acts: sideEffects ? true : undefined };
}

function pinModels(settings: Settings, job: JobSettings): Record<string, Model> {
  const parts = [job, ...(job.stages ?? []).filter(isModelStage)];
  const isForEmbeddings = (name: string): boolean => settings.models[name]?.api === 'embeddings';
  const chosen = [
    ...[...parts, ...job.rules].flatMap(({ model }) => model ?? []),
    ...Object.values(job.tiers),
    ...parts.flatMap(({ verify = [] }) => verify.flatMap(({ review }) => review?.model ?? [])),
    // Code may ask any of them.
    ...(PIPELINES[job.pipeline].runsCode ? Object.keys(settings.models).filter((name) => !isForEmbeddings(name)) : []),
  ];
  const { forwards, embeds } = PIPELINES[job.pipeline];
  const unfit = !forwards && !embeds && chosen.find(isForEmbeddings);
  if (unfit)
    throw new UsageError(
      `The job '${job.name}' uses the model '${unfit}', which has api: embeddings and writes no text. Choose another model, or set pipeline: embed for its vectors.`,
    );
  const reachable = chosen.filter((name) => name !== 'auto').flatMap((name) => fallbackChain(settings.models, name));
  return Object.fromEntries(
    [...new Set(reachable)].sort().map((name) => [name, pinModel(find('model', name, Object.values(settings.models)))]),
  );
}

function pinSearchModels({ models }: Settings, tools: ToolDeclaration[]): Record<string, Model> {
  const names = tools.flatMap(({ embeddings }) => (embeddings ? fallbackChain(models, embeddings) : []));
  return Object.fromEntries(
    names.map((name) => [name, pinModel({ ...find('model', name, Object.values(models)), servesSearch: true })]),
  );
}

export function pinModel(model: Model): Model {
  const { price } = model;
  const tiers = price?.tiers?.map((tier) => ({ above: tier.above, ...pinRates(tier) }));
  return modelFieldsOf({ ...model, price: price && { ...pinRates(price), tiers } });
}

function pinRates({ input, cachedInput, cacheWrite, cacheWrite1h, output }: Rates): Rates {
  return { input, cachedInput, cacheWrite, cacheWrite1h, output };
}

function find<T extends { name: string }>(kind: string, name: string, among: T[]): T {
  const found = among.find((entry) => entry.name === name);
  if (found) return found;
  const names = among.map((entry) => entry.name);
  throw new UsageError(`There is no ${kind} '${name}'. ${suggest(name, names)}`);
}
