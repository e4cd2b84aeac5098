// A call's share of its tool's daily limit, reserved in the write that lets the call go out, as a budget's is.

import { dayAccount, dayOf, limitAccount, type Tally } from '../../records/ledger.js';
import type { TaskContext } from '../context.js';
import type { Write } from '../lease.js';
import type { ToolUse } from './tool-call.js';

export interface Reservation extends Pick<Write, 'tally' | 'ceilings'> {
  /** Gives it back, on the day that it was taken from. */
  release?: Tally;
}

/** A call that a person approved is counted, but not held to the limit. */
export function reservationFor({ records }: TaskContext, { share }: ToolUse, isApproved: boolean): Reservation {
  if (share?.amount === undefined) return {};
  const { counter, amount, most, isOneOfMany } = share;
  const account = (isOneOfMany ? limitAccount : dayAccount)(dayOf(records.now()));
  return {
    tally: { [account]: { [counter]: amount } },
    ceilings: isApproved ? undefined : [{ account, counter, most }],
    release: { [account]: { [counter]: -amount } },
  };
}
