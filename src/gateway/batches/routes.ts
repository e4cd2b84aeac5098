import type { Context, Hono } from 'hono';
import * as z from 'zod';
import type { Json } from '../../core/json.js';
import type { Service } from '../../service/service.js';
import { readJson } from '../body.js';
import { ApiError, PRIVATE, responseOf } from '../errors.js';
import { ENDPOINTS } from '../job.js';
import { Batches } from './batches.js';
import { allFiles, findFile, uploadedFile } from './files.js';
import { receiveUpload } from './upload.js';

const newBatch = z.object({
  input_file_id: z.string(),
  // Azure's clients leave out the /v1.
  endpoint: z.preprocess((given) => ENDPOINTS.find((each) => each === `/v1${given}`) ?? given, z.enum(ENDPOINTS)),
  completion_window: z.string().max(16),
  metadata: z
    .record(z.string().max(64), z.string().max(512))
    .refine((pairs) => Object.keys(pairs).length <= 16, 'Too many: expected at most 16 pairs')
    .nullish(),
});

const listing = (usual: number, most: number) =>
  z.object({
    after: z.string().optional(),
    limit: z.coerce.number().int().min(1).max(most).default(usual),
    order: z.enum(['asc', 'desc']).default('desc'),
    purpose: z.string().optional(),
  });
const [fileListing, batchListing] = [listing(10_000, 10_000), listing(20, 100)];

export function addBatchRoutes(app: Hono, service: Service, stopping: AbortSignal): void {
  const { engine, store } = service;
  const batches = new Batches(service, stopping);
  // Takes up the batches that were being queued when a process stopped. If this fails, so does a look at one.
  batches.all().catch(() => {});
  const on = (method: string, path: string, handle: (id: string, req: Context['req']) => Promise<Json | Response>) =>
    app.on(method, `/v1${path}`, async ({ req }) => {
      const body = await store.guard(() => handle(req.param('id') ?? '', req));
      return body instanceof Response ? body : responseOf({ status: 200, body });
    });

  on(
    'POST',
    '/files',
    async (_, req) => uploadedFile(engine.records, await receiveUpload(engine.records, req.raw)).shown,
  );
  on('GET', '/files', async (_, req) => {
    const { purpose, order, ...paging } = checked(fileListing, req.query());
    const files = (await allFiles(engine))
      .map(({ shown }) => shown)
      .filter((file) => file.purpose === (purpose ?? file.purpose))
      .sort((a, b) => a.created_at - b.created_at);
    return pageOf(order === 'asc' ? files : files.reverse(), paging, async (file) => file);
  });
  on('GET', '/files/:id', async (id) => (await findFile(engine, id)).shown);
  on('GET', '/files/:id/content', async (id) => {
    const content = ReadableStream.from((await findFile(engine, id)).content());
    return new Response(content, { headers: { 'content-type': 'application/octet-stream', ...PRIVATE } });
  });
  on('DELETE', '/files/:id', async (id) => {
    await (await findFile(engine, id)).remove();
    return { id, object: 'file', deleted: true };
  });

  on('POST', '/batches', async (_, req) => {
    const body = checked(newBatch, await readJson(req.raw));
    const { input_file_id: file, endpoint, completion_window: completionWindow, metadata = null } = body;
    const wanted = { file, endpoint, completionWindow, metadata };
    return batches.describe(await batches.create(wanted, req.header('idempotency-key') || undefined));
  });
  on('GET', '/batches', async (_, req) =>
    pageOf(await batches.all(), checked(batchListing, req.query()), (batch) => batches.describe(batch)),
  );
  on('GET', '/batches/:id', async (id) => batches.describe(await batches.find(id)));
  on('POST', '/batches/:id/cancel', async (id) => batches.describe(await batches.cancel(id)));
}

function checked<T>(schema: z.ZodType<T>, value: unknown): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const param = error.issues[0]?.path.join('.') || null;
  throw new ApiError(400, 'invalid_request', `'${param ?? 'body'}': ${error.issues[0]?.message}.`, param);
}

async function pageOf<Item extends { id: string }>(
  all: Item[],
  { after, limit }: { after?: string; limit: number },
  show: (item: Item) => Promise<Json>,
): Promise<Json> {
  const start = all.findIndex(({ id }) => id === after) + 1;
  if (after && start === 0) throw new ApiError(404, 'not_found', "'after' names nothing in this list.", 'after');
  const page = all.slice(start, start + limit);
  return {
    object: 'list',
    data: await Promise.all(page.map(show)),
    first_id: page[0]?.id ?? null,
    last_id: page.at(-1)?.id ?? null,
    has_more: start + limit < all.length,
  };
}
