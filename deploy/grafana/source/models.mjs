import { chart, dashboard } from './layout.mjs';
import { highest, nonzero, quantile, rate, ratio } from './queries.mjs';

export const models = dashboard('models', 'models and quotas', [
  [
    chart('Tokens a minute', 'Cached and reasoning tokens included.', 'short', {
      '{{model}} {{type}}': `60 * ${rate('tokens_total', 'model, type')}`,
    }),
    chart('Latency', "A call's time in flight, failed calls included.", 's', {
      '{{model}} median': quantile(0.5, 'request', 'model'),
      '{{model}} p95': quantile(0.95, 'request', 'model'),
    }),
  ],
  [
    chart(
      'Quota in use',
      'Of the fuller of the request and token limits. Near 100% is the aim while there is a backlog.',
      'percentunit',
      { '{{model}}': highest('quota_used_ratio', 'model') },
      { none: 'No limit is known' },
    ),
    chart(
      'Binding limit',
      "1 for what holds a model's calls back.",
      'short',
      { '{{model}} {{limit}}': nonzero(highest('binding_limit', 'model, limit')) },
      { stacked: true },
    ),
    chart('Calls refused with a 429', 'As a share of all calls.', 'percentunit', {
      '{{model}}': ratio(rate('requests_total', 'model', 'outcome="rate_limited"'), rate('requests_total', 'model')),
    }),
  ],
  [
    chart(
      'Calls a minute',
      'By how they ended.',
      'short',
      { '{{model}} {{outcome}}': nonzero(`60 * ${rate('requests_total', 'model, outcome')}`) },
      { stacked: true },
    ),
    chart('Calls in flight', 'Over the whole fleet.', 'short', { '{{model}}': highest('calls_in_flight', 'model') }),
    chart('Cached and reasoning tokens', 'As shares of the input and of the output.', 'percentunit', {
      '{{model}} cached': ratio(rate('cached_tokens_total', 'model'), rate('tokens_total', 'model', 'type="input"')),
      '{{model}} reasoning': ratio(
        rate('reasoning_tokens_total', 'model'),
        rate('tokens_total', 'model', 'type="output"'),
      ),
    }),
  ],
  [
    chart(
      'Rows answered by a pack',
      'The average. It falls when packs go out part full or are split.',
      'short',
      { '{{job_name}}': ratio(rate('packed_rows_total', 'job_name'), rate('packs_total', 'job_name')) },
      { none: 'No packs' },
    ),
    chart(
      'Packs a minute',
      'A pack is split when it is refused, cut off or unreadable.',
      'short',
      {
        '{{job_name}} answered': `60 * ${rate('packs_total', 'job_name')}`,
        '{{job_name}} split': `60 * ${rate('pack_splits_total', 'job_name')}`,
      },
      { none: 'No packs' },
    ),
  ],
]);
