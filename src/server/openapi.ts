import { createRequire } from 'node:module';
import * as z from 'zod';
import type { Endpoint } from './endpoint.js';
import { failure } from './schemas.js';

const PARAMETER = /:(\w+)/g;

/** As input, so that an answer's schema allows the fields that later releases add. */
function schemaOf(schema: z.ZodType) {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
  return rest;
}

const content = (schema: z.ZodType, type = 'application/json') => ({ [type]: { schema: schemaOf(schema) } });

export function openApi(endpoints: Endpoint[]): object {
  const { version } = createRequire(import.meta.url)('../../package.json') as { version: string };
  const paths: Record<string, Record<string, object>> = {};
  for (const endpoint of endpoints) {
    const path = `/v1${endpoint.path.replace(PARAMETER, '{$1}')}`;
    paths[path] = { ...paths[path], [endpoint.method]: operation(endpoint) };
  }
  return {
    openapi: '3.1.0',
    info: { title: 'Millrace', version, description: 'Later releases may add statuses, codes and fields.' },
    security: [{ token: [] }],
    paths,
    components: {
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
      responses: { error: { description: 'Why it was refused.', content: content(z.object({ error: failure })) } },
    },
  };
}

function operation({ method, path, summary, audience, body, query, headers = {}, ...rest }: Endpoint): object {
  const text = { type: 'string' };
  const queried = Object.entries((query && schemaOf(query).properties) ?? {});
  return {
    operationId: `${method}${path.replace(/\/:?(\w)/g, (_, initial: string) => initial.toUpperCase())}`,
    summary,
    ...(audience === 'anyone' && { security: [] }),
    parameters: [
      ...[...path.matchAll(PARAMETER)].map(([, name]) => ({ name, in: 'path', required: true, schema: text })),
      ...queried.map(([name, schema]) => ({ name, in: 'query', schema })),
      ...Object.entries(headers).map(([name, description]) => ({ name, in: 'header', description, schema: text })),
    ],
    ...(body && { requestBody: { required: !body.safeParse({}).success, content: content(body) } }),
    responses: {
      [rest.status ?? 200]: { description: 'Done.', content: content(rest.answer, rest.mediaType) },
      default: { $ref: '#/components/responses/error' },
    },
  };
}
