import * as z from 'zod';
import { cancel, setBudget, setPaused, setToolPaused, type Target } from '../../control/control.js';
import { retry } from '../../control/retry.js';
import { type Endpoint, endpoint } from '../endpoint.js';
import { name } from '../schemas.js';

const time = z.iso.datetime({ offset: true }).transform((text) => new Date(text));
const pausedAnswer = z.object({ paused: z.boolean() });
const PAUSING = [
  { verb: 'pause', paused: true, summary: 'Start no more calls of' },
  { verb: 'resume', paused: false, summary: 'Go on after a pause of' },
];

function controls(path: string, noun: string, targetOf: (id: string) => Target): Endpoint[] {
  return [
    ...PAUSING.map(({ verb, paused, summary }) =>
      endpoint({
        method: 'post',
        path: `${path}/${verb}`,
        summary: `${summary} ${noun}.`,
        answer: pausedAnswer,
        handle: ({ engine, id }) => setPaused(engine, targetOf(id), paused).then(() => ({ paused })),
      }),
    ),
    endpoint({
      method: 'post',
      path: `${path}/cancel`,
      summary: `End the unfinished tasks of ${noun}.`,
      answer: z.object({ cancelled: z.int() }),
      handle: async ({ engine, id }) => ({ cancelled: await cancel(engine, targetOf(id)) }),
    }),
    endpoint({
      method: 'post',
      path: `${path}/retry`,
      summary: `Put back the failed tasks of ${noun}.`,
      body: z
        .strictObject({ code: name, since: time, until: time, cancelled: z.boolean(), again: z.boolean() })
        .partial(),
      answer: z.object({ retried: z.int() }),
      handle: async ({ engine, id, body }) => ({ retried: await retry(engine, targetOf(id), body) }),
    }),
  ];
}

export const controlRoutes = [
  ...controls('/batches/:id', 'a batch', (id) => id),
  endpoint({
    method: 'post',
    path: '/batches/:id/budget',
    summary: "Set a batch's budget. One that had stopped at the old budget goes on.",
    body: z.strictObject({ budgetUsd: z.number().min(0).max(1_000_000) }),
    answer: z.object({ budgetUsd: z.number() }),
    handle: ({ engine, id, body }) => setBudget(engine, id, body.budgetUsd).then(() => body),
  }),
  ...controls('/jobs/:id', 'a job', (job) => ({ job })),
  ...PAUSING.map(({ verb, paused, summary }) =>
    endpoint({
      method: 'post',
      path: `/tools/:id/${verb}`,
      summary: `${summary} a tool.`,
      answer: pausedAnswer,
      handle: ({ engine, id }) => setToolPaused(engine, id, paused).then(() => ({ paused })),
    }),
  ),
];
