import * as z from 'zod';
import { withRootInPlace } from '../../schema/walk.js';
import { isJsonObject } from '../../util/json.js';
import { isVariableName } from '../secrets.js';
import { chosen } from './chosen.js';
import { count, jsonSchema, seconds, section, text } from './parts.js';
import { rules } from './tool-rules.js';

export const common = { timeoutSeconds: seconds.default(30), maxResultChars: count.default(8000), ...rules };

/** For the kinds that can change something. */
export const acting = { sideEffects: z.boolean().optional(), idempotent: z.boolean().optional() };

export const parameters = jsonSchema
  // Templates, `bind` and stages look for the arguments at the root.
  .overwrite((schema) => (isJsonObject(schema) && schema.type === undefined ? withRootInPlace(schema) : schema))
  .refine((schema) => !isJsonObject(schema) || schema.type === 'object', {
    error: "expected a schema with 'type: object', since a tool's arguments have names.",
  })
  .default(() => ({ type: 'object', properties: {} }));

export const variable = text.refine(isVariableName, {
  error: 'expected the name of an environment variable, such as SHOP_TOKEN, and not its value.',
});

const secret = section({ env: variable, prefix: z.string().optional() });
const plain = z.string();
const value = chosen([plain, secret], (given) => (typeof given === 'object' ? secret : plain));

export const headers = z.record(
  z.string().regex(/^[\w-]+$/, "a header's name has only letters, digits, _ and -."),
  value,
);
export const variables = z.record(variable, value);
