import type { Complexity, Job } from '../core/job.js';
import { PIPELINES } from '../core/pipelines.js';
import type { Route, Solution } from '../core/result.js';
import type { Run } from '../core/run.js';
import { attachmentsFor } from '../job/attachments.js';
import { type Assignment, checked, expecting, RUNNERS } from '../pipelines/index.js';
import { type Choice, learnedDecision, leavesModelOpen, route } from '../router/index.js';
import { withAttachments } from './attachments.js';
import { audited } from './audit.js';
import { solveChain } from './chain.js';
import { withConfidence } from './confidence.js';
import { solveCustom } from './custom.js';
import { solveEmbedding } from './embed.js';
import { solveForwarded } from './forward.js';
import { Ladder } from './ladder.js';
import { failed } from './parts.js';
import type { Task } from './task.js';
import { solveTuned } from './tuned.js';
import { verifierOf } from './verify.js';

export type { CheckOutcome, Task } from './task.js';

/**
 * Routes a task and runs its pipeline to a valid answer or a failure. The calls that it makes, and what it returns,
 * depend only on the outcomes of its steps, so it can be replayed from a journal.
 */
export async function solve(given: Run, task: Task): Promise<Solution> {
  const { job, prompt } = task;
  const attachments = job.attachments && attachmentsFor(job.attachments, task.attachments);
  const run = attachments ? withAttachments(given, attachments) : given;
  const { hasStages, runsCode, forwards, embeds } = PIPELINES[job.pipeline];
  if (forwards) return solveForwarded(run, task);
  if (hasStages) return solveChain(run, task, solve);
  if (!runsCode && !prompt.trim() && !attachments?.length) {
    return {
      route: null,
      error: { code: 'empty_prompt', message: 'The prompt is empty for this row, so nothing was sent.' },
    };
  }
  if (embeds) return solveEmbedding(run, task);
  if (job.confidence) return withConfidence(run, job.confidence, (watched) => solveUntuned(watched, task));
  const decision = learnedDecision(job, task);
  const solution = await (job.learned && decision
    ? solveTuned(run, task, job.learned, decision, solve)
    : solveUntuned(run, task));
  return job.audit && leavesModelOpen(job, task) ? audited(run, task, solution, solve) : solution;
}

async function solveUntuned(run: Run, task: Task): Promise<Solution> {
  const { job } = task;
  return PIPELINES[job.pipeline].runsCode
    ? solveCustom(run, task, solveRouted)
    : solveRouted(run, task, await route(run, job, task));
}

const TIERS: Complexity[] = ['simple', 'medium', 'complex'];

/** Runs the chosen pipeline to a valid answer or a failure. */
async function solveRouted(run: Run, task: Task, choice: Choice): Promise<Solution> {
  const { job, prompt } = task;
  const lead = ladderFrom(job, choice.model, choice.tier);
  const executors: Ladder[] = [];
  const executor = () => {
    const ladder = ladderFrom(job, job.tiers.simple, 'simple');
    executors.push(ladder);
    return ladder;
  };
  const verify = task.check || job.verify ? verifierOf(task) : undefined;
  const answer = verify ? checked(expecting(job.output), verify) : expecting(job.output);
  let taken = choice;
  const assignment: Assignment = {
    job,
    prompt,
    lead,
    executor,
    answer,
    verify,
    maxSteps: choice.maxSteps ?? job.maxSteps,
    amendRoute(why, pipeline = taken.pipeline) {
      taken = { ...taken, pipeline, reason: `${taken.reason}; ${why}` };
    },
  };
  try {
    const answered = await RUNNERS[choice.pipeline](run, assignment);
    return { route: routeTaken(job, taken, lead, executors), ...answered };
  } catch (error) {
    return failed(routeTaken(job, taken, lead, executors), error);
  }
}

/** A model that a rule chose moves up from the highest tier that it serves, and stays if it serves none. */
function ladderFrom(job: Job, model: string, tier: Complexity | undefined): Ladder {
  if (job.model !== 'auto') return new Ladder(job.models, model, []);
  const models = TIERS.map((name) => job.tiers[name]);
  const index = tier ? TIERS.indexOf(tier) : models.lastIndexOf(model);
  return new Ladder(job.models, model, index < 0 ? [] : models.slice(index + 1));
}

function routeTaken(job: Job, { pipeline, reason }: Choice, lead: Ladder, executors: Ladder[]): Route {
  const model = PIPELINES[pipeline].namesFirstModel ? (lead.first ?? lead.latest) : lead.latest;
  // Sorted, because executors start in whatever order their inputs arrive.
  const inSteps = executors.flatMap(({ notes }) => notes.map((note) => `in a step, ${note}`)).sort();
  const notes = inSteps.length > 0 ? [...lead.notes, ...new Set(inSteps)] : lead.notes;
  return {
    model,
    modelId: job.models[model]?.id ?? model,
    pipeline,
    reason: notes.length > 0 ? [reason, ...notes].join('; ') : reason,
  };
}
