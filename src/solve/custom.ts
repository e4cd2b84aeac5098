import { messageOf, TaskError } from '../core/errors.js';
import type { Job, JsonSchema } from '../core/job.js';
import type { Json } from '../core/json.js';
import type { Route, Solution } from '../core/result.js';
import type { AskOptions, CustomTask, Run } from '../core/run.js';
import { toolsNamed } from '../job/stages.js';
import { LOCAL } from '../job/tuning.js';
import { withWholeResults } from '../pipelines/tool-calls.js';
import { type Choice, route } from '../router/index.js';
import { compileSchema } from '../schema/index.js';
import { suggest } from '../util/suggest.js';
import { faultOfFinish } from './faults.js';
import { attemptAt } from './ladder.js';
import { checkUnwritten, citationsOf, failed, outputOf } from './parts.js';
import { SCOPE } from './step-names.js';
import type { Task } from './task.js';

type SolveRouted = (run: Run, task: Task, choice: Choice) => Promise<Solution>;

const MOST_ATTEMPTS = 3;

/** Routes the task to a model, runs the user's own pipeline, and holds its result to the job's output and checks. */
export async function solveCustom(run: Run, task: Task, solveRouted: SolveRouted): Promise<Solution> {
  const { job, input, prompt, custom } = task;
  if (!custom) throw new Error(`The job '${job.name}' has a pipeline of its own, and its code is not here.`);
  // In a scope of its own, so that the user's steps may have any name.
  const choice = await route(run.scope(SCOPE.router), job, { input, prompt: prompt || JSON.stringify(input) });
  const parts: Solution[] = [];
  /** The names of the models that have answered, in order. */
  const answerers: string[] = [];
  const answers = new Map<string, Route | null>();
  const conclude = (step: string, solution: Solution): Json | Promise<Json> => {
    parts.push(solution);
    if (solution.route) answerers.push(solution.route.model);
    // A failure is thrown from a step, so that the journal tells a retry which part to ask anew.
    return 'error' in solution ? run.scope(step).step(SCOPE.failure, () => outputOf(solution)) : solution.output;
  };

  const ask = async (
    step: string,
    text: string,
    options: AskOptions & Pick<Task, 'check'> & { schema?: JsonSchema } = {},
  ) => {
    checkSchema(step, options.schema);
    const part = {
      job: { ...job, output: options.schema, verify: undefined, maxOutputTokens: undefined },
      input,
      prompt: text,
      check: options.check,
    };
    const solution = await solvePart(run.scope(step), part, choice, options, solveRouted);
    return conclude(step, solution);
  };
  const answer = async (step: string, text: string, options: AskOptions = {}) => {
    const solution = await solvePart(run.scope(step), { ...task, prompt: text }, choice, options, solveRouted);
    const output = await conclude(step, solution);
    answers.set(JSON.stringify(output), solution.route);
    return output;
  };

  const { model, reason } = choice;
  const routed = (): Route => {
    const name = answerers.includes(model) ? model : (answerers.at(-1) ?? model);
    const why = name === model ? reason : 'the last model that answered the pipeline';
    return { model: name, modelId: job.models[name]?.id ?? name, pipeline: 'custom', reason: why };
  };
  try {
    const given = {
      input,
      prompt,
      thread: task.thread ?? [],
      model,
      system: job.system,
      tools: job.tools,
      ask: ask as CustomTask['ask'],
      answer,
    };
    const written: string | undefined = JSON.stringify(
      await custom(withFinishedReplies(withWholeResults(run), answerers), given),
    );
    if (written === undefined)
      throw new TaskError('invalid_output', 'The pipeline returned nothing. Return the output.');
    const output: Json = JSON.parse(written);
    // What `answer` gave has passed the checks already, and a review would be paid for twice.
    if (!answers.has(written)) await checkUnwritten(run, task, output);
    const unasked = { model: LOCAL, modelId: LOCAL, reason: 'the pipeline asked no model' };
    const decided = answers.get(written) ?? (answerers.length > 0 ? routed() : unasked);
    return { route: { ...decided, pipeline: 'custom' }, output, ...citationsOf(parts) };
  } catch (error) {
    return failed(answerers.length > 0 ? routed() : null, error);
  }
}

/** A user's code need not know of `unfinished`, and might take it for an answer. So it never sees one. */
function withFinishedReplies(run: Run, answerers: string[]): Run {
  return {
    ...run,
    async model(step, request) {
      let reply = await run.model(step, request);
      for (let attempt = 2; reply.finish === 'unfinished'; attempt++) {
        const fault = attempt > MOST_ATTEMPTS && faultOfFinish(reply);
        if (fault) throw new TaskError(fault.code, fault.message);
        reply = await run.scope(step).model(attemptAt(SCOPE.again, attempt), request);
      }
      answerers.push(reply.model);
      return reply;
    },
    scope: (name) => withFinishedReplies(run.scope(name), answerers),
  };
}

function solvePart(
  run: Run,
  task: Task,
  routed: Choice,
  options: AskOptions,
  solveRouted: SolveRouted,
): Promise<Solution> {
  const { job } = task;
  const { model, system = job.system, tools: names = [] } = options;
  checkNames(job, options);
  const tools = toolsNamed(job.tools, names);
  const pipeline = options.pipeline ?? (tools.length > 0 ? 'react' : 'direct');
  const choice =
    model === undefined ? { ...routed, pipeline } : { model, pipeline, reason: 'the pipeline names the model' };
  return solveRouted(run, { ...task, job: { ...job, model: model ?? job.model, system, tools, pipeline } }, choice);
}

/** Before the call, whose answer could otherwise be paid for and never read. */
function checkSchema(step: string, schema: JsonSchema | undefined): void {
  try {
    if (schema !== undefined) compileSchema(schema);
  } catch (error) {
    throw new Error(`The schema of the step '${step}' cannot be used. ${messageOf(error)}`);
  }
}

function checkNames(job: Job, { model, tools = [] }: AskOptions): void {
  const writers = Object.keys(job.models).filter((name) => job.models[name]?.api !== 'embeddings');
  if (model !== undefined && !writers.includes(model)) {
    throw new Error(`There is no model '${model}'. ${suggest(model, writers)}`);
  }
  const unknown = tools.find((name) => toolsNamed(job.tools, [name]).length === 0);
  if (unknown === undefined) return;
  throw new Error(
    `The job has no tool '${unknown}'. ${suggest(
      unknown,
      job.tools.map(({ name }) => name),
    )}`,
  );
}
