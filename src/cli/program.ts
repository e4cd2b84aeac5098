// Commands are declared apart from their code, which each loads only when it runs, so that --help is quick.
import { createRequire } from 'node:module';
import { Argument, Command } from 'commander';
import { completionScript, SHELLS } from './completion.js';
import { declareControl } from './declare/control.js';
import { declareDoctor } from './declare/doctor.js';
import { declareLab } from './declare/lab.js';
import { declareRun } from './declare/run.js';
import { declareStatus } from './declare/status.js';
import { declareTune } from './declare/tune.js';
import { examplesOf } from './examples.js';
import { groupedHelp } from './help.js';

const EXIT_STATUS = `
Exit status: 0 all succeeded, 1 some failed, 2 wrong usage (nothing was sent), 3 stopped, 130 interrupted.`;

/** Commander suggests only flags that are spelt alike, and only among those of the one command. */
function flagAdvice(program: Command, error: string): string {
  const flag = /^error: unknown option '(--[\w-]+)/.exec(error)?.[1];
  if (flag === undefined) return '';
  if (flag === '--base-url' || flag === '--api-key')
    return 'Set OPENAI_BASE_URL and OPENAI_API_KEY in the environment, or describe the server under `providers` in the config.\n';
  const owners = program.commands.filter(({ options }) => options.some(({ long }) => long === flag));
  return owners.length > 0
    ? `${flag} is a flag of: ${owners.map((each) => `millrace ${each.name()}`).join(', ')}.\n`
    : '';
}

export function buildProgram(): Command {
  const { version } = createRequire(import.meta.url)('../../package.json') as { version: string };
  const program: Command = new Command('millrace')
    .description('Runs files of tasks through language models: durably, within the quota, on the cheapest route.')
    .version(version)
    .addHelpText('after', `${examplesOf('millrace')}\n${EXIT_STATUS}`)
    .configureHelp(groupedHelp)
    .configureOutput({ outputError: (error, write) => write(error + flagAdvice(program, error)) })
    .exitOverride();
  for (const declare of [declareRun, declareTune, declareLab, declareStatus, declareDoctor, declareControl])
    declare(program);
  program
    .command('completion')
    .description('print a script for tab completion in bash, zsh or fish')
    .addArgument(new Argument('<shell>').choices(SHELLS))
    .action((shell) => void process.stdout.write(completionScript(program, shell)));
  for (const command of program.commands) command.addHelpText('after', examplesOf(command.name()));
  return program.helpCommand('help [command]', "show a command's flags and examples");
}
