// OpenAI's API over web requests, for `serve` and for `mill.fetch`. Whoever mounts it has checked who is calling.
import { Hono } from 'hono';
import type { Service } from '../service/service.js';
import { addBatchRoutes } from './batches/routes.js';
import { ApiError, apiErrorResponse, responseOf } from './errors.js';
import { ENDPOINTS, modelNames } from './job.js';
import { Requests } from './requests.js';

/** From its `/v1` on, whatever comes before that. A base URL may also lack it. */
function pathOf({ url }: Request): string {
  const { pathname } = new URL(url);
  const start = pathname.indexOf('/v1/');
  return start < 0 ? `/v1${pathname.replace(/^\/openai\//, '/')}` : pathname.slice(start);
}

export function gatewayApp(service: Service, stopping: AbortSignal): Hono {
  const { settings, emit } = service.engine;
  const requests = new Requests(service, stopping);
  const app = new Hono({ getPath: pathOf });
  for (const endpoint of ENDPOINTS) app.post(endpoint, ({ req }) => requests.answer(endpoint, req.raw));
  addBatchRoutes(app, service, stopping);

  const describe = (id: string) => ({
    id,
    object: 'model',
    created: 0,
    owned_by: settings.models[id]?.provider ?? 'millrace',
  });
  app.get('/v1/models', () =>
    responseOf({ status: 200, body: { object: 'list', data: modelNames(settings).map(describe) } }),
  );
  app.get('/v1/models/:id{.+}', ({ req }) => {
    const asked = req.param('id');
    const name =
      modelNames(settings).find((each) => each === asked) ??
      Object.values(settings.models).find(({ id }) => id === asked)?.name;
    if (name === undefined) throw new ApiError(404, 'model_not_found', `There is no model '${asked}'.`, 'model');
    return responseOf({ status: 200, body: describe(name) });
  });

  app.notFound(({ req }) => {
    const hint =
      req.path === '/v1/responses' ? " Use chat completions; in Vercel's AI SDK, that is openai.chat(MODEL)." : '';
    return apiErrorResponse(
      new ApiError(404, 'unknown_url', `Millrace does not serve ${req.method} ${req.path}.${hint}`),
      emit,
    );
  });
  return app.onError((error) => apiErrorResponse(error, emit));
}
