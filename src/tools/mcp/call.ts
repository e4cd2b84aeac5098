import { StreamableHTTPClientTransport, StreamableHTTPError } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { type CallToolResult, CallToolResultSchema, ErrorCode, McpError } from '@modelcontextprotocol/sdk/types.js';
import { messageOf } from '../../core/errors.js';
import type { JsonObject } from '../../core/json.js';
import type { ToolContext } from '../../core/tool.js';
import { LONGEST_TIMER_MS, OutcomeUnknown } from '../call.js';
import type { Secrets } from '../secrets.js';
import { type Connection, reasonOf, type Session } from './connection.js';

const UNSENT = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN'];
/** What a restarted server says to a session that it does not know: 404 by the specification, often 400. */
const SESSION_UNKNOWN = [400, 404];

export function remoteCall(connection: Connection, secrets: Secrets, name: string) {
  async function send(
    session: Session,
    args: JsonObject,
    context: ToolContext,
    mayRepeat: boolean,
  ): Promise<CallToolResult> {
    const { client, ready } = session;
    await ready.catch((error: unknown) => {
      throw unreached(messageOf(error));
    });
    const params = { name, arguments: args, _meta: { idempotencyKey: context.idempotencyKey } };
    // The call's own signal is its time limit, so the SDK's must not come first.
    const options = { signal: context.signal, timeout: LONGEST_TIMER_MS };
    try {
      // Not `callTool`, which throws when a result misses its schema, although the tool has acted.
      return await client.request({ method: 'tools/call', params }, CallToolResultSchema, options);
    } catch (error) {
      const status = error instanceof StreamableHTTPError ? (error.code ?? 0) : 0;
      const isForgotten = SESSION_UNKNOWN.includes(status) && client.transport?.sessionId !== undefined;
      // A cancelled request is never answered, and the SDK frees its socket only with the whole session.
      const holdsSocket = context.signal.aborted && client.transport instanceof StreamableHTTPClientTransport;
      if (isForgotten || holdsSocket) connection.retire(session);
      if (!mayRepeat || !isForgotten) throw failureOf(error, status, secrets.hide(reasonOf(error)));
      return connection.use((next) => send(next, args, context, false));
    }
  }

  return async (args: JsonObject, context: ToolContext): Promise<string> => {
    const result = await connection.use((session) => send(session, args, context, true));
    const text = secrets.hide(textOf(result));
    if (result.isError) throw new Error(text);
    return text;
  };
}

const unreached = (reason: string) => new Error(`The server could not be reached (${reason}). Nothing was sent.`);

function failureOf(error: unknown, status: number, reason: string): Error {
  if (UNSENT.includes(reason)) return unreached(reason);
  const isLost = (code: number) => code === ErrorCode.ConnectionClosed || code === ErrorCode.RequestTimeout;
  const wasRefused = error instanceof McpError ? !isLost(error.code) : status >= 400 && status < 500;
  return wasRefused ? new Error(reason) : new OutcomeUnknown(`The server gave no result (${reason}).`);
}

function textOf({ content, structuredContent }: CallToolResult): string {
  if (structuredContent && !content.some(({ type }) => type === 'text')) return JSON.stringify(structuredContent);
  return content
    .map((part) => {
      if (part.type === 'text') return part.text;
      if (part.type === 'resource_link') return part.uri;
      return part.type === 'resource' && 'text' in part.resource ? part.resource.text : `[${part.type}, not shown]`;
    })
    .join('\n');
}
