import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { checkPlan, type PlanStep } from '../../src/pipelines/plan/check.js';
import {
  calls,
  classifies,
  fails,
  jobWith,
  LOOKUP,
  REFUND,
  refuses,
  rejected,
  returns,
  type Script,
  says,
  saysJson,
  solveScripted,
} from '../support/scripted-run.js';

const job = jobWith({ pipeline: 'plan', model: 'strong', tools: [LOOKUP] });
const think = (id: string, ...dependsOn: string[]): PlanStep => ({
  id,
  task: `Do ${id}`,
  dependsOn,
  tool: null,
  arguments: null,
});
const lookUp = (id: string, ...dependsOn: string[]): PlanStep => ({
  ...think(id, ...dependsOn),
  tool: 'lookup',
  arguments: `{"key":"${id}"}`,
});
const plans = (...steps: PlanStep[]) => saysJson({ steps });
const answer = says('Done.');

describe('checkPlan', () => {
  it.each<[PlanStep[], string]>([
    [[think('a'), think('a')], "The id 'a' is used more than once."],
    [[think('a', 'z')], "Step 'a' depends on 'z', which is not in the plan."],
    [
      [think('a', 'b'), think('b', 'a'), think('c')],
      'These steps can never start, because of a cycle in dependsOn: a, b.',
    ],
    [[{ ...think('a'), tool: 'lokup' }], "Step 'a': There is no tool 'lokup'. Did you mean 'lookup'?"],
    [[{ ...lookUp('a'), arguments: '{' }], "Step 'a': The arguments for 'lookup' are not a valid JSON object."],
    [
      [{ ...lookUp('a'), arguments: '{"key":1,"page":null}' }],
      "Step 'a': The arguments do not fit 'lookup': 'key' must be string.",
    ],
    [[...'abcdefghijk'].map((id) => think(id)), 'The plan has 11 steps, and at most 10 are allowed.'],
  ])('finds fault %#', (steps, complaint) => {
    expect(checkPlan({ steps }, job)).toBe(complaint);
  });

  it('refuses exactly the plans in which a step leads back to itself', () => {
    const graphs = fc.array(fc.subarray([0, 1, 2, 3, 4], { maxLength: 1 }), { minLength: 5, maxLength: 5 });
    const property = fc.property(graphs, (edges) => {
      const canWalk = (from: number, hops: number): boolean =>
        hops === 0 || (edges[from] ?? []).some((to) => canWalk(to, hops - 1));
      const hasCycle = edges.some((_, from) => canWalk(from, edges.length));
      const steps = edges.map((others, index) => think(`${index}`, ...others.map(String)));
      expect(checkPlan({ steps }, job)).toEqual(hasCycle ? expect.stringContaining('cycle') : null);
    });
    fc.assert(property, { seed: 7, numRuns: 300 });
  });
});

describe('plan', () => {
  it('plans without tools, runs steps together on the cheap model, and answers from every result', async () => {
    let release = () => {};
    const secondStarted = new Promise<void>((resolve) => {
      release = resolve;
    });
    const { solution, models, requests, toolCalls } = await solveScripted(
      { ...job, maxOutputTokens: 20 },
      {
        plan: plans(think('sum', 'a'), lookUp('a'), lookUp('b')),
        'step2/tool': () => secondStarted.then(() => returns('found-a')),
        'step3/tool': async () => {
          release();
          return returns('found-b');
        },
        'step1/turn1': says('summed'),
        answer,
      },
    );
    expect(models).toEqual(['strong', 'cheap', 'strong']);
    expect(Object.keys(requests.plan ?? {})).toEqual(['model', 'messages', 'format']);
    expect(requests.plan?.format?.name).toBe('plan');
    expect(requests.plan?.messages[0]?.content).toContain('- lookup: Look up an order.');
    expect(toolCalls['step3/tool']).toEqual({ name: 'lookup', arguments: { key: 'b' } });
    expect(requests['step1/turn1']?.messages[1]?.content).toBe(
      'Where is my order?\n\nResults so far:\n{"step":"a","task":"Do a","status":"done","result":"found-a"}\n\nYour step: Do sum',
    );
    expect(requests.answer?.messages[1]?.content).toMatch(/summed.*found-a.*found-b/s);
    expect(requests.answer?.maxOutputTokens).toBe(20);
    expect(solution).toMatchObject({ output: 'Done.', route: { model: 'strong', pipeline: 'plan' } });
  });

  it('has the executor write arguments that the planner could not know', async () => {
    const { toolCalls } = await solveScripted(job, {
      plan: plans(lookUp('a'), { ...lookUp('b', 'a'), arguments: null }),
      'step1/tool': returns('See order 7'),
      'step2/arguments': saysJson({ key: '7', page: null }),
      'step2/tool': returns('Shipped'),
      answer,
    });
    expect(toolCalls['step2/tool']).toEqual({ name: 'lookup', arguments: { key: '7' } });
  });

  const refunding = { ...job, tools: [LOOKUP, REFUND] };
  const refund = {
    ...think('r'),
    tool: 'refund',
    arguments: '{"key":"no. {{a.items[0].id}}","amount":"{{ a.total }}"}',
  };

  it('fills references from earlier results without a model call, and waits for them', async () => {
    const { toolCalls, models } = await solveScripted(refunding, {
      plan: plans(refund, lookUp('a')),
      'step2/tool': returns('{"total":12.5,"items":[{"id":"{{a}}"}]}'),
      'step1/tool': returns('Refunded'),
      answer,
    });
    expect(toolCalls['step1/tool']?.arguments).toEqual({ key: 'no. {{a}}', amount: 12.5 });
    expect(models).toEqual(['strong', 'strong']);
  });

  it('has the executor write the arguments when a reference leads nowhere', async () => {
    const { toolCalls } = await solveScripted(refunding, {
      plan: plans(lookUp('a'), refund),
      'step1/tool': returns('Order 7 cost 3'),
      'step2/arguments': saysJson({ key: '7', amount: 3 }),
      'step2/tool': returns('Refunded'),
      answer,
    });
    expect(toolCalls['step2/tool']?.arguments).toEqual({ key: '7', amount: 3 });
  });

  it('lets the executor look things up but not act, and retries it when it gets nowhere', async () => {
    const { requests, values } = await solveScripted(refunding, {
      plan: plans(think('a')),
      'step1/turn1': calls(['refund', '{"key":"7"}']),
      'step1/turn2': calls(['give_up', '{"reason":"No refunds here."}']),
      'step1/retry/turn1': calls(['lookup', '{"key":"7"}']),
      'step1/retry/turn1/tool1': returns('Shipped'),
      'step1/retry/turn2': says('It shipped.'),
      answer,
    });
    expect(requests['step1/turn1']?.tools?.map(({ name }) => name)).toEqual(['lookup', 'give_up']);
    expect(requests['step1/retry/turn1']?.messages[1]?.content).toContain('No refunds here.');
    expect(values).toEqual({ 'step1/status': { id: 'a', task: 'Do a', status: 'done' } });
  });

  it('retries a failed step, then replans the rest and keeps what is finished', async () => {
    const { requests, values, toolCalls } = await solveScripted(job, {
      plan: plans(lookUp('a'), lookUp('b'), think('c', 'b')),
      'step1/tool': returns('found-a'),
      'step2/tool': fails('HTTP 503.'),
      'step2/retry/tool': fails('HTTP 404.'),
      'replan1/plan': plans(lookUp('a'), { ...lookUp('b'), arguments: '{"key":"{{a}}"}' }),
      'replan1/step1/tool': returns('found-b'),
      answer,
    });
    expect(requests['replan1/plan']?.messages[1]?.content).toMatch(
      /found-a.*"failed","result":"HTTP 404\.".*"skipped"/s,
    );
    expect(toolCalls['replan1/step1/tool']?.arguments).toEqual({ key: 'found-a' });
    expect(requests.answer?.messages[1]?.content).toMatch(/found-a.*"skipped".*found-b/s);
    expect(values).toMatchObject({
      'step1/status': { status: 'done' },
      'step2/status': { status: 'failed' },
      'step3/status': { status: 'skipped' },
      'replan1/step1/status': { id: 'b', status: 'done' },
    });
  });

  it('stops replanning at maxReplans, and tells the answering model what failed', async () => {
    const round = (scope: string) => ({
      [`${scope}plan`]: plans(lookUp('a')),
      [`${scope}step1/tool`]: fails('Down.'),
      [`${scope}step1/retry/tool`]: fails('Down.'),
    });
    const { requests } = await solveScripted({ ...job, maxReplans: 1 }, { ...round(''), ...round('replan1/'), answer });
    expect(requests.answer?.messages[1]?.content).toContain('"status":"failed","result":"Down."');
  });

  it('neither retries nor replans after a rejection', async () => {
    const { requests } = await solveScripted(job, {
      plan: plans(lookUp('a'), lookUp('b')),
      'step1/tool': rejected,
      'step2/tool': fails('Down.'),
      'step2/retry/tool': fails('Down.'),
      answer,
    });
    expect(requests.answer?.messages[1]?.content).toContain('"status":"rejected","result":"A person said no."');
  });

  it('sends a wrong plan back twice, and leaves the answer its own repairs', async () => {
    const cyclic = plans(think('a', 'a'));
    const twice = { plan: cyclic, 'plan.2': cyclic };
    const { solution, requests } = await solveScripted(job, { ...twice, 'plan.3': cyclic });
    expect(requests['plan.2']?.messages.at(-1)?.content).toContain('a cycle in dependsOn: a.');
    expect(solution).toHaveProperty('error.code', 'invalid_plan');
    const mended = await solveScripted(job, { ...twice, 'plan.3': plans(), answer: says(''), 'answer.2': answer });
    expect(mended.solution).toHaveProperty('output', 'Done.');
  });

  it('names the planner in the route when others move up', async () => {
    const { solution } = await solveScripted(
      { ...job, model: 'auto' },
      {
        route: classifies('medium'),
        plan: plans(think('a')),
        'step1/turn1': refuses(),
        'step1/turn1.2': says('A'),
        answer: refuses(),
        'answer.2': answer,
      },
    );
    expect(solution.route).toMatchObject({
      model: 'middle',
      reason:
        'classified as medium; middle refused, so moved up to strong; in a step, cheap refused, so moved up to middle',
    });
  });

  it.each<[string, Script]>([
    ['output', { 'step4/turn1': says('D'), 'step5/turn1': says('E'), answer }],
    ['error.code', { 'step4/turn1': refuses(), 'step5/turn1': says(null, 'filtered') }],
  ])('gives the same requests and %s in whatever order steps finish', async (field, rest) => {
    const script: Script = {
      plan: plans(lookUp('a'), lookUp('b'), lookUp('c'), think('d', 'a', 'b'), think('e', 'c')),
      ...Object.fromEntries([1, 2, 3].map((step) => [`step${step}/tool`, returns(`found ${step}`)])),
      ...rest,
    };
    const inOrder = await solveScripted(job, script);
    expect(inOrder.solution).toHaveProperty(field, field === 'output' ? 'Done.' : 'refused');
    const property = fc.asyncProperty(fc.scheduler(), async (scheduler) => {
      const delayed = Object.entries(script).map(([name, outcome]) => [
        name,
        () => scheduler.schedule(Promise.resolve(outcome)),
      ]);
      const { solution, requests } = await scheduler.waitFor(solveScripted(job, Object.fromEntries(delayed)));
      expect(solution).toEqual(inOrder.solution);
      expect(requests).toEqual(inOrder.requests);
    });
    await fc.assert(property, { seed: 7, numRuns: 30 });
  });
});
