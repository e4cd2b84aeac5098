// The job `openai`: a request becomes a task's input, and an ended task becomes a reply.
import { pinJob } from '../config/pin.js';
import type { Job } from '../core/job.js';
import type { Json, JsonObject } from '../core/json.js';
import type { Result } from '../core/result.js';
import type { JobSettings, Settings } from '../core/settings.js';
import { isJsonObject } from '../util/json.js';
import { listed } from '../util/suggest.js';
import { cut } from '../util/text.js';
import { ApiError, type ApiReply, errorReply } from './errors.js';

const GATEWAY_JOB = 'openai';

export const ENDPOINTS = ['/v1/chat/completions', '/v1/embeddings'] as const;
export type Endpoint = (typeof ENDPOINTS)[number];

/** `model` is a name under `models`, or `auto`. */
export type RequestInput = { model: string; body: JsonObject };

/** Millrace reserves money by these, so it cannot leave it to the provider to judge them. */
const MOST_OF = { n: 128, max_tokens: 1e7, max_completion_tokens: 1e7 };
const MOST_QUOTED_CHARS = 100;

/** What a request may give as its model, apart from ids. */
export const modelNames = ({ models, router }: Settings): string[] => [
  ...Object.keys(models),
  ...(router ? ['auto'] : []),
];

/**
 * The job for inputs with these values of `model`. Workers run it only if they have a key for each of its models, and
 * under a budget a price, so name no more than are needed.
 */
export function gatewayJob(settings: Settings, names: string[] = modelNames(settings)): Job {
  const [first] = names.toSorted();
  if (first === undefined)
    throw new ApiError(404, 'model_not_found', 'The config has no models. Add some under models.', 'model');
  const router = names.includes('auto') ? settings.router : undefined;
  const pin = (model: string): Job => {
    const { tiers, rules } = router ?? {
      tiers: { classifier: first, simple: first, medium: first, complex: first },
      rules: [],
    };
    const job: JobSettings = {
      name: GATEWAY_JOB,
      pipeline: 'forward',
      model,
      tiers,
      rules,
      tools: [],
      maxSteps: 1,
      cache: false,
    };
    return pinJob({ ...settings, jobs: { [GATEWAY_JOB]: job } }, GATEWAY_JOB);
  };
  const parts = [...new Set(names)].sort().map(pin);
  return {
    ...pin(router ? 'auto' : first),
    models: Object.assign({}, ...parts.map(({ models }) => models)),
    needs: [...new Set(parts.flatMap(({ needs = [] }) => needs))],
  };
}

/** Throws an `ApiError` for a request that must not become a task. A task's call never streams. */
export function inputOf(settings: Settings, endpoint: Endpoint, request: Json | undefined): RequestInput {
  if (!isJsonObject(request)) throw new ApiError(400, 'invalid_request', 'The body must be a JSON object.');
  const { model: asked, stream: _, stream_options: __, ...body } = request;
  const isEmbeddings = endpoint === '/v1/embeddings';
  const model = modelFor(settings, asked, isEmbeddings);
  if (isEmbeddings ? !body.input : !Array.isArray(body.messages) || body.messages.length === 0) {
    const [param, kind] = isEmbeddings ? ['input', 'a text or a list'] : ['messages', 'a list of at least one message'];
    throw new ApiError(400, 'invalid_request', `'${param}' must be ${kind}.`, param);
  }
  for (const [param, most] of Object.entries(MOST_OF)) {
    const value = body[param] ?? 1;
    if (typeof value !== 'number' || !Number.isInteger(value) || value < 1 || value > most)
      throw new ApiError(400, 'invalid_request', `'${param}' must be a whole number from 1 to ${most}.`, param);
  }
  return { model, body };
}

function modelFor(settings: Settings, asked: Json | undefined, isEmbeddings: boolean): string {
  if (typeof asked !== 'string')
    throw new ApiError(400, 'invalid_request', "'model' must be the name of a model.", 'model');
  if (asked === 'auto' && !isEmbeddings) {
    if (settings.router) return asked;
    throw new ApiError(
      404,
      'model_not_found',
      "'auto' needs models named cheap and strong, or router.simple and router.complex.",
      'model',
    );
  }
  const models = Object.values(settings.models);
  const model = models.find(({ name }) => name === asked) ?? models.find(({ id }) => id === asked);
  const fitting = models.filter(({ api }) => (api === 'embeddings') === isEmbeddings);
  if (model && fitting.includes(model)) return model.name;
  const choices =
    fitting.length > 0
      ? `Choose from: ${listed(fitting.map(({ name }) => name))}. Any other must be added under models in the config.`
      : `Add one under models${isEmbeddings ? ', with api: embeddings' : ''}.`;
  const message = `There is no ${isEmbeddings ? 'embeddings' : 'chat'} model '${cut(asked, MOST_QUOTED_CHARS)}'. ${choices}`;
  throw new ApiError(model ? 400 : 404, 'model_not_found', message, 'model');
}

/** By a task's error code. Any other is the provider's failure to answer. */
const STATUS: Record<string, number> = {
  invalid_request: 400,
  unsupported_parameter: 400,
  context_length: 400,
  content_filter: 400,
  flagged: 400,
  request_too_large: 413,
  insufficient_quota: 429,
  exception: 500,
  worker_crashed: 500,
  timeout: 504,
};

/** Of a task that has ended. */
export function replyOf({ status, output, error }: Pick<Result, 'status' | 'output' | 'error'>): ApiReply {
  if (status === 'succeeded') return { status: 200, body: output };
  if (status !== 'failed' || !error)
    return errorReply({ status: 409, code: 'cancelled', message: 'The request was cancelled.', ...error });
  if (!error.provider) return errorReply({ status: STATUS[error.code] ?? 502, ...error });
  const { status: given, ...said } = error.provider;
  return { status: given, body: { error: { ...said, type: said.type ?? 'invalid_request_error' } } };
}
