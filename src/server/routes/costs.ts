import * as z from 'zod';
import { costs } from '../../costs/costs.js';
import { parseWhen, WHEN } from '../../util/time.js';
import { endpoint } from '../endpoint.js';
import { name } from '../schemas.js';

const since = z
  .string()
  .refine((text) => !Number.isNaN(parseWhen(text).getTime()), `expected ${WHEN}`)
  .transform(parseWhen);

export const costRoutes = [
  endpoint({
    method: 'get',
    path: '/costs',
    summary: 'Add up what the stored tasks cost, the dearest group first.',
    query: z.object({
      by: name.optional().describe("A tag's name, job (the default), model or day."),
      since: since.optional().describe(`Only the calls since then: ${WHEN}.`),
    }),
    answer: z.object({
      costs: z.array(z.object({ value: z.string().nullable(), tasks: z.int(), costUsd: z.number().nullable() })),
      groupings: z.array(z.string()).describe('What `by` can be.'),
    }),
    handle: ({ engine, query, patience }) => costs(engine, query, patience().isOver),
  }),
];
