import type { McpToolSettings, ToolSettings } from '../core/settings.js';
import type { Tool } from '../core/tool.js';
import type { Surroundings } from './kind.js';
import { withPolicy } from './policy.js';

/** The tools of one entry of the config. A kind's libraries are imported only here, when it is needed. */
export async function loadEntry(settings: ToolSettings, surroundings: Surroundings): Promise<Tool[]> {
  if (settings.type === 'mcp') return (await import('./mcp/tools.js')).loadMcpTools(settings, surroundings);
  return [withPolicy(await loadTool(settings, surroundings), settings)];
}

async function loadTool(settings: Exclude<ToolSettings, McpToolSettings>, surroundings: Surroundings): Promise<Tool> {
  switch (settings.type) {
    case 'http':
      return (await import('./http/tool.js')).createHttpTool(settings, surroundings.env);
    case 'module':
      return (await import('./module.js')).loadModuleTool(settings, surroundings);
    case 'docs':
      return (await import('./docs/tool.js')).loadDocsTool(settings, surroundings);
    case 'calculate':
      return (await import('./calculate.js')).createCalculateTool(settings);
    case 'fetch':
      return (await import('./fetch/tool.js')).createFetchTool(settings);
    case 'sql':
      return (await import('./sql/tool.js')).loadSqlTool(settings, surroundings);
  }
}
