// A comparison in words and tables, the same for the terminal and for the report.
import { formatUsd } from '../../pricing/money.js';
import { listed } from '../../util/suggest.js';
import { cut } from '../../util/text.js';
import type { Report, Table } from '../report/page.js';
import { type Comparison, isJudgeUnsound } from './comparison.js';
import { referencesOf, type Score } from './scores.js';

const REPORTED = { rows: 200, characters: 400 };

const whole = (value: number): string => Math.round(value).toLocaleString('en-US');
const points = (share: number): string => (share * 100).toFixed(1);
const money = (usd: number | null): string => (usd === null ? 'unknown' : formatUsd(usd));
const time = (ms: number | null): string =>
  ms === null ? '-' : ms < 1000 ? `${whole(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;

/** In sentences. */
export function describeYardstick({ yardstick, variants, packing }: Comparison): string {
  const { kind, fields, gold, judge } = yardstick;
  if (kind === 'none') return 'Quality is not scored, since there is no reference. --gold COLUMN measures accuracy.';
  const on = fields.length > 0 ? ` on ${fields.join(', ')}` : '';
  const several = packing ? 'the same variant unpacked' : 'the strong model under the same prompt';
  const [reference, another] = referencesOf(variants);
  const standard = gold === undefined ? (another ? several : reference) : `the column '${gold}'`;
  const quality =
    kind === 'judge'
      ? `the share of answers that ${judge} judges no worse than those of ${standard}`
      : `${kind === 'gold' ? 'a match' : 'agreement'} with ${standard}`;
  return `Quality is ${quality}${on}. A failed row counts as wrong.`;
}

export function scoreTable({ variants }: Comparison): Table {
  const rowOf = ({ label, reference, quality, failed, costUsdPer1000, latencyMs, perRow }: Score): string[] => [
    label,
    quality ? `${points(quality.share)}%` : '-',
    quality && label !== reference ? `${points(quality.low)}–${points(quality.high)}%` : '-',
    whole(failed),
    money(costUsdPer1000),
    time(latencyMs.p50),
    time(latencyMs.p95),
    perRow.calls.toFixed(perRow.calls < 0.95 ? 2 : 1),
    whole(perRow.inputTokens),
    whole(perRow.outputTokens),
  ];
  return {
    title: 'The variants (calls and tokens are for one row)',
    header: ['variant', 'quality', '95% interval', 'failed', '1,000 rows', 'p50', 'p95', 'calls', 'tokens in', 'out'],
    rows: variants.map(rowOf),
  };
}

export function differenceTable(comparison: Comparison, most: { rows: number; characters: number }): Table {
  const { differences, variants, yardstick, sample } = comparison;
  const brief = (text: string): string => cut(text.trim().replace(/\s+/g, ' '), most.characters);
  const notes = [
    differences.length > most.rows && `the first ${most.rows} are shown`,
    differences.some(({ answers }) => answers.some(({ right }) => right === false)) &&
      (yardstick.gold === undefined ? '✗ falls short of its reference' : '✗ is wrong'),
  ].filter(Boolean);
  return {
    title: `They differ on ${whole(differences.length)} of ${whole(sample.rows)} rows${notes.length > 0 ? ` (${notes.join('; ')})` : ''}`,
    header: ['row', 'prompt', ...(yardstick.gold === undefined ? [] : ['gold']), ...variants.map(({ label }) => label)],
    rows: differences
      .slice(0, most.rows)
      .map(({ row, prompt, gold, answers }) => [
        String(row),
        brief(prompt),
        ...(gold === undefined ? [] : [brief(gold)]),
        ...answers.map(
          ({ answer, error, right }) => `${right === false ? '✗ ' : ''}${brief(answer ?? `failed: ${error}`)}`,
        ),
      ]),
  };
}

/** What the figures show. */
export function findingsOf({ variants, bestValue }: Comparison): string[] {
  const gaps = variants.flatMap(({ label, behind }) => {
    if (!behind) return [];
    const gap = behind.share > 0 ? `is ${points(behind.share)} points behind` : 'is level with';
    return behind.withinNoise
      ? `${label} ${gap} ${behind.label}, which is within the noise: it may truly be up to ${points(behind.high)} points behind.`
      : `${label} ${gap} ${behind.label}, which is more than noise (${points(behind.low)} to ${points(behind.high)}).`;
  });
  const chosen = variants.find(({ label }) => label === bestValue);
  if (!chosen) return gaps;
  const choice = chosen.behind
    ? `${bestValue} is the cheapest that this sample cannot tell from the best. A larger --sample may tell them apart.`
    : `${bestValue} scores highest, and nothing cheaper comes within the noise of it.`;
  return [...gaps, choice];
}

/** What they do not show. */
export function cautionsOf({ variants, yardstick, judging, tuned, packing }: Comparison): string[] {
  const { reference, judge, gold } = yardstick;
  const references = variants.filter((variant) => variant.label === variant.reference);
  const { contests = 0, split = 0, failed = 0 } = judging ?? {};
  return [
    references.length === 1 &&
      `${reference} is the reference, so it scores 100% even where it is wrong. --gold COLUMN measures accuracy.`,
    references.length > 1 &&
      `${listed(references.map(({ label }) => label))} are references, so they score 100% even where they are wrong, and the scores do not say which of them is better. --gold COLUMN does.`,
    packing === true &&
      gold === undefined &&
      'A model that answers the same row differently twice loses points here too, packed or not.',
    ...tuned.map(
      (label) =>
        `${label} uses a tuned router, which scores too well on rows that it learned from. Compare on other rows.`,
    ),
    ...references.map(
      ({ label, failed }) =>
        failed > 0 &&
        `${label} failed on ${whole(failed)} of the rows, which are not scored for any variant that is held against it.`,
    ),
    gold !== undefined &&
      variants.every(({ quality }) => quality?.right === 0) &&
      `No answer matches '${gold}'. Check --fields and how the column spells its values; for free text, add --judge.`,
    judge !== undefined &&
      references.some(({ label }) => label.split(' / ').includes(judge)) &&
      `${judge} also judges, and may favour its own answers. --judge NAME picks another model.`,
    split > 0 &&
      `The judge went by the order of the answers in ${whole(split)} of ${whole(contests)} pairs, which count as ties.${isJudgeUnsound(judging) ? ' That is too many to trust these figures: try another --judge.' : ''}`,
    failed > 0 && `The judge gave no verdict on ${whole(failed)} of ${whole(contests)} pairs, which are not scored.`,
  ].filter((sentence) => sentence !== false);
}

export function reportOf(comparison: Comparison): Report {
  const { jobs, sample, variants, bestValue, costUsd, simulated = false } = comparison;
  const under = (label: string, sentences: string[]): Report['facts'] =>
    sentences.map((sentence, index) => [index === 0 ? label : '', sentence]);
  return {
    title: `Comparison: ${jobs.join(', ')}`,
    simulated,
    facts: [
      ['Sample', `${whole(sample.rows)} of ${whole(sample.of)} rows, at a cost of ${money(costUsd)}.`],
      ['Quality', describeYardstick(comparison)],
      ...under('Findings', findingsOf(comparison)),
      ...under('Take care', cautionsOf(comparison)),
    ],
    points: variants.flatMap(({ label, reference, quality, costUsdPer1000 }) => {
      if (!quality || costUsdPer1000 === null) return [];
      const interval = label === reference ? {} : { low: quality.low, high: quality.high };
      return { label, costUsdPer1000, quality: quality.share, ...interval, chosen: label === bestValue };
    }),
    tables: [scoreTable(comparison), differenceTable(comparison, REPORTED)],
  };
}
