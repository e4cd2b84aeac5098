// A row's side of a batch with a target: it waits for an order from the rounds, and carries it out.
import { TaskError } from '../core/errors.js';
import type { Job } from '../core/job.js';
import { hashOf } from '../job/fields.js';
import { LOCAL, tierJobs } from '../job/tuning.js';
import { folded } from '../learn/meaning.js';
import { embed } from '../pipelines/embed.js';
import type { Outcome } from '../records/lifecycle.js';
import { leavesModelOpen, type Subject } from '../router/index.js';
import { workOf } from '../solve/step-names.js';
import type { Task } from '../solve/task.js';
import { because } from '../solve/tuned.js';
import { verifierOf } from '../solve/verify.js';
import { memoize } from '../util/memoize.js';
import { decodeVector } from '../util/vector.js';
import type { TaskContext } from '../worker/context.js';
import type { Feature, Steps } from '../worker/feature.js';
import { afterMishap, Park } from '../worker/park.js';
import { TaskRun } from '../worker/task-run.js';
import {
  holding,
  noteEntry,
  noteIn,
  type Order,
  overTable,
  progressTable,
  rankingTable,
  roundsOutbox,
  WAITING_FOR,
  WHY,
} from './records.js';

export const versionOf = memoize((job: Job): string => hashOf(job, 'batch'));

/** A rule outranks the target, and an empty prompt fails with no call. */
const isCovered = (job: Job, subject: Subject): boolean =>
  leavesModelOpen(job, subject) && (subject.prompt.trim() !== '' || job.attachments !== undefined);

export const target: Feature = {
  isUsedBy: (job) => job.target !== undefined,
  tables: [progressTable, rankingTable, overTable],

  admission(job, _context, batch) {
    if (!job.target) return undefined;
    return async (page) => {
      const { lane, on } = holding(batch);
      for (const row of page) if (isCovered(job, row)) Object.assign(row.task, { lane, wait: { on } });
    };
  },

  wrap: (next) => ({
    solve: (context, task) =>
      task.job.target && isCovered(task.job, task) ? obey(next, context, task) : next.solve(context, task),
  }),

  jobs: { outbox: roundsOutbox, atOnce: 1, run: async (context) => (await import('./rounds.js')).nextRound(context) },
};

async function obey(next: Steps, context: TaskContext, task: Task): Promise<Outcome | Park> {
  const { lease, records } = context;
  const order = noteIn(lease.current, 'order') ?? {};
  const askStrong = async (why: string): Promise<Outcome | Park> => {
    const outcome = await next.solve(context, { ...task, job: tierJobs(task.job).strong });
    return outcome instanceof Park ? outcome : because(why, outcome);
  };
  const park = (await noteVector(context, task, order)) ?? (await noteCheap(next, context, task, order));
  if (park) return park;
  if (order.strong) return askStrong(order.strong);

  if (order.answer) {
    const { version, ...answer } = order.answer;
    if (version !== versionOf(context.job)) return askStrong(WHY.changed);
    if (answer.route.model !== LOCAL) return answer;
    const messages = [{ role: 'user', content: task.prompt } as const];
    const complaint = await new TaskRun(context).play(async (run) =>
      verifierOf(task)(answer.output, { run, step: LOCAL, messages }),
    );
    if (complaint instanceof Park) return complaint;
    return complaint ? askStrong(WHY.unverified) : answer;
  }

  const { batch } = lease.task;
  const over = await records.get(overTable, batch).catch((error) => afterMishap(LOCAL, records.now(), error));
  if (over instanceof Park) return over;
  if (over) return askStrong(WHY.late);
  if (lease.ledger.started) lease.record({ type: 'rest' });
  return new Park(holding(batch), WAITING_FOR);
}

async function noteVector(context: TaskContext, { job, prompt }: Task, order: Order): Promise<Park | undefined> {
  const { lease } = context;
  const model = job.target?.embeddings;
  if (!order.embed || !model || !prompt.trim() || noteIn(lease.current, 'vector') !== undefined) return undefined;
  const reply = await new TaskRun(context)
    .play((run) => embed(run, '(target)/embed', model, prompt))
    .catch((error: unknown) => {
      // The row can do without.
      if (!(error instanceof TaskError)) throw error;
    });
  if (reply instanceof Park) return reply;
  const bytes = reply ? folded(decodeVector(reply.vector)) : [];
  lease.record(noteEntry('vector', Buffer.from(bytes as ArrayLike<number>).toString('base64')));
  return undefined;
}

async function noteCheap(next: Steps, context: TaskContext, task: Task, order: Order): Promise<Park | undefined> {
  const { lease } = context;
  if (!order.cheap || noteIn(lease.current, 'cheap')) return undefined;
  const { signal } = order.cheap;
  const confidence = signal && { source: signal, fields: task.job.target?.fields ?? [] };
  const outcome = await next.solve(context, { ...task, job: { ...tierJobs(task.job).cheap, confidence } });
  if (outcome instanceof Park) return outcome;
  const { output, route, citations } = outcome;
  const cost = lease.current.reduce(
    (sum, entry) => sum + (entry.type === 'reply' && workOf(entry.step) !== null ? (entry.cost ?? 0) : 0),
    0,
  );
  const answer = route && output !== undefined ? { output, route, citations } : undefined;
  lease.record(noteEntry('cheap', { answer, cost }));
  return undefined;
}
