// What rows' calls come to when they are packed.
import type { Job } from '../../core/job.js';
import { modelNamed } from '../../job/models.js';
import { mostRowsOf } from '../../job/pack.js';
import { bytesOf, fits, limitsWithin } from '../../packing/limits.js';
import { drawIds, packRequest } from '../../packing/request.js';
import type { Calls } from './calls.js';
import { BYTES_PER_TOKEN, type End, type Range, tokensIn } from './tokens.js';

/** A random id and the punctuation around it take more tokens than prose of their length, as may escapes. */
const ITEM_TOKENS: Range = { low: 0, high: 4 };

/** Full packs of rows of the mean size. `tpm` is the model's token limit. */
export function packed(job: Job, total: Calls, end: End, tpm = Infinity): Calls {
  const { calls: rows, shared, outputCap } = total;
  const model = modelNamed(job, total.model);
  const most = mostRowsOf(job, model);
  if (most === 1 || !shared?.isPackable) return total;

  const embeds = model.api === 'embeddings';
  const like = { model: model.name, messages: [], maxOutputTokens: outputCap };
  const [id = ''] = drawIds(1);
  const { messages, format } = packRequest(job, model, like, []);
  const addedBytes = embeds
    ? 0
    : messages.map(({ content }) => content).join('').length + JSON.stringify(format).length;
  const limits = limitsWithin(model, like, most, { tpm, shared: shared.fixedBytes + addedBytes, alone: outputCap });

  const ownTokens = total.inputTokens / rows - shared.fixedTokens;
  const rowBytes = ownTokens * BYTES_PER_TOKEN[end] + bytesOf('');
  let size = Math.min(limits.rows, Math.ceil(rows));
  while (size > 1 && !fits(limits, size, size * rowBytes)) size--;
  if (size <= 1) return total;

  const calls = Math.ceil(rows / size);
  const around = (member: string): number =>
    embeds ? 0 : tokensIn(JSON.stringify({ id, [member]: '' }).length, end) + ITEM_TOKENS[end];
  return {
    ...total,
    calls,
    inputTokens: calls * (shared.fixedTokens + tokensIn(addedBytes, end)) + rows * (ownTokens + around('prompt')),
    outputTokens: total.outputTokens + rows * around('output'),
    outputCap: limits.capEach && limits.capEach * size,
    // Each item repeats the prompt's opening, where no cache can read it.
    shared: { ...shared, cacheableBytes: shared.fixedBytes + addedBytes },
  };
}
