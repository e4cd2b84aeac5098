import { isDeepStrictEqual } from 'node:util';
import type { Estimate, Forecast, Range } from '../../lab/estimate/estimate.js';
import { duration, money, number, percent, plural, table } from './format.js';
import { between, costRange, paragraphs } from './measuring.js';

type Column = Omit<Forecast, 'classifierCost'> & { title: string };

const counts = ({ low, high }: Range): string => between(number(low), number(high));

export function estimateText(estimate: Estimate): string {
  const { job, rows, unpriced, assumptions, measured, batchApi, simulated } = estimate;
  return paragraphs([
    [`${job}: ${plural(rows, 'row')}${simulated ? ' (simulated)' : ''}`],
    [...figures(estimate), ...cacheNote(estimate)],
    [
      ...routing(estimate),
      ...(batchApi
        ? [
            `Through the Batch API: ${costRange(batchApi.cost)}, and up to a day for each step. If a deadline turns it all into real-time calls: ${costRange(batchApi.atDeadline)}.`,
          ]
        : []),
      ...limits(estimate),
      ...unpriced.map((model) => `${model} has no known price. Give it one under models, in dollars a million tokens.`),
    ],
    estimate.tooLong.flatMap(tooLongLines),
    ['The estimate assumes:', ...assumptions.map((sentence) => `- ${sentence}`)],
    measured
      ? measurement(estimate, measured)
      : ['For measured figures, add --sample 50. The full run reuses those rows.'],
    ...advice(estimate),
  ]);
}

type Advice = Estimate['advice'][number];

const LEVERS: Record<Advice['lever'], { name: string; price?: string }> = {
  promptCache: { name: 'prompt cache' },
  batchApi: { name: 'Batch API', price: 'The Batch API takes up to a day for each step.' },
  flex: { name: 'flex', price: 'A flex call can take 15 minutes, and flex does not add to the Batch API.' },
  pack: { name: 'packing', price: 'Rows in a pack can sway each other: `compare --pack` measures that.' },
  target: {
    name: 'a target',
    price:
      "A target's saving cannot be known before the run, and is against the strong model alone: from every row going to both models, to the strong one seeing only a sample. To try one, give --target to `run`.",
  },
};

function advice({ advice: levers, unpriced }: Estimate): string[][] {
  if (levers.length === 0)
    return [
      [
        unpriced.length > 0
          ? 'Savings cannot be worked out without prices.'
          : 'No prompt cache, Batch API, flex tier, packing or target would save anything here.',
      ],
    ];
  const rowOf = ({ lever, how, inUse, basis, saving, share }: Advice): string[] => [
    LEVERS[lever].name,
    costRange(saving),
    between(percent(share.low), percent(share.high)),
    basis === 'computed' ? 'computed' : 'only a range',
    inUse ? `in use (${how})` : how,
  ];
  const notes = levers.flatMap(({ lever, basis, saving }) => {
    if (lever === 'promptCache' && basis === 'limits') return "This provider's cache promises no hits.";
    if (lever === 'batchApi' && (saving.lowUsd ?? 0) < 0)
      return `${LEVERS[lever].price} Its calls may miss the prompt cache, and then it can cost more.`;
    return LEVERS[lever].price ?? [];
  });
  return [
    [
      'What each lever would save by itself. The savings overlap, so they do not add up.',
      ...(levers.some(({ basis }) => basis === 'computed')
        ? ["A computed figure follows from the prices, and is as wide as the estimate's tokens."]
        : []),
      ...notes,
    ],
    table([['lever', 'saves', 'about', 'figure', 'how'], ...levers.map(rowOf)], Infinity),
  ];
}

function figures({ routes, routed, allStrong, measured, dailyRows, simulated }: Estimate): string[] {
  const columns: Column[] = [{ ...routed, title: 'as configured' }];
  const isAllStrong = routes.classified === 0 && Object.keys(routes.settled).every((name) => name === allStrong.model);
  if (!isAllStrong || !isDeepStrictEqual(routed.cost, allStrong.cost))
    columns.push({ ...allStrong, title: `all on ${allStrong.model}` });
  if (measured) {
    const seconds = { low: measured.seconds, high: measured.seconds };
    columns.push({ ...measured, seconds, title: `${simulated ? 'simulated' : 'measured'} (95%)` });
  }
  const line = (label: string, cell: (column: Column) => string): string[] => [label, ...columns.map(cell)];
  return table([
    line('', ({ title }) => title),
    line('cost', ({ cost }) => costRange(cost)),
    ...(dailyRows ? [line(`a month, at ${number(dailyRows)} a day`, ({ monthly }) => costRange(monthly))] : []),
    line('calls', ({ calls }) => counts(calls)),
    line('input tokens', ({ inputTokens }) => counts(inputTokens)),
    line('output tokens', ({ outputTokens }) => counts(outputTokens)),
    line('time, at least', ({ seconds }) =>
      seconds ? between(duration(seconds.low), duration(seconds.high)) : 'unknown',
    ),
  ]);
}

/** The cost counts on no cache hit, so it can be ten times the bill. */
function cacheNote({ advice }: Estimate): string[] {
  return advice
    .filter(({ lever, inUse }) => lever === 'promptCache' && inUse)
    .map(
      ({ share }) =>
        `The provider's prompt cache should take ${between(percent(share.low), percent(share.high))} off that cost.`,
    );
}

function routing({ routes: { settled, classified }, routed: { classifierCost } }: Estimate): string[] {
  const parts = Object.entries(settled).map(([model, rows]) => `${plural(rows, 'row')} to ${model}`);
  if (classified > 0) parts.push(`${plural(classified, 'row')} left to the classifier`);
  const share = classifierCost?.highUsd ? ` Classifying makes up ${costRange(classifierCost)} of the cost.` : '';
  return [`Routes: ${parts.join(', ')}.${share}`];
}

function limits({ limits }: Estimate): string[] {
  return limits.map(({ model, rpm, tpm, source }) => {
    if (!source) return `No rate limit is known for ${model}. Set rpm or tpm in the config, or a run may learn them.`;
    const rates = [rpm && plural(rpm, 'request'), tpm && plural(tpm, 'token')].filter(Boolean).join(' and ');
    return `Limits of ${model}: ${rates} a minute (${source === 'learned' ? 'learned from the provider' : source}).`;
  });
}

function tooLongLines({ model, contextTokens, cannotFit, mayNotFit }: Estimate['tooLong'][number]): string[] {
  const listed = ({ rows, firstRows }: typeof cannotFit, verdict: string): string[] => {
    const which = `${rows === 1 ? 'row' : 'rows'} ${firstRows.join(', ')}${rows > firstRows.length ? ' and more' : ''}`;
    return rows === 0
      ? []
      : [
          `Warning: ${plural(rows, 'row')} ${verdict} the context of ${model}, ${plural(contextTokens, 'token')}: ${which}.`,
        ];
  };
  return [
    ...listed(cannotFit, 'cannot fit'),
    ...listed(mayNotFit, 'may not fit'),
    "Cut such rows into parts with `split` on a stage, shorten them, as with the template's `truncate` filter, lower maxOutputTokens, or send them to a larger model with a rule on `minLength`.",
  ];
}

function measurement({ rows, simulated }: Estimate, measured: NonNullable<Estimate['measured']>): string[] {
  const { batch, failed, spentUsd, costUsd, budgetUsd } = measured;
  const failures = failed > 0 ? `, and ${number(failed)} of them failed` : '';
  return [
    `The first ${plural(measured.rows, 'row')} cost ${money(spentUsd)}${failures}. At that rate the file costs ${money(costUsd)}.`,
    measured.rows < rows &&
      'The interval holds if the other rows are like these, which in a sorted file they may not be.',
    simulated === true &&
      'A stand-in made up these answers, so their lengths, routes and times say nothing of real models.',
    `The rows are kept in the batch ${batch}, where \`millrace run\` with the same file and job finds them.`,
    budgetUsd !== null && `The batch keeps its budget of ${money(budgetUsd)} until a run gives another --budget.`,
  ].filter((line) => line !== false);
}
