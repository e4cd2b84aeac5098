// Runs a planned comparison: the variants, then the judge if there is one.
import type { Json } from '../../core/json.js';
import type { Engine } from '../../engine/engine.js';
import { toNanos, toUsd } from '../../pricing/money.js';
import type { Summary } from '../../status/summary.js';
import { textOf } from '../../util/json.js';
import { traceOf } from '../trace.js';
import { runTrials, type TrialOptions } from '../trials.js';
import { type Comparison, differencesOf, isJudgeUnsound, type Judging } from './comparison.js';
import { type Contest, decisionOf, hearingsOf, instructionsOf } from './judge.js';
import { answerText, type Mark, markOf } from './marks.js';
import type { Plan } from './plan.js';
import { bestValue, type Entrant, scoresOf } from './scores.js';

export type { Comparison } from './comparison.js';
export { cautionsOf, describeYardstick, differenceTable, findingsOf, scoreTable } from './wording.js';

export interface Compared {
  comparison: Comparison;
  entrants: Entrant[];
}

/** A mark that waits for the judge. */
interface OpenMark {
  contest: Contest;
  settle(mark: Mark): void;
}

export async function runComparison(engine: Engine, plan: Plan, options: TrialOptions): Promise<Compared> {
  const { variants, yardstick, cases, prompts } = plan;
  const rows = cases.map(({ row }) => row);
  const trials = await runTrials(
    engine,
    variants.map(({ job }) => ({ job, rows })),
    options,
    traceOf,
  );
  const summaries = trials.map(({ summary }) => summary);
  const entrants = trials.map(
    ({ summary, outcomes }, index): Entrant => ({
      label: variants[index]?.label ?? '',
      reference: variants[index]?.reference,
      batch: summary.batch,
      traces: outcomes,
      marks: [],
    }),
  );
  const open = markAnswers(plan, entrants);
  const judged = await askJudge(engine, plan, open, { ...options, budgetUsd: leftOf(options.budgetUsd, summaries) });

  const scores = scoresOf(entrants);
  const costs = [...summaries, ...(judged ? [judged.summary] : [])].map(({ costUsd }) => costUsd);
  const comparison: Comparison = {
    jobs: [...new Set(variants.map(({ job }) => job.name))],
    sample: { rows: cases.length, of: plan.of },
    yardstick,
    variants: scores,
    bestValue: isJudgeUnsound(judged?.judging) ? null : (bestValue(scores)?.label ?? null),
    tuned: variants.filter(({ job }) => job.learned).map(({ label }) => label),
    ...(variants.some(({ unpacked }) => unpacked) && { packing: true }),
    judging: judged?.judging,
    differences: differencesOf(entrants, cases, prompts[0] ?? [], yardstick),
    costUsd: costs.includes(null) ? null : toUsd(costs.reduce<number>((sum, usd) => sum + toNanos(usd ?? 0), 0)),
    ...(engine.simulated && { simulated: true }),
  };
  return { comparison, entrants };
}

/** Fills in the entrants' marks, and gives those that only the judge can settle. */
function markAnswers({ variants, yardstick, cases, prompts, judge }: Plan, entrants: Entrant[]): OpenMark[] {
  const { fields } = yardstick;
  return variants.flatMap(({ job, reference }, index) => {
    const { traces = [], marks = [] } = entrants[index] ?? {};
    const references = entrants.find(({ label }) => label === reference)?.traces;
    const standards: (Json | undefined)[] = references
      ? references.map(({ result }) => (result.status === 'succeeded' ? result.output : undefined))
      : cases.map(({ gold }) => gold);
    return traces.flatMap(({ result }, row) => {
      const mark = markOf(result, standards[row], yardstick);
      marks[row] = mark === 'for the judge' ? null : mark;
      if (mark !== 'for the judge') return [];
      const standard = references ? answerText(standards[row] ?? null, fields) : textOf(standards[row] ?? null);
      const contest: Contest = {
        instructions: instructionsOf(job),
        task: prompts[index]?.[row] ?? '',
        answer: answerText(result.output, fields),
        standard,
      };
      if (judge?.redact) contest.row = result.input;
      return { contest, settle: (ruled: Mark) => void marks.splice(row, 1, ruled) };
    });
  });
}

/** Variants that gave the same answer share one contest, so that the judge's whims cannot set them apart. */
async function askJudge(
  engine: Engine,
  { judge }: Plan,
  open: OpenMark[],
  options: TrialOptions,
): Promise<{ judging: Judging; summary: Summary } | undefined> {
  if (!judge || open.length === 0) return undefined;
  const contests = new Map(open.map(({ contest }) => [JSON.stringify(contest), contest]));
  const rows = [...contests.values()]
    .flatMap(hearingsOf)
    .map((input, index) => ({ line: index + 1, key: null, input }));
  const [trial] = await runTrials(engine, [{ job: judge, rows }], options, (result) => result);
  if (!trial) return undefined;

  const rulings = new Map(
    [...contests.keys()].map((key, index) => [key, decisionOf(trial.outcomes.slice(2 * index, 2 * index + 2))]),
  );
  for (const { contest, settle } of open) {
    const decided = rulings.get(JSON.stringify(contest));
    settle(decided ? decided !== 'worse' : null);
  }
  const count = (wanted: 'split' | null): number =>
    [...rulings.values()].filter((decided) => decided === wanted).length;
  return { judging: { contests: contests.size, split: count('split'), failed: count(null) }, summary: trial.summary };
}

function leftOf(budgetUsd: number | undefined, summaries: Summary[]): number | undefined {
  const spent = summaries.reduce((sum, { costUsd, possiblyBilledUsd }) => sum + (costUsd ?? 0) + possiblyBilledUsd, 0);
  return budgetUsd === undefined ? undefined : Math.max(0, budgetUsd - spent);
}
