// A small web app on the library. It has no login, so it listens only on this machine. See docs/guides/web-app.md.
import { serve } from '@hono/node-server';
import { Hono } from 'hono';
import { Millrace, UsageError } from 'millrace';
import { complaint } from './job.mjs';

const mill = await Millrace.open({
  config: { models: { cheap: { model: 'gpt-6-luna', api: 'responses' } } },
  jobs: [complaint],
  simulate: process.argv.includes('--simulate'),
});
const app = new Hono();

function answer(c, result) {
  const { key: id, status, output, error } = result;
  return c.json({ id, status, reply: output ?? undefined, error: error?.code }, status === 'pending' ? 202 : 200);
}

app.post('/complaints/:id', async (c) => {
  const id = c.req.param('id');
  const row = await c.req.json();
  const signal = AbortSignal.timeout(10_000);
  try {
    return answer(c, await mill.run(complaint, row, { key: id, idempotencyKey: id, signal }));
  } catch (error) {
    if (error !== signal.reason) throw error;
    // Only the wait has ended. A task that is in the store goes on.
    const [stored] = await mill.find({ key: id, limit: 1 });
    return stored ? answer(c, stored) : c.json({ error: 'Send it again.' }, 503);
  }
});

app.get('/complaints/:id', async (c) => {
  const [stored] = await mill.find({ key: c.req.param('id'), limit: 1 });
  return stored ? answer(c, stored) : c.notFound();
});

app.get('/approvals', async (c) => {
  const waiting = await mill.approvals();
  return c.json(waiting.map(({ id, tool, arguments: given }) => ({ id, tool, ...given })));
});

app.post('/approvals/:id', async (c) => {
  const { verdict, by } = await c.req.json();
  await mill.decide(c.req.param('id'), { verdict, by });
  return c.body(null, 204);
});

app.onError((error, c) => {
  if (error instanceof UsageError || error instanceof SyntaxError) return c.json({ error: error.message }, 400);
  console.error(error);
  return c.json({ error: 'Something went wrong.' }, 500);
});

const server = serve({ fetch: app.fetch, hostname: '127.0.0.1', port: 3000 });
process.once('SIGTERM', () => server.close(() => mill.close()));

// Goes on with the tasks that an earlier process left, and runs until `mill.close()`.
await mill.work();
