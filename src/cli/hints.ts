// Commands to suggest, ready to paste.

import { UsageError } from '../core/errors.js';
import { NoSuchBatch } from '../records/batch.js';
import type { Summary } from '../status/summary.js';
import type { StoreFlags } from './flags.js';

const STORE_COMMAND =
  /(?<=`)millrace (status|worker|resume|retry|cancel|clean|approvals|resolve|webhooks)\b[^`]*(?=`)/g;

const quoted = (word: string): string => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** The flags that lead to the same store. A Redis URL may hold a password, so it is left for the user to fill in. */
function storeWords({ config, store, redis, namespace, blobs, simulate }: StoreFlags): string[] {
  const options = Object.entries({ config, store, redis: redis && 'URL', namespace, blobs }).flatMap(([name, value]) =>
    value ? [`--${name}`, quoted(value)] : [],
  );
  return simulate ? [...options, '--simulate'] : options;
}

export function commandLine(flags: StoreFlags, ...words: string[]): string {
  return ['millrace', ...words.map(quoted), ...storeWords(flags)].join(' ');
}

/** Messages from below the command line name a command without its flags, which would lead to another store. */
export function withStoreFlags(flags: StoreFlags, message: string): string {
  return message.replace(STORE_COMMAND, (command) => [command, ...storeWords(flags)].join(' '));
}

/** For when nothing was found. A dry run has a store of its own, and its flag is easy to forget. */
export const orDryRun = ({ simulate }: StoreFlags, message: string): string =>
  simulate ? message : `${message} For a dry run's tasks, add --simulate.`;

/** Completes the commands that a usage error suggests. */
export function completing(flags: StoreFlags): (error: unknown) => never {
  return (error) => {
    if (error instanceof UsageError) error.message = withStoreFlags(flags, error.message);
    if (error instanceof NoSuchBatch) error.message = orDryRun(flags, error.message);
    throw error;
  };
}

/** What to do after `run` or `results`. Erased rows count as cancelled too, and no retry brings those back. */
export function nextStep(
  { batch, state, tasks, errors, simulated }: Summary,
  flags: StoreFlags,
  wasCancelled: boolean,
  command: 'run' | 'results',
): string {
  if (state === 'stopped') return 'Nothing is lost. Once that is settled, run the same command again to go on.';
  if (state === 'idle') return 'Run the same command again to include the tasks that come later.';
  if (state !== 'finished') return 'Nothing is lost. Run the same command again to go on.';
  if (wasCancelled && tasks.cancelled > 0)
    return `To take the batch up again: ${commandLine(flags, 'retry', batch, '--cancelled')}`;
  const failedOnlyAs = (...codes: string[]): boolean =>
    tasks.failed > 0 && errors.every(({ code }) => codes.includes(code));
  if (failedOnlyAs('empty_prompt'))
    return `The failed rows made an empty prompt. Fill them in, or change the prompt and then: ${commandLine(flags, 'retry', batch)}`;
  if (failedOnlyAs('no_text', 'unreadable_file'))
    return 'A retry would not mend these files. Do what their errors say, or leave them out with --include, and run again.';
  if (failedOnlyAs('no_text', 'unreadable_file', 'bad_attachment'))
    return 'A retry would not mend these attachments. Do what their errors say, and run again.';
  if (tasks.failed > 0)
    return `To try the failed rows again: ${commandLine(flags, 'retry', batch)}, then this command once more.`;
  if (simulated)
    return `For real answers, set your key and ${command === 'run' ? 'run the same command' : 'run or submit the rows again'} without --simulate.`;
  return `To see this summary again: ${commandLine(flags, 'status', batch)}`;
}
