// All of a comparison that can be settled, and refused, before money is spent.

import { attachedRows } from '../../attachments/rows.js';
import { pinJob } from '../../config/pin.js';
import { UsageError } from '../../core/errors.js';
import type { Job } from '../../core/job.js';
import type { Engine } from '../../engine/engine.js';
import { droppedRows, redactionOfAll } from '../../redaction/remove.js';
import type { Subject } from '../../router/index.js';
import { usableRows } from '../../submit/documents.js';
import { type FileOptions, withRows } from '../../submit/files.js';
import { textOf } from '../../util/json.js';
import { unpriced } from '../../worker/batch-states.js';
import { type CostRange, estimateCost, sumCosts } from '../estimate/cost.js';
import { answerTokens, BYTES_PER_TOKEN } from '../estimate/tokens.js';
import { subjectMaker } from '../subjects.js';
import { type Case, drawCases } from './cases.js';
import { hearingsOf, instructionsOf, judgeSettings } from './judge.js';
import { addReferences } from './references.js';
import {
  chooseVariants,
  measuresPacking,
  settingsWithModel,
  strongModelOf,
  type Variant,
  type VariantChoice,
} from './variants.js';
import { checkGoldFits, chooseYardstick, type Yardstick, type YardstickChoice } from './yardstick.js';

export interface PlanOptions extends VariantChoice, YardstickChoice, FileOptions {
  sample: number;
  budgetUsd?: number;
}

export interface Plan {
  variants: Variant[];
  yardstick: Yardstick;
  judge?: Job;
  cases: Case[];
  /** How many rows could be drawn. */
  of: number;
  /** For each variant, the prompt of each case. */
  prompts: string[][];
  /** Of running it all from the start; null if a model has no price. */
  cost: CostRange | null;
}

export async function planComparison(engine: Engine, path: string, options: PlanOptions): Promise<Plan> {
  const { reference, jobs, models, pipelines } = options;
  if (reference === false && !(jobs ?? models ?? pipelines) && !measuresPacking(options))
    throw new UsageError(
      'The usual variants include the strong model. With --no-reference, choose them with --jobs, --models or --pipelines.',
    );
  const variants = await chooseVariants(engine, options);
  const [{ job: first }] = variants;
  const strong = strongModelOf(engine.settings, await engine.pin(first.name));
  const yardstick = chooseYardstick(
    variants.map(({ job }) => job),
    options,
    strong,
  );
  if (yardstick.gold === undefined && yardstick.kind !== 'none') {
    if (measuresPacking(options)) for (const each of variants) each.reference = each.unpacked ?? each.label;
    else await addReferences(engine, variants, strong);
    yardstick.reference = variants[0].reference;
  }
  if (variants.length < 2 && yardstick.gold === undefined) {
    throw new UsageError(
      `There is only ${variants[0].label} to compare. Add others with --models, --pipelines or --jobs, or give --gold COLUMN.`,
    );
  }
  const redact = redactionOfAll(variants.map(({ job }) => job));
  const judge = yardstick.judge === undefined ? undefined : await pinJudge(engine, yardstick.judge, redact);
  await checkRunnable(engine, [...variants.map(({ job }) => job), ...(judge ? [judge] : [])], options.budgetUsd);

  return withRows(engine, path, first, options, async (rows) => {
    const usable = usableRows(
      engine,
      variants.map(({ job }) => job),
      rows,
    );
    const { cases, of } = await drawCases(droppedRows({ redact }, usable), options.sample, yardstick.gold);
    checkGoldFits(
      yardstick,
      cases.map(({ gold = null }) => gold),
    );
    const sample = {
      rereadable: true,
      place: (line: number) => rows.place(line),
      async *pages() {
        yield cases.map(({ row }) => row);
      },
    };
    const subjectsOf = async (job: Job): Promise<Subject[]> => {
      const subjects: Subject[][] = [];
      for await (const page of attachedRows(job, sample).pages())
        subjects.push(page.map(subjectMaker(engine, job, rows)));
      return subjects.flat();
    };
    const subjects = await Promise.all(variants.map(({ job }) => subjectsOf(job)));
    const prompts = subjects.map((each) => each.map(({ prompt, input }) => prompt || textOf(input)));
    const plan = { variants, yardstick, judge, cases, of, prompts };
    const costs = variants.map(({ job }, index) => estimateCost(job, subjects[index] ?? []));
    return { ...plan, cost: sumCosts([...costs, ...judgeCosts(plan)]) };
  });
}

async function pinJudge({ settings }: Engine, model: string, redact: Job['redact']): Promise<Job> {
  const judge = { ...judgeSettings(model), redact };
  return pinJob({ ...(await settingsWithModel(settings, model)), jobs: { [judge.name]: judge } }, judge.name);
}

/** The judge runs last, and must not turn out to lack a key or a price once the rest is paid for. */
async function checkRunnable({ resources, settings }: Engine, jobs: Job[], budgetUsd?: number): Promise<void> {
  const needsPrices = (budgetUsd ?? settings.dailyBudgetUsd) !== undefined;
  for (const job of jobs) {
    const complaint = (await resources.lacks(job)) ?? (needsPrices && unpriced(job));
    if (complaint) throw new UsageError(complaint);
  }
}

/** From nothing, where every answer is the same as the standard, to every answer being long and judged. */
function judgeCosts({ judge, variants, prompts }: Omit<Plan, 'cost'>): (CostRange | null)[] {
  if (!judge) return [];
  return variants.flatMap(({ job, label, reference }, index) => {
    if (label === reference) return [];
    const answer = '.'.repeat(answerTokens(job).high * BYTES_PER_TOKEN.high);
    const instructions = instructionsOf(job);
    const hearings = (prompts[index] ?? []).flatMap((task) =>
      hearingsOf({ instructions, task, answer, standard: answer }),
    );
    const cost = estimateCost(
      judge,
      hearings.map((input) => ({ input, prompt: String(input.contest) })),
    );
    return cost && { ...cost, lowUsd: 0 };
  });
}
