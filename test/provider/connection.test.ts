import dns from 'node:dns';
import { getEventListeners, once } from 'node:events';
import { createRequire } from 'node:module';
import { connect as connectSocket } from 'node:net';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { UsageError } from '../../src/core/errors.js';
import { Loss } from '../../src/worker/loss.js';
import { latch } from '../support/scene.js';
import { answered, connect, failed, listen, outcomeFor, setup } from './support.js';

const UNREACHABLE = { scope: 'down', code: 'unreachable' };

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

/** Answers every look-up here, so that no test asks a real name server. */
function resolveNames(answer: (done: (error: Error | null, addresses?: dns.LookupAddress[]) => void) => void) {
  const lookup = (_name: string, _options: unknown, done: Parameters<typeof answer>[0]) => setImmediate(answer, done);
  vi.spyOn(dns, 'lookup').mockImplementation(lookup as unknown as typeof dns.lookup);
}

beforeEach(() => {
  for (const name of ['http_proxy', 'https_proxy', 'no_proxy']) {
    vi.stubEnv(name, undefined);
    vi.stubEnv(name.toUpperCase(), undefined);
  }
});

describe('the deadline', () => {
  test.each([true, 'mid-body'] as const)('ends a call that hangs (%s), and closes its socket', async (hang) => {
    const { ask, simulator } = await setup({ script: () => ({ hang }) }, { timeoutSeconds: 0.5005 });
    expect(failed(await ask())).toMatchObject({ scope: 'flaky', code: 'timeout', possiblyBilled: true });
    await expect.poll(() => simulator.inFlight, { timeout: 30_000 }).toBe(0);
  });

  test('of 600 s lets headers arrive after 310 s', async () => {
    const [arrived, released] = [latch(), latch()];
    const script = () => {
      arrived.open();
      return released.opened;
    };
    const { ask, simulator } = await setup({ script }, { timeoutSeconds: 600 });
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    const outcome = ask();
    await arrived.opened;
    // undici keeps a clock of its own.
    const undiciClock: { tick(ms: number): void } = createRequire(import.meta.url)('undici/lib/util/timers.js');
    for (let second = 0; second < 310; second++) {
      vi.advanceTimersByTime(1000);
      undiciClock.tick(1000);
    }
    released.open();
    expect(answered(await outcome).reply.finish).toBe('stop');
    expect(simulator.calls).toHaveLength(1);
  });

  test('may be longer than a timer can count', async () => {
    expect((await outcomeFor({ latencyMs: 20 }, { timeoutSeconds: 1e9 })).ok).toBe(true);
  });

  test('costs nothing if no connection was made', async () => {
    resolveNames(() => {});
    const failure = failed(await connect('http://provider.test/v1', { timeoutSeconds: 0.05 }).ask());
    expect(failure).toMatchObject(UNREACHABLE);
    expect(failure.possiblyBilled).toBeUndefined();
  });
});

describe('a broken connection', () => {
  test.each([true, 'mid-body'] as const)('cut (%s) may be billed, and the next call works', async (reset) => {
    const { ask } = await setup({ script: ({ index }) => (index === 0 ? { reset } : undefined) });
    expect(failed(await ask())).toMatchObject({ scope: 'flaky', code: 'connection_lost', possiblyBilled: true });
    expect((await ask()).ok).toBe(true);
  });

  test('a reply of more than 32 MB is cut off', async () => {
    expect(failed(await outcomeFor({ body: ' '.repeat(33 * 1024 * 1024) })).message).toContain('longer than 32 MB');
  });

  test('refused', async () => {
    const { ask, simulator } = await setup();
    await simulator.close();
    expect(failed(await ask())).toEqual({ ...UNREACHABLE, message: expect.stringContaining('ECONNREFUSED') });
  });

  test('a failed TLS handshake', async () => {
    const { simulator } = await setup();
    const outcome = await connect(simulator.url.replace('http:', 'https:')).ask();
    expect(failed(outcome)).toEqual({ ...UNREACHABLE, message: expect.stringContaining('TLS') });
  });

  test('an unknown host', async () => {
    resolveNames((done) => done(new Error('getaddrinfo ENOTFOUND provider.test')));
    const outcome = await connect('https://provider.test/v1').ask();
    expect(failed(outcome)).toEqual({ ...UNREACHABLE, message: expect.stringContaining('ENOTFOUND') });
  });
});

describe('cancelling', () => {
  test('before the call sends nothing', async () => {
    const { ask, simulator } = await setup();
    expect(failed(await ask({}, AbortSignal.abort()))).not.toHaveProperty('possiblyBilled');
    expect(simulator.calls).toEqual([]);
  });

  test.each(['signal', 'close'])('by %s ends a call on the wire', async (way) => {
    const controller = new AbortController();
    const { ask, client, simulator } = await setup();
    simulator.script = () => {
      if (way === 'signal') controller.abort();
      else void client.close();
      return { hang: true };
    };
    expect(failed(await ask({}, controller.signal))).toMatchObject({ code: 'aborted', possiblyBilled: true });
  });

  test('many calls on one signal leave no listener and print no warning', async () => {
    const warn = vi.spyOn(process, 'emitWarning');
    const { ask } = await setup({ script: ({ index }) => [{}, { status: 500 }, { reset: true }][index % 3] });
    const { signal } = new AbortController();
    await Promise.all(Array.from({ length: 9 }, () => ask({}, signal)));
    expect(getEventListeners(signal, 'abort')).toEqual([]);
    // What a task's calls share.
    const loss = new Loss();
    await Promise.all(Array.from({ length: 30 }, () => ask({}, loss)));
    expect(warn).not.toHaveBeenCalled();
  });
});

test('connections are as many as the calls in flight, and are used again', async () => {
  const waiting: (() => void)[] = [];
  const { server, port } = await listen((_, response) => {
    waiting.push(() => response.end('{"choices":[{"message":{"content":"Hi"}}]}'));
    if (waiting.length === 200) for (const answer of waiting.splice(0)) answer();
  });
  let connections = 0;
  server.on('connection', () => connections++);
  const { ask } = connect(`http://127.0.0.1:${port}/v1`);
  for (let round = 0; round < 2; round++) (await Promise.all(Array.from({ length: 200 }, () => ask()))).map(answered);
  expect(connections).toBe(200);
});

describe('a proxy', () => {
  async function setupProxy() {
    const { simulator } = await setup();
    const simulatorPort = Number(new URL(simulator.url).port);
    const { server, port } = await listen();
    const tunnels: unknown[] = [];
    server.on('connect', async (request, socket) => {
      tunnels.push(request.url);
      const upstream = connectSocket(simulatorPort, '127.0.0.1');
      for (const end of [socket, upstream]) end.on('error', () => {});
      await once(upstream, 'connect');
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(upstream).pipe(socket);
    });
    resolveNames((done) => done(null, [{ address: '127.0.0.1', family: 4 }]));
    return { simulator, tunnels, proxy: `http://127.0.0.1:${port}`, host: `provider.test:${simulatorPort}` };
  }

  test('in HTTP_PROXY carries the call', async () => {
    const { tunnels, proxy, host } = await setupProxy();
    vi.stubEnv('HTTP_PROXY', proxy);
    answered(await connect(`http://${host}/v1`).ask());
    expect(tunnels).toEqual([host]);
  });

  test('in HTTPS_PROXY is asked for a tunnel', async () => {
    const { tunnels, proxy, host } = await setupProxy();
    vi.stubEnv('HTTPS_PROXY', proxy);
    await connect(`https://${host}/v1`).ask();
    expect(tunnels).toEqual([host]);
  });

  test('is passed by for NO_PROXY and for loopback', async () => {
    const { simulator, tunnels, proxy, host } = await setupProxy();
    vi.stubEnv('HTTP_PROXY', proxy);
    vi.stubEnv('NO_PROXY', 'provider.test');
    answered(await connect(`http://${host}/v1`).ask());
    answered(await connect(simulator.url).ask());
    expect(tunnels).toEqual([]);
  });

  test('with a malformed address is refused at the start', () => {
    vi.stubEnv('HTTPS_PROXY', 'not an address');
    expect(() => connect('https://provider.test/v1')).toThrow(UsageError);
  });
});
