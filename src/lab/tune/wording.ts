// Tuning's findings in words, for the terminal and the report alike.

import { formatUsd } from '../../pricing/money.js';
import { listed } from '../../util/suggest.js';
import type { Report } from '../report/page.js';
import type { Tuning } from './outcome.js';

const MOST_LISTED = 10;

const percent = (share: number): string => `${(share * 100).toFixed(1)}%`;
const count = (value: number): string => value.toLocaleString('en-US');
const perThousand = (usd: number): string => formatUsd(usd * 1000);

export function reportOf(tuning: Tuning): Report {
  const { job, target, confidence, quality, cost, shares, models, rows, curve, confusions, badGold } = tuning;
  const measure =
    tuning.measure === 'accuracy' ? `of the accuracy of ${models.strong}` : `agreement with ${models.strong}`;
  const routes = [
    [shares.local, 'answered with no call'],
    [shares.cheap, `by ${models.cheap}`],
    [shares.escalated, `by ${models.strong} after ${models.cheap} was unsure`],
    [shares.strong, `by ${models.strong}`],
  ] as const;
  const saving = `${percent(1 - cost.policy / cost.allStrong)} less than all-strong (${perThousand(cost.allStrong)})`;
  const ofRouter: Report['facts'] = [
    ['Routes', routes.flatMap(([share, route]) => (share > 0 ? [`${percent(share)} ${route}`] : [])).join(', ')],
    ['Cost', `${perThousand(cost.policy)} for 1,000 rows${tuning.saves ? `, ${saving}` : ''}`],
  ];
  const facts: Report['facts'] = [
    [
      'Target',
      `${percent(target)} ${measure}${tuning.fields.length > 0 ? ` on ${listed(tuning.fields)}` : ''}, with ${percent(confidence)} confidence`,
    ],
    [
      'Result',
      tuning.saves ? `${percent(quality.expected)} on rows that the learner did not see` : nothingSaves(tuning),
    ],
    ...(tuning.saves || tuning.saved === 'new' ? ofRouter : []),
    ['All-cheap', `${percent(quality.allCheap)} at ${perThousand(cost.allCheap)}`],
    [
      'Sample',
      `${count(rows.sampled)} rows through both models, for ${formatUsd(tuning.spentUsd)}${rows.taught > 0 ? `; ${count(rows.taught)} taught the classifier` : ''}`,
    ],
  ];
  const tables = [
    {
      title: 'Labels that the local classifier confuses most',
      header: ['label', 'mistaken for', 'rows'],
      rows: confusions.slice(0, MOST_LISTED).map((each) => [each.label, each.mistakenFor, count(each.count)]),
    },
    {
      title: 'Gold values that the schema does not allow (left out)',
      header: ['value', 'rows'],
      rows: badGold.slice(0, MOST_LISTED).map((each) => [each.value, count(each.rows)]),
    },
  ];
  return {
    title: `Tuning of ${job}`,
    simulated: tuning.simulated === true,
    facts,
    target,
    joinPoints: true,
    points: curve.map((point, index) => ({
      label: point.chosen && tuning.saved !== 'none' ? 'chosen' : index === 0 ? 'all-strong' : undefined,
      costUsdPer1000: point.cost * 1000,
      quality: point.quality,
      chosen: point.chosen,
    })),
    tables: tables.filter((table) => table.rows.length > 0),
  };
}

function nothingSaves(tuning: Tuning): string {
  const { isCheapFlawless, models, rows, saved, measure } = tuning;
  if (!isCheapFlawless) {
    const outcome = saved === 'kept' ? '' : `, so every row goes to ${models.strong}`;
    return `Nothing cheaper can be shown to meet the target${outcome}. ${moreNeeded(tuning) ?? 'More rows are unlikely to change that.'}`;
  }
  const record = `${models.cheap} ${measure === 'accuracy' ? 'did as well as' : 'agreed with'} ${models.strong} on every sampled row (${count(rows.sampled)})`;
  const more = moreNeeded(tuning);
  if (more) return `${record}, but that is too few to show the target. ${more}`;
  return `${record}, but ${obstacle(tuning)}`;
}

function moreNeeded({ moreRows, rows: { sampled, drawn, usable } }: Tuning): string | undefined {
  if (moreRows === undefined) return undefined;
  // Some of the drawn rows may have said nothing.
  const wanted = Math.ceil(((sampled + moreRows) * drawn) / sampled);
  const remedy =
    wanted <= usable ? 'tune again' : `the file has only ${count(usable)} to draw, so tune on a larger one`;
  return `About ${count(moreRows)} more sampled rows would help: ${remedy} with --sample ${wanted}.`;
}

/** Where no number of rows can be named that would do. */
function obstacle({ cost, models, target }: Tuning): string {
  if (cost.allCheap > cost.allStrong * 0.9)
    return `it saves under a tenth of the cost. Give the job a cheaper model than ${models.cheap}.`;
  if (target > 0.999) return 'no likely sample can show a target this high. Lower --target.';
  return 'that does not show the target. Check that --gold and --fields fit the output, or raise --sample.';
}
