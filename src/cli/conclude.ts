import { UsageError } from '../core/errors.js';
import { readBatch } from '../records/batch.js';
import { type Selection, writeOut } from '../status/results.js';
import { summarize } from '../status/summary.js';
import { exitCodeFor } from './exit.js';
import type { StoreFlags } from './flags.js';
import { nextStep } from './hints.js';
import type { Session } from './session.js';
import { plural } from './text/format.js';
import { report } from './text/summary.js';

export function refuseTwoOnStdout({ json, out }: { json?: boolean; out: string }): void {
  if (json && out === '-')
    throw new UsageError('--json and --out - both want standard output. Give --out a file, or drop --json.');
}

/** Writes the results, reports on the batch, and sets the exit status. */
export async function conclude(
  { engine, display, answer }: Session,
  batch: string,
  flags: StoreFlags & Selection & { out: string },
  command: 'run' | 'results',
  interrupted = false,
): Promise<void> {
  const summary = await summarize(engine, batch);
  const { cancelled = false, isOpenAi } = await readBatch(engine.records, batch);
  const write = isOpenAi ? (await import('../gateway/batches/local.js')).writeLines : writeOut;
  const written = await write(engine, batch, flags.out, { only: flags.only, limit: flags.limit });
  const shown = interrupted
    ? {
        ...summary,
        state: summary.state === 'running' ? ('stopped' as const) : summary.state,
        waitingFor: summary.waitingFor.filter(({ limit }) => limit === 'batch-api'),
      }
    : summary;
  const wrote = `Wrote ${plural(written, 'row')} to ${flags.out === '-' ? 'standard output' : flags.out}.`;
  display.say([report(shown), wrote, nextStep(summary, flags, cancelled, command)].join('\n'));
  answer(summary, '');
  process.exitCode = exitCodeFor(summary, interrupted);
}
