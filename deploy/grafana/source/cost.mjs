import { chart, dashboard, stat } from './layout.mjs';
import { highest, nonzero, rate, ratio, total } from './queries.mjs';

const USD = 'currencyUSD';
const perHour = (name, by) => `3600 * ${rate(name, by)}`;
const agreement = (by) => ratio(total('audits_total', by, 'outcome="agreed"'), total('audits_total', by));
const dayUsed = ratio(highest('day_cost_usd'), highest('day_budget_usd'));
const noBudget = { none: 'No budget' };

export const cost = dashboard('cost', 'cost and routing', [
  [
    stat('Spent today', "Since midnight UTC, from the store's ledger.", USD, highest('day_cost_usd'), { decimals: 2 }),
    stat('Daily budget used', 'Of `budget.dailyUsd`.', 'percentunit', dayUsed, { ...noBudget, warn: 0.8 }),
    stat('Spent', 'In the time range. Models without a price are left out.', USD, total('cost_usd_total'), {
      decimals: 2,
    }),
    stat(
      'Cost of 1,000 tasks',
      'In the time range.',
      USD,
      `1000 * ${ratio(total('task_cost_usd_total'), total('tasks_total'))}`,
      { decimals: 2 },
    ),
  ],
  [
    stat(
      'Saved by prompt caching',
      "In the time range, less what it cost to write to the provider's cache.",
      USD,
      `${total('prompt_cache_saved_usd_total')} - ${total('prompt_cache_extra_usd_total')}`,
      { decimals: 2 },
    ),
    stat(
      'Saved by the answer cache',
      'In the time range: what the reused answers had cost.',
      USD,
      total('answer_cache_saved_usd_total'),
      { decimals: 2 },
    ),
    stat(
      'Saved by routing',
      'An estimate, against the strong model alone. A job that always uses a cheaper model counts too.',
      'percentunit',
      `1 - ${ratio(total('task_cost_usd_total'), total('all_strong_cost_usd_total'))}`,
    ),
    stat('Audits that agreed', 'Cheap answers that the strong model gave too.', 'percentunit', agreement(), {
      none: 'No audits',
    }),
  ],
  [
    chart(
      'Spend an hour, by model',
      'Every recorded call.',
      USD,
      { '{{model}}': perHour('cost_usd_total', 'model') },
      { stacked: true },
    ),
    chart(
      'Spend an hour, by job',
      'Every recorded call.',
      USD,
      { '{{job_name}}': perHour('cost_usd_total', 'job_name') },
      { stacked: true },
    ),
    chart('Cost for each task', 'Classifying, repairs and failed answers included.', USD, {
      '{{job_name}}': ratio(rate('task_cost_usd_total', 'job_name'), rate('tasks_total', 'job_name')),
    }),
  ],
  [
    chart(
      'Route mix',
      'The share of answers by the model and pipeline that gave them.',
      'percentunit',
      {
        '{{model}} {{pipeline}}': `(${nonzero(rate('tasks_total', 'model, pipeline', 'status="succeeded"'))}) / scalar(${rate('tasks_total', '', 'status="succeeded"')})`,
      },
      { stacked: true },
    ),
    chart('Saving an hour, by routing', 'An estimate, against the strong model alone. It can be negative.', USD, {
      '{{job_name}}': `${perHour('all_strong_cost_usd_total', 'job_name')} - ${perHour('task_cost_usd_total', 'job_name')}`,
    }),
    chart(
      'Agreement in audits',
      'Each point looks back by the length of the time range, since audits are few.',
      'percentunit',
      { '{{job_name}}': agreement('job_name') },
      { none: 'No audits' },
    ),
  ],
  [
    chart('Saving an hour, by prompt caching', 'It is negative while the cache is written more than read.', USD, {
      '{{job_name}}': `${perHour('prompt_cache_saved_usd_total', 'job_name')} - ${perHour('prompt_cache_extra_usd_total', 'job_name')}`,
    }),
    chart('Saving an hour, by the answer cache', 'What the reused answers had cost.', USD, {
      '{{job_name}}': perHour('answer_cache_saved_usd_total', 'job_name'),
    }),
    chart('Tasks answered from the cache', 'As a share of finished tasks. Duplicate rows count.', 'percentunit', {
      '{{job_name}}': ratio(rate('answer_cache_hits_total', 'job_name'), rate('tasks_total', 'job_name')),
    }),
  ],
  [
    chart('Budget burn today', 'All work stops at the budget, until midnight UTC.', USD, {
      spent: highest('day_cost_usd'),
      budget: highest('day_budget_usd'),
    }),
    chart(
      'Batch budgets used',
      "The fullest among each job's unfinished batches.",
      'percentunit',
      { '{{job_name}}': highest('batch_budget_used_ratio', 'job_name') },
      noBudget,
    ),
    chart('Batches that wait for money', "Held back by their own budget or the day's.", 'short', {
      '{{job_name}}': highest('budget_bound_batches', 'job_name'),
    }),
  ],
]);
