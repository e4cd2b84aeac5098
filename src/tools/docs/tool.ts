import { resolve } from 'node:path';
import { messageOf } from '../../core/errors.js';
import type { DocsToolSettings } from '../../core/settings.js';
import type { Tool } from '../../core/tool.js';
import { knowledgeBaseId, NO_MATCH } from '../../job/retrievers.js';
import { basicsOf, cannotLoad, describedAs, type Surroundings, schemaOf } from '../kind.js';
import { grep, list, read, under } from './browse.js';
import { EXTENSIONS, type Pages, readPages } from './pages.js';
import { type Passage, passagesOf } from './passages.js';
import { byNearness, fused, indexPassages } from './search.js';

const USAGE =
  'Searches a folder of documents: give a query alone for the best passages. ' +
  'With action, grep finds the lines that hold the query as plain text (a|b for either), ' +
  'read gives the page at path, and list names the pages.';

const PARAMETERS = schemaOf(
  {
    query: { type: 'string', description: 'What to look for.' },
    action: { type: 'string', enum: ['search', 'grep', 'read', 'list'], description: 'By default, search.' },
    path: { type: 'string', description: 'The page to read, or a page or folder to keep to.' },
    line: { type: 'integer', minimum: 1, description: 'Where to start reading.' },
  },
  [],
);

type Arguments = { query?: string; action?: string; path?: string; line?: number };

export async function loadDocsTool(settings: DocsToolSettings, { directory }: Surroundings): Promise<Tool> {
  const pages = await open(settings, resolve(directory, settings.folder));
  const passages = [...pages].flatMap(([path, lines]) => passagesOf(path, lines));
  const byWords = indexPassages(passages);

  const rankedBy =
    (nearness?: number[]): Tool['execute'] =>
    (args: Arguments, _context, whole) => {
      const { query, path: given = '', line = 1 } = args;
      const action = actionOf(args);
      const room = whole ? Infinity : settings.maxResultChars;
      // A model may pass a citation as it stands, heading and all.
      const path = pages.has(given) ? given : given.replace(/#.*|^\.?\/|^\.$|\/$/gs, '');
      if (action === 'read') return read(pages, path, line, room);
      const scope = under(pages, path);
      if (action === 'list') return list(scope, room);
      if (query === undefined) throw new Error(`Give a query to ${action} for.`);
      if (action === 'grep') return grep(scope, query, room);
      const rankings = [byWords(query), ...(nearness ? [byNearness(passages, nearness)] : [])];
      const found = fused(rankings.map((ranking) => ranking.filter((passage) => scope.has(passage.path))));
      return present(found.slice(0, settings.maxPassages), room);
    };

  const { embeddings } = settings;
  const meaning: Tool['meaning'] =
    embeddings === undefined
      ? undefined
      : {
          id: knowledgeBaseId(settings),
          passages: passages.map((passage) => ({ source: sourceOf(passage), text: textToEmbed(passage) })),
          queryOf: (args: Arguments) => (actionOf(args) === 'search' ? args.query?.trim() : undefined),
          rankedBy,
        };
  return {
    ...basicsOf(settings),
    description: describedAs(settings, USAGE),
    parameters: PARAMETERS,
    retrieves: true,
    execute: rankedBy(),
    ...(meaning && { embeddings, meaning }),
  };
}

const actionOf = ({ action, path, query }: Arguments): string => action ?? (path && !query ? 'read' : 'search');

const sourceOf = ({ path, heading }: Passage): string => `${path}#${heading}`;

/** Without its path, so that a page that moves keeps its vectors. */
function textToEmbed({ path, title, heading, text }: Passage): string {
  return [...new Set([title, heading].filter((name) => name !== path)), text].join('\n');
}

async function open(settings: DocsToolSettings, folder: string): Promise<Pages> {
  const pages = await readPages(folder).catch((error: unknown) => {
    throw cannotLoad(settings, `cannot read ${folder} (${messageOf(error)}). A path starts at the config's folder.`);
  });
  if (pages.size === 0)
    throw cannotLoad(settings, `${folder} has no pages. Add files ending in ${EXTENSIONS.join(', ')}.`);
  return pages;
}

/** Whole passages, as many as fit. */
function present(passages: Passage[], room: number): string {
  const [first, ...rest] = passages.map((passage) => `[source: ${sourceOf(passage)}]\n${passage.text}`);
  if (first === undefined) return NO_MATCH;
  return rest.reduce((shown, next) => (shown.length + next.length + 2 > room ? shown : `${shown}\n\n${next}`), first);
}
