import type { Dialect } from '../../core/dialect.js';
import type { JsonSchema, Model, ToolDeclaration } from '../../core/job.js';
import { memoize } from '../../core/memoize.js';
import type { Message, ModelRequest } from '../../core/run.js';
import { strictSchema } from '../../core/schema.js';

export type Enforced =
  { type: 'json_object' } | { type: 'json_schema'; name: string; strict: boolean; schema: JsonSchema };

const schemaText = memoize((schema: JsonSchema) => JSON.stringify(schema));

/** JSON mode is refused unless the prompt has the word JSON. */
const instructionFor = (name: string, schema: JsonSchema): string =>
  `Write your final answer as one JSON object, with no other text.\nThe ${name} must fit this JSON Schema: ${schemaText(schema)}`;

/** Divides the asking for JSON between the server and the prompt. */
export function askForFormat(
  { messages, format, tools }: ModelRequest,
  model: Model,
  dialect: Dialect,
): { messages: Message[]; enforced?: Enforced } {
  if (!format) return { messages };
  const way =
    tools?.length && !dialect.formatWithTools ? 'prompt' : (model.structuredOutput ?? dialect.structuredOutput);
  const told = way === 'schema' ? messages : withInstruction(messages, instructionFor(format.name, format.schema));
  if (way === 'prompt') return { messages: told };
  if (way === 'json') return { messages: told, enforced: { type: 'json_object' } };
  const { schema, strict } = strictSchema(format.schema);
  return { messages: told, enforced: { type: 'json_schema', name: format.name, strict, schema } };
}

/** In the system message, since a prompt cache matches only what comes before the first difference. */
function withInstruction(messages: Message[], instruction: string): Message[] {
  const [first, ...rest] = messages;
  if (first?.role !== 'system') return [{ role: 'system', content: instruction }, ...messages];
  return [{ role: 'system', content: `${first.content}\n\n${instruction}` }, ...rest];
}

export function functionOf({ name, description, parameters }: ToolDeclaration, { strictTools }: Dialect) {
  if (!strictTools) return { name, description, parameters };
  const { schema, strict } = strictSchema(parameters);
  return { name, description, parameters: schema, strict };
}
