import { messageOf } from '../core/errors.js';
import type { Stage } from '../core/job.js';
import type { Json } from '../core/json.js';
import { factsOf } from '../core/pipelines.js';
import { answerStage, partNameOf, sourceOf, templatesOf } from '../job/stages.js';
import { mayBeRounded } from '../schema/arguments.js';
import { compileTemplate } from '../template/template.js';
import { suggest } from '../util/suggest.js';
import type { Problem } from './problems.js';
import type { CheckedJob, CheckedStage } from './schema/jobs.js';
import { resolveVerify } from './verify.js';

const TOOL_KEYS = ['tool', 'arguments', 'optional'];
const COMMON_KEYS = ['name', 'split', 'forEach'];
const MARKUP = /\{\{.*?\}\}|\{%.*?%\}/gs;
const STAGE_REFERENCE = /(?<![\w.'"-])stages\.([\w-]+)/g;

/** Problems are placed within the job. */
export function resolveStages(job: CheckedJob, reviewer: string | undefined, problems: Problem[]): Stage[] | undefined {
  const { stages, pipeline, answer } = job;
  const { hasStages, isOpen } = factsOf(job);
  if (!stages) {
    if (answer !== undefined)
      problems.push({ path: ['answer'], message: 'names a stage, and the job has none. Remove it, or add stages.' });
    if (hasStages)
      problems.push({ path: ['pipeline'], message: `'${pipeline}' needs stages. List some under stages.` });
    return undefined;
  }
  if (!hasStages && !isOpen) {
    problems.push({
      path: ['pipeline'],
      message: `a job with stages is a chain. Remove this, or move '${pipeline}' to a stage.`,
    });
  }
  if (stages.every(({ tool }) => tool !== undefined)) {
    problems.push({ path: ['stages'], message: 'expected at least one stage with a prompt.' });
  }
  const answering = answerStage(job);
  if (answer !== undefined && !answering) {
    const names = stages.map(({ name }) => name);
    problems.push({ path: ['answer'], message: `no stage is named '${answer}'. ${suggest(answer, names)}` });
  }
  return stages.map((given, index) => {
    const own = findMisplacedKeys(given);
    const isAnswer = given === answering;
    if (isAnswer && given.output && job.output) {
      own.push({
        path: ['output'],
        message: `${answer === undefined ? 'the last' : 'this'} stage gives the job's output, which has a schema already. Remove one.`,
      });
    }
    const verify = resolveVerify(
      { ...given, output: given.output ?? (isAnswer ? job.output : undefined) },
      reviewer,
      own,
    );
    const { name, tool, arguments: args = {}, optional, ...rest } = given;
    const { prompt = '', model = job.model, pipeline = 'auto', tools = [] } = rest;
    const { split } = given;
    const forEach = given.forEach?.replace(/^[^{]+$/, '{{ $& }}');
    const stage: Stage =
      tool === undefined
        ? { name, ...rest, prompt, model, pipeline, tools, verify, forEach }
        : { name, tool, arguments: args, optional, split, forEach };
    own.push(
      ...findLongNumbers(args, ['arguments']),
      ...findWrongSplit(stage),
      ...findUnreadParts(stage),
      ...findWrongNames(
        stage,
        stages.slice(0, index).map((earlier) => earlier.name),
      ),
    );
    problems.push(...own.map(({ path, message }) => ({ path: ['stages', index, ...path], message })));
    return stage;
  });
}

function findMisplacedKeys(stage: CheckedStage): Problem[] {
  const callsTool = stage.tool !== undefined;
  if (!callsTool && stage.prompt === undefined) return [{ path: [], message: 'expected a prompt, or a tool to call.' }];
  const message = `does not apply to a stage with a ${callsTool ? 'tool' : 'prompt'}. Remove it, or make two stages.`;
  return Object.entries(stage)
    .filter(
      ([key, value]) => value !== undefined && !COMMON_KEYS.includes(key) && TOOL_KEYS.includes(key) !== callsTool,
    )
    .map(([key]) => ({ path: [key], message }));
}

function findWrongSplit(stage: Stage): Problem[] {
  const { split, forEach } = stage;
  if (!split) return [];
  if (forEach !== undefined)
    return [{ path: ['forEach'], message: 'does not go with split. Remove one, or make two stages.' }];
  if ((split.overlap ?? 0) > split.tokens / 2)
    return [
      { path: ['split', 'overlap'], message: `expected at most half of tokens, ${Math.floor(split.tokens / 2)}.` },
    ];
  return [];
}

/** Every part would make the same call. */
function findUnreadParts(stage: Stage): Problem[] {
  const name = partNameOf(stage);
  if (!name) return [];
  const markup = templatesOf(stage).flatMap((source) => source.match(MARKUP) ?? []);
  if (markup.some((tag) => tag.split(/\W/).includes(name))) return [];
  const [key, parts, whole] = stage.split ? ['split', 'parts', 'text'] : ['forEach', 'items', 'list'];
  const place = 'tool' in stage ? 'an argument' : 'the prompt';
  return [
    {
      path: [key],
      message: `nothing reads the ${parts}. Put {{${name}}} in ${place}, in place of the whole ${whole}.`,
    },
  ];
}

function findLongNumbers(value: Json, path: string[]): Problem[] {
  if (typeof value === 'number' && mayBeRounded(value)) {
    return [{ path, message: 'a number beyond 2^53 is rounded as it is read. Put it in quotes.' }];
  }
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, child]) => findLongNumbers(child, [...path, key]));
}

function findWrongNames(stage: Stage, earlier: string[]): Problem[] {
  const path = ['tool' in stage ? 'arguments' : 'prompt'];
  const problems = templatesOf(stage).flatMap((source) =>
    complaintsOfTemplate(source, earlier).map((message) => ({ path, message })),
  );
  for (const message of complaintsOfTemplate(sourceOf(stage) ?? '', earlier))
    problems.push({ path: stage.split ? ['split', 'text'] : ['forEach'], message });
  if (earlier.includes(stage.name))
    problems.push({ path: ['name'], message: `two stages are named '${stage.name}'. Rename one.` });
  return problems;
}

function complaintsOfTemplate(source: string, earlier: string[]): string[] {
  try {
    if (!compileTemplate(source).variables.includes('stages')) return [];
  } catch (error) {
    return [messageOf(error)];
  }
  return [...(source.match(MARKUP) ?? []).join(' ').matchAll(STAGE_REFERENCE)]
    .map(([, name = '']) => name)
    .filter((name) => !earlier.includes(name))
    .map((name) => `no earlier stage is named '${name}'. ${suggest(name, earlier)}`);
}
