import type { PipelineName } from '../core/job.js';
import type { Pipeline } from './pipeline.js';
import { plan } from './plan/plan.js';
import { rag } from './rag.js';
import { react } from './react.js';
import { direct } from './requests.js';

export { chain } from './chain.js';
export type { Assignment, Check, DraftRequest, Exchange, Expectation, Rejection, Respondent } from './pipeline.js';
export { checked, expecting, formatOf } from './requests.js';

/** How each pipeline of core/pipelines.ts runs. */
export const RUNNERS: Record<PipelineName, Pipeline> = { direct, rag, react, plan };
