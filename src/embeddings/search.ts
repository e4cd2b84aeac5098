// A search of a `docs` tool with `embeddings`. The tool holds no key and no ledger, so the vectors are got here, as
// model steps of the task that searches, and the tool is told how near each passage is.

import { TaskError } from '../core/errors.js';
import type { Model } from '../core/job.js';
import type { ToolResult } from '../core/run.js';
import type { SearchByMeaning } from '../core/tool.js';
import { modelNamed } from '../job/models.js';
import { embedRequest } from '../pipelines/embed.js';
import { SCOPE } from '../solve/step-names.js';
import { cut } from '../util/text.js';
import { decodeVector } from '../util/vector.js';
import type { TaskContext } from '../worker/context.js';
import type { Feature } from '../worker/feature.js';
import { Park } from '../worker/park.js';
import { settle, type ToolUse } from '../worker/steps/tool-call.js';
import { passageCalls } from './embed-passages.js';
import { PassageVectors } from './passage-vectors.js';

/** Its start says what a long query is about, and fits any model's context. */
const MOST_QUERY_CHARS = 1500;

export const meaning: Feature = {
  isUsedBy: ({ tools }) => tools.some(({ embeddings }) => embeddings !== undefined),

  wrap: (next) => ({
    call: passageCalls(next),

    async read(context, use) {
      const { job } = context;
      const search = use.tool.meaning;
      const model = job.tools.find(({ name }) => name === use.tool.name)?.embeddings;
      const query = search?.queryOf(use.call.arguments);
      if (!search || !model || !query) return next.read(context, use);
      try {
        const nearness = await nearnessTo(context, use, search, modelNamed(job, model), query);
        if (nearness instanceof Park) return nearness;
        return next.read(context, { ...use, tool: { ...use.tool, execute: search.rankedBy(nearness) } });
      } catch (error) {
        if (!(error instanceof TaskError)) throw error;
        // A search by words alone might pass for proof that the answer is not there.
        const result: ToolResult = { ok: false, text: context.steps.report(context, error.message) };
        return settle(context, use, result);
      }
    },
  }),
};

/** The query goes first: once it is answered, a passage that is refused is itself at fault. */
async function nearnessTo(
  context: TaskContext,
  { key }: ToolUse,
  search: SearchByMeaning,
  model: Model,
  query: string,
): Promise<number[] | Park> {
  const most = Math.min(MOST_QUERY_CHARS, 2 * (model.contextTokens ?? Infinity));
  // Redaction learns the value that the cut divides, and hides what is left of it before the ellipsis.
  const text = cut(context.steps.keep(context, query, most - 1), most);
  const reply = await context.steps.model(context, `${key.step}/${SCOPE.query}`, embedRequest(model.name, [text]));
  if (reply instanceof Park) return reply;
  const vector = decodeVector(reply.message.content ?? '');
  const passages = PassageVectors.of(context, search, model, vector.length);
  return (await passages.complete(context, model)) ?? passages.nearness(vector);
}
