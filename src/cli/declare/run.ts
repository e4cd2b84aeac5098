import type { Command } from 'commander';
import { batchFlags, command, count, inputFlags, jobFlags, outFlag, port, storeFlags, workerFlags } from '../flags.js';

const serviceFlags = (made: Command): Command =>
  made
    .option('--port <port>', 'the port to listen on', port, 8080)
    .option('--host <address>', 'any but loopback needs MILLRACE_TOKEN', '127.0.0.1')
    .option('--max-backlog <tasks>', 'answer 429 beyond this many unfinished tasks', count, 100_000)
    .option('--no-worker', 'only take and show work; `millrace worker` does it');

export function declareRun(program: Command): void {
  const submission = [jobFlags, batchFlags, inputFlags];
  command(program, 'init [folder]', 'write a working example').action(async (folder = '.') =>
    (await import('../commands/init.js')).init(folder),
  );
  command(
    program,
    'run <file>',
    'work through a file and write the results; again to resume',
    outFlag,
    ...submission,
    workerFlags,
    storeFlags,
  )
    .option('--save-router', "with --target: keep what was learned as the job's router")
    .action(async (file, flags) => (await import('../commands/run.js')).run(file, flags));
  command(program, 'submit <file>', 'queue a file for the workers', ...submission, storeFlags).action(
    async (file, flags) => (await import('../commands/run.js')).submit(file, flags),
  );
  command(program, 'worker', 'work on every batch until stopped', workerFlags, storeFlags).action(async (flags) =>
    (await import('../commands/worker.js')).worker(flags),
  );
  command(
    program,
    'serve',
    'take live tasks over HTTP, and serve the web page',
    serviceFlags,
    workerFlags,
    storeFlags,
  ).action(async (flags) => (await import('../commands/serve.js')).serve(flags));
}
