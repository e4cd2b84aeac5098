import { type ClientOptions, OpenAI } from 'openai/client';
import { VERSION } from 'openai/version';
import type { Abortable } from '../../core/call.js';
import { type Exchange, Transport } from './transport.js';

type RequestOptions = Parameters<OpenAI['buildRequest']>[0];
type BuiltRequest = Awaited<ReturnType<OpenAI['buildRequest']>>;

/** What passes from `buildRequest` to `fetchWithTimeout`. */
interface Post {
  body: string;
  signal: Abortable;
}

/**
 * All that the SDK reads of a Response when it is asked for the raw one. `ok` is always true, because the SDK's own
 * errors drop any body that is not `{error}`, and do not tell whether the request had gone out.
 */
interface RawResponse {
  ok: true;
  headers: { entries(): never[] };
  exchange: Exchange;
}

const NO_HEADERS = { entries: () => [] };

export interface SdkOptions {
  baseUrl: URL;
  /** The key's among them. Names are in lower case. */
  headers: Record<string, string>;
  timeoutMs: number;
}

/** Each option that is left undefined falls back to an OPENAI_ variable, whoever the provider is. */
export function isolatedOptions(baseURL: string): ClientOptions {
  const unset = { adminAPIKey: null, organization: null, project: null, webhookSecret: null };
  return { baseURL, apiKey: 'none', ...unset, logLevel: 'off', maxRetries: 0 };
}

/** The SDK has no option against OPENAI_CUSTOM_HEADERS, and its constructor throws if that is malformed. */
export function withoutCustomHeaders<T>(construct: () => T): T {
  const customHeaders = process.env.OPENAI_CUSTOM_HEADERS;
  if (customHeaders === undefined) return construct();
  delete process.env.OPENAI_CUSTOM_HEADERS;
  try {
    return construct();
  } finally {
    process.env.OPENAI_CUSTOM_HEADERS = customHeaders;
  }
}

/**
 * The openai SDK with its two costly steps replaced. As shipped, it builds a URL and several Headers for each request
 * and then calls fetch, whose web streams cost more than all the rest. Here the headers are built once.
 */
export class LeanOpenAI extends OpenAI {
  readonly #transport: Transport;
  readonly #basePath: string;
  readonly #query: string;

  static open(options: SdkOptions): LeanOpenAI {
    return withoutCustomHeaders(() => new LeanOpenAI(options));
  }

  private constructor({ baseUrl, headers, timeoutMs }: SdkOptions) {
    super(isolatedOptions(baseUrl.href));
    const usual = {
      accept: 'application/json',
      'accept-encoding': 'identity',
      'content-type': 'application/json',
      'user-agent': `millrace OpenAI/JS ${VERSION}`,
    };
    this.#transport = new Transport(baseUrl, { ...usual, ...headers }, timeoutMs);
    this.#basePath = baseUrl.pathname.replace(/\/+$/, '');
    this.#query = baseUrl.search;
  }

  /** Posts JSON text. The deadline covers the body too, unlike the SDK's own, which stops at the headers. */
  async exchange(path: string, body: string, signal: Abortable): Promise<Exchange> {
    const response = await this.request({ method: 'post', path, body: { body, signal } satisfies Post }).asResponse();
    return (response as unknown as RawResponse).exchange;
  }

  close(): Promise<void> {
    return this.#transport.close();
  }

  override async buildRequest({ path, body }: RequestOptions): Promise<BuiltRequest> {
    return { url: this.#basePath + path + this.#query, req: body as BuiltRequest['req'], timeout: this.timeout };
  }

  override async fetchWithTimeout(path: string, init: RequestInit | undefined): Promise<Response> {
    const { body, signal } = init as Post;
    const exchange = await this.#transport.post(path, body, signal);
    return { ok: true, headers: NO_HEADERS, exchange } satisfies RawResponse as unknown as Response;
  }
}
