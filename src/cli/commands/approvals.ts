import { hostname } from 'node:os';
import { type Approval, DecisionError, type DecisionRequest, decide, listApprovals } from '../../approvals/decide.js';
import { UsageError } from '../../core/errors.js';
import type { StoreFlags } from '../flags.js';
import { commandLine, orDryRun } from '../hints.js';
import { withSession } from '../session.js';
import { printable } from '../text/format.js';

type DecisionFlags = StoreFlags & { by?: string; reason?: string };

const DONE = {
  approved: 'Approved',
  rejected: 'Rejected',
  happened: 'Recorded as having happened:',
  resend: 'To be sent again:',
} as const;

export async function approvals(batch: string | undefined, flags: StoreFlags): Promise<void> {
  await withSession(flags, {}, async ({ engine, answer }) => {
    const waiting = await listApprovals(engine, batch);
    const hints = {
      approval: `To decide: ${commandLine(flags, 'approve', 'ID')}, or ${commandLine(flags, 'reject', 'ID', '--reason', 'TEXT')}`,
      uncertain: `Find out whether an uncertain call took effect, then: ${commandLine(flags, 'resolve', 'ID', '--happened')} (or --resend)`,
    };
    const lines = [...waiting.map(describe), '', ...new Set(waiting.map(({ kind }) => hints[kind]))];
    answer(
      waiting,
      waiting.length === 0 ? orDryRun(flags, 'Nothing waits for a person.') : printable(lines.join('\n')),
    );
  });
}

function describe({ id, kind, tool, arguments: args, task, expiresAt, reason }: Approval): string {
  return `${id}  ${kind.padEnd(9)}  ${tool} ${JSON.stringify(args)}  (task ${task}${reason ? `, ${reason}` : ''}${expiresAt ? `, expires ${expiresAt}` : ''})`;
}

export const approve = (id: string, flags: DecisionFlags): Promise<void> => rule(id, 'approved', flags);
export const reject = (id: string, flags: DecisionFlags): Promise<void> => rule(id, 'rejected', flags);

export function resolve(id: string, flags: DecisionFlags & { happened?: boolean; resend?: boolean }): Promise<void> {
  if (flags.happened === flags.resend)
    throw new UsageError('Give either --happened (it took effect) or --resend (it did not).');
  return rule(id, flags.happened ? 'happened' : 'resend', flags);
}

async function rule(id: string, verdict: DecisionRequest['verdict'], flags: DecisionFlags): Promise<void> {
  const by = flags.by ?? `${process.env.USER ?? process.env.USERNAME ?? 'someone'}@${hostname()}`;
  await withSession(flags, {}, async ({ engine, answer }) => {
    const call = await decide(engine, id, { verdict, by, reason: flags.reason }).catch((error: unknown) => {
      if (error instanceof DecisionError && error.fault === 'unknown') error.message = orDryRun(flags, error.message);
      throw error;
    });
    const next = 'A running worker goes on with the task; otherwise start one, or repeat the `run` command.';
    answer(
      { ...call, verdict, by },
      printable(`${DONE[verdict]} ${call.tool} ${JSON.stringify(call.arguments)}. ${next}`),
    );
  });
}
