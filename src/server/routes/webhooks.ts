import * as z from 'zod';
import { Refusal } from '../../core/refusal.js';
import { countDeliveries, deliveries, resend, resendAll } from '../../webhooks/deliveries.js';
import { endpoint } from '../endpoint.js';
import { name } from '../schemas.js';

export const webhookRoutes = [
  endpoint({
    method: 'get',
    path: '/webhooks',
    summary: 'List the outgoing webhooks that are not delivered.',
    query: z.object({ batch: name.optional(), limit: z.coerce.number().int().min(1).optional() }),
    answer: z.array(
      z.object({
        id: z.string(),
        job: z.string(),
        type: z.string(),
        task: z.string(),
        state: z.enum(['pending', 'failed']),
        attempts: z.int(),
        error: z.string().nullable(),
      }),
    ),
    handle: ({ engine, query }) => deliveries(engine, query),
  }),
  endpoint({
    method: 'get',
    path: '/webhooks/count',
    summary: 'Count the webhooks that have given up, and those still being tried.',
    query: z.object({ batch: name.optional() }),
    answer: z.object({ failed: z.int(), pending: z.int() }),
    handle: ({ engine, query }) => countDeliveries(engine, query.batch),
  }),
  endpoint({
    method: 'post',
    path: '/webhooks/resend',
    summary: 'Start again on every webhook that has given up.',
    body: z.strictObject({ batch: name.optional() }),
    answer: z.object({ resent: z.int() }),
    handle: async ({ engine, body }) => ({ resent: await resendAll(engine, body.batch) }),
  }),
  endpoint({
    method: 'post',
    path: '/webhooks/:id/resend',
    summary: 'Start again on a webhook that has given up.',
    answer: z.object({ resent: z.int() }),
    async handle({ engine, id }) {
      const resent = await resend(engine, [id]);
      if (resent === 0) throw new Refusal('not_found', `No webhook '${id}' has given up.`);
      return { resent };
    },
  }),
];
