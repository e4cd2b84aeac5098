import * as z from 'zod';
import { cancelTask } from '../../control/cancel-task.js';
import { Refusal } from '../../core/refusal.js';
import { attaches } from '../../job/attachments.js';
import { attachmentsOf, loadAttachments } from '../../records/blobs.js';
import { readablePayload } from '../../records/task.js';
import { erase } from '../../retention/erase.js';
import { bodyDigest } from '../../service/idempotency.js';
import { FIND_LIMIT, find } from '../../status/find.js';
import { inspect, requireTask } from '../../status/inspect.js';
import { validTraceparent } from '../../tracing/traceparent.js';
import { checked, tooLarge } from '../body.js';
import { endpoint } from '../endpoint.js';
import { PRIVATE } from '../json.js';
import { LIMITS } from '../limits.js';
import { accepted, name, result, row, wait } from '../schemas.js';

const erased = z.object({ erased: z.int() });
const attachment = z.object({ name: z.string(), mediaType: z.string(), hash: z.string(), bytes: z.int() });
const idempotencyKey = name.optional();

export const taskRoutes = [
  endpoint({
    method: 'post',
    path: '/tasks',
    summary: 'Submit one task. It is stored before the answer is sent.',
    audience: 'submitter',
    body: z.strictObject({
      job: name,
      input: row,
      key: name.optional().describe('Your own id, to find or erase it by.'),
    }),
    headers: { 'Idempotency-Key': 'The same key gives the same task; with another body it gives 409.' },
    mostBytes: ({ settings }) =>
      Object.values(settings.jobs).some(attaches) ? LIMITS.attachingBodyBytes : LIMITS.bodyBytes,
    status: 202,
    answer: accepted,
    async handle({ service, engine, bytes, body: { job, input, key = null }, header, owner }) {
      const settings = engine.settings.jobs[job];
      if (bytes.length > LIMITS.bodyBytes && settings && !attaches(settings)) throw tooLarge(LIMITS.bodyBytes);
      const given = checked(idempotencyKey, header('idempotency-key'), 'Idempotency-Key');
      const once = given ? { sender: owner ?? 'operator', key: given, body: bodyDigest([key, input]) } : undefined;
      const traceparent = validTraceparent(header('traceparent'));
      return { id: await service.submit(job, { traceparent, key, input, owner, once }) };
    },
  }),
  endpoint({
    method: 'get',
    path: '/tasks',
    summary: 'Find tasks by key, by a phrase in their input, or by both, newest first.',
    audience: 'submitter',
    query: z.object({
      key: z.string().optional().describe('Your own id, exactly.'),
      text: z.string().optional().describe('Looked for literally in the values of the input.'),
      batch: name.optional().describe('Only in this batch.'),
      limit: z.coerce.number().int().min(1).max(FIND_LIMIT).optional().describe('The most tasks to give.'),
    }),
    answer: z.object({ tasks: z.array(result), more: z.boolean().describe('The limit left older tasks out.') }),
    handle: ({ engine, query, owner, patience }) => find(engine, query, { owner, isGone: patience().isOver }),
  }),
  endpoint({
    method: 'get',
    path: '/tasks/:id',
    summary: "Read a task's result line.",
    audience: 'submitter',
    query: z.object({ wait }),
    answer: result,
    handle: ({ service, id, query, patience, owner }) => service.reader.task(id, patience(query.wait), owner),
  }),
  endpoint({
    method: 'get',
    path: '/tasks/:id/trace',
    summary: "Read a task's result, and every step that led to it.",
    answer: result.extend({
      job: z.string(),
      attachments: z.array(attachment).optional(),
      steps: z.array(z.object({ type: z.string() })),
    }),
    async handle({ engine, id }) {
      await requireTask(engine, id);
      return inspect(engine, id);
    },
  }),
  endpoint({
    method: 'get',
    path: '/tasks/:id/attachments/:hash',
    summary: "Read one of a task's attachments, by the SHA-256 of its bytes in hex.",
    audience: 'submitter',
    answer: z.file(),
    mediaType: '*/*',
    async handle({ engine, id, hash, owner }) {
      const payload = readablePayload(await requireTask(engine, id, owner));
      const found = attachmentsOf(payload?.attachments).find((each) => each.hash === hash);
      if (!found) throw new Refusal('not_found', `The task '${id}' has no attachment with that hash.`);
      const [content] = await loadAttachments(engine.records, [found]);
      return new Response(content as Uint8Array<ArrayBuffer>, {
        headers: {
          ...PRIVATE,
          // One of five, told from the bytes and never by the sender. A PDF can hold scripts, so it is not shown.
          'content-type': found.mediaType,
          'content-disposition':
            found.mediaType === 'application/pdf' ? 'attachment; filename="attachment.pdf"' : 'inline',
          'content-security-policy': "sandbox; default-src 'none'; frame-ancestors 'none'",
          'cross-origin-resource-policy': 'same-origin',
        },
      });
    },
  }),
  endpoint({
    method: 'post',
    path: '/tasks/:id/cancel',
    summary: 'End one task, unless it has ended.',
    answer: z.object({
      cancelled: z.int(),
      running: z.boolean().describe('Its call in flight ends first, and may still finish the task.'),
    }),
    handle: ({ engine, id }) => cancelTask(engine, id),
  }),
  endpoint({
    method: 'delete',
    path: '/tasks/:id',
    summary: "Erase a task's input, journal and answer.",
    answer: erased,
    handle: async ({ engine, id }) => ({ erased: await erase(engine, id) }),
  }),
  endpoint({
    method: 'post',
    path: '/erase',
    summary: 'Erase every task that has this key.',
    body: z.strictObject({ key: z.string().min(1) }),
    answer: erased,
    handle: async ({ engine, body }) => ({ erased: await erase(engine, body) }),
  }),
];
