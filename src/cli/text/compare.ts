import {
  type Comparison,
  cautionsOf,
  describeYardstick,
  differenceTable,
  findingsOf,
  scoreTable,
} from '../../lab/compare/compare.js';
import type { Plan } from '../../lab/compare/plan.js';
import { money, number, plural, table } from './format.js';
import { costRange, paragraphs } from './measuring.js';

const SHOWN = { rows: 10, characters: 28 };

export function planText({ variants, cases, of, yardstick, cost }: Plan, simulated: boolean): string {
  const acts = variants.some(({ job }) => job.tools.some((tool) => tool.acts));
  return [
    `Running ${number(cases.length)} of ${plural(of, 'row')} through ${variants.map(({ label }) => label).join(', ')}.`,
    `Estimated ${simulated ? 'simulated ' : ''}cost: ${costRange(cost)}${yardstick.judge ? ', with the judge' : ''}. What an earlier run of this comparison finished is not paid again.`,
    ...(acts ? ['Tools with side effects are not called; the model is told that they succeeded.'] : []),
  ].join('\n');
}

export function comparisonText(comparison: Comparison): string {
  const { sample, costUsd, simulated } = comparison;
  const [scores, differences] = [scoreTable(comparison), differenceTable(comparison, SHOWN)];
  const hasMore = comparison.differences.length > SHOWN.rows;
  return paragraphs([
    simulated ? ['Simulated: a stand-in made up these answers, so the figures say nothing of real models.'] : [],
    [`${describeYardstick(comparison)} Calls and tokens are for one row.`],
    table([scores.header, ...scores.rows]),
    findingsOf(comparison),
    cautionsOf(comparison),
    [
      `${differences.title}.${hasMore ? ' --out FILE writes them all.' : ''}`,
      ...(differences.rows.length > 0 ? table([differences.header, ...differences.rows], Infinity) : []),
    ],
    [`Comparing on ${plural(sample.rows, 'row')} cost ${money(costUsd)}${simulated ? ' (simulated)' : ''}.`],
  ]);
}
