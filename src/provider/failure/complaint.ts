import { isJsonObject, type Json } from '../../core/json.js';

/** An error body, whichever of its many shapes it came in. A field that it lacks is empty. */
export interface Complaint {
  message: string;
  code: string;
  type: string;
  param: string;
  /** Gemini says how long to wait here, and not in a header. */
  retryAfterMs?: number;
}

/** Patterns run over the message, and nothing useful comes later than this. */
const MAX_MESSAGE_LENGTH = 4000;

/** `body` is `text` parsed, or undefined if that is not JSON. */
export function readComplaint(body: Json | undefined, text: string): Complaint {
  // Gemini wraps its error in an array, and vLLM has put the fields at the top level.
  const outer = Array.isArray(body) ? body[0] : body;
  const error = isJsonObject(outer) ? (outer.error ?? outer) : outer;
  if (!isJsonObject(error)) {
    const message = typeof error === 'string' ? error : withoutMarkup(text.slice(0, MAX_MESSAGE_LENGTH));
    return { message: message.slice(0, MAX_MESSAGE_LENGTH), code: '', type: '', param: '' };
  }
  const said = wordOf(error.message) || JSON.stringify(error.message ?? error.detail ?? error);
  // OpenRouter says only "Provider returned error", and keeps the real one here.
  const upstream = isJsonObject(error.metadata) ? wordOf(error.metadata.raw) : '';
  return {
    message: `${said} ${upstream}`.trim().slice(0, MAX_MESSAGE_LENGTH),
    code: wordOf(error.code),
    type: wordOf(error.type),
    param: wordOf(error.param),
    retryAfterMs: delayIn(error.details),
  };
}

function delayIn(details: Json | undefined): number | undefined {
  const delay = [details]
    .flat()
    .filter(isJsonObject)
    .find((detail) => detail.retryDelay)?.retryDelay;
  const seconds = /^(\d+(?:\.\d+)?)s$/.exec(wordOf(delay))?.[1];
  return seconds === undefined ? undefined : Math.ceil(Number(seconds) * 1000);
}

function wordOf(value: Json | undefined): string {
  return typeof value === 'string' || typeof value === 'number' ? String(value) : '';
}

function withoutMarkup(text: string): string {
  return /<title>([^<]+)<\/title>/i.exec(text)?.[1] ?? text.replace(/<[^<>]*>/g, ' ');
}
