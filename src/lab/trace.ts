import type { Result } from '../core/result.js';
import type { JournalEntry, Reply } from '../records/journal.js';

/** A finished row, with what its journal says of its calls. */
export interface Trace {
  result: Result;
  /** `share` is the row's part of the call: less than 1 in a pack. */
  replies: (Pick<Reply, 'modelId' | 'usage' | 'ms'> & { share: number })[];
  /** The time in which it had a call in flight. Waits for a quota are left out, and parallel calls count once. */
  wireMs: number;
}

export function traceOf(result: Result, journal: JournalEntry[]): Trace {
  const calls = journal.filter((entry) => entry.type === 'reply' || entry.type === 'tool');
  let [wireMs, reached] = [0, -Infinity];
  for (const { at, ms } of calls.toSorted((a, b) => a.at - a.ms - (b.at - b.ms))) {
    wireMs += Math.max(0, Math.min(ms, at - reached));
    reached = Math.max(reached, at);
  }
  const replies = calls
    .filter((call) => call.type === 'reply')
    .map(({ modelId, usage, ms, pack }) => ({ modelId, usage, ms, share: 1 / (pack?.size ?? 1) }));
  return { result, replies, wireMs };
}

export const callsOf = ({ replies }: Trace): number => replies.reduce((sum, { share }) => sum + share, 0);
