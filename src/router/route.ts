import type { Complexity, Job, PipelineName } from '../core/job.js';
import type { Decision } from '../core/learned.js';
import { factsOf, isRoutable, PIPELINES } from '../core/pipelines.js';
import type { Run } from '../core/run.js';
import { knowledgeBasesOf } from '../job/retrievers.js';
import { isModelStage, stageJob } from '../job/stages.js';
import { tierJobs } from '../job/tuning.js';
import { type Classification, classify } from './classifier.js';
import { matches, type Subject } from './conditions.js';
import { decide } from './learned/decide.js';

export interface Choice {
  /** A name under `models`. */
  model: string;
  pipeline: PipelineName;
  reason: string;
  /** The tier that the classifier chose, where it chose the model. */
  tier?: Complexity;
  /** Set where the job's step limit depends on the task's complexity. */
  maxSteps?: number;
}

/** What is known without a call. */
interface Settled {
  model: string | undefined;
  pipeline: PipelineName | undefined;
  /** For the model, the pipeline or the step limit. */
  needsClassifier: boolean;
  reasons: string[];
}

const PIPELINE_FOR: Record<Classification['approach'], PipelineName> = {
  answer: 'direct',
  explore: 'react',
  structured: 'plan',
};
const SAFE: Classification = { complexity: 'complex', approach: 'explore' };

/** Takes the cheapest evidence first: the job, its rules, and only then the classifier. */
export async function route(run: Run, job: Job, subject: Subject): Promise<Choice> {
  const { model, pipeline, needsClassifier, reasons } = settle(job, subject);
  if (model && pipeline && !needsClassifier) return { model, pipeline, reason: reasons.join('; ') };

  const reading = await classify(run, job, subject.prompt);
  const { complexity, approach, question } = 'value' in reading ? reading.value : SAFE;
  const isQuestion = question === true && knowledgeBasesOf(job).length > 0;
  const used = [
    ...(model && !job.stepLimits ? [] : [complexity]),
    ...(pipeline ? [] : [isQuestion ? 'a question' : approach]),
  ];
  reasons.push(
    'value' in reading
      ? `classified as ${used.join(', ')}`
      : `classification failed (${reading.complaint}), so the safe route was taken`,
  );
  return {
    model: model ?? job.tiers[complexity],
    pipeline: pipeline ?? (isQuestion ? 'rag' : PIPELINE_FOR[approach]),
    reason: reasons.join('; '),
    ...(!model && { tier: complexity }),
    ...(job.stepLimits && { maxSteps: job.stepLimits[complexity] }),
  };
}

/** Neither the job nor a rule names the model. */
export function leavesModelOpen(job: Job, subject: Subject): boolean {
  return settle(job, subject).model === undefined;
}

/** What the job's learned router makes of a task that the rules leave to it. */
export function learnedDecision(job: Job, subject: Subject): Decision | undefined {
  const decision =
    job.learned && leavesModelOpen(job, subject) ? decide(job.learned.policy, subject.prompt) : undefined;
  // The local classifier would answer without having seen them.
  return decision?.to === 'local' && job.attachments?.length ? { to: 'strong' } : decision;
}

/** The name of the model that a task calls first: the classifier, or the one that answers. Null if it needs none. */
export function firstModel(job: Job, subject: Subject): string | null {
  const decision = learnedDecision(job, subject);
  if (decision) return decision.to === 'local' ? null : firstModel(tierJobs(job)[decision.to], subject);
  const stage = job.stages?.find(isModelStage);
  if (stage) return firstModel(stageJob(job, stage), subject);
  const { model, needsClassifier } = settle(job, subject);
  return model && !needsClassifier ? model : job.tiers.classifier;
}

/** What the job and its rules decide. */
export function settle(job: Job, subject: Subject): Settled {
  const { forwards } = PIPELINES[job.pipeline];
  const named = forwards ? String(subject.input.model) : job.model;
  let model = named === 'auto' ? undefined : named;
  let pipeline = fixedPipeline(job);
  if (job.tools.length === 0) pipeline ??= 'direct';
  const reasons = model ? [`the ${forwards ? 'request' : 'job'} names the model`] : [];

  const index = job.rules.findIndex(
    (rule) => ((!model && rule.model) || (!pipeline && rule.pipeline)) && matches(rule.when, subject),
  );
  if (index >= 0) {
    model ??= job.rules[index]?.model;
    pipeline ??= job.rules[index]?.pipeline;
    reasons.push(`rule ${index + 1} matched`);
  }

  const { simple, medium, complex } = job.tiers;
  if (!model && simple === medium && medium === complex) {
    model = simple;
    reasons.push('every tier has the same model');
  }
  const needsStepLimit = job.stepLimits !== undefined && factsOf({ pipeline }).isAgent === true;
  return { model, pipeline, needsClassifier: !model || !pipeline || needsStepLimit, reasons };
}

/** A job that brings its own steps leaves only the model to choose, like a direct one. */
function fixedPipeline({ pipeline }: Job): PipelineName | undefined {
  if (PIPELINES[pipeline].isOpen) return undefined;
  return isRoutable(pipeline) ? pipeline : 'direct';
}
