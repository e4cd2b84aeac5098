import type { Command } from 'commander';
import { amount, command, count, inputFlags, share, storeFlags } from '../flags.js';

export function declareTune(program: Command): void {
  command(program, 'tune <file>', 'learn the cheapest router that meets a quality target', inputFlags, storeFlags)
    .option('--job <name>', 'which job of the config, if it has several')
    .option('--target <share>', 'agreement with the strong model or, with --gold, a share of its accuracy', share, 0.95)
    .option('--confidence <share>', 'how sure it must be that the target holds', share, 0.95)
    .option('--gold <column>', 'the right answers')
    .option(
      '--fields <names>',
      'the fields that must match, with commas between (default: the one named like --gold, else enums and booleans, else numbers)',
      (text) => text.split(',').map((name) => name.trim()),
    )
    .option('--sample <rows>', 'the most rows that go to the models', count, 1000)
    .option('--budget <usd>', 'the most that the sample may cost', amount)
    .option('--concurrency <tasks>', 'the most tasks to work on at once', count)
    .option('--report <file>', 'also write an HTML report')
    .action(async (file, flags) => (await import('../commands/tune.js')).tune(file, flags));
}
