// Flags that several commands share.
import { type Command, InvalidArgumentError, Option } from 'commander';
import { parseWhen, WHEN } from '../util/time.js';

export interface StoreFlags {
  config?: string;
  store?: string;
  redis?: string;
  namespace?: string;
  blobs?: string;
  simulate?: boolean;
  json?: boolean;
  logLevel?: string;
}

export interface JobFlags {
  job?: string;
  prompt?: string;
  model?: string;
  provider?: string;
  api?: string;
  system?: string;
  systemTemplate?: string;
  attach?: string[];
  schema?: string;
  pack?: number;
}

export interface InputFlags {
  key?: string;
  include?: string[];
  encoding?: string;
  format?: string;
  delimiter?: string;
  sheet?: string;
  headerRow?: number;
}

export interface BatchFlags {
  batch?: string;
  budget?: number;
  priority?: number;
  limit?: number;
  again?: boolean;
  batchApi?: boolean;
  deadline?: string;
  fresh?: boolean;
  target?: number;
}

export interface WorkerFlags {
  concurrency?: number;
  metricsPort?: number;
  metricsHost: string;
}

function numeric(expected: string, isValid: (value: number) => boolean): (text: string) => number {
  return (text) => {
    const value = text.trim() === '' ? Number.NaN : Number(text);
    if (!Number.isFinite(value) || !isValid(value)) throw new InvalidArgumentError(`Expected ${expected}.`);
    return value;
  };
}

export function time(text: string): Date {
  const date = parseWhen(text);
  if (Number.isNaN(date.getTime())) throw new InvalidArgumentError(`Expected ${WHEN}.`);
  return date;
}

export const count = numeric('a whole number from 1', (value) => Number.isInteger(value) && value >= 1);
export const amount = numeric('a number from 0, such as 2.50', (value) => value >= 0);
export const share = numeric('a share from 0.5 to under 1, such as 0.95', (value) => value >= 0.5 && value < 1);
export const port = numeric(
  'a port from 1 to 65535',
  (value) => Number.isInteger(value) && value >= 1 && value <= 65_535,
);
const integer = numeric('a whole number', Number.isInteger);

export function storeFlags(command: Command): Command {
  return command
    .option('--config <file>', 'the config (default: millrace.yaml)')
    .addOption(
      new Option('--store <dir>', 'the embedded store (default: .millrace beside the config)').conflicts('redis'),
    )
    .option('--redis <url>', 'use Redis, for a fleet (or set MILLRACE_REDIS_URL)')
    .option('--namespace <name>', 'lets several fleets share a Redis server (or set MILLRACE_NAMESPACE)')
    .option('--blobs <url>', 'keep attachments in s3://BUCKET/PREFIX (or set MILLRACE_BLOBS_URL)')
    .option('--simulate', 'a dry run, with a stand-in provider and no key, in a store of its own')
    .option('--json', 'print one JSON value on standard output')
    .addOption(
      new Option('--log-level <level>', 'log JSON lines to standard error').choices([
        'debug',
        'info',
        'warn',
        'error',
        'silent',
      ]),
    );
}

/** How to reach the model that --model names. */
export function providerFlags(command: Command): Command {
  return command
    .option('--provider <name>', 'who serves --model, such as anthropic, gemini or ollama (default: openai)')
    .addOption(
      new Option('--api <name>', 'the API for --model, if not chat').choices(['chat', 'responses', 'messages']),
    );
}

export function jobFlags(command: Command): Command {
  command
    .option('--job <name>', 'which job of the config, if it has several')
    .option('--prompt <text>', 'the prompt, such as "Summarise {{text}}"')
    .option('--schema <fields>', 'the output of --prompt: "vendor, total number", or a JSON Schema file')
    .option(
      '--attach <template>',
      'an image or PDF for --prompt, such as "{{path}}"; may be repeated',
      (template, earlier: string[] = []) => [...earlier, template],
    )
    .option('--model <id>', 'the model for --prompt');
  return providerFlags(command)
    .option('--system <text>', 'a system prompt for --prompt, sent as written')
    .option('--system-template <template>', 'the same, with {{columns}} filled in')
    .option('--pack <rows>', 'send up to this many rows in one call; 1 turns it off', count);
}

export function inputFlags(command: Command): Command {
  return command
    .option('--key <column>', 'your own id for a row, returned as key')
    .option(
      '--include <glob>',
      'only these files of a folder, such as "*.pdf"; may be repeated',
      (glob, all: string[] = []) => [...all, glob],
    )
    .option('--encoding <name>', 'the text encoding (default: utf-8)')
    .option('--format <name>', 'csv, tsv, json, jsonl, xlsx or parquet, where the name does not tell; or openai-batch')
    .option('--delimiter <character>', 'what separates the cells')
    .option('--sheet <name>', "which of a workbook's sheets")
    .option('--header-row <line>', 'where the column names are', count);
}

export function batchFlags(command: Command): Command {
  return command
    .option('--batch <name>', 'a name for the batch (default: a hash of the input and the job)')
    .option('--budget <usd>', 'the most that the batch may cost, over every run of it', amount)
    .option('--priority <n>', 'batches of a higher priority go first (default: 0)', integer)
    .option('--limit <rows>', 'only the first rows; a full run later reuses them', count)
    .option('--batch-api', "half price, through the provider's Batch API; each step may take a day")
    .option('--deadline <when>', 'with --batch-api: switch to real-time calls to finish by then, such as 6h')
    .option('--target <share>', 'agree with the strong model this often, such as 0.95, and learn to ask it less', share)
    .option('--fresh', 'ask for every row, whatever the cache holds')
    .option('--again', 'start a new batch even though an earlier one had side effects');
}

export function workerFlags(command: Command): Command {
  return command
    .option(
      '--concurrency <tasks>',
      'the most tasks that this process works on at once (default: what the quota needs)',
      count,
    )
    .option('--metrics-port <port>', 'serve Prometheus metrics at /metrics', port)
    .option('--metrics-host <address>', 'the address for --metrics-port', '127.0.0.1');
}

/** Declares a command with these groups of flags. */
export function command(
  program: Command,
  usage: string,
  description: string,
  ...groups: ((command: Command) => Command)[]
): Command {
  return groups.reduce((made, add) => add(made), program.command(usage).description(description));
}

export function outFlag(command: Command): Command {
  return command.requiredOption(
    '--out <file>',
    'where the results go: .jsonl, .csv, .tsv, .json, .xlsx, .parquet, or - for standard output',
  );
}
