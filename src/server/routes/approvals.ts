import * as z from 'zod';
import { decide, listApprovals } from '../../approvals/decide.js';
import { endpoint } from '../endpoint.js';
import { name, row } from '../schemas.js';

const approval = z.object({
  id: z.string(),
  kind: z.enum(['approval', 'uncertain']),
  tool: z.string(),
  arguments: row,
  job: z.string(),
  task: z.string(),
  askedAt: z.string(),
  expiresAt: z.string().nullable(),
  reason: z.string().optional(),
});

export const approvalRoutes = [
  endpoint({
    method: 'get',
    path: '/approvals',
    summary: 'List the tool calls that wait for a person, oldest first.',
    query: z.object({ batch: name.optional() }),
    answer: z.array(approval),
    handle: ({ engine, query }) => listApprovals(engine, query.batch),
  }),
  endpoint({
    method: 'post',
    path: '/approvals/:id',
    summary: 'Decide a tool call. The first decision stands.',
    body: z.strictObject({
      verdict: z.enum(['approved', 'rejected', 'happened', 'resend']),
      reason: z.string().max(2000).optional().describe('For a rejection: what the model is told.'),
      by: name.default('api').describe('Who decides. It is kept, and not verified.'),
    }),
    answer: approval,
    handle: ({ engine, id, body }) => decide(engine, id, body),
  }),
];
