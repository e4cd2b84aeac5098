import * as z from 'zod';
import { isJsonObject } from '../../util/json.js';
import { chosen } from './chosen.js';
import { count, host, section, text } from './parts.js';
import { httpTool } from './tool-http.js';
import { mcpTool } from './tool-mcp.js';
import { acting, common, parameters, variable } from './tool-parts.js';

const toolName = z
  .string()
  .regex(/^[\w-]{1,64}$/, 'providers accept only tool names of 1 to 64 letters (a to z), digits, _ and -.');

const addresses = z.union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()], {
  error: 'an IP address, or a range such as 10.1.0.0/16',
});

const builtIn = { description: text.optional(), ...common };

const KINDS = {
  http: httpTool,
  mcp: mcpTool,
  module: section({
    type: z.literal('module'),
    description: text,
    path: text,
    export: text.optional(),
    parameters,
    ...acting,
    ...common,
  }),
  docs: section({
    type: z.literal('docs'),
    folder: text,
    maxPassages: count.default(5),
    embeddings: text.optional(),
    ...builtIn,
  }),
  calculate: section({ type: z.literal('calculate'), ...builtIn }),
  fetch: section({
    type: z.literal('fetch'),
    hosts: z.array(host).min(1),
    privateAddresses: z.array(addresses).default([]),
    ...builtIn,
  }),
  sql: section({
    type: z.literal('sql'),
    file: text.optional(),
    urlEnv: variable.optional(),
    maxRows: count.default(100),
    ...builtIn,
  }).refine(({ file, urlEnv }) => !file !== !urlEnv, {
    error: 'expected either file, for SQLite, or urlEnv, for PostgreSQL.',
  }),
};

type Kind = (typeof KINDS)[keyof typeof KINDS];

function kindOf(tool: unknown): Kind {
  const kind = Object.entries(KINDS).find(([type]) => isJsonObject(tool) && tool.type === type);
  // The stand-in always fails, with a message about `type` alone.
  return kind?.[1] ?? (z.object({ type: z.enum(Object.keys(KINDS)) }) as unknown as Kind);
}

export const toolsSchema = z.record(toolName, chosen(Object.values(KINDS), kindOf));
