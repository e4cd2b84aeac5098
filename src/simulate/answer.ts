import type { JsonSchema } from '../core/job.js';
import type { Json, JsonObject } from '../core/json.js';
import { membersOf, parseJson, reroot } from '../schema/index.js';
import { listOf } from '../schema/walk.js';
import { valueAt } from '../util/json.js';
import { citedAnswer, queries, textTurn, toolsDescribedIn } from './pipelines.js';
import { Prompt } from './prompt.js';
import { formatOf } from './request.js';
import { sample } from './sample.js';
import { fittingToolCall } from './tool-call.js';
import type { Answer, ChatBody, SimulatedCall } from './types.js';

const MEDIUM_LENGTH = 600;
const COMPLEX_LENGTH = 1200;
const PACKED_FORMATS = [
  { name: 'route', fields: ['complexity', 'approach'] },
  { name: 'review', fields: ['problems', 'approved'] },
  { name: 'queries', fields: ['queries'] },
  { name: 'cited_answer', fields: ['found', 'citations', 'answer'] },
];

/** What the simulated model says when no script decides. */
export function answerTo(call: SimulatedCall): Answer {
  const { body, format } = call;
  const prompt = Prompt.of(call);
  const schema = formatOf(body)?.schema;
  if (schema && format === 'pack') return { content: pack(schema, call) };
  if (schema && format === 'route') return { content: route(schema, prompt) };
  if (schema && format === 'plan') return { content: plan(schema, prompt, body) };
  if (schema && format === 'queries') return { content: queries(prompt) };
  if (schema && format === 'cited_answer') return { content: citedAnswer(schema, prompt) };
  if (schema && format === 'review') return { content: { problems: '', approved: true } };

  const text = `Simulated answer ${prompt.draw(10_000, 'text')}. No model was called.`;
  const turn = textTurn(body, prompt, text);
  if (turn) return { content: turn };
  const mayCallTool = body.tool_choice !== 'none' && !body.messages.some((message) => message.role === 'tool');
  const toolCall = mayCallTool ? fittingToolCall(offeredIn(body), prompt) : undefined;
  if (toolCall) return { toolCalls: [toolCall] };
  if (schema) return { content: JSON.stringify(sample(schema, prompt)) };
  return { content: body.response_format?.type === 'json_object' ? { answer: text } : text };
}

/** Each item gets what it would get by itself. Their format has no name here, so it is known by its fields. */
function pack(schema: JsonSchema, call: SimulatedCall): JsonObject {
  const { body } = call;
  const own = reroot(schema, (root) => membersOf(valueAt(root, 'properties.items.items.properties.output')));
  const fields = Object.keys(membersOf(own.properties));
  const name = PACKED_FORMATS.find((known) => known.fields.every((field) => fields.includes(field)))?.name ?? 'output';
  const isText = own.type === 'string' && Object.keys(own).length === 1;
  const response_format = isText ? undefined : { type: 'json_schema' as const, json_schema: { name, schema: own } };
  const items = listOf(membersOf(parseJson(Prompt.of(call).text)).items).map(membersOf);
  return {
    items: items.map(({ id = null, prompt }) => {
      const messages = [{ role: 'user' as const, content: String(prompt) }];
      const { content = null } = answerTo({ ...call, format: name, body: { ...body, messages, response_format } });
      return { id, output: typeof content === 'string' && !isText ? (parseJson(content) ?? null) : content };
    }),
  };
}

function route(schema: JsonSchema, prompt: Prompt): JsonObject {
  const { text } = prompt;
  const questions = text.match(/[?？]+(?!\w)/g)?.length ?? 0;
  const isComplex = questions > 1 || text.length > COMPLEX_LENGTH;
  const complexity = isComplex ? 'complex' : text.length > MEDIUM_LENGTH ? 'medium' : 'simple';
  // A long number is most likely an order or an account, which has to be looked up.
  const approach = isComplex ? 'structured' : /\d{3}/.test(text) ? 'explore' : 'answer';
  return overlay(sample(schema, prompt), { complexity, approach, question: approach === 'answer' && questions > 0 });
}

/** Two steps, the second depending on the first. The first uses a tool if there is any. A replan finds no other way. */
function plan(schema: JsonSchema, prompt: Prompt, body: ChatBody): JsonObject {
  if (prompt.text.includes('\n\nResults so far:\n')) return { steps: [] };
  const toolCall = fittingToolCall([...offeredIn(body), ...toolsDescribedIn(body)], prompt);
  const gather = {
    id: 'gather',
    task: 'Simulated step: gather the facts.',
    dependsOn: [],
    tool: toolCall?.name ?? null,
    arguments: toolCall ? JSON.stringify(toolCall.arguments) : null,
  };
  const weigh = {
    id: 'weigh',
    task: 'Simulated step: weigh them.',
    dependsOn: ['gather'],
    tool: null,
    arguments: null,
  };
  const sampled = membersOf(sample(schema, prompt));
  const template = Array.isArray(sampled.steps) ? sampled.steps[0] : undefined;
  return { ...sampled, steps: [overlay(template, gather), overlay(template, weigh)] };
}

const offeredIn = ({ tools = [] }: ChatBody) => tools.map((tool) => tool.function);

/** The sampled value, with those of its fields replaced for which there is a better one. */
function overlay(sampled: Json | undefined, better: JsonObject): JsonObject {
  const fields = Object.entries(membersOf(sampled));
  if (fields.length === 0) return better;
  return Object.fromEntries(fields.map(([name, value]) => [name, better[name] === undefined ? value : better[name]]));
}
