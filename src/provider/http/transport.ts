import type { Readable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Dispatcher } from 'undici';
import type { Abortable } from '../../core/call.js';
import { agentFor, NO_HIDDEN_LIMITS } from '../../util/http-agent.js';
import * as packages from '../../util/packages.cjs';

// undici's index also loads fetch, WebSocket, caches and mocks, which takes four times as long.
const SocketClient = packages.undiciClient();

/** The first value of a header, by its name in lower case. */
export type ReplyHeaders = (name: string) => string | undefined;

/** A request's body: its text, or the pieces of one that is too long to keep. */
export type Payload = string | (Iterable<string> & { bytes: number; toString(): string });

export interface HttpReply {
  kind: 'reply';
  status: number;
  headers: ReplyHeaders;
  text: string;
}

export interface NoReply {
  kind: 'timeout' | 'aborted' | 'broken';
  /** A connection was made and the request was written to it. */
  sent: boolean;
  cause?: unknown;
}

export type Exchange = HttpReply | NoReply;

/** Where a provider is, and how long it may take. */
export interface Endpoint {
  baseUrl: URL;
  proxy: URL | undefined;
  timeoutMs: number;
}

export const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** Far above any completion. It stops a reply that never ends from filling the memory. */
const MAX_REPLY_BYTES = 32 * 1024 * 1024;

/** A header's value as a number, or NaN. */
export function numberIn(text: string | undefined): number {
  return text && Number.isFinite(Number(text)) ? Number(text) : Number.NaN;
}

/** The error's code, if it says that this process or its machine can open no more sockets. */
export function socketShortage(cause: unknown): string | undefined {
  if (cause instanceof AggregateError) return cause.errors.map(socketShortage).find(Boolean);
  if (!(cause instanceof Error)) return undefined;
  const { code, address = '' } = cause as Error & { code?: string; address?: string };
  // A machine without IPv6 says EADDRNOTAVAIL of every such address.
  const isShort = code === 'EMFILE' || code === 'ENFILE' || (code === 'EADDRNOTAVAIL' && !address.includes(':'));
  return isShort ? code : undefined;
}

/** Posts text to one origin and reads the whole reply, under one deadline and with no streams in between. */
export class Transport {
  readonly #origin: string;
  readonly #basePath: string;
  readonly #query: string;
  readonly #timeoutMs: number;
  readonly #connections: Connections;
  #reading: Promise<void> | undefined;
  #closing: Promise<void> | undefined;

  constructor({ baseUrl, proxy, timeoutMs }: Endpoint) {
    this.#origin = baseUrl.origin;
    this.#basePath = baseUrl.pathname.replace(/\/+$/, '');
    this.#query = baseUrl.search;
    this.#timeoutMs = Math.min(Math.ceil(timeoutMs), LONGEST_TIMER_MS);
    this.#connections = connectionsTo(baseUrl, proxy);
  }

  /** `route` is below the base URL, and `headers` are names and values in turn. Never rejects. */
  post(route: string, headers: string[], payload: Payload, signal: Abortable): Promise<Exchange> {
    if (signal.aborted || this.#closing) return Promise.resolve({ kind: 'aborted', sent: false });
    const options: Dispatcher.DispatchOptions = {
      origin: this.#origin,
      path: this.#basePath + route + this.#query,
      method: 'POST',
      headers,
    };
    if (typeof payload === 'string') options.body = payload;
    else {
      // undici would keep a text as a Buffer until the reply, but writes what an iterator gives straight to the socket.
      options.headers = [...headers, 'content-length', String(payload.bytes)];
      options.body = payload as unknown as Readable;
    }
    return new Promise((resolve) => {
      const connection = this.#connections.take();
      const reader = new ReplyReader(this.#timeoutMs, signal, (exchange) => {
        if (exchange.kind === 'reply') this.#connections.release(connection);
        else this.#connections.discard(connection, socketShortage(exchange.cause) !== undefined);
        const told: Exchange =
          this.#closing && exchange.kind === 'broken' ? { kind: 'aborted', sent: exchange.sent } : exchange;
        void this.#afterReading().then(() => resolve(told));
      });
      connection.dispatch(options, reader);
    });
  }

  /** Replies that arrive together then go through each later stage together, which takes much less processor time. */
  #afterReading(): Promise<void> {
    this.#reading ??= nextTurn().then(() => {
      this.#reading = undefined;
    });
    return this.#reading;
  }

  close(): Promise<void> {
    this.#closing ??= this.#connections.close();
    return this.#closing;
  }
}

const LOWER_CASE = 0x20;

/** Decodes only what is asked for, which is a few of the dozens that a provider sends. */
function headerIn(raw: Buffer[], name: string): string | undefined {
  for (let at = 0; at < raw.length; at += 2) {
    const given = raw[at] as Buffer;
    if (given.length !== name.length) continue;
    let same = 0;
    while (same < name.length && ((given[same] as number) | LOWER_CASE) === name.charCodeAt(same)) same++;
    if (same === name.length) return raw[at + 1]?.toString('latin1');
  }
  return undefined;
}

/** Follows one request, and reports exactly once how it ended. undici's newer callbacks would decode every header. */
class ReplyReader implements Dispatcher.DispatchHandler {
  readonly #chunks: Buffer[] = [];
  readonly #deadline: NodeJS.Timeout;
  readonly #onAbort = () => this.#giveUp('aborted');
  #abort: ((cause: Error) => void) | undefined;
  #status = 0;
  #headers: Buffer[] = [];
  #bytes = 0;
  #ended = false;

  constructor(
    timeoutMs: number,
    private readonly signal: Abortable,
    private readonly report: (exchange: Exchange) => void,
  ) {
    this.#deadline = setTimeout(() => this.#giveUp('timeout'), timeoutMs);
    signal.addEventListener('abort', this.#onAbort);
  }

  onConnect(abort: (cause: Error) => void): void {
    if (this.#ended) abort(new Error('The call ended before it had a connection.'));
    else this.#abort = abort;
  }

  onHeaders(status: number, headers: Buffer[]): boolean {
    this.#status = status;
    this.#headers = headers;
    return true;
  }

  onData(chunk: Buffer): boolean {
    this.#chunks.push(chunk);
    this.#bytes += chunk.length;
    if (this.#bytes > MAX_REPLY_BYTES) this.#giveUp('broken', new Error('the reply is longer than 32 MB'));
    return true;
  }

  onComplete(): void {
    const whole = (this.#chunks.length === 1 && this.#chunks[0]) || Buffer.concat(this.#chunks);
    const headers: ReplyHeaders = (name) => headerIn(this.#headers, name);
    this.#end({ kind: 'reply', status: this.#status, headers, text: whole.toString() });
  }

  onError(cause: Error): void {
    this.#end({ kind: 'broken', sent: this.#abort !== undefined, cause });
  }

  #giveUp(kind: NoReply['kind'], cause?: Error): void {
    this.#end({ kind, sent: this.#abort !== undefined, cause });
    this.#abort?.(cause ?? new Error(kind));
  }

  #end(exchange: Exchange): void {
    if (this.#ended) return;
    this.#ended = true;
    clearTimeout(this.#deadline);
    this.signal.removeEventListener('abort', this.#onAbort);
    this.report(exchange);
  }
}

const SHARE_GIVEN_BACK = 0.2;

/** Keep-alive connections to one origin, as many as there are calls in flight. */
interface Connections {
  take(): Dispatcher;
  /** After a complete reply. */
  release(connection: Dispatcher): void;
  /** After anything else. Where sockets have run out, some are given back for the rest of the process to use. */
  discard(connection: Dispatcher, isShort: boolean): void;
  /** Ends the calls in flight too. */
  close(): Promise<void>;
}

function connectionsTo(url: URL, proxy: URL | undefined): Connections {
  if (!proxy) return directConnections(url.origin);
  const agent = agentFor(proxy);
  return { take: () => agent, release() {}, discard() {}, close: () => agent.destroy() };
}

/** A stack of idle clients. undici's Pool would search all of its clients, twice, for every call. */
function directConnections(origin: string): Connections {
  const all = new Set<Dispatcher>();
  const idle: Dispatcher[] = [];
  const open = () => {
    const client = new SocketClient(origin, NO_HIDDEN_LIMITS);
    all.add(client);
    return client;
  };
  const destroy = (client: Dispatcher): void => {
    all.delete(client);
    void client.destroy();
  };
  let surplus = 0;
  return {
    take: () => idle.pop() ?? open(),
    release(client) {
      if (surplus === 0) return void idle.push(client);
      surplus--;
      destroy(client);
    },
    discard(client, isShort) {
      destroy(client);
      if (isShort) surplus = Math.floor(all.size * SHARE_GIVEN_BACK);
    },
    async close() {
      await Promise.all([...all].map((client) => client.destroy()));
    },
  };
}
