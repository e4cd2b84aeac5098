import { dirname, resolve } from 'node:path';
import * as z from 'zod';
import { UsageError } from '../core/errors.js';
import type { Environment, Settings } from '../core/settings.js';
import { tierAskedOf } from '../pricing/money.js';
import { lookUpPrice } from '../pricing/price-table.js';
import { findUnfitEmbeddings } from './embeddings.js';
import { explainIssues } from './issues.js';
import { resolveJob, resolveRouter } from './jobs.js';
import { findIgnoredEfforts, resolveModels } from './models.js';
import { findReservedNames, namesUnder } from './names.js';
import { READY_PRESETS } from './presets.js';
import { type Locate, type Problem, reportProblems } from './problems.js';
import { complainOfAddressVariable, resolveProviders } from './providers.js';
import { type CheckedConfig, configSchema } from './schema/config.js';
import { type CheckedJob, codeJobSchema } from './schema/jobs.js';
import type { Names } from './schema/parts.js';
import { resolveTools } from './tools.js';

export type { Config } from './schema/config.js';
export type { CodeJobConfig, JobConfig } from './schema/jobs.js';

export type ConfigSource = { file: string } | { object: unknown; directory: string };

export interface LoadOptions {
  env: Environment;
  /** Jobs defined in code, each a `CodeJobConfig`. */
  extraJobs?: Record<string, unknown>;
  /** The names of tools defined in code. */
  extraTools?: string[];
}

/** Throws a `UsageError` that lists what is wrong. Keys are not read here: only a process that calls models needs them. */
export async function loadSettings(source: ConfigSource, options: LoadOptions): Promise<Settings> {
  const { value, locate } = await open(source);
  const reserved = findReservedNames(value, options);
  if (reserved.length > 0) throw reportProblems(reserved, exceptCodeJobs(locate, value, options));
  const { config, codeJobs } = checkShape(value, options, locate);
  const jobs = { ...config.jobs, ...codeJobs };

  const problems = findClashes(config, options);
  const settings: Settings = {
    file: 'file' in source ? resolve(source.file) : null,
    directory: resolve('file' in source ? dirname(source.file) : source.directory),
    providers: resolveProviders(config, options.env, problems),
    models: resolveModels(config, Object.values(jobs), problems),
    tools: resolveTools(config),
    jobs: Object.fromEntries(
      Object.entries(jobs).map(([name, job]) => [
        name,
        resolveJob(name, job, config, options.extraTools ?? [], problems),
      ]),
    ),
    router: resolveRouter(config),
    dailyBudgetUsd: config.budget?.dailyUsd,
    retentionDays: config.retentionDays,
    cacheDays: config.cacheDays,
  };
  problems.push(...findIgnoredEfforts(settings), ...findOverriddenTiers(settings), ...findUnfitEmbeddings(config));
  if (problems.length > 0) throw reportProblems(problems, exceptCodeJobs(locate, value, options));

  checkAddressVariables(settings);
  await fillPrices(settings);
  return settings;
}

async function open(source: ConfigSource): Promise<{ value: unknown; locate: Locate }> {
  if (!('file' in source)) return { value: source.object, locate: () => null };
  const { readDocument } = await import('./document.js');
  return readDocument(source.file);
}

function checkShape(
  value: unknown,
  options: LoadOptions,
  locate: Locate,
): { config: CheckedConfig; codeJobs: Record<string, CheckedJob> } {
  const names: Names = {
    providers: [...new Set([...namesUnder(value, 'providers'), ...READY_PRESETS])],
    models: namesUnder(value, 'models'),
    tools: [...namesUnder(value, 'tools'), ...(options.extraTools ?? [])],
  };
  // A schema is used once, so compiling it would cost more than it saves.
  const context = { reportInput: true, jitless: true };
  const config = configSchema(names).safeParse(value, context);
  const code = z
    .object({ jobs: z.record(z.string(), codeJobSchema(names)) })
    .safeParse({ jobs: options.extraJobs ?? {} }, context);
  if (config.success && code.success) return { config: config.data, codeJobs: code.data.jobs };

  const issues = [config, code].flatMap(({ error }) => error?.issues ?? []);
  throw reportProblems(explainIssues(issues), exceptCodeJobs(locate, value, options));
}

/** A job from code has no line in the file. */
function exceptCodeJobs(locate: Locate, config: unknown, { extraJobs = {} }: LoadOptions): Locate {
  const onlyInCode = Object.keys(extraJobs).filter((name) => !namesUnder(config, 'jobs').includes(name));
  return (path) => (path[0] === 'jobs' && onlyInCode.includes(String(path[1])) ? null : locate(path));
}

function findClashes(config: CheckedConfig, { extraJobs = {}, extraTools = [] }: LoadOptions): Problem[] {
  const clashes = (section: 'jobs' | 'tools', names: string[]) =>
    names
      .filter((name) => Object.hasOwn(config[section], name))
      .map((name) => ({ path: [section, name], message: 'is defined in code too. Rename or remove one of them.' }));
  return [...clashes('jobs', Object.keys(extraJobs)), ...clashes('tools', extraTools)];
}

function findOverriddenTiers({ providers, models }: Settings): Problem[] {
  return Object.values(models).flatMap(({ name, provider, serviceTier, body }) => {
    const sent = { ...providers[provider]?.body, ...body }.service_tier;
    if (serviceTier === undefined || sent === undefined || sent === serviceTier) return [];
    const message = `the service_tier under the body of the model or of '${provider}' would replace it. Remove one.`;
    return [{ path: ['models', name, 'serviceTier'], message }];
  });
}

function checkAddressVariables({ providers, models }: Settings): void {
  for (const model of Object.values(models)) {
    const provider = providers[model.provider];
    const complaint = provider && complainOfAddressVariable(provider);
    if (complaint) throw new UsageError(complaint);
  }
}

async function fillPrices({ providers, models }: Settings): Promise<void> {
  for (const model of Object.values(models)) {
    const { baseUrl = '', body } = providers[model.provider] ?? {};
    model.price ??= await lookUpPrice(model.id, baseUrl, tierAskedOf({ body }));
  }
}
