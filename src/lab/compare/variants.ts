// Versions of a job that differ in their model, pipeline or packing, pinned as if the config said so.

import { chooseJob, pinJob, toolEntriesOf } from '../../config/pin.js';
import { UsageError } from '../../core/errors.js';
import type { Job } from '../../core/job.js';
import { PIPELINES, ROUTABLE_PIPELINES } from '../../core/pipelines.js';
import type { JobSettings, Settings } from '../../core/settings.js';
import type { Engine } from '../../engine/engine.js';
import { jobFieldsOf, needsOf } from '../../job/fields.js';
import { isModelStage } from '../../job/stages.js';
import { lookUpPrice } from '../../pricing/price-table.js';
import { fingerprintOf } from '../../submit/identity.js';
import { suggest } from '../../util/suggest.js';

export interface Variant {
  label: string;
  job: Job;
  /** The label of the same variant with one row to a call, where packing is what is measured. */
  unpacked?: string;
  /** The label of the variant that it is held against, which may be its own. */
  reference?: string;
}

export interface VariantChoice {
  job?: string;
  jobs?: string[];
  /** Names under `models`, or `auto` for the routed job. */
  models?: string[];
  pipelines?: string[];
  /** Above 1, each variant runs both with one row to a call and with this many. */
  pack?: number;
}

interface Change {
  model?: string;
  pipeline?: string;
  pack?: number;
}

const CHOOSABLE_PIPELINES = [...ROUTABLE_PIPELINES, 'auto'] as const;

const isRouted = (job: Job): boolean =>
  (job.stages?.filter(isModelStage) ?? [job]).some(({ model }) => model === 'auto');

/** The complex tier's model or, for a job that is not routed, the one named `strong`, or else the dearest. */
export function strongModelOf({ models }: Settings, job: Job): string {
  if (isRouted(job) || PIPELINES[job.pipeline].embeds) return job.tiers.complex;
  const writers = Object.keys(models).filter((name) => models[name]?.api !== 'embeddings');
  const rate = (name: string): number => (models[name]?.price?.input ?? 0) + (models[name]?.price?.output ?? 0);
  const [dearest = job.tiers.complex] = [job.tiers.complex, ...writers].sort((a, b) => rate(b) - rate(a));
  return models.strong ? 'strong' : dearest;
}

export const measuresPacking = ({ pack = 1 }: VariantChoice): boolean => pack > 1;

/** Every combination of what is chosen; by default each tier, and the job as it is. Those that are alike are run once. */
export async function chooseVariants(engine: Engine, choice: VariantChoice): Promise<[Variant, ...Variant[]]> {
  const { settings } = engine;
  const names = (choice.jobs ?? [choice.job]).map((name) => chooseJob(settings, name));
  const variants: Variant[] = [];
  const add = (variant: Variant): Variant => {
    const same = sameVariant(variant.job, variants);
    if (!same) variants.push(variant);
    return same ?? variant;
  };
  const isChosen = choice.jobs || choice.pipelines || measuresPacking(choice);
  for (const name of names) {
    const own = await engine.pin(name);
    if (PIPELINES[own.pipeline].embeds)
      throw new UsageError(
        `The job '${name}' gives vectors, which are neither right nor wrong. \`millrace estimate\` gives its cost.`,
      );
    for (const model of choice.models ?? (isChosen ? [undefined] : usualModels(settings, own))) {
      for (const pipeline of choice.pipelines ?? [undefined]) {
        const labelWith = (packing?: string): string =>
          [choice.jobs && name, model === 'auto' ? 'routed' : model, pipeline, packing].filter(Boolean).join(' / ');
        const pin = (pack?: number): Promise<Job> => pinVariant(engine, name, { model, pipeline, pack });
        if (measuresPacking(choice)) {
          const { label: unpacked } = add({ label: labelWith('unpacked'), job: await pin(1) });
          add({ label: labelWith(`pack ${choice.pack}`), job: await pin(choice.pack), unpacked });
        } else add({ label: labelWith() || 'as configured', job: await pin() });
      }
    }
  }
  const [first, ...others] = variants;
  if (!first) throw new UsageError('There is nothing to compare. Choose with --models, --pipelines or --jobs.');
  return [first, ...others];
}

export function sameVariant(job: Job, variants: Variant[]): Variant | undefined {
  return variants.find((variant) => fingerprintOf(variant.job) === fingerprintOf(job));
}

export async function pinVariant(engine: Engine, name: string, { model, pipeline, pack }: Change): Promise<Job> {
  const own = await engine.pin(name);
  let job = engine.settings.jobs[name];
  if (model === 'auto' && !isRouted(own)) {
    throw new UsageError(`The job '${name}' names its model, so it has no routed variant. Give it model: auto.`);
  }
  const newModel = model === 'auto' || (model === own.model && !own.stages) ? undefined : model;
  const newPipeline = pipeline === own.pipeline ? undefined : pipeline;
  const newPack = pack === (own.pack ?? 1) ? undefined : pack;
  if (!job || (newModel ?? newPipeline) === undefined) return newPack === undefined ? own : withPack(own, newPack);

  if (newPack !== undefined) job = { ...job, pack: newPack };
  if (newPipeline !== undefined) job = withPipeline(job, newPipeline, engine.settings);
  if (newModel !== undefined) job = withModel(job, newModel);
  const settings = { ...(await settingsWithModel(engine.settings, newModel)), jobs: { [name]: job } };
  return pinJob(settings, name, await engine.resources.toolbox.load(toolEntriesOf(settings, name)));
}

/** Not pinned anew, since that would lose a tuned router. */
function withPack(job: Job, pack: number): Job {
  const packed = jobFieldsOf({ ...job, pack: pack > 1 ? pack : undefined });
  const needs = needsOf(packed);
  return needs.length > 0 ? { ...packed, needs } : packed;
}

/** Without a config a model is given by its id, as it is for --model. */
export async function settingsWithModel(settings: Settings, name: string | undefined): Promise<Settings> {
  const [known] = Object.values(settings.models);
  if (name === undefined || settings.file !== null || !known || Object.hasOwn(settings.models, name)) return settings;
  const { provider } = known;
  const price = await lookUpPrice(name, settings.providers[provider]?.baseUrl ?? '');
  return { ...settings, models: { ...settings.models, [name]: { name, provider, id: name, price } } };
}

/** Undefined stands for a chain as it is, whose stages may each name a model. */
function usualModels(settings: Settings, job: Job): (string | undefined)[] {
  const { simple, medium, complex } = job.tiers;
  if (isRouted(job))
    return [...new Set([simple, medium, complex, ...(simple === complex && medium === complex ? [] : ['auto'])])];
  const cheap = settings.models.cheap ? ['cheap'] : [];
  return [...new Set([...cheap, ...(job.stages ? [] : [job.model]), strongModelOf(settings, job)]), undefined];
}

/** The classifier and the simple tier stay where a pipeline has a use for them. */
function withModel(job: JobSettings, model: string): JobSettings {
  const parts = job.stages?.filter(isModelStage) ?? [job];
  const isHelped = parts.some(({ tools, pipeline }) => {
    const { delegates, isOneCall } = PIPELINES[pipeline];
    return tools.length > 0 ? !isOneCall : delegates;
  });
  const { classifier, simple } = isHelped ? job.tiers : { classifier: model, simple: model };
  return {
    ...job,
    model,
    stages: job.stages?.map((stage) => (isModelStage(stage) ? { ...stage, model } : stage)),
    rules: job.rules.flatMap(({ when, pipeline }) => (pipeline ? { when, pipeline } : [])),
    tiers: { classifier, simple, medium: model, complex: model },
  };
}

function withPipeline(job: JobSettings, name: string, { models }: Settings): JobSettings {
  const pipeline = CHOOSABLE_PIPELINES.find((known) => known === name);
  if (PIPELINES[job.pipeline].hasStages || PIPELINES[job.pipeline].runsCode) {
    throw new UsageError(
      `The job '${job.name}' brings its own steps. To try others, write a second job and use --jobs.`,
    );
  }
  if (!pipeline)
    throw new UsageError(`There is no pipeline '${name}' to compare. ${suggest(name, CHOOSABLE_PIPELINES)}`);
  const { needsTools, delegates, isOpen } = PIPELINES[pipeline];
  if (job.tools.length === 0 && needsTools) {
    throw new UsageError(`The pipeline '${pipeline}' needs tools, and the job '${job.name}' has none.`);
  }
  // A job that names its model has no other in its tiers, but these pipelines hand their small steps to a cheap one.
  const needsHelper = job.model !== 'auto' && (delegates || isOpen);
  const helper =
    needsHelper && job.tiers.simple === job.model && models.cheap ? { classifier: 'cheap', simple: 'cheap' } : {};
  const rules = isOpen ? job.rules : job.rules.flatMap(({ when, model }) => (model ? { when, model } : []));
  return { ...job, pipeline, rules, tiers: { ...job.tiers, ...helper } };
}
