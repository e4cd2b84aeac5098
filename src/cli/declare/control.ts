import type { Command } from 'commander';
import { amount, command, storeFlags, time } from '../flags.js';

const VERBS = { pause: 'start no more calls', resume: 'go on after a pause', cancel: 'end the unfinished tasks' };

const byFlag = (made: Command): Command => made.option('--by <name>', 'who decides (default: your user and host)');

export function declareControl(program: Command): void {
  const control = () => import('../commands/control.js');
  const approvals = () => import('../commands/approvals.js');
  command(program, 'approve <id>', 'allow a tool call', byFlag, storeFlags).action(async (id, flags) =>
    (await approvals()).approve(id, flags),
  );
  command(program, 'reject <id>', 'refuse a tool call; the model is told', byFlag, storeFlags)
    .option('--reason <text>', 'what the model is told')
    .action(async (id, flags) => (await approvals()).reject(id, flags));
  command(program, 'resolve <id>', 'settle a side effect whose outcome is unknown', byFlag, storeFlags)
    .option('--happened', 'it took effect')
    .option('--resend', 'it did not, so call again')
    .action(async (id, flags) => (await approvals()).resolve(id, flags));
  command(program, 'retry [batch]', 'put the failed tasks back, under the job as it is now', storeFlags)
    .option('--job <name>', 'in every batch of this job')
    .option('--code <code>', 'only those that failed with this error code')
    .option('--since <time>', 'only those that failed since then: 2h, or 2026-03-01T09:00Z', time)
    .option('--until <time>', 'only those that failed before then', time)
    .option('--cancelled', 'the cancelled tasks too')
    .option('--again', 'go ahead although the changed job could repeat a side effect')
    .action(async (batch, flags) => (await control()).retry(batch, flags));
  for (const verb of ['pause', 'resume', 'cancel'] as const) {
    const made = command(program, `${verb} [batch]`, VERBS[verb], storeFlags)
      .option('--job <name>', 'for every batch of this job')
      .action(async (batch, flags) => (await control())[verb](batch, flags));
    if (verb === 'cancel') made.option('--task <id>', 'only this task');
    else made.option('--tool <name>', 'for the calls of this tool, in every job');
  }
  command(program, 'erase [task]', "remove a task's input, steps and answer for good", storeFlags)
    .option('--key <key>', 'every task that has this id of yours')
    .action(async (task, flags) => (await control()).erase(task, flags));
  command(program, 'clean [batch]', 'remove finished batches that were read long ago, or this one', storeFlags)
    .option('--older-than <days>', "how long ago they were read (default: the config's retentionDays)", amount)
    .action(async (batch, flags) => (await control()).clean(batch, flags));
}
