import * as z from 'zod';
import type { StoreWatch } from '../../service/store-watch.js';
import { STATUSES } from '../../status/results.js';
import { summarize, summarizeAll } from '../../status/summary.js';
import { endpoint } from '../endpoint.js';
import { PRIVATE } from '../json.js';
import { LIMITS } from '../limits.js';
import { name, result, row, summary, wait } from '../schemas.js';

const NDJSON = 'application/x-ndjson';
const rowNumber = z.coerce.number().int().min(0).max(999_999_999);

export const batchRoutes = [
  endpoint({
    method: 'get',
    path: '/batches',
    summary: 'List the batches, newest first.',
    answer: z.array(summary),
    handle: ({ engine }) => summarizeAll(engine),
  }),
  endpoint({
    method: 'post',
    path: '/batches',
    summary: 'Submit rows as a batch. The same rows again add nothing.',
    body: z.strictObject({
      job: name,
      rows: z.array(row).min(1),
      batch: name.optional().describe('By default a hash of the rows and the job.'),
      key: name.optional().describe('The field that holds your own id for a row.'),
      budgetUsd: z.number().min(0).optional(),
      priority: z.int().optional(),
      again: z.boolean().optional().describe('Go ahead although an earlier batch of these rows had side effects.'),
    }),
    mostBytes: () => LIMITS.batchBodyBytes,
    status: 202,
    answer: summary,
    handle: ({ service, body }) => service.submitBatch(body),
  }),
  endpoint({
    method: 'get',
    path: '/batches/:id',
    summary: "Read a batch's summary, with an example of each error.",
    answer: summary,
    handle: ({ engine, id }) => summarize(engine, id),
  }),
  endpoint({
    method: 'get',
    path: '/batches/:id/results',
    summary: "Stream a batch's results in order of row, one to a line.",
    query: z.object({
      wait,
      only: z.enum(STATUSES).optional(),
      code: name.optional().describe('Only the rows that ended with this error code.'),
      after: rowNumber.optional().describe('Start after this row.'),
      before: rowNumber.optional().describe('End before this row. With `limit`, the lines nearest to it are sent.'),
      limit: z.coerce.number().int().min(1).optional().describe('The most lines to send.'),
    }),
    answer: result,
    mediaType: NDJSON,
    async handle({ service, id, query, patience }) {
      const pages = await service.reader.results(id, query, patience(query.wait));
      return new Response(lines(pages, service.store), { headers: { 'content-type': NDJSON, ...PRIVATE } });
    },
  }),
];

/** A page is read only when the client has taken the last. */
function lines(pages: AsyncGenerator<unknown[]>, store: StoreWatch): ReadableStream<Uint8Array> {
  return new ReadableStream(
    {
      async pull(stream) {
        const { done, value } = await store.guard(() => pages.next());
        if (done) stream.close();
        else stream.enqueue(Buffer.from(value.map((line) => `${JSON.stringify(line)}\n`).join('')));
      },
    },
    { highWaterMark: 0 },
  );
}
