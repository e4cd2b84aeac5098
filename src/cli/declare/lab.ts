import { type Command, InvalidArgumentError, Option } from 'commander';
import { amount, command, count, inputFlags, jobFlags, storeFlags } from '../flags.js';

const CONCURRENCY = 'the most tasks to work on at once (default: what the quota needs)';

function names(text: string): string[] {
  const given = text.split(',').map((name) => name.trim());
  if (given.includes('')) throw new InvalidArgumentError('Expected names with commas between them.');
  return [...new Set(given)];
}

const estimateFlags = (made: Command): Command =>
  made
    .option('--daily <rows>', "rows a day, for a month's cost", count)
    .option('--batch-api', 'also give the cost through the Batch API')
    .option('--sample <rows>', 'run the first rows of the real job; the full run reuses them', count)
    .option('--budget <usd>', 'the most that the batch may cost, over every run of it', amount)
    .option('--batch <name>', 'the name that the full run will have, if any')
    .option('--again', 'start a new batch even though an earlier one had side effects')
    .option('--concurrency <tasks>', CONCURRENCY, count);

const compareFlags = (made: Command): Command =>
  made
    .option('--models <names>', 'such as cheap,strong; auto is the routed job (default: each tier, and auto)', names)
    .option('--pipelines <names>', 'such as react,plan', names)
    .addOption(
      new Option('--jobs <names>', 'such as two wordings of a prompt').argParser(names).conflicts(['job', 'prompt']),
    )
    .option('--gold <column>', 'the column of right answers (default: agreement with the strong model)')
    .option(
      '--fields <names>',
      'the output fields to compare (default: the one named like --gold, else enums and booleans, else numbers; with --judge, the whole answer)',
      names,
    )
    .option('--judge <model>', 'the model that judges free text (default: the strong one)')
    .option('--no-reference', 'do not add the strong model; without --gold, only show where the variants differ')
    .option('--sample <rows>', 'how many rows to draw at random', count, 100)
    .option('--budget <usd>', 'the most that the comparison may cost, over every run of it', amount)
    .option('--concurrency <tasks>', CONCURRENCY, count)
    .option('--out <file>', 'write the rows on which they differ: .jsonl, .csv, .tsv, .json, .xlsx, .parquet, or -')
    .option('--report <file>', 'write a report as one .html file');

export function declareLab(program: Command): void {
  const shared = [jobFlags, inputFlags, storeFlags];
  command(
    program,
    'estimate <file>',
    'tokens, cost and time of a run, with no model call',
    estimateFlags,
    ...shared,
  ).action(async (file, flags) => (await import('../commands/estimate.js')).estimate(file, flags));
  command(
    program,
    'compare <file>',
    'quality and cost of models, pipelines or jobs, on a sample',
    compareFlags,
    ...shared,
  ).action(async (file, flags) => (await import('../commands/compare.js')).compare(file, flags));
  command(program, 'diff <old> <new>', 'what changed between two batches, with no model call', storeFlags)
    .option('--fields <names>', 'the output fields that count (default: all)', names)
    .option('--out <file>', 'write the changed rows: .jsonl, .csv, .tsv, .json, .xlsx, .parquet, or -')
    .action(async (older, newer, flags) => (await import('../commands/status.js')).diff(older, newer, flags));
}
