import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import type { JsonObject } from '../../src/core/json.js';
import type { HttpToolSettings } from '../../src/core/settings.js';
import type { Tool } from '../../src/core/tool.js';
import { callTool } from '../../src/tools/call.js';
import { createHttpTool } from '../../src/tools/http/tool.js';
import { LOOKUP } from '../support/scripted-run.js';

const POST = { method: 'POST', sideEffects: true } as const;

function toolFor(url: string, changes: Partial<HttpToolSettings> = {}): Tool {
  const policy = { timeoutSeconds: 60, maxResultChars: 1000, sideEffects: false, idempotent: false };
  const lookup: HttpToolSettings = { ...LOOKUP, ...policy, type: 'http', method: 'GET', url, ...changes };
  return createHttpTool(lookup, {});
}

async function openShop(respond: (response: ServerResponse) => unknown = (response) => response.end('found')) {
  const seen: object[] = [];
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    seen.push({
      method,
      url,
      key: headers['idempotency-key'],
      type: headers['content-type'],
      body: (await text(request)) || undefined,
    });
    respond(response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const close = () => new Promise<void>((resolve) => server.close(() => resolve()).closeAllConnections());
  onTestFinished(close);
  const call = (path: string, args: JsonObject = {}, changes: Partial<HttpToolSettings> = {}) =>
    callTool(toolFor(origin + path, changes), args, {
      input: {},
      idempotencyKey: 'k1',
      signal: new AbortController().signal,
    });
  return { seen, call, close };
}

it('encodes arguments in the URL, and puts the others in the query', async () => {
  const { seen, call } = await openShop();
  const args = { key: '../a b?c#d/é', q: 'x&y z', tags: [1, 2], shop: 'other', none: null };
  expect(await call('/orders/{{key}}?shop=ours&page={{page}}', args)).toEqual({ ok: true, text: 'found' });
  expect(seen).toEqual([
    { method: 'GET', url: '/orders/..%2Fa%20b%3Fc%23d%2F%C3%A9?shop=ours&page=&q=x%26y%20z&tags=1&tags=2' },
  ]);
});

it.each<[string, JsonObject]>([
  ['/orders/{{key}}/items', { key: '..' }],
  ['/orders/{{key}}', { key: '.' }],
  ['/orders/{{key}}', { key: '' }],
  ['/orders/{{key}}', {}],
  ['/orders/{{a}}.{{b}}', { a: '.', b: '' }],
])('sends nothing to %s with %j', async (path, args) => {
  const { seen, call } = await openShop();
  expect(await call(path, args, POST)).toEqual({ ok: false, text: expect.stringContaining('Nothing was sent') });
  expect(seen).toEqual([]);
});

it.each(['https://{{key}}.shop.example/', 'https://shop.example{{key}}', '{{key}}', 'ftp://shop.example/'])(
  'refuses to create a tool for %s',
  (url) => {
    expect(() => toolFor(url)).toThrow("The url of tool 'lookup' is wrong");
  },
);

it('sends JSON with POST, a query with DELETE, and the idempotency key with both', async () => {
  const { seen, call } = await openShop((response) => response.writeHead(204).end());
  expect(await call('/refunds', { key: 'é' }, POST)).toEqual({ ok: true, text: 'HTTP 204, with no body.' });
  await call('/refunds', { key: 'a' }, { method: 'DELETE' });
  expect(seen).toEqual([
    { method: 'POST', url: '/refunds', key: 'k1', type: 'application/json', body: '{"key":"é"}' },
    { method: 'DELETE', url: '/refunds?key=a', key: 'k1' },
  ]);
});

it.each([
  [302, 'HTTP 302 (a redirect, which is not followed): Sorry', undefined],
  [404, 'HTTP 404: Sorry', undefined],
  [500, 'HTTP 500: Sorry', undefined],
  [502, 'HTTP 502: Sorry', true],
  [504, 'HTTP 504: Sorry', true],
])('reports status %i', async (status, text, uncertain) => {
  const { seen, call } = await openShop((response) =>
    response.writeHead(status, { location: '/elsewhere' }).end('Sorry'),
  );
  expect(await call('/', {}, POST)).toEqual({ ok: false, text, uncertain });
  expect(await call('/')).toEqual({ ok: false, text });
  expect(seen).toHaveLength(2);
});

it('stops reading a body that never ends', async () => {
  const { call } = await openShop((response) => response.write('é'.repeat(100_000)));
  expect(await call('/')).toEqual({
    ok: true,
    text: `${'é'.repeat(1000)}\n[Cut: only the first 1000 characters are shown.]`,
  });
});

it.each<[string, (response: ServerResponse) => unknown, number]>([
  ['the connection is cut', (response) => response.destroy(), 60],
  ['the body is cut', (response) => response.write('{"refund', () => response.destroy()), 60],
  ['no answer comes', () => {}, 0.05],
])('is uncertain when %s', async (_when, respond, timeoutSeconds) => {
  const { call } = await openShop(respond);
  expect(await call('/', {}, { ...POST, timeoutSeconds })).toMatchObject({ ok: false, uncertain: true });
});

it('is certain when no connection was made', async () => {
  const { call, close } = await openShop();
  await close();
  expect(await call('/', {}, POST)).toEqual({
    ok: false,
    text: 'The service could not be reached (ECONNREFUSED). Nothing was sent.',
  });
});
