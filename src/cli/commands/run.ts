import { chooseJob } from '../../app/settings.js';
import { WorkStopped, work } from '../../control/work.js';
import { UsageError } from '../../core/errors.js';
import type { Job } from '../../core/job.js';
import { tidy } from '../../retention/clean.js';
import { summarize } from '../../status/summary.js';
import { checkOutput, submitFile } from '../../submit/files.js';
import { conclude, refuseTwoOnStdout } from '../conclude.js';
import type { BatchFlags, InputFlags, JobFlags, StoreFlags, WorkerFlags } from '../flags.js';
import { commandLine } from '../hints.js';
import { namingOpenAiFormat, OPENAI_BATCH } from '../openai-file.js';
import { endInterrupted, interruption, type Session, withSession } from '../session.js';
import { number, plural } from '../text/format.js';

type SubmitFlags = StoreFlags & JobFlags & InputFlags & BatchFlags;

const openAiFiles = () => import('../../gateway/batches/local.js');

export async function run(
  file: string,
  flags: SubmitFlags & WorkerFlags & { out: string; saveRouter?: boolean },
): Promise<void> {
  refuseTwoOnStdout(flags);
  if (flags.saveRouter && flags.target === undefined)
    throw new UsageError('--save-router keeps what --target learns. Add --target 0.95, or use `millrace tune`.');
  await withSession(flags, { needsJob: true }, async (session) => {
    const { engine, display } = session;
    const check = async (job: Job): Promise<void> => {
      const lack = await engine.resources.lacks(job);
      if (lack) throw new UsageError(lack);
      if (flags.format === OPENAI_BATCH) (await openAiFiles()).checkLinesOutput(flags.out);
      await checkOutput(flags.out, file);
      const { concurrency = Infinity } = flags;
      if (job.pack && concurrency < job.pack)
        display.say(
          `--concurrency counts rows, so a pack will hold at most ${concurrency}, not ${job.pack}. ` +
            "To limit the calls in flight, set the model's concurrency in the config instead.",
        );
    };

    const signal = interruption((message) => display.say(message));
    const batch = await queue(session, file, { ...flags, resultsPath: flags.out }, signal, check);
    if (batch === null) return;
    await work(engine, { batch, concurrency: flags.concurrency, signal }, { onProgress: display.progress }).catch(
      (error: unknown) => {
        if (!(error instanceof WorkStopped)) throw error;
        display.say(`${error.message} No row has failed for this. Once it is mended, run the same command again.`);
      },
    );
    await conclude(session, batch, flags, 'run', signal.aborted);
    if (signal.aborted) return;
    if (flags.saveRouter) display.say(await keepRouter(session, batch));
    await tidy(engine, batch);
  }).catch(namingOpenAiFormat(file, flags));
}

async function keepRouter({ engine }: Session, batch: string): Promise<string> {
  if ((await summarize(engine, batch)).state !== 'finished') return 'The router is saved once the batch has finished.';
  const file = await (await import('../../target/router.js')).saveRouter(engine, batch);
  return file
    ? `Saved the router to ${file}. Runs of this job without --target now use it.`
    : "No router was saved: the batch's random sample does not show that one would meet the target for less. `millrace tune --sample` can take a larger one.";
}

export async function submit(file: string, flags: SubmitFlags): Promise<void> {
  await withSession(flags, { needsJob: true }, async (session) => {
    const { engine, display, answer } = session;
    const batch = await queue(
      session,
      file,
      flags,
      interruption(() => {}),
    );
    if (batch === null) return;
    const summary = await summarize(engine, batch);
    display.clear();
    const lines = [
      `Batch ${batch} has ${plural(summary.tasks.total, 'row')}, with ${number(summary.tasks.pending)} pending.`,
      `To work on it: ${commandLine(flags, 'worker')}`,
      `To get the results: ${commandLine(flags, 'results', batch, '--wait', '--out', 'results.jsonl')}`,
    ];
    answer(summary, lines.join('\n'));
  }).catch(namingOpenAiFormat(file, flags));
}

/** Null if it was interrupted. */
async function queue(
  session: Session,
  file: string,
  flags: SubmitFlags & { resultsPath?: string },
  signal: AbortSignal,
  check?: (job: Job) => Promise<void>,
): Promise<string | null> {
  const { engine, display } = session;
  const onQueued = (rows: number, of = rows): void => display.show([`queueing: ${number(rows)} of ${number(of)} rows`]);
  try {
    const options = { ...flags, budgetUsd: flags.budget, signal, onQueued, onRead: display.reading };
    if (flags.format === OPENAI_BATCH) return await (await openAiFiles()).submitRequests(engine, file, options, check);
    const job = await engine.pin(chooseJob(engine.settings, flags.job));
    await check?.(job);
    return await submitFile(engine, job, file, options);
  } catch (error) {
    if (error !== signal.reason) throw error;
    endInterrupted(session, 'Interrupted before all the rows were queued. Run the same command again to go on.');
    return null;
  }
}
