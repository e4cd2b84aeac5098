import { answerKey } from '../../job/agreement.js';
import { textOf } from '../../util/json.js';
import type { Case } from './cases.js';
import { answerText, type Mark } from './marks.js';
import { type Entrant, referencesOf, type Score } from './scores.js';
import type { Yardstick } from './yardstick.js';

export interface Difference {
  /** Counts the file's data rows from 1. */
  row: number;
  key: string | null;
  prompt: string;
  gold?: string;
  /** In the order of the variants. For a failed row, `error` is its code and there is no answer. */
  answers: { label: string; answer: string | null; error?: string; right: Mark }[];
}

export interface Judging {
  /** Pairs of answers that went to the judge. */
  contests: number;
  /** Those in which it went by their order, which count as ties. */
  split: number;
  /** Those that it gave no verdict on, which are not scored. */
  failed: number;
}

/** Later releases may add fields. */
export interface Comparison {
  jobs: string[];
  /** `of` counts the rows that could be drawn. */
  sample: { rows: number; of: number };
  yardstick: Yardstick;
  variants: Score[];
  /** The label of the cheapest variant that the sample cannot tell from the best. */
  bestValue: string | null;
  /** The labels of the variants that use a tuned router. */
  tuned: string[];
  /** Packed variants are measured against unpacked ones. */
  packing?: true;
  judging?: Judging;
  differences: Difference[];
  /** Of the comparison itself, the judge included. */
  costUsd: number | null;
  simulated?: true;
}

/** A judge that follows the order this often says too little for a choice to rest on. */
export const isJudgeUnsound = (judging?: Judging): boolean =>
  judging !== undefined && judging.split > judging.contests / 2;

/**
 * Free text nearly always differs in its wording, so under a judge only a difference in the marks counts,
 * unless they were given against different references.
 */
export function differencesOf(
  entrants: Entrant[],
  cases: Case[],
  prompts: string[],
  { kind, fields }: Yardstick,
): Difference[] {
  const goesByMarks = kind === 'judge' && referencesOf(entrants).length < 2;
  return cases.flatMap(({ row, number, gold }, index) => {
    const entries = entrants.flatMap(({ label, traces, marks }) => {
      const result = traces[index]?.result;
      return result ? { label, result, right: marks[index] ?? null } : [];
    });
    const kinds = entries.map(({ result, right }) => {
      if (result.status !== 'succeeded') return 'failed';
      return goesByMarks ? right !== false : answerKey(result.output, fields);
    });
    if (new Set(kinds).size < 2) return [];
    const answers = entries.map(({ label, result, right }) =>
      result.status === 'succeeded'
        ? { label, answer: answerText(result.output, fields), right }
        : { label, answer: null, error: result.error?.code ?? result.status, right },
    );
    return {
      row: number,
      key: row.key,
      prompt: prompts[index] ?? '',
      ...(gold !== undefined && { gold: textOf(gold) }),
      answers,
    };
  });
}
