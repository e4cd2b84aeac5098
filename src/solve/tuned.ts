import type { Json } from '../core/json.js';
import type { Decision, LearnedRouter } from '../core/learned.js';
import type { Solution } from '../core/result.js';
import type { Run } from '../core/run.js';
import { LOCAL, tierJobs } from '../job/tuning.js';
import { withConfidence } from './confidence.js';
import { SCOPE } from './step-names.js';
import type { Solve, Task } from './task.js';
import { verifierOf } from './verify.js';

/** Takes a task where its learned router sends it, and to the strong model if the cheaper answer does not stand. */
export async function solveTuned(
  run: Run,
  task: Task,
  learned: LearnedRouter,
  decision: Decision,
  solve: Solve,
): Promise<Solution> {
  const { cheap, strong } = tierJobs(task.job);
  const toStrong = async (why: string): Promise<Solution> =>
    because(why, await solve(run.scope(SCOPE.strong), { ...task, job: strong }));
  if (decision.to === 'strong') return toStrong('the tuned router chose the strong model');

  if (decision.to === 'local') {
    const output = JSON.parse(decision.label) as Json;
    const exchange = { run, step: LOCAL, messages: [{ role: 'user', content: task.prompt } as const] };
    if (await verifierOf(task)(output, exchange)) return toStrong("the local classifier's answer failed verification");
    const reason = "the tuned router's local classifier was sure enough";
    return {
      output,
      route: { model: LOCAL, modelId: LOCAL, pipeline: LOCAL, reason, confidence: decision.confidence },
    };
  }

  const { escalateBelow } = decision;
  const askCheap = (scoped: Run): Promise<Solution> => solve(scoped, { ...task, job: cheap });
  const solution = await (learned.signal && escalateBelow !== undefined
    ? withConfidence(run.scope(SCOPE.cheap), { source: learned.signal, fields: learned.fields }, askCheap)
    : askCheap(run.scope(SCOPE.cheap)));
  // An agent may have acted, so it is never run a second time.
  if ('error' in solution && task.job.tools.length === 0)
    return toStrong(`${cheap.model} failed (${solution.error.code})`);
  const confidence = solution.route?.confidence;
  if (escalateBelow !== undefined && !(confidence !== undefined && confidence >= escalateBelow)) {
    return toStrong(
      `${cheap.model} was unsure (${confidence?.toPrecision(4) ?? 'no signal'}, under ${escalateBelow.toPrecision(4)})`,
    );
  }
  return because('the tuned router chose the cheap model', solution);
}

/** Puts the router's reason in place of the first one, which only says that the tier's job names its model. */
export function because<Ended extends Pick<Solution, 'route'>>(why: string, solution: Ended): Ended {
  if (!solution.route) return solution;
  const reason = [why, ...solution.route.reason.split('; ').slice(1)].join('; ');
  return { ...solution, route: { ...solution.route, reason } };
}
