import { pino } from 'pino';
import type { Emit } from '../core/events.js';
import type { Failure } from '../core/result.js';

let unwritten = '';

function flush(): void {
  if (unwritten) process.stderr.write(unwritten);
  unwritten = '';
}

/** Tasks end many at a time, and their lines share one system call. Any other line goes out at once. */
function write(line: string): void {
  const isFirst = unwritten === '';
  unwritten += line;
  if (!line.endsWith('"task finished"}\n')) flush();
  else if (isFirst) setImmediate(flush);
}

process.on('exit', flush);

/** The messages of these codes are wholly Millrace's own words. */
const UNQUOTING = new Set([
  'cut_off',
  'empty_answer',
  'empty_prompt',
  'insufficient_quota',
  'no_progress',
  'repeated_calls',
  'replaced',
  'slow_pattern',
  'step_limit',
  'task_budget',
  'thread_erased',
  'too_many_parts',
  'unparsed_tool_call',
  'worker_crashed',
]);

/** A provider's failure, with what Millrace put before it, up to the bracket in which the provider's own words follow. */
const OF_PROVIDER =
  /^(Stage '[^']*'[^:]*: )?(The answer could not be reviewed\. )?(After \d+ attempts: )?Provider "[^(]*/;

const CAUSES: Record<string, string> = {
  bad_attachment: 'An attachment could not be had, or is neither an image nor a PDF.',
  bad_input: 'The row does not make a prompt.',
  content_filter: "The provider's filter stopped the prompt or the reply.",
  context_length: "The request is longer than the model's context.",
  exception: "The job's own code threw, or the task could not be read or stored.",
  gave_up: 'The agent said that it could not finish.',
  incomplete_result: "A tool's result could not be had whole.",
  invalid_output: "The model's answer does not fit the job's output, even after repair.",
  invalid_plan: "The model's plan cannot be run, even after repair.",
  invalid_request: 'The provider refused the request.',
  no_text: 'The document has no text.',
  no_vision: 'The model cannot take the attachments.',
  not_found: 'The search did not find the answer.',
  refused: 'The model declined to answer.',
  rejected: 'A person rejected a tool call.',
  request_too_large: "The request is larger than the provider's limit.",
  timeout: "The job's own code finished no step in time.",
  tool_failures: 'The tool calls kept failing.',
  unfinished_reply: "The model's replies kept ending early.",
  unreadable_file: 'The document cannot be read.',
  verification_failed: "The answer did not pass the job's checks.",
};

/** An error's message may quote the row or the answer, and `erase` cannot reach a log. */
function causeOf({ code, message }: Failure, task: string): string {
  if (UNQUOTING.has(code)) return message;
  const cause = OF_PROVIDER.exec(message)?.[0].replace(/\.?\s*$/, '.') ?? CAUSES[code] ?? `It ended with ${code}.`;
  return `${cause} For the whole message: millrace inspect ${task}`;
}

/** JSON lines on standard error. They hold ids and figures, and no prompt, answer or key. */
export function logger(level: string): Emit {
  const log = pino({ level, formatters: { level: (label) => ({ level: label }) } }, { write });
  return ({ type, ...fields }) => {
    if ('message' in fields) {
      const { level, message, ...ids } = fields;
      log[level](ids, message);
    } else if ('status' in fields) {
      const { error, route, cost, allStrong: _, cacheSaving: __, ...rest } = fields;
      const line = { ...rest, model: route?.modelId, pipeline: route?.pipeline, code: error?.code, costNanoUsd: cost };
      log[error ? 'warn' : 'info']({ ...line, cause: error && causeOf(error, fields.task) }, 'task finished');
    } else if ('outcome' in fields) log[fields.outcome === 'gave_up' ? 'error' : 'info'](fields, 'webhook attempted');
    else if ('failure' in fields) {
      const { failure, ...rest } = fields;
      log.info({ ...rest, scope: failure.scope, code: failure.code }, 'call failed');
    } else log.debug(fields, type === 'tool' ? 'tool called' : 'call answered');
  };
}
