import type { CallOutcome } from '../../core/call.js';
import type { Json } from '../../core/json.js';
import { membersOf } from '../../core/schema.js';
import type { Callee } from '../failure/kinds.js';
import { outcomeOfBody } from '../reply/outcome.js';
import type { CallContext } from '../request/prepare.js';

const NEVER_RUN = /^(batch_)?(expired|cancell?ed)$/;

/** Null for a line that the provider did not get to. */
export function outcomeOfLine(line: Json, callee: Callee, context: CallContext): CallOutcome | null {
  const { response, error } = membersOf(line);
  const { status_code: code, body: given } = membersOf(response);
  const complaint = error ?? membersOf(given).error;
  if (NEVER_RUN.test(String(membersOf(complaint).code)) || !(given || error)) return null;
  const body = given && !error ? given : { error: membersOf(given).error ?? error ?? null };
  const status = typeof code === 'number' && code >= 200 ? code : 200;
  return outcomeOfBody({ status, headers: {}, text: '' }, body, callee, context);
}
