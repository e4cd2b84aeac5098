import type { StructuredOutput } from './dialect.js';
import type { Json, JsonObject } from './json.js';
import type { ConfidenceSignal, LearnedRouter } from './learned.js';
import type { Price } from './money.js';

export type JsonSchema = JsonObject;

/** Those that the router can choose, and that a stage of a chain can use. */
export type PipelineName = 'direct' | 'rag' | 'react' | 'plan';
export type Complexity = 'simple' | 'medium' | 'complex';

export const REASONING_EFFORTS = ['none', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max'] as const;

/** A model as a batch pins it. Its provider's address and key come from each worker's own settings. */
export interface Model {
  /** The name under `models`. */
  name: string;
  provider: string;
  /** The provider's id for it. */
  id: string;
  price: Price | null;
  /** The name of the model that takes its calls while it is down. */
  fallback?: string;
  /** It cannot call tools through the API, so an agent speaks to it in text. */
  toolCalls?: false;
  /** It is never sent a call with attachments. */
  vision?: false;
  /** An agent's transcript is shortened to fit in this. */
  contextTokens?: number;
  /** Absent for Chat Completions. */
  api?: 'responses' | 'messages' | 'embeddings';
  /** A search waits for its vectors, so its calls never go through the Batch API. */
  servesSearch?: true;
  /** Sent as `service_tier`. It sets the price and the speed, not the answer. */
  serviceTier?: string;
  /** Nothing is marked for the provider's prompt cache. */
  promptCache?: false;
  reasoningEffort?: (typeof REASONING_EFFORTS)[number];
  /** Takes the place of its provider's way. */
  structuredOutput?: StructuredOutput;
  /** Laid over the body of each call, after its provider's. */
  body?: JsonObject;
}

/** What a model is told about a tool. */
export interface ToolDeclaration {
  name: string;
  description: string;
  parameters: JsonSchema;
  /** The config entry that it came from, where that is not its name. Never sent to a provider. */
  source?: string;
  /** A knowledge base, which `rag` can search. Never sent to a provider. */
  retrieves?: true;
  /** The name of the model by whose vectors it also searches. Never sent to a provider. */
  embeddings?: string;
  /** Pinned for a tool with side effects. Never sent to a provider. */
  acts?: true;
}

export interface Target {
  /** Of the batch's rows, which must agree with the strong model. */
  share: number;
  /** The fields of the output that agreement is about; none for the whole answer. */
  fields: string[];
  /** The name of a model whose vectors help to guess. */
  embeddings?: string;
  /** From `--limit`. A proof cannot grow with its batch, so the first rows make a batch of their own. */
  limit?: number;
}

/** Every test that is given must hold. */
export interface Condition {
  /** The text that the other tests look at: this column of the input, or the whole prompt. */
  column?: string;
  /** Any of these words or phrases, in any case. */
  keywords?: string[];
  /** Any of these values, compared as text. */
  equals?: string[];
  minLength?: number;
  maxLength?: number;
}

/** What a rule leaves open is decided by the classifier. */
export interface Rule {
  when: Condition;
  model?: string;
  pipeline?: PipelineName;
}

/** Names under `models`. */
export interface Tiers extends Record<Complexity, string> {
  classifier: string;
}

/** Every test that is given must hold. */
export interface AnswerTests {
  /** The part of the output that is tested, such as `refund.amount`. Without it, the whole. */
  field?: string;
  /** All of these, in any case. */
  contains?: string[];
  /** None of these, in any case. */
  notContains?: string[];
  matches?: string;
  notMatches?: string;
  /** Any of these values, compared as text. */
  equals?: string[];
  minLength?: number;
  maxLength?: number;
  min?: number;
  max?: number;
}

/** What becomes of a rejected answer: it goes back to its model, goes up a tier, or fails the task. */
export type Remedy = 'repair' | 'escalate' | 'fail';

/** Tests of an answer, or a model's review of it. */
export interface Verification extends AnswerTests {
  /** Only for rows that match. */
  when?: Condition;
  /** Only for answers that pass these. */
  if?: AnswerTests;
  review?: { criteria: string; model: string };
  /** Told to the model in place of the test that failed. */
  message?: string;
  onFail: Remedy;
}

/** How `rag` searches. */
interface Retrieval {
  tool?: string;
  /** The tool's argument that takes the query. */
  argument?: string;
  /** False searches for the prompt as it is. */
  rewrite?: boolean;
  /** The output when the answer is not found. Without it the task fails. */
  otherwise?: Json;
}

export interface Split {
  /** A template. */
  text: string;
  /** The most in a part, with its overlap. */
  tokens: number;
  overlap?: number;
}

/** With one of these, a stage runs once for each part or item, and gives the list of results. */
interface FanOut {
  split?: Split;
  /** A template that gives a JSON list. */
  forEach?: string;
}

export interface ModelStage
  extends FanOut,
    Pick<
      Job,
      'name' | 'system' | 'systemTemplate' | 'output' | 'model' | 'maxOutputTokens' | 'temperature' | 'verify'
    > {
  prompt: string;
  /** In place of the job's. */
  attachments?: string[];
  pipeline: PipelineName | 'auto';
  /** Names among the job's tools, or the entries that they came from. */
  tools: string[];
  maxSteps?: number;
}

export interface ToolStage extends FanOut {
  name: string;
  tool: string;
  /** Each text in it is a template. */
  arguments: JsonObject;
  /** A failure gives `{ error }`, and the chain goes on. */
  optional?: boolean;
}

export type Stage = ModelStage | ToolStage;

export const REDACTED_KINDS = ['email', 'iban', 'card', 'phone'] as const;
export type RedactedKind = (typeof REDACTED_KINDS)[number];

/** The lists name built-in kinds or patterns. A pattern that is not dropped is hidden. */
export interface Redaction {
  hide: string[];
  drop: string[];
  patterns?: Record<string, string>;
}

/** A job as a batch pins it: plain data, with no key and no code. job/fields.ts says what each field shapes. */
/** Tasks with the same key run one at a time, in the order of their arrival. */
interface ThreadSettings {
  /** A template over the row, which gives the key. */
  by: string;
  onNew: 'queue' | 'replace';
  waitSeconds: number;
}

/** An earlier task of the same thread. `output` is null unless it succeeded. */
export type EarlierTask = { input: JsonObject; output: Json };

export interface Job {
  name: string;
  system?: string;
  /** In place of `system`: a Liquid template over the row. */
  systemTemplate?: string;
  /** A Liquid template over the row. Absent where code makes the prompt. */
  prompt?: string;
  /** Templates over the row. Each gives a path, a URL, a `data:` URL, a list of those, or nothing. */
  attachments?: string[];
  attachmentHosts?: string[];
  /** Absent for plain text. */
  output?: JsonSchema;
  /** Those of its stages too. */
  tools: ToolDeclaration[];
  /** 'auto', or a name in `models`. */
  model: string;
  pipeline: PipelineName | 'auto' | 'chain' | 'custom' | 'forward' | 'embed';
  stages?: Stage[];
  /** The name of the stage whose result is the output. By default the last. */
  answer?: string;
  retrieval?: Retrieval;
  verify?: Verification[];
  redact?: Redaction;
  rules: Rule[];
  tiers: Tiers;
  /** Every model that the job can reach, fallbacks included. */
  models: Record<string, Model>;
  maxSteps: number;
  /** Takes the place of `maxSteps` once a task is classified. */
  stepLimits?: Record<Complexity, number>;
  maxReplans?: number;
  maxOutputTokens?: number;
  temperature?: number;
  /** The most rows of a batch that share one call. */
  pack?: number;
  /** From `--target`. The batch learns which rows need the strong model while it runs. */
  target?: Target;
  /** From `millrace tune`. It takes the classifier's place in choosing a model. */
  learned?: LearnedRouter;
  /** The share of cheaply routed tasks that also go to the strong model. */
  audit?: number;
  /** Set on a trial that measures how sure the model is. */
  confidence?: ConfidenceSignal;
  /** Every row is asked afresh. */
  cache?: false;
  /** It has a webhook, whose address and secret come from each worker's own settings. */
  notifies?: true;
  thread?: ThreadSettings;
  /** The most that one task may cost. */
  taskBudgetUsd?: number;
  /** Templates over the input, by name, which `costs` groups by. */
  tags?: Record<string, string>;
  /** Set for a job defined in code: only a worker that has the same version of it may run it. */
  codeVersion?: string;
  /** The features that a worker must have to run it, beyond the first release's. Absent if there are none. */
  needs?: string[];
}

/** What costs can be grouped by besides tags, which therefore cannot have these names. */
export const GROUPINGS = ['job', 'model', 'day'];
