// A call to a model with `api: embeddings` is an ordinary model step. Each user message is one text, and the reply's
// content has a line for each: its vector, as util/vector.ts writes it.
import type { ModelRequest, Run } from '../core/run.js';

export const embedRequest = (model: string, texts: string[]): ModelRequest => ({
  model,
  messages: texts.map((content) => ({ role: 'user', content })),
  maxOutputTokens: 0,
});

/** `model` must be among the job's, and the text must not be blank. Gives the model that answered, and its vector. */
export async function embed(
  run: Run,
  step: string,
  model: string,
  text: string,
): Promise<{ model: string; vector: string }> {
  const reply = await run.model(step, embedRequest(model, [text]));
  return { model: reply.model, vector: reply.message.content ?? '' };
}
