import type { Calls } from './calls.js';

/** The limits of a model. Models with the same `pool` draw on one quota. */
export interface Quota {
  model: string;
  pool: string;
  rpm: number | null;
  tpm: number | null;
  concurrency: number | null;
  /** Where the limits come from; null if there are none. */
  source: 'configured' | 'learned' | null;
}

export const tpmIn =
  (quotas: Quota[]) =>
  (name: string): number | undefined =>
    quotas.find(({ model }) => model === name)?.tpm ?? undefined;

/** The time that the fullest quota needs for these calls; null if none of their models has a known limit. */
export function secondsUnder(quotas: Quota[], totals: Calls[]): number | null {
  const minutes = quotas.flatMap(({ pool, rpm, tpm }) => {
    const drawn = totals.filter((calls) => quotas.some((quota) => quota.model === calls.model && quota.pool === pool));
    const requests = drawn.reduce((sum, { calls }) => sum + calls, 0);
    const tokens = drawn.reduce((sum, calls) => sum + chargeOf(calls), 0);
    return requests === 0 ? [] : [...(rpm ? [requests / rpm] : []), ...(tpm ? [tokens / tpm] : [])];
  });
  return minutes.length === 0 ? null : Math.max(...minutes) * 60;
}

/** As the gate books it: the larger of the input and the output cap. */
const chargeOf = ({ calls, inputTokens, outputCap = 0 }: Calls): number => Math.max(inputTokens, calls * outputCap);
