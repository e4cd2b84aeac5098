import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { completionScript } from '../../src/cli/completion.js';
import { buildProgram } from '../../src/cli/program.js';

const program = buildProgram();
const helpOf = (name: string) => program.commands.find((command) => command.name() === name).helpInformation();
const under = (heading: string, help: string): string[] =>
  help
    .split('\n\n')
    .find((part) => part.startsWith(heading))
    .match(/(?<=^ {2})[\w-]+/gm);

test('help is grouped by what people want to do, and shows each command and flag once', () => {
  const help = program.helpInformation();
  expect(under('Run a file:', help)).toEqual(['run', 'status', 'results']);
  expect(help.match(/^Options:/gm)).toHaveLength(1);
  expect(under('Options:', helpOf('run'))).toEqual(['--out', '--job']);
  expect(under('Try it first:', helpOf('run'))).toEqual(['--simulate', '--limit']);
  for (const command of program.commands) {
    expect(help.split(`\n  ${command.name()} `)).toHaveLength(2);
    for (const { flags } of command.options) expect(command.helpInformation().split(`\n  ${flags} `)).toHaveLength(2);
  }
});

test.each([
  ['re', ['reject', 'resolve', 'results', 'resume', 'retry']],
  ['run in.csv --ba', ['--batch', '--batch-api']],
  ['status --ba', []],
  ['results march --only f', ['failed']],
  ['completion ', ['bash', 'fish', 'zsh']],
  ['help tu', ['tune']],
  // With no offer, bash completes a file's name.
  ['run ', []],
  ['run --simulate ', []],
])("bash completes 'millrace %s'", (line, offered) => {
  const script = `${completionScript(program, 'bash')}
    COMP_WORDS=(millrace "$@"); COMP_CWORD=$#
    _millrace millrace "\${COMP_WORDS[$#]}" "\${COMP_WORDS[$#-1]}"; echo "\${COMPREPLY[@]}"`;
  const printed = execFileSync('bash', ['-c', script, 'bash', ...line.split(' ')], { encoding: 'utf8' });
  expect(printed.split(/\s/).filter(Boolean).sort()).toEqual(offered);
});
