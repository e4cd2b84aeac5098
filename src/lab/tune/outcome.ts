import type { LearnedRouter } from '../../core/learned.js';
import type { Fit } from '../../learn/fit.js';

/** What tuning found. Money is in US dollars. */
export interface Tuning extends Pick<LearnedRouter, 'target' | 'measure' | 'fields' | 'signal'>, Omit<Fit, 'policy'> {
  job: string;
  /** The router's file. */
  file: string;
  /** Where nothing cheaper was shown: `kept` if the router that was in the file stays, and `none` if no file was written. */
  saved: 'new' | 'replaced' | 'kept' | 'none';
  /** The cheap model was right on every sampled row on which the strong one was. */
  isCheapFlawless: boolean;
  /** `drawn` went to the models, out of the `usable` ones in the file. */
  rows: Fit['rows'] & { drawn: number; usable: number };
  confidence: number;
  models: { cheap: string; strong: string };
  /** Gold values that the schema does not allow, the commonest first. Their rows were left out. */
  badGold: { value: string; rows: number }[];
  /** What the sample cost. */
  spentUsd: number;
  simulated?: true;
}
