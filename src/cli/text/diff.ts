import type { Json } from '../../core/json.js';
import type { Diff } from '../../diff/diff.js';
import { textOf } from '../../util/json.js';
import { cut } from '../../util/text.js';
import { money, number, plural, table } from './format.js';
import { paragraphs } from './measuring.js';

const SHOWN = { labels: 10, characters: 40 };

const brief = (value: Json | undefined): string =>
  value === undefined ? '(absent)' : cut(textOf(value).replace(/\s/g, ' '), SHOWN.characters) || '(empty)';

export function diffText(diff: Diff): string {
  const { rows, changed, unfinished, by, simulated } = diff;
  const compared = rows - unfinished;
  const share = compared > 0 ? ` (${((changed / compared) * 100).toFixed(1)}%)` : '';
  const fields = Object.entries(diff.fields).sort(([, a], [, b]) => b - a);
  const labels = diff.labels.slice(0, SHOWN.labels);
  const titled = (header: string[], lines: string[][]): string[] =>
    lines.length > 0 ? table([header, ...lines], header.length - 1) : [];
  return paragraphs([
    [
      `${number(changed)} of ${plural(compared, 'row')} changed${share}, paired by ${by}${simulated ? ' (simulated)' : ''}.`,
      ...notesOn(diff),
    ],
    titled(['field', 'rows changed'], changed > 0 ? fields.map(([field, count]) => [brief(field), number(count)]) : []),
    titled(
      ['field', 'from', 'to', 'rows'],
      labels.map(({ field, from, to, rows }) => [brief(field), brief(from), brief(to), number(rows)]),
    ),
    table(
      [
        ['', 'batch', 'rows', 'from the cache', 'cost', '1,000 uncached rows'],
        ...(['old', 'new'] as const).map((name) => {
          const { batch, rows, cached, costUsd, finished } = diff[name];
          const rate = costUsd === null || finished === cached ? '-' : money((costUsd / (finished - cached)) * 1000);
          return [name, batch, number(rows), number(cached), money(costUsd), rate];
        }),
      ],
      2,
    ),
  ]);
}

function notesOn(diff: Diff): string[] {
  const { newlyFailed, newlySucceeded, failedInBoth, unfinished, inputsChanged, repeatedKeys, by } = diff;
  const alone = ({ batch, unpaired, firstUnpaired }: Diff['old']): string | false => {
    const names = firstUnpaired.map(({ row, key }) => (by === 'key' && key ? brief(key) : `row ${row}`));
    const more = unpaired > names.length ? ' and more' : '';
    return (
      unpaired > 0 && `Not compared, since only in ${batch}: ${plural(unpaired, 'row')} (${names.join(', ')}${more}).`
    );
  };
  return [
    newlyFailed + newlySucceeded > 0 &&
      `Of those, ${number(newlyFailed)} failed only in ${diff.new.batch}, and ${number(newlySucceeded)} only in ${diff.old.batch}.`,
    failedInBoth > 0 && `${plural(failedInBoth, 'row')} failed in both.`,
    unfinished > 0 && `Not compared, since pending or cancelled on one side or both: ${plural(unfinished, 'row')}.`,
    alone(diff.old),
    alone(diff.new),
    inputsChanged > 0 &&
      `The input differs too in ${plural(inputsChanged, 'row')}.${by === 'row' ? ' If rows have moved, run both batches with --key COLUMN.' : ''}`,
    repeatedKeys && 'Some rows share a key, and were paired in their order.',
  ].filter((note) => note !== false);
}
