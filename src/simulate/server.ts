import { once } from 'node:events';
import {
  createServer,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type Server,
  type ServerResponse,
} from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../core/errors.js';
import type { JsonObject } from '../core/json.js';
import { FROM_GPT_5_6 } from '../quirks/model-ids.js';
import { membersOf, parseJson } from '../schema/index.js';
import { BatchDesk, MESSAGES_ENDPOINT } from './batches.js';
import { chat } from './chat.js';
import { embeddings } from './embeddings.js';
import { GoogleFiles } from './google-files.js';
import { errorReply, missing, type Received, type Reply } from './http.js';
import { MessageBatches } from './message-batches.js';
import { inAnthropicForm, messages } from './messages.js';
import { Prompt } from './prompt.js';
import { PromptCache } from './prompt-cache.js';
import { Quota } from './quota.js';
import { outputCapOf, replyTo } from './reply.js';
import { bytesOf, formatOf, hasBrokenToolTurn, joinParts, type Segment, textOf, tokensIn } from './request.js';
import { responses } from './responses.js';
import type { Api, BatchScript, Script, Scripted, SimulatedCall, Simulator, SimulatorOptions } from './types.js';

export type {
  Script,
  Scripted,
  SimulatedCall,
  Simulator,
  SimulatorOptions,
} from './types.js';

/** Node's default of 511 would stall a worker that opens thousands of connections at once. */
const BACKLOG = 4096;
const KEEP_ALIVE_MS = 60_000;
const BATCH_TURNAROUND_MS = 1000;
const MOST_MARKS = 4;
const APIS = new Map([
  ['/v1/chat/completions', chat],
  ['/v1/responses', responses],
  [MESSAGES_ENDPOINT, messages],
]);

/** A call that could be read. */
interface Arrival {
  call: SimulatedCall;
  api: Api;
  segments: Segment[];
  inputTokens: number;
}

const inFormOf = (path: string, reply: Reply): Reply =>
  path.startsWith(MESSAGES_ENDPOINT) ? inAnthropicForm(reply) : reply;

/** Starts a stand-in provider on loopback that speaks OpenAI's and Anthropic's APIs, batches too, for any model id. */
export async function startSimulator(options: SimulatorOptions = {}): Promise<Simulator> {
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS });
  server.listen({ host: '127.0.0.1', port: options.port ?? 0, backlog: BACKLOG });
  await once(server, 'listening');
  return new SimulatedProvider(server, options);
}

class SimulatedProvider implements Simulator {
  readonly url: string;
  readonly calls: SimulatedCall[] = [];
  script: Script | undefined;
  batchScript: BatchScript | undefined;
  readonly batches: Simulator['batches'];
  readonly files: Simulator['files'];
  inFlight = 0;
  readonly #desk: BatchDesk;
  readonly #messageBatches: MessageBatches;
  readonly #googleFiles: GoogleFiles;
  readonly #cache = new PromptCache();
  readonly #quotas = new Map<string, Quota>();
  #arrivals = 0;

  constructor(
    private readonly server: Server,
    private readonly options: SimulatorOptions,
  ) {
    this.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
    this.script = options.script;
    this.batchScript = options.batchScript;
    this.#desk = new BatchDesk({
      turnaroundMs: options.batchTurnaroundMs ?? BATCH_TURNAROUND_MS,
      script: () => this.batchScript,
      answer: (line, headers) => this.#answerLine(line, headers),
    });
    this.#messageBatches = new MessageBatches(this.#desk);
    this.#googleFiles = new GoogleFiles(this.#desk.files);
    this.batches = this.#desk.batches;
    this.files = this.#desk.files;
    for (const [model, limits] of Object.entries(options.limits ?? {})) {
      this.#quotas.set(model, new Quota(model, limits, options.limitHeaders ?? true));
    }
    server.on('request', (request, response) => {
      const chunks: Buffer[] = [];
      request.on('data', (chunk: Buffer) => chunks.push(chunk));
      request.on('end', () => void this.#receive(request, Buffer.concat(chunks).toString(), response));
    });
  }

  close(): Promise<void> {
    return new Promise((resolve) => {
      this.server.close(() => resolve());
      this.server.closeAllConnections();
    });
  }

  async #receive({ method = '', url = '', headers }: IncomingMessage, text: string, response: ServerResponse) {
    const [path = ''] = url.split('?');
    let arrival: Arrival | Reply | undefined;
    let reply: Reply | undefined;
    try {
      if (path.startsWith(MESSAGES_ENDPOINT) && !headers['anthropic-version']) {
        reply = errorReply(400, 'anthropic-version: header is required');
      } else if (method === 'POST' && APIS.has(path)) {
        arrival = this.#arrive(path, text, headers, 'live');
        reply = 'call' in arrival ? await this.#serve(arrival, response) : arrival;
      } else if (method === 'POST' && path === '/v1/embeddings') {
        reply = this.#wrongKey(headers) ?? embeddings(membersOf(parseJson(text)));
      } else {
        reply = await this.#serveBatches({ method, url: new URL(url, this.url), headers, text });
      }
    } catch (error) {
      const hasArrived = arrival !== undefined;
      reply = errorReply(hasArrived ? 500 : 400, `The simulator failed: ${messageOf(error)}`);
    }
    if (!reply) return;
    if (arrival && 'call' in arrival) arrival.call.status = reply.status;
    reply = inFormOf(path, reply);
    writeHead(response, reply).end(reply.text);
  }

  #arrive(endpoint: string, text: string, headers: IncomingHttpHeaders, lane: SimulatedCall['lane']): Arrival | Reply {
    const api = APIS.get(endpoint);
    if (!api) return missing();
    const sent = membersOf(parseJson(text));
    const request = typeof sent.model === 'string' ? api.read(sent) : 'Send JSON with a model.';
    if (typeof request === 'string') return errorReply(400, request);
    const { body, segments } = joinParts(request);
    const call: SimulatedCall = {
      index: this.#arrivals++,
      lane,
      model: body.model,
      api: api.name,
      body,
      sent: text,
      headers,
      text: textOf(body),
      format: formatOf(body)?.name,
      at: performance.now(),
    };
    if (this.options.record) this.calls.push(call);
    const bytes = segments.reduce((sum, segment) => sum + bytesOf(segment), 0);
    return { call, api, segments, inputTokens: Math.max(1, tokensIn(bytes)) };
  }

  async #serveBatches(request: Received): Promise<Reply> {
    const { pathname } = request.url;
    const refusal = this.#googleFiles.isUpload(request) ? undefined : this.#wrongKey(request.headers);
    if (refusal) return refusal;
    if (pathname.includes('/v1beta/')) return this.#googleFiles.handle(request);
    return (pathname.startsWith(MESSAGES_ENDPOINT) ? this.#messageBatches : this.#desk).handle(request);
  }

  /** No limits and no latency apply. What would hang or cut a connection is a 500. */
  async #answerLine({ url, body }: JsonObject, headers: IncomingHttpHeaders): Promise<Reply> {
    if (url === '/v1/embeddings') return embeddings(membersOf(body));
    const arrival = this.#arrive(String(url), JSON.stringify(body), headers, 'batch');
    if (!('call' in arrival)) return inFormOf(String(url), arrival);
    const { call, api, segments, inputTokens } = arrival;
    let reply = this.#objection(arrival);
    if (!reply) {
      const scripted = (await this.script?.(call)) ?? {};
      const cache = this.#cache.use(call, segments);
      const input = { inputTokens, ...cache.usage };
      reply = replyTo(call, api, input, scripted.hang || scripted.reset ? { status: 500 } : scripted);
      if (reply.usage) cache.write();
    }
    call.status = reply.status;
    call.usage = reply.usage;
    return inFormOf(String(url), reply);
  }

  /** Undefined where the script hangs the call or cuts it. */
  async #serve(arrival: Arrival, response: ServerResponse): Promise<Reply | undefined> {
    const { call, api, segments, inputTokens } = arrival;
    const quota = this.#quotas.get(call.model);
    const cache = this.#cache.use(call, segments);
    // OpenAI charges the larger of the input and the output cap. Anthropic counts neither the cap nor cache reads.
    const charge =
      api === messages ? inputTokens - cache.usage.cachedTokens : Math.max(inputTokens, outputCapOf(call) ?? 0);
    const refusal = this.#objection(arrival) ?? quota?.enter(charge, call.at);
    if (refusal) return refusal;

    const limitHeaders = quota?.headers(call.at);
    this.inFlight++;
    response.on('close', () => {
      this.inFlight--;
      quota?.leave();
    });
    const scripted = (this.script && (await this.script(call))) ?? {};
    if (scripted.hang === true) return undefined;
    if (scripted.reset === true) return void response.destroy();

    const reply = replyTo(call, api, { inputTokens, ...cache.usage }, scripted);
    reply.headers = { ...limitHeaders, ...scripted.headers };
    // Billed from here on, whether or not the caller stays for the answer.
    call.usage = reply.usage;
    const latencyMs = scripted.latencyMs ?? (reply.status === 200 ? this.#latencyMs(call) : 0);
    // The connection keeps the process alive for as long as anyone is waiting.
    if (latencyMs > 0) await sleep(latencyMs, undefined, { ref: false });
    if (reply.usage) cache.write();
    return scripted.hang || scripted.reset ? void writeHalf(response, reply, scripted) : reply;
  }

  #wrongKey(headers: SimulatedCall['headers']): Reply | undefined {
    const { apiKey } = this.options;
    const given = headers['x-api-key'] ?? headers['x-goog-api-key'];
    if (apiKey === undefined || given === apiKey || headers.authorization === `Bearer ${apiKey}`) return undefined;
    return errorReply(401, 'The simulator was started with another key.', 'invalid_api_key');
  }

  #objection({ call, segments, inputTokens }: Arrival): Reply | undefined {
    const { headers, body, model, api } = call;
    const wrongKey = this.#wrongKey(headers);
    if (wrongKey) return wrongKey;
    if (hasBrokenToolTurn(body.messages)) return errorReply(400, 'Each tool call needs one result, directly after it.');
    const marks = segments.filter(({ isMarked }) => isMarked).length;
    if (marks > MOST_MARKS) return errorReply(400, `A request takes ${MOST_MARKS} marks for the cache, not ${marks}.`);
    if (marks > 0 && model.startsWith('gpt-') && !FROM_GPT_5_6.test(model)) {
      return errorReply(400, 'prompt_cache_breakpoint is not supported on this model.');
    }
    const context = this.options.contextTokens?.[model];
    // OpenAI and vLLM want room for the whole output cap. Anthropic stops the reply where the context ends.
    const cap = api === 'messages' ? 0 : (outputCapOf(call) ?? 0);
    if (context === undefined || inputTokens + cap <= context) return undefined;
    const message = `The maximum context length is ${context} tokens (contextTokens), and the prompt has about ${inputTokens}${cap ? `, with ${cap} more for the reply` : ''}.`;
    return errorReply(400, message, 'context_length_exceeded');
  }

  #latencyMs(call: SimulatedCall): number {
    const { latencyMs } = this.options;
    if (typeof latencyMs === 'function') return latencyMs(call);
    return latencyMs ?? 200 + Prompt.of(call).draw(201, 'latency');
  }
}

function writeHalf(response: ServerResponse, reply: Reply, { reset }: Scripted): void {
  writeHead(response, reply).write(reply.text.slice(0, reply.text.length / 2), () => reset && response.destroy());
}

function writeHead(response: ServerResponse, { status, headers, text }: Reply): ServerResponse {
  return response.writeHead(status, {
    'content-type': 'application/json',
    'content-length': Buffer.byteLength(text),
    ...headers,
  });
}
