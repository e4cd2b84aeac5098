import type { Job } from '../../core/job.js';
import { factsOf } from '../../core/pipelines.js';
import { attaches } from '../../job/attachments.js';
import { isModelStage, stageJob } from '../../job/stages.js';
import { AGENT_CALLS, PASSAGE_TOKENS, TOOL_RESULT_TOKENS } from './calls.js';
import { ARRAY_ITEMS, answerTokens, BYTES_PER_TOKEN, type Range } from './tokens.js';

const span = ({ low, high }: Range): string => (low === high ? `${low}` : `${low} to ${high.toLocaleString('en-US')}`);

/** What an estimate of this job takes for granted, in sentences. */
export function assumptionsOf(job: Job, classifiedRows: number, cachedSampleRows: number): string[] {
  const parts = job.stages?.filter(isModelStage).map((stage) => stageJob(job, stage)) ?? [job];
  const withTools = parts.filter(({ tools }) => tools.length > 0).map(factsOf);
  const answer = answerTokens(parts.at(-1) ?? job);
  const isFreeText = parts.some(({ output, maxOutputTokens }) => !output && maxOutputTokens === undefined);
  if (factsOf(job).embeds)
    return [
      `A token is ${BYTES_PER_TOKEN.high} to ${BYTES_PER_TOKEN.low} bytes of text, and calls are as full as their limits allow.`,
    ];
  return [
    `A token is ${BYTES_PER_TOKEN.high} to ${BYTES_PER_TOKEN.low} bytes of text, and an answer ${span(answer)} tokens.${isFreeText ? ' Setting maxOutputTokens would bound that.' : ''}`,
    job.pack !== undefined && 'Packs are as full as their limits allow, and no row is asked twice.',
    (job.pack ?? 1) > 1 &&
      parts.some(({ systemTemplate }) => systemTemplate !== undefined) &&
      'Calls with a systemTemplate count as unpacked, though a run packs rows whose system messages come out the same. --sample measures that.',
    attaches(job) &&
      "An image counts by its pixels, as its model's maker describes, and a PDF by its pages, whose text is a guess. --sample measures them.",
    classifiedRows > 0 &&
      'Rows left to the classifier all go to the cheapest tier at the low end, and all to the dearest at the high end.',
    job.learned?.signal !== undefined &&
      'The cheap model is sure of every answer at the low end, and of none at the high end. --sample narrows that.',
    withTools.some(({ isOpen, isAgent }) => isOpen || isAgent) &&
      `An agent makes ${span(AGENT_CALLS)} calls, within its maxSteps, and a tool's result is ${span(TOOL_RESULT_TOKENS)} tokens.`,
    withTools.some(({ searches }) => searches) && `A search brings ${span(PASSAGE_TOKENS)} tokens of passages.`,
    job.tools.some(({ embeddings }) => embeddings) && 'Embedding the queries, and any new passages, is left out.',
    job.stages !== undefined && "A stage's prompt holds at most the row and the results of the stages before it.",
    job.stages?.some(({ split }) => split) === true && 'After a split, a prompt holds only the columns that it names.',
    job.stages?.some(({ forEach }) => forEach) === true &&
      `A list that a model or a tool gives has ${span(ARRAY_ITEMS)} items, or as its minItems and maxItems allow. --sample measures that.`,
    factsOf(job).runsCode === true && 'The pipeline is code, whose calls cannot be foreseen.',
    Object.values(job.models).some(({ price }) => price?.listed) &&
      'Prices from the table are those of the tier that is asked for: the lowest of the next 24 hours at the low end, and the highest at the high end.',
    'No repairs, moves up a tier or hidden reasoning tokens, which add cost, and no cached input, which saves some.',
    cachedSampleRows > 0 &&
      `The other rows are in the cache as often as the sample's. ${cachedSampleRows.toLocaleString('en-US')} of the sampled rows came from the cache, and count as free in the measured figures.`,
  ].filter((sentence) => sentence !== false);
}
