import * as z from 'zod';
import { fleetState } from '../../metrics/start.js';
import { endpoint } from '../endpoint.js';

export const fleetRoutes = [
  endpoint({
    method: 'get',
    path: '/fleet',
    summary: "Read the workers, the backlog, each model's quota and today's cost.",
    answer: z.object({
      workers: z.int(),
      tasks: z.array(z.object({ job: z.string(), state: z.string(), count: z.int() })),
      models: z.array(z.object({ model: z.string(), quotaUsed: z.number().nullable(), inFlight: z.int() })),
      today: z.object({ costUsd: z.number(), budgetUsd: z.number().optional() }),
      simulated: z.literal(true).optional(),
    }),
    handle: async ({ engine }) => ({
      ...(await fleetState(engine)),
      ...(engine.simulated && { simulated: true as const }),
    }),
  }),
];
