import * as z from 'zod';
import { messageOf } from '../../core/errors.js';
import type { JsonObject } from '../../core/json.js';
import { compileSchema } from '../../schema/index.js';
import { compileTemplate } from '../../template/template.js';
import { isJsonObject } from '../../util/json.js';
import { suggest } from '../../util/suggest.js';

/** What the config defines. Known before it is parsed, so that wrong names are reported with all other mistakes. */
export interface Names {
  providers: string[];
  models: string[];
  tools: string[];
}

const SECONDS_IN_A_DAY = 86_400;

export const text = z.string().min(1);
export const count = z.int().positive();
export const amount = z.number().positive();
export const seconds = amount.max(SECONDS_IN_A_DAY);

/** A strict object. Its message for unknown keys is one suggestion for each, a line apiece. */
export function section<Shape extends z.ZodRawShape>(shape: Shape) {
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? issue.keys.map((key) => suggest(key, Object.keys(shape))).join('\n')
        : undefined,
  });
}

/** For `superRefine`. `complain` says what is wrong, by returning it or by throwing. */
export function check<T>(complain: (value: T) => string | undefined) {
  return (value: T, context: z.RefinementCtx) => {
    let message: string | undefined;
    try {
      message = complain(value);
    } catch (error) {
      message = messageOf(error);
    }
    if (message) context.addIssue({ code: 'custom', message });
  };
}

export function reference(kind: string, valid: string[]) {
  return z
    .string()
    .superRefine(
      check((name) => (valid.includes(name) ? undefined : `there is no ${kind} '${name}'. ${suggest(name, valid)}`)),
    );
}

export function oneOrMany<Item extends z.ZodType>(item: Item, noun: string) {
  return z.union([item, z.array(item).min(1)], { error: `${noun}, or a list` });
}

export const template = text.superRefine(check((source) => void compileTemplate(source)));

export const jsonSchema = z.custom<JsonObject>().superRefine((schema, context) => {
  if (!isJsonObject(schema)) {
    context.addIssue({ code: 'custom', message: 'expected a JSON Schema, such as { type: object, properties: … }.' });
    return;
  }
  try {
    compileSchema(schema);
  } catch (error) {
    const message = messageOf(error);
    context.addIssue({ code: 'custom', path: placeIn(message), message });
  }
});

/** `compileSchema` says "unknown keyword 'x' at properties.a.", which gives the line within a long schema. */
function placeIn(message: string): (string | number)[] {
  const steps = / at (\S+?)[.,]?(?: |$)/.exec(message)?.[1]?.match(/[^.[\]]+/g) ?? [];
  const keyword = /unknown keyword '(.+?)'/.exec(message)?.slice(1) ?? [];
  return [...steps, ...keyword].map((step) => (/^\d+$/.test(step) ? Number(step) : step));
}

/** Never quotes the address, which may hold a password. */
export function complainOfAddress(address: string): string | undefined {
  if (!/^https?:\/\//i.test(address) || !URL.canParse(address)) {
    return 'expected an address that starts with http:// or https://.';
  }
  const { username, password } = new URL(address);
  return username || password ? 'an address must not hold a user name or password.' : undefined;
}

export const host = text.regex(
  /^(\*|(\*\.)?[\p{L}\p{N}_.-]+|\[[\da-f:.]+\])(:\d{1,5})?$/iu,
  "expected a host such as example.com, '*.example.com' or example.com:8443, with no scheme or path.",
);
