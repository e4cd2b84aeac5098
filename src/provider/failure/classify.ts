import type { Complaint } from './complaint.js';
import type { Callee, FailureCode } from './kinds.js';

const CONTEXT_OVERFLOW = anyOf(
  /context[_ ]length[_ ]exceeded|string_above_max_length/, // OpenAI's codes
  /maximum (context|prompt) length/, // OpenAI, vLLM, DeepSeek, OpenRouter: "maximum context length is 8192 tokens"
  /exceed.{0,40}context[_ ](length|window|size|limit)/, // llama.cpp: "exceeds the available context size"
  /(prompt|input) is too long/, // Anthropic: "prompt is too long: 213462 tokens > 200000 maximum"
  /input token count.{0,40}exceeds/, // Gemini: "The input token count (1196265) exceeds the maximum"
  /reduce the length of the messages/, // Groq
  /(greater|longer) than the (context|maximum model) length/, // LM Studio, vLLM
);

const FILTERED = anyOf(
  /content_filter|content management policy/, // Azure
  /content_policy_violation|invalid_prompt|bio_policy/, // OpenAI's codes
  /requires moderation|input was flagged/, // OpenRouter, as a 403
  /content exists risk/, // DeepSeek
);

/** By code and not by wording: Gemini's plain rate limit also says "check your plan and billing details". */
const NO_CREDIT = anyOf(
  /insufficient_quota|credit_balance_exhausted|(spend|usage)_limit_exceeded|billing_(hard_limit_reached|not_active)/,
  /credit balance is too low/, // Anthropic, as a 400 with no code
);

/** Gemini answers 400: "API key not valid. Please pass a valid API key." */
const BAD_KEY = /invalid_api_key|api key (not valid|expired)|(incorrect|invalid) api key/i;

const UNKNOWN_MODEL = anyOf(
  /model_not_found|model_decommissioned|DeploymentNotFound/, // OpenAI, Groq, Azure
  /not a valid model|invalid model|unknown model|model not exist/, // OpenRouter, LiteLLM, DeepSeek
  /\bmodel\b[^{}[\]]{0,120}(does not exist|not found)/, // vLLM, Ollama
);

const UNSUPPORTED = anyOf(
  /(unsupported|unknown)[_ ](parameter|value)|unrecognized request argument/, // OpenAI
  /invalid schema for|not supported (with|for|by|in) (this|the) model/, // OpenAI
  /(does not|doesn't) support (tools|function|response.format|json|structured)/, // Ollama, Groq
  /response_format.{0,40}(unavailable|not supported)/, // DeepSeek: "This response_format type is unavailable now"
  /(only supported in|use) \/?v1\/responses|max_output_tokens.{0,20}below minimum/, // OpenAI
  /enable-auto-tool-choice|requires --jinja/, // vLLM and llama.cpp, started without tool support
);

/** What a job sends with every task alike. The output cap is not among them, since it can grow for one task. */
const JOB_PARAMETER =
  /^(temperature|response_format|tools|tool_choice|reasoning_effort|reasoning|text|include|service_tier)\b/;

/** 520 to 524 are Cloudflare's, for an origin that it cannot reach. 529 is Anthropic's "overloaded". */
const UNAVAILABLE = new Set([502, 503, 504, 520, 521, 522, 523, 524, 529]);

export function classify(
  status: number,
  complaint: Complaint,
  hasRetryAfter: boolean,
  { provider, sent = '' }: Callee,
): FailureCode {
  const words = `${complaint.code} ${complaint.type} ${complaint.message}`;
  // Some servers quote the request, and a ticket about an invalid API key must not stop the whole account.
  const blames = (pattern: RegExp): boolean => {
    const [phrase] = pattern.exec(complaint.message) ?? [];
    return (
      pattern.test(`${complaint.code} ${complaint.type}`) ||
      (phrase !== undefined && !lettersOf(sent).includes(lettersOf(phrase)))
    );
  };
  const rule = provider.dialect.errors.find(
    ({ status: wanted = status, contains = '' }) =>
      wanted === status && words.toLowerCase().includes(contains.toLowerCase()),
  );
  if (rule) return rule.means;
  if (status < 400) return 'wrong_address';
  if (status === 401) return 'invalid_key';
  if (blames(NO_CREDIT)) return 'no_credit';
  // OpenRouter's 402 with Retry-After means that the calls in flight hold the credit for now.
  if (status === 402) return hasRetryAfter ? 'rate_limit' : 'no_credit';
  // OpenAI gives this the code of an ordinary 429, and Groq sends it as a 413.
  if ((status === 429 || status === 413) && /^request too large/i.test(complaint.message)) return 'request_too_large';
  if (status === 429 || complaint.code === 'slow_down') return 'rate_limit';
  if (UNAVAILABLE.has(status)) return 'unavailable';
  if (status === 413 || CONTEXT_OVERFLOW.test(words)) return 'context_length';
  if (FILTERED.test(words)) return 'content_filter';
  if (blames(UNSUPPORTED) || JOB_PARAMETER.test(complaint.param)) return 'unsupported_parameter';
  if (status >= 500 || status === 408 || status === 409 || status === 425) return 'server_error';
  if (blames(BAD_KEY)) return 'invalid_key';
  if (blames(UNKNOWN_MODEL)) return 'model_not_found';
  if (status === 403 || status === 407 || status === 451) return 'forbidden';
  if (status === 404 || status === 405 || status === 410) return 'wrong_address';
  return 'invalid_request';
}

/** What is left of a text however often it was quoted and escaped. */
const lettersOf = (text: string): string => text.replace(/\\+(u[\da-f]{4}|[nrt])|[^a-z\d]/gi, '');

function anyOf(...patterns: RegExp[]): RegExp {
  return new RegExp(patterns.map(({ source }) => source).join('|'), 'i');
}
