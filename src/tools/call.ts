import { messageOf } from '../core/errors.js';
import type { JsonObject } from '../core/json.js';
import type { ToolResult } from '../core/run.js';
import { compileSchema, dropAddedNulls } from '../core/schema.js';
import { startOf, wellFormed } from '../core/text.js';
import type { Tool, ToolContext } from '../core/tool.js';

/** Thrown by a tool that asked for something and never learnt whether it was done. */
export class OutcomeUnknown extends Error {
  override readonly name = 'OutcomeUnknown';
}

/** Node fires a longer timer at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** The arguments as the tool should get them, bound ones included, or what to tell the model. */
export function checkArguments(
  tool: Tool,
  args: JsonObject,
  input: JsonObject = {},
): { arguments: JsonObject } | { complaint: string } {
  try {
    const cleaned = dropAddedNulls(args, tool.parameters);
    const full = tool.full?.complete(cleaned, input) ?? cleaned;
    const fault = compileSchema(tool.full?.parameters ?? tool.parameters)(full);
    if (fault !== null) return { complaint: `The arguments do not fit '${tool.name}': ${fault}.` };
    // A key that cannot be made must stop the call before anyone is asked to approve it.
    tool.idempotencyKey?.(full, input);
    return { arguments: full };
  } catch (error) {
    return { complaint: `'${tool.name}' was not called. ${describe(error)}` };
  }
}

/** Never throws. `uncertain` marks a tool with side effects that may have acted although the call failed. */
export async function callTool(
  tool: Tool,
  args: JsonObject,
  context: ToolContext,
): Promise<ToolResult & { uncertain?: true }> {
  if (context.signal.aborted) return { ok: false, text: 'The call was cancelled before it began.' };
  try {
    return { ok: true, text: fitted(textOf(await executeInTime(tool, args, context)), tool) };
  } catch (error) {
    const text = fitted(describe(error), tool);
    return tool.sideEffects && error instanceof OutcomeUnknown
      ? { ok: false, text, uncertain: true }
      : { ok: false, text };
  }
}

async function executeInTime(tool: Tool, args: JsonObject, context: ToolContext): Promise<unknown> {
  const controller = new AbortController();
  const { signal } = controller;
  // Listening before the tool does lets this reason win over whatever the tool throws when it is aborted.
  const stopped = new Promise<never>((_resolve, reject) =>
    signal.addEventListener('abort', () => reject(signal.reason)),
  );
  const cancel = () => controller.abort(new OutcomeUnknown('The call was cancelled.'));
  const timer = setTimeout(
    () => controller.abort(new OutcomeUnknown(`The tool gave no result within ${tool.timeoutSeconds} s.`)),
    Math.min(tool.timeoutSeconds * 1000, LONGEST_TIMER_MS),
  );
  context.signal.addEventListener('abort', cancel);
  try {
    return await Promise.race([stopped, tool.execute(args, { ...context, signal })]);
  } finally {
    clearTimeout(timer);
    context.signal.removeEventListener('abort', cancel);
  }
}

function textOf(result: unknown): string {
  try {
    const text =
      typeof result === 'string'
        ? result
        : JSON.stringify(result, (_key, value) => (typeof value === 'bigint' ? `${value}` : value));
    return text || 'Done. The tool returned nothing.';
  } catch (error) {
    // Not a failure: the tool has acted, and a model that is told otherwise would call it again.
    return `Done, but the result cannot be written as JSON: ${describe(error)}`;
  }
}

/** A user's function can throw anything, even a value that cannot be made a string. */
function describe(error: unknown): string {
  const unexplained = 'The tool failed and gave no reason.';
  try {
    return String(messageOf(error)) || unexplained;
  } catch {
    return unexplained;
  }
}

function fitted(text: string, { maxResultChars }: Tool): string {
  if (text.length <= maxResultChars) return wellFormed(text);
  return `${wellFormed(startOf(text, maxResultChars))}\n[Cut: only the first ${maxResultChars} characters are shown.]`;
}
