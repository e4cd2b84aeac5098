import type { ToolCall, ToolResult } from '../../core/run.js';
import type { StepKey } from '../../records/journal.js';
import { checkArguments } from '../../tools/call.js';
import { digest, isJsonObject } from '../../util/json.js';
import { suggest } from '../../util/suggest.js';
import type { TaskContext } from '../context.js';
import { afterMishap, Park, untilRetry } from '../park.js';
import { act } from './side-effect.js';
import { afterCall, approve, invoke, outcomeOf, outcomesOf, settle, type ToolUse, wasBusy } from './tool-call.js';
import { reservationFor } from './tool-limit.js';

const keysInOrder = (_key: string, value: unknown): unknown =>
  isJsonObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;

export const callHash = ({ name, arguments: args }: ToolCall): string =>
  digest(JSON.stringify([name, args], keysInOrder));

export async function toolStep(context: TaskContext, key: StepKey, asked: ToolCall): Promise<ToolResult | Park> {
  const { lease, job, payload, records } = context;
  const past = outcomesOf(lease.entriesOf(key.step), key);
  const recorded = past.find(({ result, retryAt }) => !result.unavailable && retryAt === undefined);
  if (recorded) return recorded.result;
  // A step beside this one may have woken the task early.
  const last = past.at(-1);
  const wait = last && untilRetry(lease.task.lane, records.now(), last, wasBusy(asked.name));
  if (wait) return wait;

  const refuse = (text: string): ToolResult =>
    settle(context, { key, call: { name: asked.name, arguments: asked.arguments } }, { ok: false, text });
  const names = job.tools.map(({ name }) => name);
  const tool = names.includes(asked.name)
    ? context.resources.tool(asked.name, context.batchState().batch.isTrial)
    : undefined;
  if (!tool) return refuse(`There is no tool '${asked.name}'. ${suggest(asked.name, names)}`);
  const checked = checkArguments(tool, asked.arguments, payload.input);
  if ('complaint' in checked) return refuse(checked.complaint);

  const call = { name: tool.name, arguments: checked.arguments };
  const use = {
    key,
    tool,
    call,
    identity: callHash(call),
    whole: asked.whole,
    share: tool.limit?.(call.arguments, payload.input),
  };
  try {
    return await (tool.sideEffects ? act(context, use) : context.steps.read(context, use));
  } catch (error) {
    // Tools never throw, so this is the store's fault and not the task's.
    return afterMishap(lease.task.lane, records.now(), error);
  }
}

/** A call without side effects has no intent, so one that a crash cuts short is made and counted again. */
export async function read(context: TaskContext, use: ToolUse, isOverLimit = false): Promise<ToolResult | Park> {
  const { lease } = context;
  const approval = await approve(context, use, isOverLimit);
  if (typeof approval !== 'boolean') return approval;
  const { release, ...reservation } = reservationFor(context, use, approval);
  const made = await invoke(context, use, reservation);
  if (made === 'refused') return read(context, use, true);
  if (made instanceof Park) return made;
  if (!made.result.unavailable)
    lease.record({ ...outcomeOf(context, use, made.result, made.ms), retryAt: made.retryAt });
  if (release && !made.result.ok) await lease.write({ tally: release });
  return afterCall(context, use, made);
}
