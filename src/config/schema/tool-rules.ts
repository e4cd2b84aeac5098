import * as z from 'zod';
import { chosen } from './chosen.js';
import { amount, section, template, text } from './parts.js';

const condition = section({
  argument: text,
  above: z.number().optional(),
  below: z.number().optional(),
  equals: z.union([z.string(), z.number(), z.boolean()], { error: 'text, a number, true or false' }).optional(),
}).refine(({ above, below, equals }) => (above ?? below ?? equals) !== undefined, {
  error: 'a condition needs above, below or equals.',
});

const conditions = z.array(condition).min(1);
const conditional = section({
  when: chosen([condition, conditions], (value) => (Array.isArray(value) ? conditions : condition)).optional(),
  expiresSeconds: amount.optional(),
});
const always = z.boolean();
const approval = chosen([always, conditional], (value) => (typeof value === 'object' ? conditional : always));

/** The keys of `ToolRules`. */
export const rules = {
  bind: z.record(z.string(), template).optional(),
  approval: approval.optional(),
  idempotencyKey: template.optional(),
  limit: section({ argument: text.optional(), perDay: z.number().nonnegative(), by: template.optional() }).optional(),
  rpm: amount.optional(),
};
