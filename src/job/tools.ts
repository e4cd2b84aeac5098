import type { Settings, ToolLimit, ToolPolicy } from '../core/settings.js';

const MOST_NAME_CHARS = 64;

/** A result is kept in the task's journal, and a worker holds hundreds of those. */
const MOST_WHOLE_CHARS = 2_000_000;

/** How long a result may be, for a model or whole. */
export const mostCharsOf = ({ maxResultChars }: Pick<ToolPolicy, 'maxResultChars'>, whole = false): number =>
  Math.max(maxResultChars, whole ? MOST_WHOLE_CHARS : 0);

/** Whether the text ends with the note of a tool's result that was shortened for a model. */
export const isShortened = (text: string): boolean =>
  /\n\[(Cut: only the first \d+ characters|Only the first \d+ rows) are shown\.[^\n]*\]$/.test(text.slice(-200));

/** What a model calls a tool of an MCP server, within what providers allow in a name. */
export const mcpToolName = (entry: string, tool: string): string =>
  `${entry}_${tool}`.replace(/[^\w-]/g, '_').slice(0, MOST_NAME_CHARS);

/** The config's tools as models call them, with no server asked. */
export const toolsIn = ({ tools }: Settings): { name: string; limit?: ToolLimit }[] =>
  Object.values(tools).flatMap((tool) =>
    tool.type === 'mcp'
      ? Object.entries(tool.tools).map(([name, own]) => ({
          name: mcpToolName(tool.name, name),
          limit: own.limit ?? tool.limit,
        }))
      : { name: tool.name, limit: tool.limit },
  );

export const toolNamesIn = (settings: Settings): string[] => toolsIn(settings).map(({ name }) => name);
