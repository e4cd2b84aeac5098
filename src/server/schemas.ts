// The shapes that several routes share. Answers may gain fields in later releases.
import * as z from 'zod';
import type { JsonObject } from '../core/json.js';
import { STATUSES } from '../status/results.js';
import { isJsonObject } from '../util/json.js';
import { LIMITS } from './limits.js';

export const name = z.string().min(1).max(LIMITS.keyCharacters);
/** Passed on as it came: a copy would lose a field named `__proto__`. */
export const row = z.custom<JsonObject>(isJsonObject, 'expected an object').meta({ type: 'object' });

export const wait = z.coerce
  .number()
  .min(0)
  .transform((seconds) => Math.min(seconds, LIMITS.waitSeconds))
  .optional()
  .describe(`Seconds to wait for the end. More than ${LIMITS.waitSeconds} counts as that.`);

export const failure = z.object({ code: z.string(), message: z.string() });
export const accepted = z.object({ id: z.string() });

export const result = z.object({
  id: z.string(),
  key: z.string().nullable(),
  row: z.int(),
  status: z.enum(STATUSES),
  input: row,
  output: z.unknown(),
  error: failure.nullable(),
  route: z.object({ model: z.string(), modelId: z.string(), pipeline: z.string(), reason: z.string() }).nullable(),
  usage: z.object({ inputTokens: z.int(), outputTokens: z.int() }),
  costUsd: z.number().nullable(),
  waitingFor: z.string().optional(),
});

export const summary = z.object({
  batch: z.string(),
  job: z.string(),
  state: z.enum(['running', 'idle', 'stopped', 'finished']),
  createdAt: z.string(),
  tasks: z.object({ total: z.int(), succeeded: z.int(), failed: z.int(), pending: z.int(), cancelled: z.int() }),
  costUsd: z.number().nullable(),
  possiblyBilledUsd: z.number(),
  projectedCostUsd: z.number().nullable(),
  budgetUsd: z.number().nullable(),
  errors: z.array(z.object({ code: z.string(), tasks: z.int() })),
  waitingFor: z.array(z.object({ limit: z.string(), message: z.string(), tool: z.string().optional() })),
  stoppedByBudget: z.enum(['batch', 'day']).optional(),
  cancelled: z.literal(true).optional(),
  forwarded: z.literal(true).optional(),
});
