import type { HttpBindings } from '@hono/node-server';
import { type Context, Hono } from 'hono';
import { Refusal } from '../core/refusal.js';
import { gatewayApp } from '../gateway/app.js';
import { apiErrorResponse } from '../gateway/errors.js';
import { startMetrics } from '../metrics/start.js';
import type { Service } from '../service/service.js';
import type { Access } from './access.js';
import { checked, parseJson, readBody } from './body.js';
import type { Endpoint } from './endpoint.js';
import { errorResponse } from './errors.js';
import { json } from './json.js';
import { LIMITS } from './limits.js';
import { openApi } from './openapi.js';
import { ASSETS, asset } from './page.js';
import { approvalRoutes } from './routes/approvals.js';
import { batchRoutes } from './routes/batches.js';
import { controlRoutes } from './routes/control.js';
import { costRoutes } from './routes/costs.js';
import { fleetRoutes } from './routes/fleet.js';
import { hookRoutes } from './routes/hooks.js';
import { taskRoutes } from './routes/tasks.js';
import { webhookRoutes } from './routes/webhooks.js';

export interface Served {
  service: Service;
  access: Access;
  stopping: AbortSignal;
}

type Node = { Bindings: HttpBindings };

const ENDPOINTS = [
  taskRoutes,
  batchRoutes,
  controlRoutes,
  costRoutes,
  approvalRoutes,
  fleetRoutes,
  hookRoutes,
  webhookRoutes,
].flat();
const NO_BYTES = Buffer.alloc(0);

export function buildApp(served: Served): Hono<Node> {
  const { service, access } = served;
  const metrics = startMetrics(service.engine);
  const document = openApi(ENDPOINTS);
  const app = new Hono<Node>();
  for (const endpoint of ENDPOINTS) {
    app.on(endpoint.method, `/v1${endpoint.path}`, (context) => answer(served, endpoint, context));
  }
  const gateway = gatewayApp(service, served.stopping);
  app.all('/openai/*', ({ req, env }) => {
    try {
      access.admit(env.incoming, 'operator', { takesForms: true });
    } catch (error) {
      return apiErrorResponse(error, service.engine.emit);
    }
    return gateway.fetch(req.raw);
  });
  for (const each of ASSETS) app.get(each.path, () => asset(each));
  app.get('/v1/openapi.json', () => json(document));
  app.get('/healthz', () => health(served, false));
  app.get('/readyz', () => health(served, true));
  app.get('/metrics', async ({ env }) => {
    access.admitScraper(env.incoming);
    return new Response(await metrics.text(), { headers: { 'content-type': metrics.contentType } });
  });
  app.notFound(({ req }) => {
    const message = `There is no ${req.method} ${req.path}. /v1/openapi.json lists the routes. An OpenAI client's base URL ends with /openai/v1.`;
    return errorResponse(new Refusal('not_found', message), service.engine.emit);
  });
  return app.onError((error) => errorResponse(error, service.engine.emit));
}

async function answer(served: Served, endpoint: Endpoint, { req, env }: Context<Node>): Promise<Response> {
  const { service, access, stopping } = served;
  const { incoming, outgoing } = env;
  const owner = access.admit(incoming, endpoint.audience ?? 'operator');
  const bytes =
    endpoint.method === 'post'
      ? await readBody(incoming, endpoint.mostBytes?.(service.engine) ?? LIMITS.bodyBytes)
      : NO_BYTES;
  const body = endpoint.body && checked(endpoint.body, parseJson(bytes), 'body');
  const query = endpoint.query && checked(endpoint.query, req.query(), 'query');
  const handle = async () =>
    endpoint.handle({
      service,
      engine: service.engine,
      id: req.param('id') ?? '',
      hash: req.param('hash') ?? '',
      body,
      bytes,
      query,
      owner,
      header: (name) => incoming.headers[name.toLowerCase()]?.toString(),
      patience: (seconds = 0) => ({ seconds, isOver: () => stopping.aborted || outgoing.destroyed }),
    });
  // Tasks arrive at a rate that is not worth another round trip, and are safe to send again under a key.
  const isOperatorChange = endpoint.method !== 'get' && (endpoint.audience ?? 'operator') === 'operator';
  const value = await (isOperatorChange ? service.store.guardChange(handle) : service.store.guard(handle));
  if (value instanceof Response) return value;
  return json(value, endpoint.status, stopping.aborted ? { connection: 'close' } : undefined);
}

/** Healthy: a task would be stored. Ready: a worker would take it, too. */
async function health({ service, stopping }: Served, needsWorker: boolean): Promise<Response> {
  const store = await service.store.check();
  const workers = store === 'away' ? null : service.store.workers;
  const ok = store === 'ok' && (!needsWorker || (Boolean(workers) && !stopping.aborted));
  return json({ ok, store, workers, stopping: stopping.aborted }, ok ? 200 : 503);
}
