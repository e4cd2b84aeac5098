// Marks what all of a job's rows share for the provider's prompt cache. A write costs more than plain input and a read
// far less, so only what will be sent again is marked.
import type { Job, Model } from '../../core/job.js';
import type { Json, JsonObject } from '../../core/json.js';
import { PIPELINES } from '../../core/pipelines.js';
import type { ModelRequest } from '../../core/run.js';
import type { ProviderSettings } from '../../core/settings.js';
import { isModelStage } from '../../job/stages.js';
import { fixedOpening } from '../../template/template.js';
import { digest, isJsonObject } from '../../util/json.js';
import { memoize } from '../../util/memoize.js';

const OPENAI_MARK = { prompt_cache_breakpoint: { mode: 'explicit' } };
const ANTHROPIC_MARK = { cache_control: { type: 'ephemeral' } };

/** `leastTokens` is the shortest prefix that any of the API's models caches. A mark on less is ignored, and free. */
const APIS = {
  chat: { turns: 'messages', text: 'text', mark: OPENAI_MARK, leastTokens: 1024 },
  responses: { turns: 'input', text: 'input_text', mark: OPENAI_MARK, leastTokens: 1024 },
  messages: { turns: 'messages', text: 'text', mark: ANTHROPIC_MARK, leastTokens: 512 },
};
/** On the low side, so that no part that is long enough is missed. */
const BYTES_PER_TOKEN = 3;
/** A label such as `Ticket:` is not worth cutting the message in two for. */
const SHORTEST_OPENING = 64;

/** From this length on, every model of the API caches a marked prefix. */
export const ALWAYS_CACHED_TOKENS = { openai: 1024, messages: 4096 };

/** Undefined if the provider takes no marks for this model. */
export function leastTokensMarked({ promptCache }: ProviderSettings, { api, id }: Model): number | undefined {
  if (promptCache?.api !== (api === 'messages' ? api : 'openai') || !promptCache.models.test(id)) return undefined;
  return APIS[api === 'messages' ? api : 'chat'].leastTokens;
}

/**
 * Changes `body`, whose top level must be the caller's own. Returns what stands for the shared part, if that was
 * marked.
 */
export function markForCache(
  body: JsonObject,
  provider: ProviderSettings,
  model: Model,
  { tools, toolChoice }: ModelRequest,
  job: Job | undefined,
): string | undefined {
  const isOpenAi = model.api !== 'messages';
  if (leastTokensMarked(provider, model) === undefined) return undefined;
  const isOn = model.promptCache !== false;
  // Each of an agent's turns starts with the whole of the one before.
  const isAgent = isOn && Boolean(tools?.length);
  // Otherwise OpenAI writes up to the end of every request, and charges for it.
  if (isOpenAi && !isAgent) body.prompt_cache_options = { mode: 'explicit' };
  if (!isOn || !job) return undefined;

  const api = APIS[model.api === 'embeddings' ? 'chat' : (model.api ?? 'chat')];
  const isLongEnough = (text: string): boolean => Buffer.byteLength(text) >= api.leastTokens * BYTES_PER_TOKEN;
  const marked = (text: string, length: number): Json[] => [
    { type: api.text, text: text.slice(0, length), ...api.mark },
    ...(length < text.length ? [{ type: api.text, text: text.slice(length) }] : []),
  ];
  const turns = [...(body[api.turns] as JsonObject[])];
  body[api.turns] = turns;
  const declared = JSON.stringify([body.tools, body.response_format, body.text, body.output_config]);
  // Anthropic's cache does not outlast a change of `tool_choice`, which only an agent's last turn makes.
  if (isAgent && !isOpenAi && !toolChoice && isLongEnough(declared + JSON.stringify([body.system, turns]))) {
    body.cache_control = ANTHROPIC_MARK.cache_control;
  }

  const userAt = turns[0]?.role === 'system' ? 1 : 0;
  const system = textIn(userAt === 1 ? turns[0] : body.system);
  const user = turns[userAt]?.role === 'user' ? textIn(turns[userAt]) : '';
  const [inSystem, inUser] = sharedLengths(job, system, user);
  const shared = declared + system.slice(0, inSystem) + user.slice(0, inUser);
  if (inSystem + inUser === 0 || !isLongEnough(shared)) return undefined;

  if (inUser > 0) turns[userAt] = { role: 'user', content: marked(user, inUser) };
  else if (userAt === 1) turns[0] = { role: 'system', content: marked(system, inSystem) };
  else body.system = marked(system, inSystem);
  const key = digest(shared);
  if (isOpenAi) body.prompt_cache_key = key;
  return key;
}

function textIn(holder: Json | undefined): string {
  const content = isJsonObject(holder) ? holder.content : holder;
  return typeof content === 'string' ? content : '';
}

/** How much of the system message, and then of the user's, is the same for every row. */
function sharedLengths(job: Job, system: string, user: string): [number, number] {
  const known = openingsOf(job);
  const varying = known.varying.filter((opening) => system.startsWith(opening));
  if (varying.length > 0) return [cutAfter(system, varying), 0];
  // A user's own pipeline may put anything there.
  if (PIPELINES[job.pipeline].runsCode && system !== '' && system !== job.system)
    return [cutAfter(system, [job.system ?? '']), 0];
  return [system.length, cutAfter(user, known.prompts)];
}

/** The length of the longest of these that the text starts with. Never where that would leave a part blank. */
function cutAfter(text: string, openings: string[]): number {
  const lengths = openings.filter((opening) => text.startsWith(opening)).map(({ length }) => length);
  const length = Math.max(0, ...lengths);
  if (length < SHORTEST_OPENING || !text.slice(0, length).trim()) return 0;
  return text.slice(length).trim() ? length : text.length;
}

const openingsOf = memoize((job: Job) => {
  const parts = [job, ...(job.stages ?? []).filter(isModelStage)];
  return {
    prompts: parts.map(({ prompt = '' }) => fixedOpening(prompt)),
    varying: parts.flatMap(({ systemTemplate }) => (systemTemplate === undefined ? [] : fixedOpening(systemTemplate))),
  };
});
