import * as z from 'zod';
import { ERROR_MEANINGS, LIMIT_PERIODS, STRUCTURED_OUTPUTS } from '../../core/dialect.js';
import type { JsonObject } from '../../core/json.js';
import { isJsonObject } from '../../util/json.js';
import { PRESET_NAMES } from '../presets.js';
import { isVariableName } from '../secrets.js';
import { check, complainOfAddress, count, seconds, section, text } from './parts.js';
import { headers } from './tool-parts.js';

export const DEFAULT_PROVIDER = 'openai';

export const variableName = z.string().refine(isVariableName, {
  error: 'expected the name of an environment variable, such as OPENAI_API_KEY. The key itself goes in that variable.',
});

/** Changing these would make a reply unreadable, let a call cost more than its reservation, or leave data behind. */
const RESERVED_FIELDS = [
  ...['model', 'messages', 'input', 'tools', 'tool_choice', 'response_format', 'stream', 'background'],
  ...['n', 'best_of', 'max_tokens', 'max_completion_tokens', 'max_output_tokens', 'n_predict'],
  ...['store', 'previous_response_id', 'conversation'],
];
const RESERVED_HEADERS =
  /^(content-(length|type)|accept-encoding|connection|keep-alive|transfer-encoding|upgrade|expect)$/i;

export const bodyFields = z.custom<JsonObject>().superRefine(
  check((body) => {
    if (!isJsonObject(body)) return 'expected fields by name, such as { seed: 1 }.';
    const reserved = RESERVED_FIELDS.find((name) => Object.hasOwn(body, name));
    return reserved && `'${reserved}' is for Millrace to set. Remove it.`;
  }),
);

const extraHeaders = headers.superRefine(
  check((given) => {
    const reserved = Object.keys(given).find((name) => RESERVED_HEADERS.test(name));
    return reserved && `'${reserved}' is for Millrace to set. Remove it.`;
  }),
);

const errorRule = section({
  status: count.optional(),
  contains: text.optional(),
  means: z.enum(ERROR_MEANINGS),
}).refine(
  ({ status, contains }) => status !== undefined || contains !== undefined,
  'expected status, contains or both.',
);

const period = z.enum(LIMIT_PERIODS);
const path = text.nullable();

const dialect = section({
  structuredOutput: z.enum(STRUCTURED_OUTPUTS),
  formatWithTools: z.boolean(),
  strictTools: z.boolean(),
  logprobs: z.boolean(),
  outputCapParameter: z.enum(['max_completion_tokens', 'max_tokens']),
  effortParameter: z.enum(['reasoning_effort', 'reasoning.effort', 'unsupported']),
  limitHeaders: section({ requests: period, tokens: period }).partial(),
  tokenCharge: z.enum(['larger', 'sum']),
  usageFields: section({ cachedTokens: path, cacheWriteTokens: path, cost: path, upstreamCost: path }).partial(),
  errors: z.array(errorRule),
  batchEndpoint: text,
  plainCallIds: z.boolean(),
  foreignTurn: section({ message: bodyFields, toolCall: bodyFields }).partial(),
}).partial();

const provider = section({
  preset: z.enum(PRESET_NAMES).optional(),
  baseUrl: z.string().superRefine(check(complainOfAddress)).optional(),
  apiKeyEnv: variableName.nullable().optional(),
  apiKeyCommand: z.array(text).min(1).optional(),
  timeoutSeconds: seconds.optional(),
  batchApi: z.boolean().optional(),
  batchPollSeconds: seconds.optional(),
  headers: extraHeaders.optional(),
  body: bodyFields.optional(),
  dialect: dialect.optional(),
}).refine(({ apiKeyEnv, apiKeyCommand }) => !(apiKeyEnv && apiKeyCommand), {
  path: ['apiKeyCommand'],
  error: 'the key comes from apiKeyEnv or from apiKeyCommand. Remove one.',
});

export const providersSchema = z.record(z.string(), provider);
