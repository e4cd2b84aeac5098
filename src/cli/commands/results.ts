import { waitFor } from '../../control/work.js';
import { readBatch } from '../../records/batch.js';
import { checkFit, type Selection } from '../../status/results.js';
import { checkOutput } from '../../submit/files.js';
import { conclude, refuseTwoOnStdout } from '../conclude.js';
import { EXIT } from '../exit.js';
import type { StoreFlags } from '../flags.js';
import { interruption, withSession } from '../session.js';

export async function results(
  batch: string,
  flags: StoreFlags & Selection & { out: string; wait?: boolean },
): Promise<void> {
  refuseTwoOnStdout(flags);
  await withSession(flags, { batch }, async (session) => {
    const { engine, display } = session;
    await checkOutput(flags.out, (await readBatch(engine.records, batch)).origin);
    await checkFit(engine, batch, flags.out, flags);
    const signal = flags.wait ? interruption(() => {}) : undefined;
    if (signal) await waitFor(engine, batch, signal, { onProgress: display.progress });
    await conclude(session, batch, flags, 'results');
    if (!signal) process.exitCode = EXIT.done;
    else if (signal.aborted) process.exitCode = EXIT.interrupted;
  });
}
