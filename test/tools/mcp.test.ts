import { randomUUID } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import { fileURLToPath } from 'node:url';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { createDesk } from './mcp-server.mjs';
import { type Entries, open, serve, toolboxOf, use } from './support.js';

const args = [fileURLToPath(new URL('mcp-server.mjs', import.meta.url)), '--stdio'];

async function openDesk(settings: Partial<Extract<Entries[string], { type: 'mcp' }>>) {
  const desk = { type: 'mcp' as const, command: process.execPath, args, tools: ['pid'], ...settings };
  const toolbox = await toolboxOf({ desk }, { env: { TOKEN: 'secret-1', OTHER: 'x' } });
  const tools = await toolbox.load(['desk']);
  return { toolbox, tools, call: (name: string) => use(toolbox.get(`desk_${name}`), {}) };
}

it('offers only the allowed tools, with side effects unless the config says otherwise', async () => {
  const { tools } = await openDesk({
    bind: { ticket: '{{id}}' },
    tools: { 'ticket.find': { approval: true }, pid: { sideEffects: false, timeoutSeconds: 5 } },
  });
  expect(tools).toMatchObject([
    { name: 'desk_ticket_find', source: 'desk', description: 'Find a ticket', sideEffects: true, idempotent: false },
    { name: 'desk_pid', source: 'desk', sideEffects: false, idempotent: true, timeoutSeconds: 5 },
  ]);
  expect(tools.map((tool) => tool.needsApproval?.({}))).toEqual([true, undefined]);
  expect(tools[0]?.parameters.properties).toEqual({ note: { type: 'string' } });
  expect(await use(tools[0], { ticket: 'other' }, { id: 'T1' })).toEqual({ ok: true, text: '[{"ticket":"T1"},"k1"]' });
});

it('refuses names that the server does not know', async () => {
  await expect(openDesk({ tools: ['pidd'] })).rejects.toThrow("no tool 'pidd'. Did you mean 'pid'?");
  await expect(openDesk({ bind: { tiket: '{{id}}' } })).rejects.toThrow("bind names 'tiket'");
});

it('gives the child only PATH and the variables named', async () => {
  const { call } = await openDesk({ tools: ['environment'], env: { DESK_TOKEN: { env: 'TOKEN' }, MODE: 'quiet' } });
  expect(JSON.parse((await call('environment')).text)).toEqual({
    PATH: process.env.PATH,
    DESK_TOKEN: '[hidden]',
    MODE: 'quiet',
  });
});

it('tells a failure from an unknown outcome, starts a crashed server again, and ends it on closing', async () => {
  const { call, toolbox } = await openDesk({ tools: { pid: {}, fail: {}, crash: {}, hang: { timeoutSeconds: 0.05 } } });
  const before = await call('pid');
  expect(await call('fail')).toEqual({ ok: false, text: 'The ticket is locked.' });
  expect(await call('hang')).toMatchObject({ ok: false, uncertain: true });
  expect(await call('pid')).toEqual(before);
  expect(await call('crash')).toMatchObject({ ok: false, uncertain: true });
  const [after, twin] = await Promise.all([call('pid'), call('pid')]);
  expect(after).toEqual({ ok: true, text: twin.text });
  expect(after).not.toEqual(before);
  await toolbox.close();
  expect(() => process.kill(Number(after.text), 0)).toThrow('ESRCH');
});

async function serveDesk(desk = createDesk) {
  const sessions = new Map<unknown, StreamableHTTPServerTransport>();
  const unfinished = new Set<ServerResponse>();
  const { origin, close } = await serve(async (request, response) => {
    const { authorization, 'mcp-session-id': session } = request.headers;
    unfinished.add(response.on('close', () => unfinished.delete(response)));
    response.setHeader('connection', 'close');
    if (authorization !== 'secret-1') return void response.writeHead(401).end(`${authorization} is wrong`);
    if (session) return sessions.get(session)?.handleRequest(request, response) ?? response.writeHead(404).end();
    const id = randomUUID();
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: () => id,
      onsessionclosed: () => void sessions.delete(id),
    });
    sessions.set(id, transport);
    await desk().connect(transport);
    await transport.handleRequest(request, response);
  });
  const entry = { command: undefined, args: undefined, url: origin, headers: { Authorization: { env: 'TOKEN' } } };
  const methods = () => [...unfinished].map(({ req }) => req.method);
  const expectOpen = (wanted: string[]) => expect.poll(methods, { timeout: 10_000 }).toEqual(wanted);
  return { entry, sessions, expectOpen, close };
}

it('speaks HTTP with its headers, and says why it cannot', async () => {
  const { entry, close } = await serveDesk();
  await expect(open({ type: 'mcp', ...entry, tools: ['pid'] }, { env: { TOKEN: 'secret-2' } })).rejects.toThrow(
    '[hidden] is wrong',
  );
  const { call } = await openDesk(entry);
  expect(await call('pid')).toEqual({ ok: true, text: `${process.pid}` });
  await close();
  expect(await call('pid')).toMatchObject({ ok: false });
  await expect(openDesk(entry)).rejects.toThrow('did not answer (ECONNREFUSED)');

  const moved = await serve((_request, response) => response.writeHead(307, { location: '/mcp/' }).end());
  await expect(openDesk({ ...entry, url: moved.origin })).rejects.toThrow(/redirect/);
  expect(moved.paths).toEqual(['/']);
});

it('starts a new session when the server has forgotten the old, and leaves neither open', async () => {
  const { entry, sessions, expectOpen } = await serveDesk();
  const { call, toolbox } = await openDesk(entry);
  await expectOpen(['GET']);
  sessions.clear();
  expect(await Promise.all([call('pid'), call('pid')])).toMatchObject([{ ok: true }, { ok: true }]);
  await toolbox.close();
  await expectOpen([]);
  expect(sessions.size).toBe(0);
});

it('hangs up on an HTTP call that ran out of time, once the calls beside it have ended', async () => {
  const { entry, expectOpen } = await serveDesk();
  const { call } = await openDesk({ ...entry, tools: { hang: { timeoutSeconds: 0.05 }, hold: {}, release: {} } });
  const held = call('hold');
  expect(await call('hang')).toMatchObject({ ok: false, uncertain: true });
  await call('release');
  expect(await held).toMatchObject({ ok: true });
  await expectOpen(['GET']);
});

it('loads although a tool that is not allowed has a broken schema', async () => {
  const { entry } = await serveDesk(() => {
    const desk = createDesk();
    desk.registerTool('odd', { outputSchema: { a: z.string().meta({ $ref: '#/nowhere' }) } }, () => ({ content: [] }));
    return desk;
  });
  expect((await openDesk(entry)).tools).toMatchObject([{ name: 'desk_pid' }]);
});
