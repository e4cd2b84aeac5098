// Where a retry takes a task up: which of its steps stand, and which finished side effects a changed job could repeat.

import type { Job, Stage } from '../core/job.js';
import { PIPELINES } from '../core/pipelines.js';
import type { Failure } from '../core/result.js';
import { FAILED_PART } from '../job/fan-out.js';
import { hashOf } from '../job/fields.js';
import { isModelStage, stageJob, variablesOf } from '../job/stages.js';
import { currentEntries, type JournalEntry, type ToolIntent, type ToolOutcome } from '../records/journal.js';
import { SCOPE } from '../solve/step-names.js';
import { groupBy } from '../util/group.js';

type Step = Extract<JournalEntry, { step: string }>;
type Action = ToolIntent | ToolOutcome;

/** A task's journal, the version of the job that wrote it (if that can still be read), and the present one. */
export interface History {
  entries: JournalEntry[];
  before: Job | undefined;
  job: Job;
  /** Its prompt would now read otherwise, even under the same version. */
  isReworded: boolean;
}

/** The stage, or the step of a user's pipeline, that a step belongs to. */
const partOf = ({ step }: Step): string => step.split('/', 1)[0] ?? '';

/** A feature's own note, such as `(placeholders)`. It is no part of the pipeline, and the feature reads it from the whole journal. */
const isFeatureValue = ({ type, step }: Step): boolean => type === 'value' && /^\(\w+\)$/.test(step);

/** Notes that an `ask` of a user's pipeline failed. */
const isPartFailure = ({ type, step }: Step): boolean => type === 'thrown' && step.endsWith(`/${SCOPE.failure}`);

/** The positions of the journal's entries that replay after a retry. `error` is absent for a cancelled task. */
export function stepsToKeep(history: History, error: Failure | undefined): number[] {
  const { entries, job } = history;
  const all = currentEntries(entries).filter((entry): entry is Step => 'step' in entry && !isFeatureValue(entry));
  const steps = all.filter((entry) => !isPartFailure(entry));
  const actions = new Set<Step>(actionsIn(entries));
  const stands = standsUnder(history);
  const repeated = stepsOfFailedParts(steps, actions) ?? stepsFromFailure(all, actions, job, error);
  const kept = new Set<JournalEntry>(
    steps.filter((entry) => isOutcome(entry) && !repeated.has(entry) && stands(entry)),
  );
  return entries.flatMap((entry, index) => (kept.has(entry) ? index : []));
}

function stepsFromFailure(all: Step[], actions: Set<Step>, job: Job, error: Failure | undefined): Set<Step> {
  const steps = all.filter((entry) => !isPartFailure(entry));
  const afterLastAction = steps.findLastIndex((entry) => actions.has(entry)) + 1;
  const cause = steps.findLast((entry) => isCause(entry, error));
  // The same steps would overflow the context again.
  const isPlain = !error || error.code === 'worker_crashed' || (cause && error.code !== 'context_length');
  const end = isPlain ? steps.length : Math.max(afterLastAction, startOfFailedPart(steps, job, error));
  // Side effects of other parts may have followed the one that failed, which would then fail alike on every replay.
  const failure = isPlain ? undefined : all.findLast((entry) => isPartFailure(entry) && isCause(entry, error));
  const part = failure ? steps.filter(({ step }) => step.startsWith(failure.step.slice(0, -SCOPE.failure.length))) : [];
  const redone = part.slice(part.findLastIndex((entry) => actions.has(entry)) + 1);
  return new Set([...steps.slice(end), ...(cause ? [cause] : []), ...redone]);
}

/** Each failed part of a `split` or `forEach` stage is taken up like a task of its own. Undefined if there is none. */
function stepsOfFailedParts(steps: Step[], actions: Set<Step>): Set<Step> | undefined {
  const repeated = [...groupBy(steps, ({ step }) => step.split('/', 2).join('/'))].flatMap(([part, own]) => {
    if (!own.some(({ type, step }) => type === 'value' && step === `${part}/${FAILED_PART}`)) return [];
    const last = own.at(-2);
    const isPlain = last?.type === 'miss' && last.final && last.code !== 'context_length';
    return own.slice(isPlain ? -2 : own.findLastIndex((entry) => actions.has(entry)) + 1);
  });
  return repeated.length > 0 ? new Set(repeated) : undefined;
}

/** The tools whose finished side effects the present job could make again, with other arguments. */
export function repeatableTools(history: History): string[] {
  const { entries, before, job, isReworded } = history;
  const stands = isReworded ? () => false : standsUnder(history);
  const isFixed = (action: Action): boolean => {
    const [was, is] = [before, job].map((each) => each?.stages?.find(({ name }) => name === partOf(action)));
    return is !== undefined && JSON.stringify(was) === JSON.stringify(is) && readsOnlyTheRow(is);
  };
  return actionsIn(entries)
    .filter((action) => job.tools.some(({ name }) => name === action.call.name) && !stands(action) && !isFixed(action))
    .map(({ call }) => call.name);
}

/** The calls with side effects that worked, or may have. */
function actionsIn(entries: JournalEntry[]): Action[] {
  const calls = entries.filter((entry) => entry.type === 'tool-intent' || entry.type === 'tool');
  const acting = new Set(calls.filter(({ identity }) => identity !== undefined).map(({ call }) => call.name));
  return calls.filter((entry, index) =>
    entry.type === 'tool'
      ? entry.result.ok && acting.has(entry.call.name)
      : calls.slice(index + 1).find(({ identity }) => identity === entry.identity)?.type !== 'tool',
  );
}

function isOutcome(entry: Step): boolean {
  if (entry.type === 'tool') return !entry.result.unavailable && entry.retryAt === undefined;
  return entry.type === 'reply' || entry.type === 'value' || (entry.type === 'miss' && entry.final === true);
}

/** Whether the task ended with this step's own error. */
function isCause(entry: Step, error: Failure | undefined): boolean {
  const isError = (entry.type === 'miss' && entry.final) || (entry.type === 'thrown' && entry.retryAt === undefined);
  return Boolean(isError && error?.message.endsWith(entry.message));
}

/** Where no one step is to blame, as for an answer that stays invalid: the last part, or 0 if any could be. */
function startOfFailedPart(steps: Step[], job: Job, error: Failure): number {
  const { hasStages, runsCode } = PIPELINES[job.pipeline];
  const last = steps.at(-1);
  if (!last || !(hasStages || runsCode)) return 0;
  // A tool's second try is named `STEP.2`.
  const parts = steps.map((entry) => partOf(entry).replace(/\.2$/, ''));
  if (runsCode) {
    const wasInOrder = parts.filter((part, index) => part !== parts[index - 1]).length === new Set(parts).size;
    const isOwnError = error.code === 'exception' && !(last.type === 'tool' && !last.result.ok);
    if (!wasInOrder || isOwnError) return 0;
  }
  return parts.indexOf(parts.at(-1) ?? '');
}

/** Tells the steps that the present job takes just as the earlier one did. */
function standsUnder({ entries, before, job }: History): (entry: Step) => boolean {
  if (!before) return () => false;
  if (before === job) return () => true;
  // Only a planner is told its step limit. To other agents a higher one just gives more turns.
  const plans = entries.some((entry) => 'step' in entry && /(^|\/)plan\b/.test(entry.step));
  const shared = (models: Job['models']) =>
    Object.fromEntries(Object.entries(models).filter(([name]) => name in before.models && name in job.models));
  const shapeOf = (part: Job): string => {
    const limits = plans ? {} : { maxSteps: 0, stepLimits: undefined };
    return hashOf({ ...part, ...limits, cache: undefined, models: shared(part.models) }, 'cache');
  };
  if (!before.stages || !job.stages) {
    const isSame = shapeOf(before) === shapeOf(job);
    return () => isSame;
  }
  const stagesOf = (each: Job): string[] =>
    (each.stages ?? []).map((stage) =>
      JSON.stringify([
        each.prompt,
        stage.name,
        stage.split,
        stage.forEach,
        isModelStage(stage) ? shapeOf(stageJob(each, stage)) : stage,
      ]),
    );
  const earlier = stagesOf(before);
  const firstChanged = stagesOf(job).findIndex((shape, index) => shape !== earlier[index]);
  const unchanged = job.stages.slice(0, firstChanged < 0 ? undefined : firstChanged).map(({ name }) => name);
  return (entry) => unchanged.includes(partOf(entry));
}

/** Such a stage makes the very same call again, and so gets its first result. */
function readsOnlyTheRow(stage: Stage): boolean {
  const variables = variablesOf(stage);
  return !isModelStage(stage) && !['stages', 'prompt', 'thread'].some((name) => variables.includes(name));
}
