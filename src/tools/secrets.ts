import { validateHeaderValue } from 'node:http';
import type { Environment, Values } from '../core/settings.js';
import { cannotLoad } from './kind.js';

const HIDDEN = '[hidden]';

/** Reads a tool's secrets from the environment, and keeps them out of whatever it reports. */
export class Secrets {
  /** Longest first, since one may start with another. */
  private readonly known: { secret: string; pattern: RegExp }[] = [];

  constructor(
    private readonly tool: { name: string },
    private readonly env: Environment,
  ) {}

  read(variable: string): string {
    const value = this.env[variable]?.trim();
    if (!value) throw cannotLoad(this.tool, `the environment variable ${variable} is not set. Set it and try again.`);
    this.known.push({ secret: value, pattern: spellingsOf(value) });
    this.known.sort((a, b) => b.secret.length - a.secret.length);
    return value;
  }

  values(values: Values = {}): Record<string, string> {
    const textOf = (value: Values[string]) =>
      typeof value === 'string' ? value : (value.prefix ?? '') + this.read(value.env);
    return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, textOf(value)]));
  }

  headers(values: Values = {}): Record<string, string> {
    const headers: Record<string, string> = {};
    for (const [name, value] of Object.entries(this.values(values))) {
      try {
        validateHeaderValue(name, value);
      } catch {
        throw cannotLoad(this.tool, `the header ${name} holds a line break or another character that cannot be sent.`);
      }
      headers[name.toLowerCase()] = value;
    }
    return headers;
  }

  hide(text: string): string {
    return this.known.reduce((rest, { pattern }) => rest.replace(pattern, HIDDEN), text);
  }

  /** For text that was cut short, perhaps in the middle of a secret. */
  hideInCut(text: string): string {
    const hidden = this.hide(text);
    const forms = this.known.flatMap(({ secret }) => [
      secret,
      inJson(secret),
      inJson(secret).replaceAll('/', '\\/'),
      encodeURIComponent(secret),
    ]);
    for (let length = Math.max(...forms.map((form) => form.length)); length > 0; length--) {
      const end = hidden.slice(-length);
      if (forms.some((form) => form.startsWith(end))) return hidden.slice(0, -length) + HIDDEN;
    }
    return hidden;
  }
}

/** Services quote what they were sent, in JSON or in a link, and each encoder has its own idea of what to escape. */
function spellingsOf(secret: string): RegExp {
  const source = secret.replace(/[^a-z\d]/giu, (character) => {
    const units = character.split('').map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
    const bytes = Buffer.from(character).toString('hex').replace(/../g, '%$&');
    const inHex = [units.join(''), bytes].map((text) =>
      literal(text).replace(/[a-f]/g, (digit) => `[${digit}${digit.toUpperCase()}]`),
    );
    const others = new Set([character === '/' ? '\\/' : inJson(character), character]);
    return `(?:${[...inHex, ...[...others].map(literal)].join('|')})`;
  });
  return new RegExp(source, 'g');
}

const inJson = (text: string): string => JSON.stringify(text).slice(1, -1);
const literal = (text: string): string => text.replace(/[.*+?^${}()|[\]\\]/g, '\\$&');
