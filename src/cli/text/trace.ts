import type { Message } from '../../core/run.js';
import { kindOfAttachment } from '../../job/attachments.js';
import type { Trace, TraceStep } from '../../status/inspect.js';
import { cut } from '../../util/text.js';
import { money, number, printable } from './format.js';

const SHOWN_CHARS = 600;

/** A task's trace, for people. Long texts are cut unless `full` is set. */
export function traceText(trace: Trace, full: boolean): string {
  const field = (label: string, text: string): string =>
    `    ${label.padEnd(10)}${(full ? text : cut(text, SHOWN_CHARS)).trimEnd().replaceAll('\n', `\n${' '.repeat(14)}`)}`;
  const { id, job, status, route, usage, costUsd, attachments = [] } = trace;
  const lines = [
    `${trace.simulated ? 'Simulated task' : 'Task'} ${id} of the job ${job}: ${status}${trace.cached ? ', from the cache' : ''}`,
    ...(trace.key === null ? [] : [field('key', trace.key)]),
    field('input', JSON.stringify(trace.input)),
    ...attachments.map((each) =>
      field('attached', `${each.name} (${kindOfAttachment(each)}, ${number(each.bytes)} bytes)`),
    ),
    ...(route ? [field('route', `${route.model} (${route.modelId}), ${route.pipeline}: ${route.reason}`)] : []),
    field('total', `${number(usage.inputTokens)} tokens in, ${number(usage.outputTokens)} out, cost ${money(costUsd)}`),
    ...trace.steps.flatMap((step, index) => {
      const [heading, ...details] = describe(step);
      const sent = attachments.filter(({ hash }) => step.type === 'model' && step.attachments?.includes(hash));
      if (sent.length > 0) details.unshift(['attached', sent.map(({ name }) => name).join(', ')]);
      return [
        '',
        `${String(index + 1).padStart(2)}  ${heading}`,
        ...details.map(([label, text]) => field(label, text)),
      ];
    }),
    '',
  ];
  if (trace.status === 'succeeded')
    lines.push(field('output', typeof trace.output === 'string' ? trace.output : JSON.stringify(trace.output)));
  if (trace.status === 'failed') lines.push(field('error', `${trace.error.code}: ${trace.error.message}`));
  if (trace.status === 'pending') lines.push(field('waits for', trace.waitingFor));
  return printable(lines.join('\n').trimEnd());
}

type Detail = [label: string, text: string];

function describe(step: TraceStep): [heading: string, ...details: Detail[]] {
  switch (step.type) {
    case 'model': {
      // A continued conversation's new messages are the replies and tool results that stand above.
      const prompt = step.prompt
        .filter(({ role }) => !step.continues || role === 'user' || role === 'system')
        .flatMap(said);
      const heading = `${step.step}: ${step.modelId}${step.continues ? `, continuing ${step.continues}` : ''}`;
      if (step.outcome === 'open') return [`${heading}, not answered yet`, ...prompt];
      if (step.outcome === 'failed') {
        return [
          `${heading}, failed${step.possiblyBilled ? ' and possibly billed' : ''}`,
          ...prompt,
          ['error', `${step.error.code}: ${step.error.message}`],
        ];
      }
      const { usage, costUsd, ms, finish, pack } = step;
      const packed = pack
        ? `, its share of a pack of ${number(pack.rows)}${pack.askedAgain ? ' that gave it no usable answer' : ''}`
        : '';
      const figures = `${number(usage.inputTokens)} in, ${number(usage.outputTokens)} out, ${money(costUsd)}, ${number(ms)} ms`;
      return [
        `${heading}, ${figures}${packed}${finish === 'stop' || finish === 'tool_calls' ? '' : `, ${finish}`}`,
        ...prompt,
        ...said(step.reply),
      ];
    }
    case 'tool': {
      const call: Detail = ['arguments', JSON.stringify(step.arguments)];
      if (!step.result) return [`${step.step}: tool ${step.tool}, outcome unknown`, call];
      return [
        `${step.step}: tool ${step.tool}, ${number(step.ms ?? 0)} ms`,
        call,
        [step.result.ok ? 'result' : 'error', step.result.text],
      ];
    }
    case 'decision':
      return [`${step.step}: ${step.verdict}, by ${step.by} at ${step.at}${step.reason ? `: ${step.reason}` : ''}`];
    case 'question':
      return [
        `${step.step}: asked a person about ${step.tool} (${step.kind}, ${step.id})`,
        ['arguments', JSON.stringify(step.arguments)],
      ];
    case 'value':
      return [step.step, ['value', JSON.stringify(step.value)]];
    case 'thrown':
      return [`${step.step}: failed at ${step.at}`, ['error', step.message]];
    default:
      return [
        `${step.type === 'retry' ? 'Put back by a retry' : 'Started again after its worker died'}, at ${step.at}`,
      ];
  }
}

function said(message: Message): Detail[] {
  if (message.role !== 'assistant') return [[message.role, message.content]];
  const calls = (message.tool_calls ?? []).map(
    ({ function: { name, arguments: args } }): Detail => ['calls', `${name} ${args}`],
  );
  const text = message.content ?? message.refusal;
  return text ? [['reply', text], ...calls] : calls;
}
