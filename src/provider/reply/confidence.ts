import type { Json } from '../../core/json.js';
import { membersOf, parseJson } from '../../schema/index.js';
import { closingBracket } from '../../util/exact-json.js';
import { isJsonObject } from '../../util/json.js';

interface Token {
  start: number;
  end: number;
  logprob: number;
}

interface Written {
  text: string;
  tokens: Token[];
}

type Span = [from: number, to: number];

const JSON_SCALAR = String.raw`"(?:[^"\\]|\\.)*"|[^\s,}\]]+`;

/**
 * The probability of the tokens that spell these fields' values, or the mean for a token where no fields are named.
 * The JSON around a value is left out, and so is free text, where many wordings are equally right.
 */
export function confidenceOf(choice: Json | undefined, fields: string[]): number | undefined {
  const written = tokensOf(choice);
  return written && confidenceIn(written, [0, written.text.length], fields);
}

/** The same for the output of each item in a pack's reply, by the item's id. */
export function confidencesOf(choice: Json | undefined, fields: string[]): Record<string, number> {
  const written = tokensOf(choice);
  const found: [string, number][] = [];
  const list = written?.text.search(/"items"\s*:\s*\[/) ?? -1;
  if (!written || list < 0) return {};
  const { text } = written;
  for (let start = text.indexOf('{', list), end = 0; start >= 0; start = text.indexOf('{', end)) {
    end = Math.max(start, closingBracket(text, start));
    const item = text.slice(start, ++end);
    const { id } = membersOf(parseJson(item));
    const key = /(?<!\\)"output"\s*:\s*/.exec(item);
    const confidence = key ? confidenceIn(written, [start + key.index + key[0].length, end - 1], fields) : undefined;
    if (typeof id === 'string' && confidence !== undefined) found.push([id, confidence]);
  }
  return Object.fromEntries(found);
}

function tokensOf(choice: Json | undefined): Written | undefined {
  const listed = isJsonObject(choice) && isJsonObject(choice.logprobs) ? choice.logprobs.content : undefined;
  if (!Array.isArray(listed) || listed.length === 0) return undefined;
  let text = '';
  const tokens: Token[] = [];
  for (const entry of listed) {
    if (!isJsonObject(entry) || typeof entry.token !== 'string' || typeof entry.logprob !== 'number') return undefined;
    tokens.push({ start: text.length, end: text.length + entry.token.length, logprob: entry.logprob });
    text += entry.token;
  }
  return { text, tokens };
}

function confidenceIn({ text, tokens }: Written, within: Span, fields: string[]): number | undefined {
  const inAny = (spans: Span[]) =>
    tokens.filter(({ start, end }) => spans.some(([from, to]) => start < to && end > from));
  const sum = (some: Token[]): number => some.reduce((total, { logprob }) => total + logprob, 0);
  if (fields.length === 0) {
    const all = inAny([within]);
    return all.length > 0 ? Math.exp(sum(all) / all.length) : undefined;
  }
  const spans = fields.flatMap((field): Span[] => {
    const name = JSON.stringify(field).replace(/[.*+?^${}()|[\]\\]/g, '\\$&');
    const pattern = new RegExp(`(?<!\\\\)${name}\\s*:\\s*(\\[[^\\]]*\\]|${JSON_SCALAR})`, 'd');
    const span = pattern.exec(text.slice(...within))?.indices?.[1];
    return span ? [[within[0] + span[0], within[0] + span[1]]] : [];
  });
  return spans.length > 0 ? Math.exp(sum(inAny(spans))) : undefined;
}
