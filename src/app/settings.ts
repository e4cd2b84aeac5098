import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { loadSettings } from '../config/load.js';
import { READY_PRESETS } from '../config/presets.js';
import { readSchemaFlag } from '../config/schema-flag.js';
import { UsageError } from '../core/errors.js';
import type { Environment, Settings } from '../core/settings.js';

export { chooseJob } from '../config/pin.js';

export interface SettingsChoice {
  config?: string;
  prompt?: string;
  model?: string;
  provider?: string;
  api?: string;
  system?: string;
  systemTemplate?: string;
  schema?: string;
  attach?: string[];
  job?: string;
  pack?: number;
}

const DEFAULT_CONFIG = 'millrace.yaml';
const PROMPT_JOB = 'prompt';

/** The settings that a command's flags ask for. A command that only reads the store can do without a config. */
export async function settingsFor(flags: SettingsChoice, env: Environment, needsJob: boolean): Promise<Settings> {
  const settings = await load(flags, env, needsJob);
  const { pack } = flags;
  if (pack !== undefined) for (const job of Object.values(settings.jobs)) job.pack = pack;
  return settings;
}

async function load(flags: SettingsChoice, env: Environment, needsJob: boolean): Promise<Settings> {
  const { config, prompt, model, provider, api, system, systemTemplate, schema, attach, job } = flags;
  const [given] =
    Object.entries({ prompt, model, provider, api, system, 'system-template': systemTemplate, schema, attach }).find(
      ([, value]) => value !== undefined,
    ) ?? [];
  if (given === undefined) {
    const hasFile = config !== undefined || needsJob || existsSync(DEFAULT_CONFIG);
    return loadSettings(hasFile ? { file: config ?? DEFAULT_CONFIG } : { object: {}, directory: '.' }, { env });
  }
  if (prompt === undefined || model === undefined) {
    throw new UsageError(
      `--${given} is for a job without a config, which needs both --prompt TEXT and --model ID. For a job of the config, set it there.`,
    );
  }
  if (job !== undefined)
    throw new UsageError(
      '--job picks a job from the config, and --prompt makes one without it. Give only one of them.',
    );
  if (provider !== undefined && !READY_PRESETS.some((name) => name === provider)) {
    const others = 'Any other server goes in a config, or in OPENAI_BASE_URL.';
    throw new UsageError(`--provider takes one of ${READY_PRESETS.join(', ')}. ${others}`);
  }
  const providers = provider === undefined ? {} : { [provider]: {} };
  const models = api === undefined ? {} : { [model]: { model, api } };
  const output = schema === undefined ? undefined : await readSchemaFlag(schema);
  const object = {
    providers,
    models,
    jobs: { [PROMPT_JOB]: { prompt, model, output, system, systemTemplate, attachments: attach } },
  };
  return loadSettings({ object, directory: dirname(config ?? DEFAULT_CONFIG) }, { env });
}
