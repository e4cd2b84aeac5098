import { createRequire } from 'node:module';
import type { Client, Dispatcher } from 'undici';
import { UsageError } from '../../core/errors.js';

const require = createRequire(import.meta.url);
// undici's index also loads fetch, WebSocket, caches and mocks, which takes four times as long.
const SocketClient: typeof Client = require('undici/lib/dispatcher/client.js');

/** Off, because each call has a deadline of its own. The defaults would end any call after 300 s of silence. */
const NO_HIDDEN_LIMITS = { headersTimeout: 0, bodyTimeout: 0 };

/** Keep-alive connections to one origin, as many as there are calls in flight. */
export interface Connections {
  take(): Dispatcher;
  /** After a complete reply. */
  release(connection: Dispatcher): void;
  /** After anything else. */
  discard(connection: Dispatcher): void;
  /** Ends the calls in flight too. */
  close(): Promise<void>;
}

export function connectionsTo(url: URL): Connections {
  return mayNeedProxy(url) ? proxiedConnections() : directConnections(url.origin);
}

/** For `fetch`. */
export function agentFor(url: URL): Dispatcher {
  const { Agent }: typeof import('undici') = require('undici');
  return mayNeedProxy(url) ? proxyAgent() : new Agent(NO_HIDDEN_LIMITS);
}

function mayNeedProxy({ hostname }: URL): boolean {
  const { https_proxy, HTTPS_PROXY, http_proxy, HTTP_PROXY } = process.env;
  // A proxy cannot reach this machine's loopback, where local models and the simulator live.
  const isLoopback = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
  return !isLoopback && Boolean(https_proxy || HTTPS_PROXY || http_proxy || HTTP_PROXY);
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
  return {
    take: () => idle.pop() ?? open(),
    release: (client) => void idle.push(client),
    discard(client) {
      all.delete(client);
      void client.destroy();
    },
    async close() {
      await Promise.all([...all].map((client) => client.destroy()));
    },
  };
}

function proxiedConnections(): Connections {
  const agent = proxyAgent();
  return { take: () => agent, release() {}, discard() {}, close: () => agent.destroy() };
}

function proxyAgent(): Dispatcher {
  const { EnvHttpProxyAgent }: typeof import('undici') = require('undici');
  try {
    return new EnvHttpProxyAgent(NO_HIDDEN_LIMITS);
  } catch {
    // The value is not shown, since it may hold a password.
    throw new UsageError(
      'HTTPS_PROXY or HTTP_PROXY is not a proxy address. Write it as http://host:port, or unset it.',
    );
  }
}
