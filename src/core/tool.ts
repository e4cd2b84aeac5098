import type { JsonSchema, ToolDeclaration } from './job.js';
import type { JsonObject } from './json.js';
import type { ToolPolicy } from './settings.js';

export interface ToolContext {
  /** The row that the task is working on. */
  input: JsonObject;
  /** The same on every replay of this call. Pass it to any service that takes one. */
  idempotencyKey: string;
  /** Fires when the time is up or the worker has lost the task. */
  signal: AbortSignal;
  /** Of this call's span, where tracing is on. Pass it on as the header of that name. */
  traceparent?: string;
}

/** What one call counts for against its tool's daily limit. */
export interface LimitShare {
  counter: string;
  /** The limit has a counter for each customer or the like. */
  isOneOfMany: boolean;
  /** Undefined where the argument holds no number, so that a person must decide. */
  amount: number | undefined;
  most: number;
  /** Why a person is asked, if one is. */
  reason: string;
}

/** What a knowledge base offers to whoever can get vectors. */
export interface SearchByMeaning {
  id: string;
  passages: { source: string; text: string }[];
  /** Undefined for a call that is no search. */
  queryOf(args: JsonObject): string | undefined;
  /** `nearness` is that of each passage to the query: higher is nearer, and NaN unknown. */
  rankedBy(nearness: number[]): Tool['execute'];
}

/** A tool that a worker can call. Its `parameters` are what the model sees. */
export interface Tool extends ToolDeclaration, ToolPolicy {
  /**
   * Gets what `checkArguments` gave. Text is the result as it is, anything else as JSON. With `whole` the tool leaves
   * nothing out: it gives all, or more than `mostCharsOf`, or throws `Incomplete`.
   */
  execute(args: JsonObject, context: ToolContext, whole?: boolean): unknown;
  /** Which numbers it can pass on whole although JavaScript cannot hold them. By default none. */
  longNumbers?: 'integers' | 'all';
  /** Set where the tool gets other arguments than the model sent: `complete` makes them, to fit `parameters`. */
  full?: { parameters: JsonSchema; complete(args: JsonObject, input: JsonObject): JsonObject };
  /** Never throws: in doubt it says yes. */
  needsApproval?(args: JsonObject): boolean | Promise<boolean>;
  approvalExpiresSeconds?: number;
  /** Names the action across tasks. `checkArguments` refuses arguments for which it would throw. */
  idempotencyKey?(args: JsonObject, input: JsonObject): string;
  /** `checkArguments` refuses a task for which it would throw. */
  limit?(args: JsonObject, input: JsonObject): LimitShare;
  /** Calls a minute, over the whole fleet. */
  rpm?: number;
  meaning?: SearchByMeaning;
}
