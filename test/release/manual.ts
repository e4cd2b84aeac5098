// The README and docs/, as the tests read them.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { ROOT } from '../support/scene.js';

const FENCE = /^ *```(\w*)\n([\s\S]*?)^ *```$/gm;
const pagesIn = (folder: string): string[] =>
  readdirSync(join(ROOT, folder))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `${folder}/${name}`);

export const GUIDES = pagesIn('docs/guides');
export const PAGES = ['README.md', 'CHANGELOG.md', ...pagesIn('docs'), ...GUIDES];
export const textOf = (page: string): string => readFileSync(join(ROOT, page), 'utf8');
export const proseOf = (page: string): string => textOf(page).replace(FENCE, '');

export function blocksOf(languages: string | string[], pages = PAGES) {
  return pages.flatMap((page) =>
    [...textOf(page).matchAll(FENCE)]
      .filter((match) => [languages].flat().includes(match[1]))
      .map(({ 1: language, 2: text, index, input }) => ({
        language,
        place: `${page}:${input.slice(0, index).split('\n').length}`,
        text,
      })),
  );
}

/** The arguments of each `millrace …` in shell text. */
export function commandsIn(text: string): string[][] {
  return [...text.replaceAll('\\\n', ' ').matchAll(/(?:^| )millrace (.+)/gm)].map(([, line]) => {
    const words = line.match(/"[^"]*"|'[^']*'|\S+/g);
    const end = words.findIndex((word) => /^[#&|<>]/.test(word));
    return words.slice(0, end < 0 ? undefined : end).map((word) => word.replace(/^(["'])(.*)\1$/, '$2'));
  });
}

const SECTIONS = ['providers', 'models', 'router', 'tools', 'jobs', 'budget', 'cacheDays', 'retentionDays'];
const MODELS = { cheap: { model: 'gpt-6-luna' }, strong: { model: 'gpt-6.1-sol' } };
const HTTP_TOOL = {
  type: 'http',
  description: 'The shop',
  method: 'POST',
  url: 'https://shop.example/orders',
  parameters: { type: 'object', properties: { order: { type: 'string' }, amount: { type: 'number' } } },
};
const TOOLS = { policies: { type: 'docs', folder: 'kb' }, lookup: HTTP_TOOL, refund: HTTP_TOOL };

/** A sample is some sections, some tools, or some keys of one tool, and may use the manual's usual names. */
export function wholeConfig(sample: string): object {
  const given = parse(sample);
  if (Object.keys(given).some((key) => SECTIONS.includes(key))) {
    const namesItsModels = given.providers || /model: gpt/.test(sample);
    return { ...(!namesItsModels && { models: MODELS }), ...given, tools: { ...TOOLS, ...given.tools } };
  }
  const areTools = Object.values<{ type?: string }>(given).every((value) => value.type);
  return { tools: areTools ? given : { refund: { ...HTTP_TOOL, ...given } } };
}
