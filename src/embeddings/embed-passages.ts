// Embeds passages, many to a call. Each call is a step of the task that makes it, so it is paced, budgeted and in the
// ledger, and its vectors are stored in the same write as its cost.

import { TaskError } from '../core/errors.js';
import type { Model } from '../core/job.js';
import type { ModelRequest } from '../core/run.js';
import type { EntryWrite } from '../core/task.js';
import { embedRequest } from '../pipelines/embed.js';
import { SCOPE } from '../solve/step-names.js';
import { digest } from '../util/json.js';
import { DAY_MS } from '../util/time.js';
import { decodeVector } from '../util/vector.js';
import type { TaskContext } from '../worker/context.js';
import type { Steps } from '../worker/feature.js';
import { Park } from '../worker/park.js';
import { attemptCall, modelStep } from '../worker/steps/model.js';
import { vectorTable } from './stored.js';

export interface Unembedded {
  key: string;
  source: string;
  text: string;
}

/** Cohere takes 96 texts and Gemini 100. For a server that takes fewer, a refused call is divided. */
const MOST_TEXTS = 96;
const CALLS_AT_ONCE = 4;
/** A smaller call may get past these. */
const REFUSALS = new Set([
  'context_length',
  'request_too_large',
  'content_filter',
  'invalid_request',
  'invalid_output',
]);

const keepers = new WeakMap<ModelRequest, (content: string) => EntryWrite[]>();

/** These calls are full already, and their texts are in the folder, so they pass every other feature and the transcript. */
export const passageCalls =
  (next: Steps): Steps['call'] =>
  (context, key, request, past) => {
    const storeAs = keepers.get(request);
    if (!storeAs) return next.call(context, key, request, past);
    return attemptCall(context, { step: key.step, hash: key.hash, storeAs }, request, past);
  };

/** Ends once no call is in flight. */
export async function embedPassages(
  context: TaskContext,
  model: Model,
  passages: Unembedded[],
  dimensions: number,
): Promise<Park | undefined> {
  const left = [...passages];
  let park: Park | undefined;
  const work = async (): Promise<void> => {
    try {
      while (left.length > 0 && !park)
        park = (await embedGroup(context, model, left.splice(0, MOST_TEXTS), dimensions)) ?? park;
    } finally {
      left.length = 0;
    }
  };
  const ends = await Promise.allSettled(Array.from({ length: CALLS_AT_ONCE }, work));
  const failure = ends.find((end) => end.status === 'rejected');
  if (failure && !park) throw failure.reason;
  return park;
}

async function embedGroup(
  context: TaskContext,
  model: Model,
  group: Unembedded[],
  dimensions: number,
): Promise<Park | undefined> {
  const { lease, records } = context;
  const request = embedRequest(
    model.name,
    group.map(({ text }) => text),
  );
  let isAnswered = false;
  keepers.set(request, (content) => {
    isAnswered = content !== '';
    const vectors = content.split('\n');
    if (decodeVector(vectors[0] ?? '').length !== dimensions) return [];
    return group.map(({ key }, index) => vectorTable.write(key, vectors[index] ?? null, records.now()));
  });
  try {
    const reply = await modelStep(context, stepFor(context, group), request);
    return reply instanceof Park ? reply : undefined;
  } catch (error) {
    if (!(error instanceof TaskError && REFUSALS.has(error.code))) throw error;
    // The server shortened a passage to its context, and the vector of its start will do.
    if (isAnswered) return undefined;
    if (group.length > 1) {
      const half = group.length >> 1;
      const park = await embedGroup(context, model, group.slice(0, half), dimensions);
      return park ?? embedGroup(context, model, group.slice(half), dimensions);
    }
    const [{ key, source }] = group as [Unembedded];
    lease.attach([vectorTable.write(key, '', records.now(), DAY_MS)]);
    const message = `The passage ${source} is found by its words alone. ${context.steps.report(context, error.message)}`;
    context.emit({ type: 'notice', level: 'warn', message, batch: context.tags.batch });
    return undefined;
  }
}

/** A step that brought vectors is not taken again: they are missing only if they were dropped since. */
function stepFor({ lease }: TaskContext, group: Unembedded[]): string {
  const name = `${SCOPE.passages} ${digest(group.map(({ key }) => key).join()).slice(0, 10)}`;
  const hasBroughtVectors = (step: string): boolean =>
    lease.entriesOf(step).some((entry) => entry.type === 'reply' && entry.reply.finish === 'stop');
  let step = name;
  for (let round = 2; hasBroughtVectors(step); round++) step = `${name} ${round}`;
  return step;
}
