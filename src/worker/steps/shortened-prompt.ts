// Some servers cut a prompt down to their context and answer as if they had read it. Only their count of its tokens
// shows that, so the count is held against the fewest tokens that any tokenizer could make of the text.
import type { Job } from '../../core/job.js';
import type { Message, ModelRequest } from '../../core/run.js';
import { isModelStage } from '../../job/stages.js';
import type { Reply } from '../../records/journal.js';
import { memoize } from '../../util/memoize.js';

/** No context is smaller. A lower count is a stand-in's, or what was left to do beside the server's cache. */
const SMALLEST_COUNT = 500;
/** Ollama cuts to the size of the context (ollama #10368), or to half of it and two or three more (#17427). */
const CUT_SLACK = 4;
/** A count under this share of the fewest tokens is a cut: at a size that servers cut to, and at any other. */
const SHARE = { atCut: 0.9, elsewhere: 0.6 };
/** Some gateways count by length alone. */
const BYTES_PER_TOKEN = 4;
/** English prose reaches five bytes a token. */
const MOST_BYTES_PER_TOKEN = 5;

const UNSPACED = String.raw`\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Thai}`;
const LETTER = String.raw`(?:(?![${UNSPACED}])[\p{L}\p{M}])`;
/** Tokenizers split text at these borders before they merge anything. Scripts without spaces take three characters. */
const PIECE = new RegExp(
  String.raw`[^\p{L}\p{N}]?(?:[${UNSPACED}]{1,3}|${LETTER}{1,99})|\p{N}{1,3}| ?[^\s\p{L}\p{N}]{1,99}`,
  'gu',
);
const RUN = /(.)\1{2,999}/gsu;

function fewestTokens(text: string): number {
  let pieces = 0;
  for (const _ of text.replace(RUN, '$1').matchAll(PIECE)) pieces++;
  return Math.min(pieces, Buffer.byteLength(text) / MOST_BYTES_PER_TOKEN);
}

export const fewestIn = (messages: Message[]): number =>
  messages.reduce((sum, { content }) => sum + fewestTokens(content ?? ''), 0);

const fewestInTemplate = memoize(({ prompt = '', stages = [] }: Job) =>
  Math.max(...[prompt, ...stages.filter(isModelStage).map((stage) => stage.prompt)].map(fewestTokens)),
);

/** The task's error, if the reply is to less than what was sent. */
export function shortenedPrompt(
  job: Job,
  { messages }: ModelRequest,
  { usage, reply }: Pick<Reply, 'usage' | 'reply'>,
): string | undefined {
  const counted = usage.inputTokens;
  if (usage.estimated || counted < SMALLEST_COUNT) return undefined;
  // Its cached tokens were counted beside the others, so the whole is not known.
  if (usage.cachedTokens >= counted) return undefined;
  const model = job.models[reply.model];
  const context = model?.contextTokens ?? Infinity;
  const sizes = [2 ** Math.round(Math.log2(counted)), context, context / 2];
  const isAtCut = sizes.some((size) => Math.abs(counted - size) <= CUT_SLACK);
  // Chat templates leave out parts of a model's own turns, and not every server counts tools and schemas.
  const sent = messages.filter(({ role }) => role !== 'assistant');
  const bytes = sent.reduce((sum, { content }) => sum + Buffer.byteLength(content ?? ''), 0);
  const share = isAtCut || (counted <= context && bytes / BYTES_PER_TOKEN > context) ? SHARE.atCut : SHARE.elsewhere;
  if (counted >= (bytes / BYTES_PER_TOKEN) * share) return undefined;

  const fewest = fewestIn(sent);
  // A server may count only what its cache lacked, so without another sign, only the text that is new is held against it.
  const latest = messages.slice(messages.findLastIndex(({ role }) => role === 'assistant' || role === 'system') + 1);
  const isCut =
    isAtCut || (counted <= context && fewest > context)
      ? counted < fewest * SHARE.atCut
      : counted < (fewestIn(latest) - fewestInTemplate(job)) * SHARE.elsewhere;
  if (!isCut) return undefined;
  const [least, read] = [Math.round(fewest), counted].map((tokens) => tokens.toLocaleString('en-US'));
  return `The server shortened the prompt for model '${reply.model}': it counted ${read} tokens of at least ${least}, so its answer was dropped. Give the server a larger context (for Ollama, OLLAMA_CONTEXT_LENGTH), shorten the input, cut it into parts with \`split\` on a stage, or use another model.`;
}
