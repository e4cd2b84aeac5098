import { relative } from 'node:path';
import { chooseJob } from '../../app/settings.js';
import { checkReport, writeReport } from '../../lab/report/file.js';
import { reportOf, type TuneOptions, tune as tuneJob } from '../../lab/tune/tune.js';
import { withRows } from '../../submit/files.js';
import type { InputFlags, StoreFlags } from '../flags.js';
import { withSession } from '../session.js';
import { printable, table } from '../text/format.js';
import { resumably } from '../trials.js';

type TuneFlags = StoreFlags & InputFlags & TuneOptions & { job?: string; budget?: number; report?: string };

export async function tune(file: string, flags: TuneFlags): Promise<void> {
  await withSession(flags, { needsJob: true }, async (session) => {
    const { engine, display, answer } = session;
    const job = await engine.pinUntuned(chooseJob(engine.settings, flags.job));
    if (flags.report) await checkReport(flags.report);
    await resumably(session, async (signal) => {
      const options = { ...flags, budgetUsd: flags.budget, signal, onProgress: display.progress };
      const input = { ...flags, signal, onRead: display.reading };
      const tuning = await withRows(engine, file, job, input, (rows) => tuneJob(engine, job, rows, options));
      const report = reportOf(tuning);
      if (flags.report) await writeReport(flags.report, report);
      const path = relative('.', tuning.file);
      const lines = [
        `${report.title}${tuning.simulated ? ' (simulated: it serves only dry runs)' : ''}`,
        ...table(report.facts, 2),
        ...report.tables.flatMap(({ title, header, rows }) => [
          '',
          title,
          ...table([header, ...rows], header.length - 1),
        ]),
        '',
        savedLine(tuning, path),
      ];
      display.clear();
      answer(tuning, printable(lines.join('\n')));
    });
  });
}

function savedLine({ saved, saves }: Awaited<ReturnType<typeof tuneJob>>, path: string): string {
  if (saved === 'none') return 'No router was saved, so the job runs as before. The answers so far are in the cache.';
  if (saved === 'kept') return `The earlier router in ${path} stays. Delete that file and tune again to replace it.`;
  if (!saves)
    return `Saved ${path}. New batches of this job now send every row to the strong model, which meets the target and may cost more than before. Delete the file to go back.`;
  return `${saved === 'new' ? 'Saved' : 'Replaced'} ${path}. New batches of this job use it; commit it with the config.`;
}
