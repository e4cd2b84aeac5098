// Help is grouped by what people want to do, whichever module declares a command or a flag.
import { type Command, Help, type HelpConfiguration, Option } from 'commander';

type Groups = Record<string, string>;

const COMMANDS: Groups = {
  'Get started:': 'init doctor completion help',
  'Run a file:': 'run status results',
  'Run a service or a fleet:': 'serve worker submit',
  'Check cost and quality:': 'estimate compare tune diff costs',
  'Find out what happened:': 'find inspect webhooks',
  'Decide on tool calls:': 'approvals approve reject resolve',
  'Retry, pause or cancel:': 'retry pause resume cancel',
  'Remove data:': 'erase clean',
};

/** A flag that no group names is the command's own, and comes first. */
const OWN = 'Options:';

const EVERYWHERE: Groups = {
  'Choose the config and the store:': 'config store redis namespace blobs simulate',
  'Script and monitor it:': 'json log-level metrics-port metrics-host help',
};
const READING: Groups = { 'Read the input:': 'key format include sheet header-row delimiter encoding' };
const NO_CONFIG: Groups = {
  'Run a prompt with no config:': 'prompt model schema attach system system-template provider api',
};
const SUBMITTING: Groups = {
  'Try it first:': 'simulate limit',
  'Limit or cut the cost:': 'budget batch-api deadline pack target save-router',
  ...NO_CONFIG,
  ...READING,
  'Name, pace or repeat the batch:': 'batch priority concurrency fresh again',
};

const FLAGS: Record<string, Groups> = {
  run: SUBMITTING,
  submit: SUBMITTING,
  estimate: { 'Measure with real calls:': 'sample budget batch again concurrency', ...NO_CONFIG, ...READING },
  compare: {
    'Choose what to compare:': 'models pipelines jobs pack',
    'Say what counts as right:': 'gold fields judge no-reference',
    'Limit the cost and the pace:': 'sample budget concurrency',
    ...NO_CONFIG,
    ...READING,
  },
  tune: READING,
};

/** Each item goes to the first group that names it. */
function grouped<T extends Command | Option>(items: T[], groups: Groups): Map<string, T[]> {
  const left = new Set(items);
  const named = Object.entries(groups).map(([heading, names]): [string, T[]] => [
    heading,
    names.split(' ').flatMap((name) => items.filter((item) => item.name() === name && left.delete(item))),
  ]);
  return new Map([[OWN, [...left]] as [string, T[]], ...named].filter(([, members]) => members.length > 0));
}

export const groupedHelp: HelpConfiguration = {
  formatHelp(command, helper) {
    const flags = command.parent ? { ...FLAGS[command.name()], ...EVERYWHERE } : {};
    helper.groupItems = (_, items) => grouped(items, items[0] instanceof Option ? flags : COMMANDS);
    return Help.prototype.formatHelp.call(helper, command, helper);
  },
  subcommandTerm: (command) => `${command.name()} ${command.usage().replace('[options]', '').trim()}`.trim(),
};
