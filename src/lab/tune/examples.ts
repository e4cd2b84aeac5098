import type { Json } from '../../core/json.js';
import type { Result } from '../../core/result.js';
import { agree, matchesGold } from '../../job/agreement.js';
import type { Example } from '../../learn/fit.js';
import type { Labels } from './labels.js';

/** What tuning keeps of a trial's result. */
export type Answer = Pick<Result, 'status' | 'output' | 'costUsd'> & { confidence: number | undefined };

export interface Grading {
  fields: string[];
  labels: Labels;
  /** A job with tools may have acted by the time that it fails, so it never moves on to the strong model. */
  canEscalate: boolean;
  /** The rows have attachments, which a local classifier cannot see. */
  needsModel?: boolean;
}

/** Null for a row that says nothing: with no gold and no answer from the strong model, there is nothing to be right by. */
export function sampledExample(
  row: { text: string; gold: Json | undefined },
  cheap: Answer,
  strong: Answer,
  { fields, labels, canEscalate, needsModel }: Grading,
): Example | null {
  const { text, gold } = row;
  if (gold === undefined && strong.status !== 'succeeded') return null;
  const isGood = ({ status, output }: Answer): boolean =>
    status === 'succeeded' &&
    (gold === undefined ? agree(output, strong.output, fields) : matchesGold(output, gold, fields));
  // A tuned job gives a failed cheap answer to the strong model, so that is what the cheap route yields and costs.
  const movesOn = canEscalate && cheap.status !== 'succeeded';
  const strongCost = strong.costUsd ?? 0;
  return {
    text,
    label:
      canEscalate && !needsModel
        ? ((gold === undefined ? labels.ofOutput(strong.output) : labels.ofGold(gold, fields)) ?? undefined)
        : undefined,
    sampled: {
      cheapGood: isGood(movesOn ? strong : cheap),
      strongGood: isGood(strong),
      cheapConfidence: movesOn ? Number.MAX_SAFE_INTEGER : (cheap.confidence ?? null),
      cheapCost: (cheap.costUsd ?? 0) + (movesOn ? strongCost : 0),
      strongCost,
    },
  };
}
