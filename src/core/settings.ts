import type { Dialect } from './dialect.js';
import type { HookSettings } from './hook.js';
import type { Job, Model, ToolDeclaration } from './job.js';
import type { JsonObject } from './json.js';

/** What a provider offers beyond plain calls. Unlike its dialect, none of this shapes an answer. */
export interface ProviderFeatures {
  /** Its batches are OpenAI's, but their files go through Google's own routes. */
  batchFiles?: 'google';
  /** The API on which it takes marks for its prompt cache, and the ids of the models that do. */
  promptCache?: { api: 'openai' | 'messages'; models: RegExp };
  /** Chat Completions may keep the text unless a request says `store: false`. */
  storesCompletions?: true;
  /** Its strict mode takes less than OpenAI's. */
  strictMode?: 'azure';
}

export interface ProviderSettings extends ProviderFeatures {
  name: string;
  preset: string;
  baseUrl: string;
  /** The variable that should give the address and is not set. No call can be made then. */
  unsetAddressEnv?: string;
  /** The variable that holds the key; null for a server that needs none. */
  apiKeyEnv: string | null;
  /** A program and its arguments, whose output is the key. */
  apiKeyCommand?: string[];
  timeoutSeconds: number;
  /** It takes batches: for every model, or only for those of `api: messages`. */
  batchApi: boolean | 'messages';
  batchPollSeconds: number;
  /** Sent with every request, to this provider only. */
  headers?: Values;
  /** Laid over the body of every model call. A null takes a field out. */
  body?: JsonObject;
  dialect: Dialect;
  /** For models of `api: messages`, where that API does more than the provider's Chat Completions. */
  messagesDialect?: Dialect;
}

/** Ceilings that the user set. The provider's own limits apply where they are lower. */
export interface Limits {
  rpm?: number;
  tpm?: number;
  /** Calls in flight, over the whole fleet. */
  concurrency?: number;
}

export interface ModelSettings extends Model, Limits {
  /** Models of one provider that name the same pool draw on one quota. */
  pool?: string;
  /** The most input tokens that may wait in the provider's batches at once. */
  batchQueueTokens?: number;
}

export interface ToolPolicy {
  timeoutSeconds: number;
  /** A longer result is cut before the model sees it. */
  maxResultChars: number;
  sideEffects: boolean;
  /** Calling it twice with the same idempotency key acts once. */
  idempotent: boolean;
}

/** Every test that is given must hold. */
export interface ArgumentCondition {
  argument: string;
  above?: number;
  below?: number;
  equals?: string | number | boolean;
}

/** The most that a tool may do in a UTC day without a person's approval. */
export interface ToolLimit {
  /** The argument to add up. Without it, calls are counted. */
  argument?: string;
  perDay: number;
  /** A template over the task's input. Each value has a limit of its own. */
  by?: string;
}

/** What the user lays over a tool of any kind. */
export interface ToolRules {
  /** Arguments that the model never sees, each a template over the task's input. */
  bind?: Record<string, string>;
  /** Without `when`, every call needs approval. A list means any. */
  approval?: boolean | { when?: ArgumentCondition | ArgumentCondition[]; expiresSeconds?: number };
  /** A template over the arguments, bound ones included. */
  idempotencyKey?: string;
  limit?: ToolLimit;
  /** Calls a minute, over the whole fleet. */
  rpm?: number;
}

interface ToolEntry extends ToolPolicy, ToolRules {
  name: string;
}

/** Values by name: plain text, or a secret that an environment variable holds. */
export type Values = Record<string, string | { env: string; prefix?: string }>;

export interface HttpToolSettings extends ToolDeclaration, ToolEntry {
  type: 'http';
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** A template over the arguments. */
  url: string;
  headers?: Values;
  body?: 'json' | 'form';
  /** Dotted paths: the parts of a JSON answer to keep. */
  select?: string[];
}

export interface ModuleToolSettings extends ToolDeclaration, ToolEntry {
  type: 'module';
  path: string;
  export?: string;
}

/** An entry of a kind that describes itself. What the user writes is put first. */
interface BuiltInEntry extends ToolEntry {
  description?: string;
}

export interface DocsToolSettings extends BuiltInEntry {
  type: 'docs';
  folder: string;
  maxPassages: number;
  /** A name under `models`. */
  embeddings?: string;
}

export interface CalculateToolSettings extends BuiltInEntry {
  type: 'calculate';
}

export interface FetchToolSettings extends BuiltInEntry {
  type: 'fetch';
  hosts: string[];
  /** Addresses and CIDR ranges that may be reached although they are not public. */
  privateAddresses: string[];
}

export interface SqlToolSettings extends BuiltInEntry {
  type: 'sql';
  /** Exactly one of these two is set. */
  file?: string;
  urlEnv?: string;
  maxRows: number;
}

export interface McpToolSettings extends ToolEntry {
  type: 'mcp';
  /** Exactly one of `command` and `url` is set. */
  command?: string;
  args?: string[];
  env?: Values;
  url?: string;
  headers?: Values;
  /** The allowed tools by the server's names, each with what it sets for itself. */
  tools: Record<string, Partial<ToolPolicy> & ToolRules & { description?: string }>;
}

export type ToolSettings =
  | HttpToolSettings
  | ModuleToolSettings
  | DocsToolSettings
  | CalculateToolSettings
  | FetchToolSettings
  | SqlToolSettings
  | McpToolSettings;

/** A job as the user wrote it, with the defaults filled in. `pinJob` makes a `Job` of it. */
export interface JobSettings extends Omit<Job, 'tools' | 'models'> {
  tools: string[];
  webhook?: WebhookSettings;
  hook?: HookSettings;
  queue?: QueueSettings;
  /** Its batches go through the Batch API. */
  batchApi?: boolean;
}

/** The BullMQ queue whose jobs become a job's live tasks. */
export interface QueueSettings {
  name: string;
  prefix: string;
  /** The variable that holds its Redis URL. Without it, the queue is in the store's Redis. */
  urlEnv?: string;
}

export interface WebhookSettings {
  url: string;
  /** The variable that holds the signing secret. */
  secretEnv: string;
  includeInput: boolean;
  timeoutSeconds: number;
  maxAttempts: number;
}

/** Checked settings: every name in them refers to something that exists. */
export interface Settings {
  /** The config file, if there is one. */
  file: string | null;
  /** Relative paths and the default store start here. */
  directory: string;
  providers: Record<string, ProviderSettings>;
  models: Record<string, ModelSettings>;
  tools: Record<string, ToolSettings>;
  jobs: Record<string, JobSettings>;
  /** The most that all batches together may cost in one UTC day. */
  /** How `model: auto` is routed outside any job. Absent if the config does not say. */
  router?: Pick<Job, 'tiers' | 'rules'>;
  dailyBudgetUsd?: number;
  /** How long a finished batch is kept after its results were read. */
  retentionDays: number;
  /** How long an answer stays in the cache. */
  cacheDays: number;
}

export type Environment = Readonly<Record<string, string | undefined>>;
