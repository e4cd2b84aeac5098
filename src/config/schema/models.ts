import * as z from 'zod';
import { STRUCTURED_OUTPUTS } from '../../core/dialect.js';
import { REASONING_EFFORTS } from '../../core/job.js';
import { amount, count, type Names, reference, section, text } from './parts.js';
import { bodyFields } from './providers.js';

const usdForAMillion = z.number().nonnegative();
const rates = {
  input: usdForAMillion,
  cachedInput: usdForAMillion.optional(),
  cacheWrite: usdForAMillion.optional(),
  cacheWrite1h: usdForAMillion.optional(),
  output: usdForAMillion,
};
const tiers = z
  .array(section({ above: count, ...rates }))
  .transform((list) => list.toSorted((a, b) => a.above - b.above));
const price = section({ ...rates, tiers: tiers.optional() });
const modelName = z.string().refine((name) => name !== 'auto', "'auto' stands for the router. Choose another name.");

export function modelsSchema(names: Names) {
  return z.record(
    modelName,
    section({
      provider: reference('provider', names.providers).optional(),
      model: text,
      price: price.optional(),
      api: z.enum(['chat', 'responses', 'messages', 'embeddings']).optional(),
      dimensions: count.optional(),
      serviceTier: text.optional(),
      promptCache: z.boolean().optional(),
      reasoningEffort: z.enum(REASONING_EFFORTS).optional(),
      structuredOutput: z.enum(STRUCTURED_OUTPUTS).optional(),
      body: bodyFields.optional(),
      fallback: reference('model', names.models).optional(),
      toolCalls: z.boolean().optional(),
      vision: z.boolean().optional(),
      contextTokens: count.optional(),
      rpm: amount.optional(),
      tpm: amount.optional(),
      concurrency: count.optional(),
      pool: text.optional(),
      batchQueueTokens: count.optional(),
    }),
  );
}
