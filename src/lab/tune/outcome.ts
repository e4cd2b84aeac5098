import type { LearnedRouter } from '../../core/learned.js';
import type { Fit } from '../../learn/fit.js';

/** What tuning found. Money is in US dollars. */
export interface Tuning extends Pick<LearnedRouter, 'target' | 'measure' | 'fields' | 'signal'>, Omit<Fit, 'policy'> {
  job: string;
  /** The router's file. */
  file: string;
  /** `kept`: nothing cheaper was shown, so the router that was in the file stays. */
  saved: 'new' | 'replaced' | 'kept';
  confidence: number;
  models: { cheap: string; strong: string };
  /** Gold values that the schema does not allow, the commonest first. Their rows were left out. */
  badGold: { value: string; rows: number }[];
  /** What the sample cost. */
  spentUsd: number;
  simulated?: true;
}
