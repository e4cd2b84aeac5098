import { randomUUID } from 'node:crypto';
import { isJsonObject, type Json, type JsonObject } from '../../core/json.js';
import type { AssistantMessage, ModelReply, ToolCallRequest } from '../../core/run.js';

/** Undefined if the choice holds no message that could be used or sent back. */
export function readChoice(choice: Json | undefined): Omit<ModelReply, 'model'> | undefined {
  if (!isJsonObject(choice)) return undefined;
  // Azure can leave the message out when its filter stopped the answer.
  const raw = choice.message ?? (choice.finish_reason === 'content_filter' ? {} : undefined);
  const message = isJsonObject(raw) ? readMessage(raw) : undefined;
  return message && { message, finish: finishOf(choice.finish_reason, message) };
}

/** Unknown fields stay: Gemini wants its thought signatures back, and DeepSeek its `reasoning_content`. */
function readMessage(raw: JsonObject): AssistantMessage | undefined {
  const { role: _, content, refusal, tool_calls: calls, ...unknownFields } = raw;
  const message: AssistantMessage = { role: 'assistant', content: textOf(content) };
  for (const [name, value] of Object.entries(unknownFields)) {
    if (!isClutter(value)) Object.assign(message, { [name]: value });
  }
  if (typeof refusal === 'string' && refusal) message.refusal = refusal;
  if (!isClutter(calls)) {
    const toolCalls = readToolCalls(calls);
    if (!toolCalls) return undefined;
    message.tool_calls = toolCalls;
  }
  return message;
}

function isClutter(value: Json | undefined): boolean {
  return value === undefined || value === null || (Array.isArray(value) && value.length === 0);
}

/** Some servers answer with a list of parts, of which only the text is the answer. */
function textOf(content: Json | undefined): string | null {
  if (typeof content === 'string') return content;
  if (isJsonObject(content)) return JSON.stringify(content);
  if (!Array.isArray(content)) return null;
  return content.map((part) => (isJsonObject(part) && typeof part.text === 'string' ? part.text : '')).join('');
}

function readToolCalls(calls: Json | undefined): ToolCallRequest[] | undefined {
  if (!Array.isArray(calls)) return undefined;
  const read: ToolCallRequest[] = [];
  for (const call of calls) {
    if (!isJsonObject(call) || !isJsonObject(call.function) || typeof call.function.name !== 'string') return undefined;
    const { name, arguments: written } = call.function;
    // Each result is matched to its call by id, so one that is missing or repeated has to be replaced.
    const givenId = typeof call.id === 'string' && !read.some(({ id }) => id === call.id) ? call.id : '';
    read.push({
      ...call,
      id: givenId || `call_${randomUUID().slice(0, 8)}`,
      type: 'function',
      function: {
        ...call.function,
        name,
        arguments: typeof written === 'string' ? written : JSON.stringify(written ?? {}),
      },
    });
  }
  return read;
}

/** The message decides between `stop` and `tool_calls`, since servers report either for both. */
function finishOf(reason: Json | undefined, message: AssistantMessage): ModelReply['finish'] {
  if (message.refusal || reason === 'refusal') return 'refused';
  if (reason === 'content_filter') return 'filtered';
  if (reason === 'length') return 'length';
  return message.tool_calls ? 'tool_calls' : 'stop';
}
