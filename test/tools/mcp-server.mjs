import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { z } from 'zod';

let release;
const released = new Promise((resolve) => {
  release = resolve;
});

export function createDesk() {
  const server = new McpServer({ name: 'desk', version: '1.0.0' });
  const reply = (value) => ({ content: [{ type: 'text', text: JSON.stringify(value) }] });
  const inputSchema = { ticket: z.string().meta({ widget: 'line' }), note: z.string().optional() };
  server.registerTool(
    'ticket.find',
    { description: 'Find a ticket', inputSchema, annotations: { readOnlyHint: true } },
    (args, { _meta }) => reply([args, _meta.idempotencyKey]),
  );
  server.registerTool('environment', {}, () => reply(process.env));
  server.registerTool('pid', {}, () => reply(process.pid));
  server.registerTool('fail', {}, () => Promise.reject(new Error('The ticket is locked.')));
  server.registerTool('hang', {}, () => new Promise(() => {}));
  server.registerTool('hold', {}, () => released);
  server.registerTool('release', {}, () => {
    release(reply('Released'));
    return released;
  });
  server.registerTool('crash', {}, () => process.exit(1));
  return server;
}

if (process.argv.includes('--stdio')) await createDesk().connect(new StdioServerTransport());
