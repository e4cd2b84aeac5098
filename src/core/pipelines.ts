// What each pipeline is. No other code asks for one by its name: it reads these facts. How each runs is in pipelines/.
import type { Job, PipelineName } from './job.js';

export interface PipelineFacts {
  /** The first store format whose workers can run it. */
  since: number;
  /** It asks one model once, apart from repairs. */
  isOneCall?: true;
  /** It cannot run without a tool. */
  needsTools?: true;
  /** Its models may be offered the job's tools. */
  offersTools?: true;
  /** It takes as many steps as a model chooses, up to `maxSteps`. */
  isAgent?: true;
  /** It searches as the job's `retrieval` says. */
  searches?: true;
  /** The simple tier does its small steps. */
  delegates?: true;
  /** Its route names the model that replied first, and not the one that replied last. */
  namesFirstModel?: true;
  /** The router chooses a pipeline for each task. */
  isOpen?: true;
  /** Its steps are the job's stages, each of which is routed by itself. */
  hasStages?: true;
  /** Its steps are a user's code, which may ask any model anything, and depend on more than the row. */
  runsCode?: true;
  /** Each task is one client's own request to a model. What one of them does says nothing of the others. */
  forwards?: true;
  /** Its model has `api: embeddings`, and its output is the prompt's vector. */
  embeds?: true;
}

const ROUTABLE: Record<PipelineName, PipelineFacts> = {
  direct: { since: 1, isOneCall: true },
  rag: { since: 1, needsTools: true, searches: true, delegates: true },
  react: { since: 1, needsTools: true, offersTools: true, isAgent: true },
  plan: { since: 1, offersTools: true, isAgent: true, delegates: true, namesFirstModel: true },
};

export const ROUTABLE_PIPELINES = Object.keys(ROUTABLE) as [PipelineName, ...PipelineName[]];

/** By what a job may give as its `pipeline`. */
export const PIPELINES: Record<Job['pipeline'], PipelineFacts> = {
  ...ROUTABLE,
  auto: { since: 1, isOpen: true, offersTools: true },
  chain: { since: 1, hasStages: true },
  forward: { since: 2, isOneCall: true, forwards: true },
  embed: { since: 2, isOneCall: true, embeds: true },
  custom: { since: 1, runsCode: true, offersTools: true },
};

/** For a rule or a stage, which may name no pipeline. */
export const factsOf = ({ pipeline }: { pipeline?: Job['pipeline'] }): Partial<PipelineFacts> =>
  pipeline ? PIPELINES[pipeline] : {};

/** A stored route may name a pipeline that this release does not know. */
export const embeds = (pipeline = ''): boolean => PIPELINES[pipeline as Job['pipeline']]?.embeds === true;

export const isRoutable = (pipeline: string): pipeline is PipelineName => Object.hasOwn(ROUTABLE, pipeline);

/** Those that a task of this job or stage may take. Without tools the router has nothing to choose from. */
export function pipelinesOf({ pipeline, tools }: { pipeline: Job['pipeline']; tools: unknown[] }): Job['pipeline'][] {
  if (!PIPELINES[pipeline].isOpen) return [pipeline];
  return tools.length > 0 ? ROUTABLE_PIPELINES : ['direct'];
}
