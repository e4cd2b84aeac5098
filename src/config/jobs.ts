import type { Rule, Stage, Tiers } from '../core/job.js';
import { factsOf } from '../core/pipelines.js';
import type { JobSettings, Settings } from '../core/settings.js';
import { answerStage, isModelStage } from '../job/stages.js';
import { compileSchema } from '../schema/index.js';
import { compileTemplate } from '../template/template.js';
import { listed, suggest } from '../util/suggest.js';
import { resolveEmbedJob } from './embeddings.js';
import type { Problem } from './problems.js';
import type { CheckedConfig } from './schema/config.js';
import type { CheckedJob } from './schema/jobs.js';
import { resolveStages } from './stages.js';
import { resolveCondition, resolveVerify } from './verify.js';

type Tier = keyof Tiers;
type CheckedRule = CheckedJob['rules'][number];
/** What is routed: a job, or each of its stages that has a prompt. */
type Part = Pick<CheckedJob, 'model' | 'pipeline' | 'tools'>;

/** `codeTools` are the names of the tools defined in code. */
export function resolveJob(
  name: string,
  given: CheckedJob,
  config: CheckedConfig,
  codeTools: string[],
  problems: Problem[],
): JobSettings {
  const unfit: Problem[] = [];
  const job = factsOf(given).embeds ? resolveEmbedJob(given, config, unfit) : given;
  const { router: _, rules: ownRules, budgetUsd, maxSteps, cache, queue, ...rest } = job;
  const own = [
    ...unfit,
    ...findAgentsWithoutTools(job),
    ...findUnfitFallback(job),
    ...findTwoSystems(job),
    ...findLateAttachments(job),
  ];
  const reviewer = usualReviewer(job, config);
  const stages = resolveStages(job, reviewer, own);
  const verify = resolveVerify({ ...job, output: job.output ?? answerStage(job)?.output }, reviewer, own);
  const tools = entriesOf(job, stages ?? [], [...Object.keys(config.tools), ...codeTools], own);
  const whole = { ...job, tools, pipeline: stages ? ('chain' as const) : job.pipeline };
  const parts: Part[] = stages?.filter(isModelStage) ?? [whole];

  const isOpen = { model: parts.some(({ model }) => model === 'auto'), pipeline: factsOf(whole).isOpen === true };
  const rules = [
    ...ownRules.map((rule) => narrow(rule, isOpen)),
    ...(config.router.rules ?? []).map((rule) =>
      narrow(rule, { ...isOpen, pipeline: isOpen.pipeline && tools.length > 0 }),
    ),
  ].filter((rule) => rule.model !== undefined || rule.pipeline !== undefined);
  const tiers = resolveTiers(job, parts, rules, config, own);
  if (job.audit && (job.model !== 'auto' || tools.length > 0 || stages)) {
    own.push({ path: ['audit'], message: 'needs `model: auto` and a job with no tools or stages. Remove it.' });
  }
  problems.push(...own.map(({ path, message }) => ({ path: ['jobs', name, ...path], message })));

  const steps =
    typeof maxSteps === 'number'
      ? { maxSteps }
      : { maxSteps: Math.max(...Object.values(maxSteps)), stepLimits: maxSteps };
  return {
    name,
    ...rest,
    ...steps,
    pipeline: whole.pipeline,
    stages,
    verify,
    tools,
    rules,
    tiers,
    taskBudgetUsd: budgetUsd,
    queue: typeof queue === 'string' ? { name: queue, prefix: 'bull' } : queue,
    cache: cache === false ? false : undefined,
  };
}

/** As for a direct job with `model: auto`. Undefined if the config lacks a tier. */
export function resolveRouter(config: CheckedConfig): Settings['router'] {
  const part: Part = { model: 'auto', pipeline: 'direct', tools: [] };
  const rules = (config.router.rules ?? [])
    .map((rule) => narrow(rule, { model: true, pipeline: false }))
    .filter(({ model }) => model);
  const problems: Problem[] = [];
  const tiers = resolveTiers(part as CheckedJob, [part], rules, config, problems);
  return problems.length === 0 ? { tiers, rules } : undefined;
}

const chatModelsOf = ({ models }: CheckedConfig): string[] =>
  Object.keys(models).filter((name) => models[name]?.api !== 'embeddings');

/** A tool that is called by name may be one of the several that a listed entry gives, which only pinning can tell. */
function entriesOf(job: CheckedJob, stages: Stage[], known: string[], problems: Problem[]): string[] {
  const named = [...job.tools, ...stages.filter(isModelStage).flatMap(({ tools }) => tools)];
  const called = [
    { tool: job.retrieval?.tool, path: ['retrieval', 'tool'] },
    ...stages.flatMap((stage, index) =>
      isModelStage(stage) ? [] : { tool: stage.tool, path: ['stages', index, 'tool'] },
    ),
  ].flatMap(({ tool, path }) => {
    if (tool === undefined) return [];
    if (known.includes(tool)) return tool;
    if (named.length === 0) problems.push({ path, message: `there is no tool '${tool}'. ${suggest(tool, known)}` });
    return [];
  });
  return [...new Set([...named, ...called])];
}

function findAgentsWithoutTools(job: CheckedJob): Problem[] {
  const tools = [...job.tools, ...(job.retrieval?.tool ? [job.retrieval.tool] : [])];
  const choices = [
    { pipeline: job.pipeline, tools, path: ['pipeline'] },
    ...job.rules.map(({ pipeline }, index) => ({ pipeline, tools, path: ['rules', index, 'pipeline'] })),
    ...(job.stages ?? []).map(({ pipeline, tools = [] }, index) => ({
      pipeline,
      tools,
      path: ['stages', index, 'pipeline'],
    })),
  ];
  return choices
    .filter((choice) => choice.tools.length === 0 && factsOf(choice).needsTools)
    .map(({ pipeline, path }) => ({
      path,
      message: `'${pipeline}' needs tools, and the ${path[0] === 'stages' ? 'stage' : 'job'} has none. List some under tools, or use 'direct'.`,
    }));
}

function findUnfitFallback({ retrieval, output, stages, answer }: CheckedJob): Problem[] {
  const otherwise = retrieval?.otherwise;
  if (otherwise === undefined) return [];
  const schemas = stages
    ? stages.flatMap((stage) =>
        factsOf(stage).searches
          ? [stage.output ?? (stage === answerStage({ stages, answer }) ? output : undefined)]
          : [],
      )
    : [output];
  return schemas.flatMap((schema) => {
    const misfit = compileSchema(schema ?? { type: 'string' })(otherwise);
    return misfit ? { path: ['retrieval', 'otherwise'], message: `does not fit the output: ${misfit}.` } : [];
  });
}

/** The complex tier's model. */
function usualReviewer(job: CheckedJob, config: CheckedConfig): string | undefined {
  const models = chatModelsOf(config);
  if (models.length === 0) return job.model === 'auto' ? undefined : job.model;
  return (
    job.router?.complex ?? config.router.complex ?? models.find((model) => model === 'strong' || models.length === 1)
  );
}

/** Keeps only the choices that the job leaves open, so that a rule that cannot apply is no part of the pinned job. */
function narrow({ when, model, pipeline }: CheckedRule, isOpen: { model: boolean; pipeline: boolean }): Rule {
  return {
    when: resolveCondition(when),
    model: isOpen.model ? model : undefined,
    pipeline: isOpen.pipeline ? pipeline : undefined,
  };
}

/** A tier that the job cannot use is its own model, so that other models are no part of the pinned job. */
function resolveTiers(
  job: CheckedJob,
  parts: Part[],
  rules: Rule[],
  config: CheckedConfig,
  problems: Problem[],
): Tiers {
  const models = chatModelsOf(config);
  const own = parts[0]?.model ?? job.model;
  const tiers = { classifier: own, simple: own, medium: own, complex: own };
  if (models.length === 0) {
    const message =
      Object.keys(config.models).length > 0
        ? "'auto', the default, needs a model that writes text, and each one here has api: embeddings. Add one under models, or set pipeline: embed for vectors."
        : "'auto', the default, needs models to choose from. Define some under models, or give a model's id.";
    if (parts.some(({ model }) => model === 'auto')) problems.push({ path: ['model'], message });
    return tiers;
  }

  const given = (tier: Tier) => job.router?.[tier] ?? config.router[tier];
  const named = (name: string) => (models.length === 1 ? models[0] : models.find((model) => model === name));
  const simple = given('simple') ?? named('cheap');
  const found = {
    classifier: given('classifier') ?? named('cheap') ?? simple,
    simple,
    medium: given('medium') ?? named('medium') ?? named('cheap') ?? simple,
    complex: given('complex') ?? named('strong'),
  };

  const { needed, key, value } = tiersNeeded(job, parts, rules);
  for (const tier of needed) tiers[tier] = found[tier] ?? own;
  // The classifier and the medium tier follow `simple`, so asking for that one is enough.
  const missing = needed.filter((tier) => found[tier] === undefined && (tier === 'simple' || tier === 'complex'));
  if (missing.length > 0) {
    const keys = missing.map((tier) => `router.${tier}`).join(' and ');
    const usualNames = missing.map((tier) => (tier === 'simple' ? "'cheap'" : "'strong'")).join(' or ');
    const message = `'${value}' needs ${keys}, as no model is named ${usualNames}. Choose from: ${listed(models)}.`;
    problems.push({ path: [key], message });
  }
  return tiers;
}

/** `key` and `value` are the setting that makes the job need them. */
function tiersNeeded(job: CheckedJob, parts: Part[], rules: Rule[]): { needed: Tier[]; key: string; value: string } {
  if (parts.some(({ model }) => model === 'auto')) {
    return { needed: ['classifier', 'simple', 'medium', 'complex'], key: 'model', value: 'auto' };
  }
  if (parts.some((part) => factsOf(part).isOpen && part.tools.length > 0)) {
    return { needed: ['classifier', 'simple'], key: 'pipeline', value: 'auto' };
  }
  if (typeof job.maxSteps !== 'number')
    return { needed: ['classifier', 'simple'], key: 'maxSteps', value: 'by complexity' };
  const helped = [...parts, ...rules].find((choice) => {
    const { delegates, searches } = factsOf(choice);
    return delegates && !(searches && job.retrieval?.rewrite === false);
  });
  return { needed: helped ? ['simple'] : [], key: 'pipeline', value: helped?.pipeline ?? job.pipeline };
}

function findTwoSystems(job: CheckedJob): Problem[] {
  const message = 'takes the place of system. Remove one.';
  return [job, ...(job.stages ?? [])].flatMap(({ system, systemTemplate }, index) =>
    system === undefined || systemTemplate === undefined
      ? []
      : { path: [...(index > 0 ? ['stages', index - 1] : []), 'systemTemplate'], message },
  );
}

/** Attachments are read when a row is submitted, so they cannot depend on what a stage gives. */
function findLateAttachments(job: CheckedJob): Problem[] {
  return (job.stages ?? []).flatMap((stage, index) => {
    const late = ['stages', ...('forEach' in stage ? ['item'] : []), ...('split' in stage ? ['chunk'] : [])];
    const read = (stage.attachments ?? []).flatMap((source) => compileTemplate(source).variables);
    const name = read.find((each) => late.includes(each));
    const message = `is read when the row is submitted, before '${name}' is known. Name a column of the row.`;
    return name ? { path: ['stages', index, 'attachments'], message } : [];
  });
}
