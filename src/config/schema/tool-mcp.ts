import * as z from 'zod';
import { chosen } from './chosen.js';
import { check, complainOfAddress, count, seconds, section, text } from './parts.js';
import { acting, common, headers, variables } from './tool-parts.js';
import { rules } from './tool-rules.js';

const ownSettings = section({
  description: text.optional(),
  timeoutSeconds: seconds.optional(),
  maxResultChars: count.optional(),
  ...acting,
  ...rules,
});

const listed = z
  .array(text)
  .min(1)
  .transform(
    (names): Record<string, z.output<typeof ownSettings>> => Object.fromEntries(names.map((name) => [name, {}])),
  );
const detailed = z
  .record(
    text,
    ownSettings.nullable().transform((own) => own ?? {}),
  )
  .refine((tools) => Object.keys(tools).length > 0, { error: 'must not be empty.' });

export const mcpTool = section({
  type: z.literal('mcp'),
  command: text.optional(),
  args: z.array(z.string()).optional(),
  env: variables.optional(),
  url: text.superRefine(check(complainOfAddress)).optional(),
  headers: headers.optional(),
  tools: chosen([listed, detailed], (value) =>
    value && typeof value === 'object' && !Array.isArray(value) ? detailed : listed,
  ),
  ...common,
}).superRefine(
  check((tool) => {
    if (!tool.command === !tool.url) return 'expected either command, to start a server, or url, to reach one.';
    if (tool.url && (tool.args || tool.env)) return 'args and env go with command, not with url.';
    return tool.command && tool.headers ? 'headers go with url, not with command.' : undefined;
  }),
);
