import type { Usage } from './money.js';
import type { ProviderError } from './result.js';
import type { ModelReply } from './run.js';

/** What a reply's headers say about the quota. */
export interface AdvertisedLimits {
  rpm?: number;
  tpm?: number;
  /** Output tokens a minute, where they have a limit of their own. */
  outputTpm?: number;
  /** For a day. Calls are not paced by these, since a batch that fits in them should not be spread over the day. */
  rpd?: number;
  tpd?: number;
}

/** Why a call failed, sorted by who has to act. */
export interface CallFailure {
  /**
   * - `task`: this request can never work (too long, filtered, malformed).
   * - `throttled`: a rate limit; wait. With the code `daily_limit` it lasts so long that the model counts as down.
   * - `down`: the provider says that it is unavailable, or cannot be reached; wait.
   * - `flaky`: a 500, a timeout, a cut or garbled reply, which may be the provider's fault or this request's.
   * - `account`: every call will fail until a person acts (key, credit, unknown model).
   */
  scope: 'task' | 'throttled' | 'down' | 'flaky' | 'account';
  /** From a small fixed set. `unreachable` means that no connection was made. */
  code: string;
  /** For people. Never holds the key. */
  message: string;
  retryAfterMs?: number;
  /** The request went out and no verdict came back, so the provider may charge for it. */
  possiblyBilled?: boolean;
  provider?: ProviderError;
}

/** Where a row stands in a call that several share. The one at place 0 counts the call. */
export interface PackPlace {
  size: number;
  place: number;
  /** The call brought the row no answer. It is asked again in a call of at most this many rows. */
  nextSize?: number;
  /** So it is with every row of the call. */
  isSplit?: true;
}

/** What makes a reply one row's part of a pack's. */
export interface Share {
  /** The whole call's, which alone can be priced exactly. */
  whole: Usage;
  /** The stretch of its cost that is this row's, from 0 to 1. */
  span: [number, number];
  /** Why the row has no answer: its own item is at fault, or the whole reply. */
  fault?: 'item' | 'pack';
}

export type CallOutcome = { limits: AdvertisedLimits } & (
  | {
      ok: true;
      reply: Omit<ModelReply, 'model'>;
      usage: Usage;
      /** For a pack, in place of the reply's `confidence`: that of each item, by its id. */
      confidences?: Record<string, number>;
      share?: Share;
    }
  | { ok: false; failure: CallFailure }
);

/** The part of an AbortSignal that a model call needs. */
export interface Abortable {
  readonly aborted: boolean;
  addEventListener(type: 'abort', listener: () => void): void;
  removeEventListener(type: 'abort', listener: () => void): void;
}
