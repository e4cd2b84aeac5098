import type { Job } from '../core/job.js';
import { PIPELINES } from '../core/pipelines.js';
import { Refusal } from '../core/refusal.js';
import type { Change, FinishedState, StoredTask } from '../core/task.js';
import { isFinished, UNFINISHED_STATES } from '../core/task.js';
import type { Engine } from '../engine/engine.js';
import { laneOf, modelNamed } from '../job/models.js';
import { promptFor, promptMark } from '../job/prompt.js';
import type { Admit } from '../producer/check.js';
import { type Batch, batchTable, NoSuchBatch, noSuchBatch, readBatch } from '../records/batch.js';
import { definitionOf, saveBatch } from '../records/batch-lifecycle.js';
import type { JournalEntry } from '../records/journal.js';
import { countTasks, readableEntries } from '../records/ledger.js';
import { revive } from '../records/lifecycle.js';
import { batchedCalls } from '../records/outbox.js';
import { encodePayload, endingOf, fromOutside, payloadOf, readablePayload, taskId } from '../records/task.js';
import { admitter } from '../submit/admit.js';
import { aliasKey, fingerprintOf, unnamedBatchId } from '../submit/identity.js';
import { withTarget } from '../target/job.js';
import { resumeRounds } from '../target/records.js';
import { hasLostHistory } from '../threads/history.js';
import { rejoin } from '../threads/join.js';
import { belongingsOf } from '../worker/feature.js';
import { lackTable } from '../worker/tables.js';
import { batchesOf, type Target } from './control.js';
import { type History, repeatableTools, stepsToKeep } from './resume.js';

export interface RetryOptions {
  /** Puts the cancelled tasks back too. */
  cancelled?: boolean;
  /** Only the tasks that failed with this error code. */
  code?: string;
  /** Only the tasks whose last step was at or after this time. */
  since?: Date;
  /** Only the tasks whose last step was before this time. */
  until?: Date;
  /** Goes ahead although the job has changed so that it could make a finished side effect again. */
  again?: boolean;
}

/** Puts the failed tasks back and moves the unfinished ones, to the job as it is defined now. Says how many there were. */
export async function retry(engine: Engine, target: Target, options: RetryOptions = {}): Promise<number> {
  let retried = 0;
  const ids = await batchesOf(engine, target);
  if (!options.again) await refuseRepeats(engine, ids, options);
  for (const id of ids) {
    try {
      const batch = await readBatch(engine.records, id);
      if (batch.live && (await isForwarding(engine, batch))) {
        // Its clients were given their failures as final, and nobody would read a later answer.
        if (typeof target === 'string')
          throw new Refusal(
            'conflict',
            `The requests of ${id} have been answered. Their clients must send them again.`,
          );
      } else if (!batch.cancelled || options.cancelled) retried += await retryBatch(engine, batch, options);
      else if (typeof target === 'string') {
        throw new Refusal(
          'conflict',
          `The batch ${id} was cancelled. Add --cancelled to put its failed and cancelled tasks back.`,
        );
      }
    } catch (error) {
      // One of a job's batches may be removed meanwhile.
      if (typeof target === 'string' || !(error instanceof NoSuchBatch)) throw error;
    }
  }
  return retried;
}

/** Puts one failed or cancelled task back. False if its input is gone, or a side effect could be made again. */
export async function retryTask(engine: Engine, task: StoredTask): Promise<boolean> {
  const batch = await readBatch(engine.records, task.batch);
  if (!isChosen(task, batch, {})) return false;
  const repeats = repeatableTools((await historiesIn(engine, batch, await presentJob(engine, batch)))(task));
  if (repeats.length > 0) {
    const message = repeatWarning(new Set(repeats), [taskId(task.batch, task.row)]);
    engine.emit({ type: 'notice', level: 'warn', message, batch: batch.id });
    return false;
  }
  const revival = await reopen(engine, batch);
  const [verdict] = await engine.records.commit(await rejoin(engine.records, [task], [revival(task)]));
  await resumeRounds(engine.records, batch.id);
  engine.nudge();
  return verdict === 'refused' ? retryTask(engine, task) : true;
}

/** Looks at every batch before any is changed, so that a refusal leaves all as it was. */
async function refuseRepeats(engine: Engine, ids: string[], options: RetryOptions): Promise<void> {
  const { records } = engine;
  const tools = new Set<string>();
  const tasks: string[] = [];
  for (const id of ids) {
    const batch = await records.get(batchTable, id);
    if (!batch || (batch.cancelled && !options.cancelled) || !(await records.account(id)).sideEffects) continue;
    const job = await presentJob(engine, batch);
    const mayBeReworded = job.thread || engine.resources.codeOf(job)?.rendersPrompt;
    if (!mayBeReworded && batch.definitions.every((key) => key === definitionOf(job))) continue;
    const historyOf = await historiesIn(engine, batch, job);
    const states = [...statesFor(options), ...((await isOutdated(engine, batch)) ? UNFINISHED_STATES : [])];
    for await (const page of records.pages(id, { states, journals: true })) {
      for (const task of page) {
        if (isFinished(task.state) && !isChosen(task, batch, options)) continue;
        const repeats = repeatableTools(historyOf(task));
        for (const tool of repeats) tools.add(tool);
        if (repeats.length > 0) tasks.push(taskId(id, task.row));
      }
    }
  }
  if (tasks.length > 0) throw new Refusal('conflict', repeatWarning(tools, tasks));
}

function repeatWarning(tools: Set<string>, [first, ...others]: string[]): string {
  const names = [...tools].map((name) => `'${name}'`).join(' and ');
  const tasks =
    others.length === 0 ? `the task ${first}, which has` : `${others.length + 1} tasks, such as ${first}, which have`;
  return `Nothing was retried. The job has changed, or what goes into its prompt has, so it could call ${names} a second time for ${tasks} called it already. Undo the change to the steps up to that call, or go ahead with \`millrace retry --again\` (\`again: true\` over HTTP and in the library).`;
}

const statesFor = ({ cancelled }: RetryOptions): FinishedState[] => (cancelled ? ['failed', 'cancelled'] : ['failed']);

async function retryBatch(engine: Engine, batch: Batch, options: RetryOptions): Promise<number> {
  const { records } = engine;
  let revival: Revive | undefined;
  let retried = (await moveUnfinished(engine, batch)) || (await renderAgain(engine, batch));
  for await (const page of records.pages(batch.id, { states: statesFor(options), journals: true })) {
    for (let chosen = page.filter((task) => isChosen(task, batch, options)); chosen.length > 0; ) {
      revival ??= await reopen(engine, batch);
      const verdicts = await records.commit(await rejoin(records, chosen, chosen.map(revival)));
      retried += verdicts.filter((verdict) => verdict === 'applied').length;
      // Its record has changed, and may no longer name the job, or may count as read.
      chosen = chosen.filter((_, index) => verdicts[index] === 'refused');
      if (chosen.length > 0) revival = undefined;
    }
  }
  // Only now, or a round would be planned without the rows that are still to come back.
  await resumeRounds(records, batch.id);
  engine.nudge();
  return retried;
}

/** Whether its unfinished tasks would run under another version of the job than the present one. */
async function isOutdated(engine: Engine, batch: Batch): Promise<boolean> {
  if (batch.cancelled || batch.isTrial || !(await isDefinedHere(engine, batch))) return false;
  // `fresh` turns the cache off for a batch, and makes no other version.
  const versionOf = (each: Job): string => fingerprintOf({ ...each, cache: undefined });
  const present = versionOf(await presentJob(engine, batch));
  const inUse = await Promise.all(batch.inUse.map((key) => engine.batchStates.definitionIfUsable(key)));
  return inUse.some((each) => each && versionOf(each) !== present);
}

/** Their journals stand, so a step that the present version makes alike is not made again. */
async function moveUnfinished(engine: Engine, batch: Batch): Promise<number> {
  const { records } = engine;
  const unfinished = countTasks(await records.account(batch.id), UNFINISHED_STATES);
  if (unfinished === 0 || !(await isOutdated(engine, batch))) return 0;
  if ((await batchedCalls(records, batch)) > 0) {
    const message = `The unfinished rows of ${batch.id} keep their version of the job, since it has calls at the Batch API. Let a worker of that version finish them, or cancel it and retry with --cancelled.`;
    engine.emit({ type: 'notice', level: 'warn', message, batch: batch.id });
    return 0;
  }
  await reopen(engine, batch, { movesAll: true });
  await records.put(lackTable, batch.id, null);
  return unfinished;
}

/** A live task holds the text of its prompt function, which can be corrected under the same version. */
async function renderAgain(engine: Engine, batch: Batch): Promise<number> {
  const { records } = engine;
  if (!batch.live || batch.cancelled || !engine.resources.options.code.get(batch.job)?.rendersPrompt) return 0;
  const job = await presentJob(engine, batch);
  const code = engine.resources.codeOf(job);
  const corrected = (task: StoredTask): Change[] => {
    const payload = readablePayload(task);
    // One that has started may have acted on the answer to its old text.
    if (!code || task.journal !== '' || payload?.rendered?.[0] !== code.version) return [];
    try {
      const prompt = promptFor(job, payload.input, code.prompt);
      if (prompt === payload.rendered[1]) return [];
      return [{ ...fromOutside(task), payload: encodePayload({ ...payload, rendered: [code.version, prompt] }) }];
    } catch {
      // The present function does not take this row, so it keeps the text that it has.
      return [];
    }
  };
  let moved = 0;
  for await (const page of records.pages(batch.id, { states: ['ready', 'delayed', 'waiting'] })) {
    const changes = page.flatMap(corrected);
    if (changes.length > 0) moved += (await records.commit(changes)).filter((verdict) => verdict === 'applied').length;
  }
  return moved;
}

function isChosen(task: StoredTask, batch: Batch, { code, since, until }: RetryOptions): boolean {
  const payload = readablePayload(task);
  if (!payload || payload.erased) return false;
  if (code !== undefined && endingOf(task).error?.code !== code) return false;
  const at = readableEntries(task.journal).findLast((entry) => 'at' in entry)?.at ?? batch.createdAt;
  return at >= (since?.getTime() ?? -Infinity) && at < (until?.getTime() ?? Infinity);
}

type Revive = (task: StoredTask) => Change;

/** Brings the job's present definition into the batch. */
async function reopen(engine: Engine, batch: Batch, { movesAll = false } = {}): Promise<Revive> {
  const { records, features } = engine;
  const { id } = batch;
  const job = await presentJob(engine, batch);
  const definition = definitionOf(job);
  const fingerprints = (await isDefinedHere(engine, batch)) ? [fingerprintOf(job)] : [];
  // The same `run` command, with the mended job, then finds this batch instead of starting another.
  const pointers = fingerprints.flatMap((fingerprint) =>
    batch.inputDigest ? aliasKey(unnamedBatchId(job.name, batch.inputDigest, fingerprint)) : [],
  );
  const reopened = await saveBatch(records, belongingsOf(features), id, async (found) => {
    if (found?.createdAt !== batch.createdAt) throw noSuchBatch(records, id);
    const isBusy = found.live || countTasks(await records.account(id), UNFINISHED_STATES) > 0;
    const changed: Batch = {
      ...found,
      definition: movesAll ? definition : found.definition,
      inUse: [...new Set([...(!movesAll && (isBusy || !found.sealed) ? found.inUse : []), definition])],
      definitions: [...new Set([...found.definitions, definition])],
      fingerprints: [...new Set([...found.fingerprints, ...fingerprints])],
      cancelled: undefined,
      readAt: undefined,
    };
    return { batch: changed, job, pointers };
  });

  const admit = lenient(admitter(engine, job), job);
  const expect = [batchTable.holding(id, reopened)];
  const historyOf = await historiesIn(engine, batch, job);
  return (task) => {
    const kept = stepsToKeep(historyOf(task), task.state === 'failed' ? endingOf(task).error : undefined);
    return { ...revive(task, definition, admit(payloadOf(task).input), records.now(), kept), expect };
  };
}

async function isDefinedHere(engine: Engine, batch: Batch): Promise<boolean> {
  return Object.hasOwn(engine.settings.jobs, batch.job) && !(await isForwarding(engine, batch));
}

async function presentJob(engine: Engine, batch: Batch): Promise<Job> {
  if (!(await isDefinedHere(engine, batch)))
    return engine.batchStates.definition(batch.inUse.at(-1) ?? batch.definition);
  const job = await engine.pin(batch.job);
  const started = await engine.batchStates.definitionIfUsable(batch.definition);
  if (!started?.target) return job;
  return withTarget({ ...job, cache: started.cache ?? job.cache }, started.target, engine.settings);
}

async function historiesIn(engine: Engine, batch: Batch, job: Job): Promise<(task: StoredTask) => History> {
  const versions = new Map<string, Job | undefined>([[definitionOf(job), job]]);
  for (const key of batch.definitions) {
    if (!versions.has(key)) versions.set(key, await engine.batchStates.definitionIfUsable(key));
  }
  const versionIn = (entry: JournalEntry): string | undefined =>
    entry.type === 'retry' ? entry.definition : entry.type === 'intent' ? entry.sent?.definition : undefined;
  return (task) => {
    const entries = readableEntries(task.journal);
    const ranUnder = entries.map(versionIn).findLast(Boolean) ?? batch.definition;
    const isReworded = hasLostHistory(entries) || rendersOtherwise(engine, job, task);
    return { entries, before: versions.get(ranUnder), job, isReworded };
  };
}

/** A prompt function may read the clock or a file, and so give other text under the same version. */
function rendersOtherwise(engine: Engine, job: Job, task: StoredTask): boolean {
  const code = engine.resources.codeOf(job);
  const payload = code?.rendersPrompt && isFinished(task.state) ? readablePayload(task) : undefined;
  if (!code || !payload) return false;
  const mark = endingOf(task).asked?.[1] ?? (payload.rendered && promptMark(payload.rendered[1]));
  try {
    return mark !== undefined && mark !== promptMark(promptFor(job, payload.input, code.prompt));
  } catch {
    // It fails with that error before any call.
    return false;
  }
}

/** A row that the job no longer takes goes back all the same, and fails with that reason. */
function lenient(admit: Admit, job: Job): Admit {
  return (input) => {
    try {
      return admit(input);
    } catch {
      return laneOf(modelNamed(job, job.tiers.simple));
    }
  };
}

/** The job of OpenAI's API is in no config, even where one has a job of the same name. */
async function isForwarding({ batchStates }: Engine, batch: Batch): Promise<boolean> {
  const stored = await batchStates.definitionIfUsable(batch.definition);
  return stored !== undefined && PIPELINES[stored.pipeline].forwards === true;
}
