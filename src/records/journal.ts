import type { PackPlace } from '../core/call.js';
import type { Json } from '../core/json.js';
import type { Nanos, Usage } from '../core/money.js';
import type { Failure } from '../core/result.js';
import type { ModelReply, ToolCall, ToolResult } from '../core/run.js';
import type { Sent } from './transcript.js';

/** `hash` is of the request, so that a step never gets the outcome of another. */
export interface StepKey {
  step: string;
  hash: string;
}

/** Written before a model call goes out. The next `reply` or `miss` of its step settles it. */
export interface Intent extends StepKey {
  type: 'intent';
  modelId: string;
  /** The worst case, held against the budgets until the call is settled. */
  reserved: Nanos;
  /** The UTC day whose budget it draws on. */
  day: string;
  /** On a task's first call under a budget: money set aside for the rest of the task. */
  earmark?: Nanos;
  /** The name of its model, where it goes out at an output cap that is not yet known to do. */
  probe?: string;
  /** For a call through the Batch API, which outlives the worker that made it. */
  deferred?: {
    ticket: string;
    outputCap?: number;
    at: number;
    /** For a row of a pack: the request id of the row whose write queues the call. */
    queuedBy?: string;
  };
  /** `reserved` is this row's share of the call. */
  pack?: PackPlace;
  /** It serves all tasks, so it does not count against this one's own budget. */
  isForAll?: true;
  /** On a step's first attempt. */
  sent?: Sent;
}

export interface Reply extends StepKey {
  type: 'reply';
  modelId: string;
  reply: ModelReply;
  usage: Usage;
  cost: Nanos | null;
  at: number;
  ms: number;
  isFallback?: true;
  /** It came through the Batch API. */
  batched?: true;
  /** It was cut off by a cap that a budget imposed, so it is paid for but asked again with this one. */
  nextCap?: number;
  /** How much less than its reservation each lost call like this one can have cost, now that its input is counted. */
  refund?: Nanos;
  /** The reply, usage and cost are this row's part of the call's. */
  pack?: PackPlace;
}

/** A call that brought no reply. */
export interface Miss extends StepKey, Failure {
  type: 'miss';
  at: number;
  possiblyBilled?: true;
  /** It counts towards the step's attempts. */
  counted?: true;
  retryAt?: number;
  /** It ends the step, with this error. */
  final?: true;
  pack?: PackPlace;
}

/** Written before a tool with side effects is called. */
export interface ToolIntent extends StepKey {
  type: 'tool-intent';
  call: ToolCall;
  at: number;
  /** The hash of `call`, whose arguments include the bound ones. */
  identity: string;
}

export interface ToolOutcome extends StepKey {
  type: 'tool';
  call: ToolCall;
  result: ToolResult;
  at: number;
  ms: number;
  /** Set where it settles a `ToolIntent`. If it went well, nothing in the task makes that call again. */
  identity?: string;
  /** The service was busy, so the step is still open and the call is made again at this time. */
  retryAt?: number;
}

/** The function of a `run.step` threw. */
export interface Thrown {
  type: 'thrown';
  step: string;
  message: string;
  at: number;
  retryAt?: number;
}

export interface Decision {
  verdict: 'approved' | 'rejected' | 'expired' | 'happened' | 'resend';
  by: string;
  reason?: string;
  at: number;
}

/** `uncertain`: the call went out, and a crash or a timeout hid whether it took effect. */
export type ApprovalKind = 'approval' | 'uncertain';

/** A person's decision on a tool call. */
export interface Decided extends StepKey, Decision {
  type: 'decision';
  id: string;
}

export type JournalEntry =
  | Intent
  | Reply
  | Miss
  | ToolIntent
  | ToolOutcome
  | Thrown
  /** A person was asked. */
  | { type: 'question'; id: string; step: string; kind: ApprovalKind; call: ToolCall; at: number }
  /** Its answer came from the cache, and had cost this. */
  | { type: 'cached'; cost: Nanos | null }
  | Decided
  | { type: 'value'; step: string; value: Json }
  /** The task was started again after its worker died. */
  | { type: 'restart'; at: number }
  /** It waits for the rest of its batch, or for another pack, and its earmark was given back. */
  | { type: 'rest' }
  /** The task ended, and its earmark was given back. */
  | { type: 'end' }
  /** Earlier steps no longer replay, but for those at the positions `kept`. Their costs and side effects stand. */
  | { type: 'retry'; definition: string; at: number; kept?: number[] };

export function parseJournal(journal: string): JournalEntry[] {
  return journal === '' ? [] : JSON.parse(`[${journal.slice(0, -1).replaceAll('\n', ',')}]`);
}

export const journalLine = (entry: JournalEntry): string => `${JSON.stringify(entry)}\n`;

/** The entries since the last retry, after that retry and the entries that it kept. */
export function currentEntries(entries: JournalEntry[]): JournalEntry[] {
  const retry = entries.findLastIndex((entry) => entry.type === 'retry');
  const start = entries[retry];
  if (start?.type !== 'retry') return entries;
  return [start, ...(start.kept ?? []).flatMap((index) => entries[index] ?? []), ...entries.slice(retry + 1)];
}
