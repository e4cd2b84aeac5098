import { chart, dashboard, stat } from './layout.mjs';
import { counted, highest, nonzero, quantile, rate, ratio, total, unreachable } from './queries.mjs';

export const queue = dashboard('queue', 'queue', [
  [
    stat('Backlog', 'Unfinished tasks.', 'short', counted('queue_tasks')),
    stat('Oldest task', 'Of those that need no person.', 's', highest('oldest_task_age_seconds')),
    stat('Workers', 'Those that hold a lease.', 'short', highest('workers')),
    stat(
      'Failed',
      'Of the tasks that finished in the time range.',
      'percentunit',
      ratio(total('tasks_total', '', 'status="failed"'), total('tasks_total')),
      { warn: 0.05 },
    ),
  ],
  [
    stat('Approvals waiting', '`millrace approvals` lists them.', 'short', counted('approvals_waiting'), { warn: 1 }),
    stat(
      'Webhooks given up',
      '`millrace webhooks --resend` tries again.',
      'short',
      counted('webhooks', '', 'state="gave_up"'),
      { warn: 1 },
    ),
    stat('Batches set aside', '`millrace status` gives the fault.', 'short', counted('set_aside_batches'), { warn: 1 }),
    stat('BullMQ queues out of reach', 'Those that some process cannot read.', 'short', `sum(${unreachable})`, {
      warn: 1,
      none: 'No queues',
    }),
  ],
  [
    chart(
      'Backlog by state',
      'Leased: running. Delayed: backing off. Waiting: for a person, a provider batch or another task.',
      'short',
      { '{{job_name}} {{state}}': counted('queue_tasks', 'job_name, state') },
      { stacked: true },
    ),
    chart(
      'Age of the oldest task',
      'A live task counts from its arrival, any other from when its batch was made.',
      's',
      { '{{job_name}} {{source}}': highest('oldest_task_age_seconds', 'job_name, source') },
    ),
  ],
  [
    chart(
      'Jobs in BullMQ queues',
      'Waiting: no worker has taken them yet. Delayed: by the producer, or for a person or a budget.',
      'short',
      { '{{job_name}} {{state}}': counted('bullmq_jobs', 'job_name, state') },
      { stacked: true, none: 'No queues' },
    ),
    chart(
      'Longest wait in a thread',
      'The age of the oldest task that waits behind an earlier one of its thread.',
      's',
      { '{{job_name}} {{source}}': highest('oldest_thread_wait_seconds', 'job_name, source') },
      { none: 'No threads' },
    ),
  ],
  [
    chart(
      'Tasks finished a second',
      'By job and status.',
      'short',
      { '{{job_name}} {{status}}': nonzero(rate('tasks_total', 'job_name, status')) },
      { stacked: true },
    ),
    chart(
      'Failures a minute, by cause',
      '`millrace retry --job JOB --code CODE` puts them back.',
      'short',
      { '{{job_name}} {{code}}': nonzero(`60 * ${rate('task_failures_total', 'job_name, code')}`) },
      { stacked: true },
    ),
  ],
  [
    chart('Approvals by kind', 'Uncertain: a crash hid whether the call took effect.', 'short', {
      '{{job_name}} {{kind}}': counted('approvals_waiting', 'job_name, kind'),
    }),
    chart('Age of the oldest approval', 'How long a person has been needed.', 's', {
      '{{job_name}}': highest('oldest_approval_age_seconds', 'job_name'),
    }),
  ],
  [
    chart(
      'Daily tool limits used',
      'Since midnight UTC. A limit with `by` has no single share, and is left out.',
      'percentunit',
      { '{{tool}}': highest('tool_limit_used_ratio', 'tool') },
      { none: 'No limits' },
    ),
    chart(
      'Calls held by a tool limit',
      'They wait for approval, also after midnight.',
      'short',
      { '{{tool}}': highest('tool_limit_calls_waiting', 'tool') },
      { none: 'No limits' },
    ),
  ],
  [
    chart('Webhooks not delivered', 'Pending ones are still being tried.', 'short', {
      '{{job_name}} {{state}}': counted('webhooks', 'job_name, state'),
    }),
    chart(
      'Webhook attempts a second',
      'By how they ended.',
      'short',
      { '{{job_name}} {{outcome}}': nonzero(rate('webhook_attempts_total', 'job_name, outcome')) },
      { stacked: true },
    ),
  ],
  [
    chart(
      'Tool calls a second',
      'By how they ended.',
      'short',
      { '{{tool}} {{outcome}}': nonzero(rate('tool_calls_total', 'tool, outcome')) },
      { stacked: true },
    ),
    chart('Tool latency', 'The 95th percentile.', 's', { '{{tool}}': quantile(0.95, 'tool', 'tool') }),
  ],
]);
