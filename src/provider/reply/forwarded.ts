// What a provider answers to a client's own request.

import type { CallFailure } from '../../core/call.js';
import type { UsageFields } from '../../core/dialect.js';
import type { Json, JsonObject } from '../../core/json.js';
import type { Usage } from '../../core/money.js';
import type { ModelReply } from '../../core/run.js';
import { isJsonObject, membersOf } from '../../util/json.js';
import { readComplaint } from '../failure/complaint.js';
import { type Answered, refusal } from '../failure/explain.js';
import { type Callee, quotable } from '../failure/kinds.js';
import type { CallContext } from '../request/prepare.js';
import { translateReply } from '../translate/index.js';
import { readChoice } from './choice.js';
import { embeddingsUsage } from './embeddings.js';
import { readUsage } from './usage.js';

/** A job sends the same with every row, so these stop or repeat its calls. Here one client's fields can draw them. */
const CLIENTS_OWN = new Set([
  'unsupported_parameter',
  'model_not_found',
  'forbidden',
  'wrong_address',
  'bad_generation',
]);

export const forOneClient = (failure: CallFailure): CallFailure =>
  CLIENTS_OWN.has(failure.code) ? { ...failure, scope: 'task' } : failure;

export function forwardedRefusal(exchange: Answered, body: Json | undefined, callee: Callee): CallFailure {
  const failure = forOneClient(refusal(exchange, body, callee));
  const { status, text } = exchange;
  if (failure.scope !== 'task' || status < 400) return failure;
  const { message, type, param, code } = readComplaint(body, text);
  const said = (words: string): string | null => quotable(words, callee) || null;
  return {
    ...failure,
    provider: {
      status,
      message: said(message) ?? failure.message,
      type: said(type),
      param: said(param),
      code: said(code),
    },
  };
}

/** `completion` is `given` as Millrace reads a chat completion. Undefined if it is no answer at all. */
export function readForwarded(
  given: JsonObject,
  completion: JsonObject,
  { model, bytes }: CallContext,
  fields: UsageFields,
): { reply: Omit<ModelReply, 'model'>; usage: Usage } | undefined {
  const whole = (response: JsonObject) => ({ role: 'assistant' as const, content: JSON.stringify(response) });
  if (model.api === 'embeddings') {
    if (!Array.isArray(given.data) || given.data.length === 0) return undefined;
    return { reply: { message: whole(given), finish: 'stop' }, usage: embeddingsUsage(given, bytes, fields) };
  }
  const choices = Array.isArray(completion.choices) ? completion.choices : [];
  const [choice] = choices;
  const read = readChoice(choice);
  const response = model.api ? translateReply(given, model) : given;
  if (!response || (!read && !isJsonObject(membersOf(choice).message))) return undefined;
  const written = {
    role: 'assistant' as const,
    content: JSON.stringify(choices.map((each) => membersOf(each).message)),
  };
  return {
    reply: { message: whole(response), finish: read?.finish ?? 'stop' },
    usage: readUsage(completion, bytes, written, fields),
  };
}
