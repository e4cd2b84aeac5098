import { setImmediate } from 'node:timers/promises';

/** A worker must get to its calls and its lease this often. */
const LONGEST_STRETCH_MS = 50;

/** The worker is stopping, or the round is no longer its own. */
export class Interrupted extends Error {}

/** To await between small pieces of a long computation. */
export type Pause = () => Promise<void> | undefined;

export function pauser(mustStop = (): boolean => false): Pause {
  let since = performance.now();
  return () => {
    if (performance.now() - since < LONGEST_STRETCH_MS) return undefined;
    return setImmediate().then(() => {
      if (mustStop()) throw new Interrupted();
      since = performance.now();
    });
  };
}
