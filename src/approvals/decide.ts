// Tool calls that wait for a person.

import { UsageError } from '../core/errors.js';
import type { Engine } from '../engine/engine.js';
import type { Decision } from '../records/journal.js';
import type { StoreView } from '../worker/batch-states.js';
import { type Approval, type ApprovalRecord, approvalOf, approvalTable } from './approval.js';

export type { Approval };

export interface DecisionRequest {
  verdict: Exclude<Decision['verdict'], 'expired'>;
  /** Who decides. It is kept in the task's journal, with the time. */
  by: string;
  /** For a rejection: what the model is told. */
  reason?: string;
}

/** A decision that cannot be taken: there is no such approval, it is closed, or it is of the other kind. */
export class DecisionError extends UsageError {
  constructor(
    readonly fault: 'unknown' | 'closed' | 'kind',
    message: string,
  ) {
    super(message);
  }
}

const VERDICTS: DecisionRequest['verdict'][] = ['approved', 'rejected', 'happened', 'resend'];

const isOpen = (approval: ApprovalRecord, now: number): boolean =>
  !approval.decision && now < (approval.expiresAt ?? Infinity);

/** The oldest first. */
export async function openApprovals({ records }: StoreView, batch?: string): Promise<ApprovalRecord[]> {
  const open: ApprovalRecord[] = [];
  for await (const { value: approval } of records.entries(approvalTable)) {
    if (isOpen(approval, records.now()) && (batch ?? approval.batch) === approval.batch) open.push(approval);
  }
  return open.sort((a, b) => a.askedAt - b.askedAt || a.row - b.row);
}

export async function listApprovals(engine: Engine, batch?: string): Promise<Approval[]> {
  return (await openApprovals(engine, batch)).map(approvalOf);
}

/** The first decision stands, even among people who decide at the same moment. */
export async function decide(engine: Engine, id: string, decided: DecisionRequest): Promise<Approval> {
  // A worker would take any other word for 'resend', and repeat a side effect.
  if (!VERDICTS.includes(decided.verdict))
    throw new UsageError(
      `There is no verdict ${JSON.stringify(decided.verdict)}. Choose from: ${VERDICTS.join(', ')}.`,
    );
  let error: DecisionError | null = null;
  const approval = await engine.records.update(approvalTable, id, (found, now) => {
    error = objection(id, found, decided, now);
    return error || !found ? found : { ...found, decision: { ...decided, at: now } };
  });
  if (error || !approval) throw error;
  engine.nudge();
  return approvalOf(approval);
}

function objection(
  id: string,
  approval: ApprovalRecord | null,
  { verdict }: DecisionRequest,
  now: number,
): DecisionError | null {
  if (!approval) {
    return new DecisionError(
      'unknown',
      `Nothing waits under the id '${id}'; it may have been decided already. \`millrace approvals\` lists what waits.`,
    );
  }
  const { decision, kind, tool } = approval;
  if (decision && decision.verdict !== 'expired') {
    return new DecisionError(
      'closed',
      `${id} was decided already (${decision.verdict}), by ${decision.by} at ${new Date(decision.at).toISOString()}.`,
    );
  }
  if (!isOpen(approval, now)) return new DecisionError('closed', `${id} has expired, so the call will not be made.`);
  if ((kind === 'approval') === (verdict === 'approved' || verdict === 'rejected')) return null;
  return new DecisionError(
    'kind',
    kind === 'approval'
      ? `${id} has not been called yet, so there is nothing to resolve. Use approve or reject.`
      : `This call of ${tool} may have happened already. Find out, then use \`millrace resolve ${id}\` with --happened or --resend.`,
  );
}
