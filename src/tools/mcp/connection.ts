import { createRequire } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { DEFAULT_INHERITED_ENV_VARS, StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import { messageOf } from '../../core/errors.js';
import type { McpToolSettings } from '../../core/settings.js';
import { endOf } from '../../core/text.js';
import type { Surroundings } from '../kind.js';
import type { Secrets } from '../secrets.js';

/** A server that `npx` must first download is slow to start, however quick its tools are. */
const START_TIMEOUT_MS = 60_000;
const FAREWELL_MS = 2000;
const KEPT_LOG_CHARS = 20_000;
const SHOWN_LOG_CHARS = 500;
const { version }: { version: string } = createRequire(import.meta.url)('../../../package.json');

export interface Session {
  client: Client;
  ready: Promise<void>;
  users: number;
}

/** The link to one server. It is made again by the first call after it was lost. */
export class Connection {
  private current?: Session;
  /** The current one, and those that were retired while calls were on their way. */
  private readonly sessions = new Set<Session>();
  private readonly values: Record<string, string>;
  private log = '';
  private closed = false;

  constructor(
    private readonly settings: McpToolSettings,
    private readonly surroundings: Surroundings,
    private readonly secrets: Secrets,
  ) {
    this.values = settings.url ? secrets.headers(settings.headers) : secrets.values(settings.env);
  }

  /** Lends the current session, which may not be `ready` yet. */
  async use<T>(work: (session: Session) => Promise<T>): Promise<T> {
    if (this.closed) throw new Error('The link to the server has been closed. Nothing was sent.');
    this.current ??= this.open();
    const session = this.current;
    session.users++;
    try {
      return await work(session);
    } finally {
      if (--session.users === 0 && session !== this.current) void this.end(session);
    }
  }

  /** Later calls get a new session. This one ends when those that are using it have. */
  retire(session: Session): void {
    if (this.current === session) this.current = undefined;
  }

  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([...this.sessions].map((session) => this.end(session)));
  }

  private open(): Session {
    const client = new Client({ name: 'millrace', version });
    const session = { client, ready: this.connect(client), users: 0 };
    session.ready.catch(() => this.retire(session));
    client.onclose = () => {
      this.retire(session);
      this.sessions.delete(session);
    };
    this.sessions.add(session);
    return session;
  }

  private async connect(client: Client): Promise<void> {
    try {
      await client.connect(this.transport(), { timeout: START_TIMEOUT_MS });
    } catch (error) {
      await client.close();
      const said = endOf(this.secrets.hide(this.log).trim(), SHOWN_LOG_CHARS);
      throw new Error(this.secrets.hide(reasonOf(error)) + (said && `; it said: ${said}`));
    }
  }

  /** A server over HTTP keeps a session until it is told that it has ended. */
  private async end(session: Session): Promise<void> {
    const { transport } = session.client;
    if (transport instanceof StreamableHTTPClientTransport) {
      await Promise.race([transport.terminateSession().catch(() => {}), sleep(FAREWELL_MS, undefined, { ref: false })]);
    }
    await session.client.close();
    this.sessions.delete(session);
  }

  private transport(): Transport {
    const { url, command = '', args } = this.settings;
    if (url) {
      // A redirect would carry the headers to another host.
      return new StreamableHTTPClientTransport(new URL(url), {
        requestInit: { headers: this.values, redirect: 'error' },
      });
    }
    const env = { ...withheld(), ...this.values } as Record<string, string>;
    const transport = new StdioClientTransport({
      command,
      args,
      env,
      cwd: this.surroundings.directory,
      stderr: 'pipe',
    });
    this.log = '';
    transport.stderr?.on('data', (chunk: Buffer) => {
      this.log = endOf(this.log + chunk, KEPT_LOG_CHARS);
    });
    return transport;
  }
}

/** The SDK passes on a few variables unasked. A command is not found without PATH, and Windows needs them all. */
function withheld(): Record<string, undefined> {
  const names = process.platform === 'win32' ? [] : DEFAULT_INHERITED_ENV_VARS.filter((name) => name !== 'PATH');
  return Object.fromEntries(names.map((name) => [name, undefined]));
}

/** `fetch` keeps the reason for a failure in its cause. */
export function reasonOf(error: unknown): string {
  const { cause } = (error ?? {}) as { cause?: NodeJS.ErrnoException };
  return cause?.code ?? messageOf(cause ?? error);
}
