import type { LearnedPolicy } from '../core/learned.js';

/** What the two models did with a row. Costs are in any one unit. */
export interface Sampled {
  cheapGood: boolean;
  /** Always true without gold. */
  strongGood: boolean;
  /** Any finite signal that rises with the chance of a good answer. A cascade escalates on null. */
  cheapConfidence: number | null;
  /** Includes any extra call that the confidence needs. */
  cheapCost: number;
  strongCost: number;
}

export interface Example {
  /** Exactly what `decide` will be given. Only the two ends of a long text are read. */
  text: string;
  /** Gold, or the strong model's answer; absent where the output is not all enums. */
  label?: string;
  /** Present on a random subset of the rows. The guarantee rests on these alone. */
  sampled?: Sampled;
  /** From outside the sampled source, such as an earlier batch. Ignored if it repeats a sampled row's text. */
  teachOnly?: boolean;
}

export type SampledExample = Example & { sampled: Sampled };

export interface FitOptions {
  /** The policy's good answers over the strong model's, above 0 and at most 1. */
  target: number;
  /** 0.95 unless given. */
  confidence?: number;
  seed?: number;
}

/** Shares of the rows, which add up to 1. An `escalated` row is sent to both models. */
export type Shares = Record<'local' | 'cheap' | 'escalated' | 'strong', number>;

interface CurvePoint {
  /** For one row. */
  cost: number;
  quality: number;
  shares: Shares;
  certified: boolean;
  chosen: boolean;
}

export interface Confusion {
  label: string;
  mistakenFor: string;
  count: number;
}

export interface Fit {
  policy: LearnedPolicy;
  /** False when nothing cheaper could be shown to meet the target; the policy is then all-strong. */
  saves: boolean;
  /** When nothing saves: about how many more sampled rows would help. Absent if more are unlikely to. */
  moreRows?: number;
  /** `lowerBound` is the policy's own bound. Having been chosen, it is promised only the target. */
  quality: { expected: number; lowerBound: number; allCheap: number };
  /** For one row. */
  cost: { policy: number; allStrong: number; allCheap: number };
  shares: Shares;
  /** From all-strong to the cheapest policy. */
  curve: CurvePoint[];
  /** The local classifier's commonest mistakes on rows that it did not see. */
  confusions: Confusion[];
  rows: { sampled: number; taught: number };
}
