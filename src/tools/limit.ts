// A tool's daily limit: what each call counts for, and against whom.
import { messageOf } from '../core/errors.js';
import type { Json } from '../core/json.js';
import type { ToolLimit } from '../core/settings.js';
import type { Counters } from '../core/task.js';
import type { Tool } from '../core/tool.js';
import { digest } from '../util/json.js';
import { keyTemplate } from './key-template.js';

/** Counters are integers, and in millionths ten calls of 0.1 make exactly 1. */
const PARTS = 1_000_000;
/** Keeps a counter's millionths below 2^53. */
const MOST_PER_DAY = 1_000_000_000;
const DECIMAL = /^-?\d+(\.\d+)?$/;

/** A digest, so that the counter names no customer. */
const counterOf = (tool: string, argument: string | undefined, subject = ''): string =>
  digest(JSON.stringify([tool, argument, subject]));

/** The share that is used of a limit without `by`, going by the day's account. An approved call can take it past 1. */
export const shareUsed = (tool: string, { argument, perDay }: ToolLimit, today: Counters): number =>
  perDay === 0 ? 1 : (today[counterOf(tool, argument)] ?? 0) / (perDay * PARTS);

export function limitOf(tool: string, { argument, perDay, by }: ToolLimit): NonNullable<Tool['limit']> {
  if (!(typeof perDay === 'number' && perDay >= 0 && perDay <= MOST_PER_DAY))
    throw new Error(`perDay must be a number from 0 to ${MOST_PER_DAY.toLocaleString('en-US')}.`);
  const template = by === undefined ? undefined : keyTemplate(by, 'It');
  const words = `the limit of ${perDay} ${argument === undefined ? 'calls' : `in '${argument}'`} a day`;
  return (args, input) => {
    let subject: string;
    try {
      subject = template?.render(input).trim() ?? '';
    } catch (error) {
      throw new Error(`Its limit is kept by ${by}, which cannot be filled from this task's input. ${messageOf(error)}`);
    }
    const amount = argument === undefined ? PARTS : partsOf(args[argument]);
    return {
      counter: counterOf(tool, argument, subject),
      isOneOfMany: by !== undefined,
      amount,
      most: Math.round(perDay * PARTS),
      reason: amount === undefined ? `it has no number to count against ${words}` : `it would pass ${words}`,
    };
  };
}

function partsOf(value: Json | undefined): number | undefined {
  const amount = typeof value === 'string' && DECIMAL.test(value.trim()) ? Number(value) : value;
  if (typeof amount !== 'number' || Number.isNaN(amount)) return undefined;
  return amount <= 0 ? 0 : Math.max(1, Math.round(Math.min(amount, MOST_PER_DAY + 1) * PARTS));
}
