// The calls that one row is likely to make, at the cheap end and at the dear one.

import type { Attachment } from '../../core/attachment.js';
import type { Job } from '../../core/job.js';
import { isRoutable, PIPELINES, type PipelineFacts } from '../../core/pipelines.js';
import { attaches } from '../../job/attachments.js';
import { jobForRow } from '../../job/prompt.js';
import { isModelStage, partNameOf, stageJob } from '../../job/stages.js';
import { LOCAL, tierJobs } from '../../job/tuning.js';
import { priceUnder, tierAskedOf } from '../../pricing/money.js';
import { attachmentTokens } from '../../quirks/attachment-tokens.js';
import { learnedDecision, leavesModelOpen, type Subject, settle } from '../../router/index.js';
import { fixedOpening } from '../../template/template.js';
import { textOf } from '../../util/json.js';
import { memoize } from '../../util/memoize.js';
import { type EarlierList, forecastParts, tokensOfColumns } from './parts.js';
import { answerTokens, atBothEnds, type End, itemsIn, type Range, tokensIn } from './tokens.js';

/** One or more calls to a model. The tokens are those of all of them. */
export interface Calls {
  /** A name under `models`. */
  model: string;
  calls: number;
  inputTokens: number;
  outputTokens: number;
  /** The input of the first, where `calls` is not 1. */
  openingTokens?: number;
  /** For each call. */
  outputCap?: number;
  isClassifier?: true;
  shared?: Shared;
}

/** What each of the calls has in common with those of other rows. */
interface Shared {
  /** The opening that a provider's prompt cache can read. */
  cacheableBytes: number;
  /** What a pack sends only once. */
  fixedBytes: number;
  fixedTokens: number;
  isPackable: boolean;
}

export const AGENT_CALLS: Range = { low: 2, high: 6 };
export const TOOL_RESULT_TOKENS: Range = { low: 50, high: 600 };
export const PASSAGE_TOKENS: Range = { low: 200, high: 2500 };
const TOOL_CALL_TOKENS: Range = { low: 15, high: 100 };
const REVIEW_TOKENS: Range = { low: 10, high: 150 };
/** A PDF's page may hold no text, or a great deal. */
const PAGE_FACTOR: Range = { low: 0.5, high: 1.5 };
/** What a chat template puts around the messages. */
const FRAME_TOKENS = 8;
/** What a provider puts around each schema. */
const SCHEMA_FRAME_TOKENS: Range = { low: 0, high: 30 };
/** The classifier's fixed instructions and schema, and the most that it is shown of each part of a job. */
const CLASSIFIER = { fixedBytes: 680, taskChars: 2000, systemChars: 600, toolChars: 120, reply: { low: 9, high: 20 } };

export function callsOfRow(pinned: Job, subject: Subject, end: End): Calls[] {
  const job = jobForRow(pinned, subject.input);
  if (subject.attachments?.error !== undefined) return [];
  if (job.stages) return callsOfChain(job, pinned, subject, end);
  if (!subject.prompt.trim() && attachedTo(job, subject).length === 0) return [];
  const promptTokens = tokensIn(Buffer.byteLength(subject.prompt), end);
  if (PIPELINES[job.pipeline].embeds) {
    const shared = { cacheableBytes: 0, fixedBytes: 0, fixedTokens: 0, isPackable: true };
    return [{ model: job.model, calls: 1, inputTokens: promptTokens, outputTokens: 0, shared }];
  }
  const decision = learnedDecision(job, subject);
  const shared = sharedBy(pinned)[end];
  const callsOn = (tier: 'cheap' | 'strong'): Calls[] =>
    callsOfTask(tierJobs(job)[tier], subject, promptTokens, shared, end);
  const alsoOnStrong = (share = 0): Calls[] =>
    share > 0 ? callsOn('strong').map((calls) => partOf(calls, share)) : [];
  if (!decision) {
    const mayBeAudited = end === 'high' && leavesModelOpen(job, subject);
    return [...callsOfTask(job, subject, promptTokens, shared, end), ...alsoOnStrong(mayBeAudited ? job.audit : 0)];
  }
  if (decision.to === 'strong') return callsOn('strong');
  const mayMoveUp = end === 'high' && decision.to === 'cheap' && decision.escalateBelow !== undefined;
  return [...(decision.to === 'cheap' ? callsOn('cheap') : []), ...alsoOnStrong(mayMoveUp ? 1 : job.audit)];
}

function partOf(whole: Calls, share: number): Calls {
  const { calls, inputTokens, outputTokens } = whole;
  return {
    openingTokens: inputTokens,
    ...whole,
    calls: calls * share,
    inputTokens: inputTokens * share,
    outputTokens: outputTokens * share,
  };
}

/** The model that the job, a rule or a tuned router gives the row; undefined where the classifier will choose. */
export function settledModel(job: Job, subject: Subject): string | undefined {
  const decision = learnedDecision(job, subject);
  if (decision) return decision.to === 'local' ? LOCAL : tierJobs(job)[decision.to].model;
  return settle(job, subject).model;
}

/** A stage's prompt is not known before the run: it is taken to hold the row and, at most, all that came before. */
function callsOfChain(job: Job, pinned: Job, subject: Subject, end: End): Calls[] {
  const rowTokens = tokensIn(
    Buffer.byteLength(subject.prompt || Object.values(subject.input).map(textOf).join(' ')),
    end,
  );
  let earlierTokens = 0;
  /** A row that has been split is too long to be taken as part of every later prompt. */
  let isSplit = false;
  const lists = new Map<string, EarlierList>();
  return (job.stages ?? []).flatMap((stage, index) => {
    const own = isModelStage(stage) ? stageJob(job, stage) : undefined;
    const resultTokens = own ? answerTokens(own)[end] : TOOL_RESULT_TOKENS[end];
    const wholeRow = isSplit ? tokensOfColumns(stage, subject, end) : rowTokens;
    const filled = end === 'high' || index === 0 ? wholeRow + earlierTokens : own ? answerTokens(own).low : 0;
    const parts =
      partNameOf(stage) && forecastParts(stage, subject, { rowTokens: wholeRow, earlierTokens, lists }, end);
    if (stage.split) isSplit = true;
    const count = parts?.count ?? 1;
    earlierTokens += count * resultTokens;
    lists.set(stage.name, { count: parts ? count : itemsIn(own?.output, end), tokens: count * resultTokens });
    if (!own || count === 0) return [];
    const promptTokens = tokensIn(Buffer.byteLength(own.prompt ?? ''), end) + (parts?.tokens ?? filled);
    const calls = callsOfTask(own, subject, promptTokens, sharedByStages(pinned)[index]?.[end], end);
    return parts ? calls.map((each) => partOf(each, count)) : calls;
  });
}

function callsOfTask(job: Job, subject: Subject, promptTokens: number, shared: Shared | undefined, end: End): Calls[] {
  const { model = tierModels(job)[end], needsClassifier } = settle(job, subject);
  const reviews = (job.verify ?? []).flatMap(({ review, when, if: only }): Calls[] => {
    if (!review || (end === 'low' && (when || only))) return [];
    const inputTokens = promptTokens + answerTokens(job)[end] + tokensIn(review.criteria.length + 400, end);
    return [{ model: review.model, calls: 1, inputTokens, outputTokens: REVIEW_TOKENS[end] }];
  });
  return [
    ...(needsClassifier ? [classifierCall(job, promptTokens, end)] : []),
    ...[...pipelineCalls(job, model, promptTokens + fixedTokens(job)[end], shared, end), ...reviews].map((calls) =>
      withAttachments(calls, job, subject, end),
    ),
  ];
}

const attachedTo = ({ attachments = [] }: Job, subject: Subject): Attachment[] =>
  attachments.flatMap((template) => subject.attachments?.byTemplate[template] ?? []);

/** Each call carries them again. */
function withAttachments(calls: Calls, job: Job, subject: Subject, end: End): Calls {
  const id = job.models[calls.model]?.id ?? '';
  let tokens = 0;
  for (const one of attachedTo(job, subject))
    tokens += attachmentTokens(id, [one]) * (one.pages ? PAGE_FACTOR[end] : 1);
  if (tokens === 0) return calls;
  const openingTokens = (calls.openingTokens ?? calls.inputTokens) + tokens;
  return { ...calls, openingTokens, inputTokens: calls.inputTokens + calls.calls * tokens };
}

function pipelineCalls(job: Job, model: string, opening: number, shared: Shared | undefined, end: End): Calls[] {
  const answer = { model, shared, calls: 1, outputTokens: answerTokens(job)[end], outputCap: job.maxOutputTokens };
  const { searches, isOneCall } = pipelineAt(job, end);
  if (searches) {
    const rewrite = { model: job.model === 'auto' ? job.tiers.simple : model, calls: 1, inputTokens: opening };
    return [
      ...(job.retrieval?.rewrite === false ? [] : [{ ...rewrite, outputTokens: TOOL_CALL_TOKENS[end] }]),
      { ...answer, inputTokens: opening + PASSAGE_TOKENS[end] },
    ];
  }
  const calls = isOneCall ? 1 : Math.min(AGENT_CALLS[end], job.maxSteps + 1);
  // Each call sends every earlier turn again.
  const resent = ((calls * (calls - 1)) / 2) * (TOOL_CALL_TOKENS[end] + TOOL_RESULT_TOKENS[end]);
  const outputTokens = answer.outputTokens + (calls - 1) * TOOL_CALL_TOKENS[end];
  return [{ ...answer, calls, openingTokens: opening, inputTokens: calls * opening + resent, outputTokens }];
}

/** Where the router or code will choose, it is one call at the low end, and an agent at the high end if there are tools. */
function pipelineAt({ pipeline, tools }: Job, end: End): PipelineFacts {
  if (isRoutable(pipeline)) return PIPELINES[pipeline];
  return tools.length > 0 && end === 'high' ? PIPELINES.react : PIPELINES.direct;
}

function classifierCall(job: Job, promptTokens: number, end: End): Calls {
  const tools = job.tools.map(({ name, description }) => name + description.slice(0, CLASSIFIER.toolChars));
  const briefing =
    CLASSIFIER.fixedBytes + Math.min(job.system?.length ?? 0, CLASSIFIER.systemChars) + `${tools}`.length;
  const excerpt = Math.min(promptTokens, tokensIn(CLASSIFIER.taskChars, end));
  return {
    model: job.tiers.classifier,
    calls: 1,
    inputTokens: FRAME_TOKENS + tokensIn(briefing, end) + excerpt,
    outputTokens: CLASSIFIER.reply[end],
    isClassifier: true,
    shared: {
      cacheableBytes: briefing,
      fixedBytes: briefing,
      fixedTokens: FRAME_TOKENS + tokensIn(briefing, end),
      isPackable: true,
    },
  };
}

const schemasOf = ({ output, tools }: Job): string[] =>
  [output, ...tools].flatMap((part) => (part ? JSON.stringify(part) : []));

const fixedBytesOf = (job: Job): number => Buffer.byteLength((job.system ?? '') + schemasOf(job).join(''));

/** What every call of the job carries besides the row. */
const fixedTokens = memoize((job: Job) => {
  const [bytes, schemas] = [fixedBytesOf(job), schemasOf(job).length];
  return atBothEnds((end) => FRAME_TOKENS + tokensIn(bytes, end) + schemas * SCHEMA_FRAME_TOKENS[end]);
});

/** Of a job whose templates are not filled in. What varies in a system message ends the part that rows share. */
const sharedBy = memoize((job: Job): Range<Shared> => {
  const { systemTemplate, prompt = '', tools } = job;
  const fixedBytes = fixedBytesOf(job);
  const cacheableBytes = fixedBytes + Buffer.byteLength(fixedOpening(systemTemplate ?? prompt));
  // A run packs rows whose system messages match, but how many meet depends on their order and the concurrency.
  const isPackable = systemTemplate === undefined && tools.length === 0 && !attaches(job);
  return atBothEnds((end) => ({ cacheableBytes, fixedBytes, fixedTokens: fixedTokens(job)[end], isPackable }));
});

const sharedByStages = memoize((job: Job) =>
  (job.stages ?? []).map((stage) => (isModelStage(stage) ? sharedBy(stageJob(job, stage)) : undefined)),
);

/** The cheapest and the dearest model that the classifier can choose. */
const tierModels = memoize(({ tiers, models }: Job): Range<string> => {
  const rate = (name: string): number => {
    const model = models[name];
    const price = model?.price && priceUnder(model.price, { at: Date.now(), tier: tierAskedOf(model) });
    return price ? price.input + price.output : Number.MAX_VALUE;
  };
  const [low = tiers.simple, , high = tiers.complex] = [tiers.simple, tiers.medium, tiers.complex].sort(
    (a, b) => rate(a) - rate(b),
  );
  return { low, high };
});
