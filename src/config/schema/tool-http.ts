import * as z from 'zod';
import { messageOf } from '../../core/errors.js';
import type { JsonObject } from '../../core/json.js';
import { compileTemplate } from '../../template/template.js';
import { isJsonObject } from '../../util/json.js';
import { suggest } from '../../util/suggest.js';
import { complainOfAddress, section, text } from './parts.js';
import { acting, common, headers, parameters } from './tool-parts.js';

export const httpTool = section({
  type: z.literal('http'),
  description: text,
  method: z.enum(['GET', 'POST', 'PUT', 'PATCH', 'DELETE']).default('GET'),
  url: text,
  parameters,
  headers: headers.optional(),
  body: z.enum(['json', 'form']).optional(),
  select: z.array(text).min(1).optional(),
  ...acting,
  ...common,
}).superRefine((tool, context) => {
  if (!isJsonObject(tool.parameters)) return;
  for (const message of complaintsOfUrl(tool.url, tool.parameters)) {
    context.addIssue({ code: 'custom', path: ['url'], message });
  }
});

function complaintsOfUrl(url: string, { properties }: JsonObject): string[] {
  const [fixed = ''] = url.split(/\{[{%]/);
  if (fixed !== url && !/^[^/]*\/\/[^/?#]+[/?#]/.test(fixed)) {
    return ['the host must be written out and end in a /, so that a model cannot choose where the request goes.'];
  }
  const addressComplaint = complainOfAddress(fixed);
  if (addressComplaint) return [addressComplaint];

  const known = isJsonObject(properties) ? Object.keys(properties) : [];
  try {
    return compileTemplate(url, { escape: encodeURIComponent })
      .variables.filter((name) => !known.some((key) => key === name || key.startsWith(`${name}.`)))
      .map((name) => `'${name}' is not one of the tool's parameters. ${suggest(name, known)}`);
  } catch (error) {
    return [`invalid template: ${messageOf(error)}`];
  }
}
