// Scripts that hold every command and flag, so a key press starts no process. Other words complete as file names.
import type { Command } from 'commander';

export const SHELLS = ['bash', 'zsh', 'fish'] as const;

interface Flag {
  name: string;
  description: string;
  takesValue: boolean;
  choices: readonly string[];
}

interface Entry {
  name: string;
  description: string;
  flags: Flag[];
  /** For its first argument. */
  choices: readonly string[];
}

export function completionScript(program: Command, shell: (typeof SHELLS)[number]): string {
  const help = program.createHelp();
  const commands = help.visibleCommands(program);
  const entries = commands.map((command) => ({
    name: command.name(),
    description: command.description(),
    flags: help.visibleOptions(command).map(({ long = '', description, required, argChoices = [] }) => ({
      name: long,
      description,
      takesValue: required,
      choices: argChoices,
    })),
    choices:
      command.name() === 'help'
        ? commands.map((each) => each.name())
        : (command.registeredArguments[0]?.argChoices ?? []),
  }));
  return `${{ bash, zsh, fish }[shell](entries).join('\n')}\n`;
}

/** All three shells read this form. */
const quoted = (text: string): string => `'${text.replaceAll("'", `'"'"'`)}'`;

function bash(entries: Entry[]): string[] {
  const offer = (pattern: string, words: readonly string[]): string[] =>
    words.length > 0 ? [`    ${pattern}) words=${quoted(words.join(' '))} ;;`] : [];
  return [
    '_millrace() {',
    '  local words=',
    `  case "$COMP_CWORD \${COMP_WORDS[1]} $3 $2" in`,
    ...offer('1\\ *', [...entries.map(({ name }) => name), '--help', '--version']),
    ...entries.flatMap(({ name, flags, choices }) => [
      ...flags.flatMap((flag) => offer(`*" ${name} ${flag.name} "*`, flag.choices)),
      ...offer(
        `*" ${name} "*" -"*`,
        flags.map((flag) => flag.name),
      ),
      ...offer(`"2 ${name} "*`, choices),
    ]),
    '  esac',
    '  COMPREPLY=($(compgen -W "$words" -- "$2"))',
    '}',
    'complete -o default -F _millrace millrace',
  ];
}

function zsh(entries: Entry[]): string[] {
  const values = (choices: readonly string[]): string => (choices.length > 0 ? `(${choices.join(' ')})` : '_files');
  const spec = ({ name, description, takesValue, choices }: Flag): string =>
    `*${name}[${description.replace(/[[\]]/g, '\\$&')}]${takesValue ? `:value:${values(choices)}` : ''}`;
  return [
    '#compdef millrace',
    '_millrace() {',
    `  local -a millrace_commands=(${entries.map(({ name, description }) => quoted(`${name}:${description}`)).join(' ')})`,
    '  if (( CURRENT == 2 )); then _describe command millrace_commands; return; fi',
    '  shift words; (( CURRENT-- ))',
    '  case $words[1] in',
    ...entries.map(({ name, flags, choices }) => {
      const specs = [...flags.map(spec), `*:argument:${values(choices)}`];
      return `    ${name}) _arguments ${specs.map(quoted).join(' ')} ;;`;
    }),
    '  esac',
    '}',
    'compdef _millrace millrace',
  ];
}

function fish(entries: Entry[]): string[] {
  const only = (choices: readonly string[]): string => (choices.length > 0 ? ` -f -a '${choices.join(' ')}'` : '');
  return [
    'function __millrace_is; set -l words (commandline -opc); test "$words[2]" = "$argv"; end',
    ...entries.flatMap(({ name, description, flags, choices }) => {
      const within = `complete -c millrace -n '__millrace_is ${name}'`;
      return [
        `complete -c millrace -n __millrace_is -f -a ${name} -d ${quoted(description)}`,
        ...(choices.length > 0 ? [within + only(choices)] : []),
        ...flags.map(
          (flag) =>
            `${within} -l ${flag.name.slice(2)}${flag.takesValue ? ' -r' : ''}${only(flag.choices)} -d ${quoted(flag.description)}`,
        ),
      ];
    }),
  ];
}
