// The outbox job that leads a batch with a target. Whenever no row has anything left to do, it gives the next orders.
// It keeps nothing in memory between rounds, so any worker can take the next, and one that is cut short is planned again.
import type { Job, Target } from '../core/job.js';
import type { Json } from '../core/json.js';
import type { EntryWrite } from '../core/task.js';
import { bindingBudget } from '../flow/batch-state.js';
import { laneOf, modelNamed } from '../job/models.js';
import { LOCAL } from '../job/tuning.js';
import { cutOff } from '../learn/exact.js';
import { mean } from '../learn/numbers.js';
import { seededRandom } from '../learn/random.js';
import { type Batch, batchTable } from '../records/batch.js';
import { journalLine } from '../records/journal.js';
import { batchedCalls } from '../records/outbox.js';
import { because } from '../solve/tuned.js';
import { digest } from '../util/json.js';
import type { OutboxContext, OutboxTurn } from '../worker/feature.js';
import { askers, type Case, type HeldRow, readCases } from './cases.js';
import { canWrite, judgedPart } from './job.js';
import { Interrupted, type Pause, pauser } from './pause.js';
import { type Plan, plan } from './plan.js';
import {
  type Answer,
  CONFIDENCE,
  noteEntry,
  type Order,
  overTable,
  type Progress,
  progressTable,
  type Ranking,
  rankingTable,
  TARGET_LANE,
  WHY,
} from './records.js';
import { versionOf } from './target.js';

const ORDERS_AT_ONCE = 500;
const LOOK_AGAIN_MS = { running: 100, held: 1000 };

type Orders = [HeldRow, Order][];

export function nextRound(context: OutboxContext): Promise<OutboxTurn> {
  return playIfDue(context).catch((error: unknown) => {
    if (error instanceof Interrupted) return { move: { to: 'ready', lane: TARGET_LANE } };
    throw error;
  });
}

async function playIfDue(context: OutboxContext): Promise<OutboxTurn> {
  const { records, batchState, lease } = context;
  const { id } = batchState.batch;
  const after = (ms: number): OutboxTurn => ({ move: { to: 'delayed', lane: TARGET_LANE, until: records.now() + ms } });
  // In this order, so that a sealed batch is counted with all of its rows.
  const batch = await records.get(batchTable, id);
  const counters = await records.account(id);
  if (!batch || batch.cancelled) return { move: { to: 'cancelled' } };
  const isOutOfMoney = !counters.leased && bindingBudget(batchState);
  if (batchState.paused || isOutOfMoney || (await batchedCalls(records, batch)) > 0) return after(LOOK_AGAIN_MS.held);
  if (!batch.sealed || counters.ready || counters.leased || counters.delayed) return after(LOOK_AGAIN_MS.running);

  const job = batchState.jobs.get(batch.definition) ?? [...batchState.jobs.values()].at(-1);
  if (!job?.target) throw new Error('The batch has no target.');
  const pause = pauser(() => context.isStopping() || lease.loss.aborted);
  const { cases, isBusy } = await readCases(context, id, job, pause);
  if (isBusy) return after(LOOK_AGAIN_MS.held);
  const progress = (await records.get(progressTable, id)) ?? { rounds: 0 };
  const round = new Round(context, batch, job, job.target, cases, progress, pause);
  if (!(await round.play(counters.cost ?? 0))) return after(LOOK_AGAIN_MS.running);
  return { move: { to: 'succeeded' }, write: [overTable.write(id, 'over', records.now()), rankingTable.delete(id)] };
}

class Round {
  /** What a row is taken to cost on the strong model. */
  readonly #allStrong: number;

  constructor(
    private readonly context: OutboxContext,
    private readonly batch: Batch,
    private readonly job: Job,
    private readonly target: Target,
    private readonly cases: Case[],
    private progress: Progress,
    private readonly pause: Pause,
  ) {
    const costs = cases.flatMap(({ strong }) => strong?.cost ?? []);
    this.#allStrong = Math.round(mean(costs, Number));
  }

  /** True once every row has its last order. */
  async play(spent: number): Promise<boolean> {
    const { context, batch, cases, progress, pause } = this;
    if (this.#hasChanged) return this.#conclude(null);
    const copies = cases.flatMap(
      ({ strong, held }): Orders => (strong ? held.map((row) => [row, this.#answering(strong, 'copy')]) : []),
    );
    if (copies.length > 0) {
      await this.#give(copies);
      return cases.every(({ strong, held }) => strong || held.length === 0);
    }
    await pause();
    const ranking = await context.records.get(rankingTable, batch.id);
    if (ranking) return this.#prove(ranking);

    const isBatched = batch.batchApi === true && !batch.deadline?.isNear;
    const next = await plan(
      { cases, progress, share: this.target.share, canWrite: canWrite(this.job), isBatched },
      pause,
    );
    const forecast = next.forecast && { cost: spent + next.forecast.rest, allStrong: next.forecast.allStrong };
    if ('ranked' in next) {
      const drawn = await this.#draw(next);
      await this.#save({ forecast }, [rankingTable.write(batch.id, drawn, context.records.now())]);
      return this.#prove(drawn);
    }

    await pause();
    const signal = progress.signal ?? this.#signal;
    const cheap = { signal: this.job.tools.length > 0 ? undefined : (signal ?? 'logprobs') };
    const order = { both: { cheap, strong: WHY.sampled }, cheap: { cheap }, strong: { strong: WHY.unsure } }[next.ask];
    const orders = new Map<Case, Order>(next.cases.map((each) => [each, order]));
    // With the second part of the sample, so that a job which fails on every row has paid for few.
    if (this.target.embeddings && next.ask === 'both') {
      for (const each of cases.some(({ strong }) => strong) ? cases : next.cases)
        if (!each.vector) orders.set(each, { ...orders.get(each), embed: true });
    }
    await this.#save({ signal, forecast });
    await this.#give(
      [...orders].flatMap(([each, given]): Orders => askers(each, each.held).map((row) => [row, given])),
    );
    if (next.ask === 'cheap') await this.#save({ hasAskedCheap: true });
    if (next.ask === 'strong') await this.#save({ rounds: progress.rounds + 1 });
    return false;
  }

  /** A retry brought in another version of the job, of which the answers so far say nothing. */
  get #hasChanged(): boolean {
    return this.batch.fingerprints.length > 1;
  }

  /** Undefined until the cheap model has answered with log-probabilities asked for. */
  get #signal(): Progress['signal'] {
    const answered = this.cases.flatMap(({ cheap }) => (cheap?.answer ? cheap : []));
    if (answered.length === 0) return undefined;
    const hasLogprobs = answered.some(({ confidence }) => confidence !== undefined);
    return hasLogprobs || !this.job.output?.properties ? 'logprobs' : 'stated';
  }

  async #draw({ ranked, rate, allowed }: Extract<Plan, { ranked: unknown }>): Promise<Ranking> {
    await this.pause();
    const keys = new Map([...new Set(ranked.map(({ key }) => key))].map((key, index) => [key, index]));
    const rows = ranked.flatMap(({ of }) => of.held.map(({ row }) => row));
    const guesses = ranked.flatMap(({ of, key }) => of.held.map(() => keys.get(key) ?? 0));
    // Seeded by the rows, so that the same rows in any order get the same answers.
    let texts = '';
    for (const { text } of this.cases) {
      texts = digest(texts + text);
      await this.pause();
    }
    const random = seededRandom(Buffer.from(texts, 'base64url').readInt32BE());
    const drawn = rows.flatMap((_, place) => (random() < rate ? place : []));
    return { rows, guesses, keys: [...keys.keys()], drawn, rate, allowed };
  }

  /** Asks the strong model for the drawn rows and, once it has answered them all, makes the cut. */
  async #prove(ranking: Ranking): Promise<boolean> {
    if (this.progress.verdict) return this.#conclude(ranking);
    await this.pause();
    const { rows, guesses, keys, drawn, rate, allowed } = ranking;
    const drawnRows = new Set(drawn.map((place) => rows[place]));
    const due = this.cases.flatMap((each) =>
      askers(
        each,
        each.held.filter(({ row }) => drawnRows.has(row)),
      ),
    );
    if (due.length > 0) return this.#give(due.map((row) => [row, { strong: WHY.drawn }])).then(() => false);

    const said = new Map(this.cases.flatMap(({ succeeded, strong }) => succeeded.map((row) => [row, strong?.key])));
    // A drawn row that failed or was cancelled may have been a mistake, and counts as one.
    const found = drawn.filter((place) => said.get(rows[place] ?? 0) !== keys[guesses[place] ?? 0]);
    const { standing, mostMissed } = cutOff(rows.length, found, allowed, { rate, confidence: CONFIDENCE });
    const unchecked = standing - drawn.filter((place) => place < standing).length;
    const { succeeded = 0 } = await this.context.records.account(this.batch.id);
    const ruled = succeeded - said.size;
    await this.#save({ verdict: { standing, differing: Math.min(mostMissed, unchecked), ruled } });
    return this.#conclude(ranking);
  }

  async #conclude(ranking: Ranking | null): Promise<boolean> {
    const standing = ranking?.rows.slice(0, this.progress.verdict?.standing ?? 0) ?? [];
    const guessed = new Map(standing.map((row, place) => [row, ranking?.keys[ranking.guesses[place] ?? 0]]));
    const outputs = new Map(this.cases.flatMap(({ strong }) => (strong ? [[strong.key, strong.output]] : [])));
    const orders: Orders = [];
    let hasDuplicates = false;
    for (const each of this.cases) {
      await this.pause();
      const beyond = each.held.filter((row) => {
        const order = this.#keeping(each, row, guessed.get(row.row), outputs);
        if (order) orders.push([row, order]);
        return !order;
      });
      // Its duplicates get its answer in one more round.
      const asking = this.#hasChanged ? beyond : askers(each, beyond);
      for (const row of asking) orders.push([row, { strong: this.#hasChanged ? WHY.changed : WHY.beyond }]);
      hasDuplicates ||= asking.length < beyond.length;
    }
    await this.#give(orders);
    return !hasDuplicates;
  }

  /** The order to end with the guessed answer: the cheap model's own if it gave that one, or else the classifier's. */
  #keeping({ cheap, held }: Case, { row }: HeldRow, key: string | undefined, outputs: Map<string, Json>) {
    if (key === undefined) return undefined;
    if (cheap?.answer && cheap.key === key)
      return this.#answering(because(WHY.cheap, cheap.answer), cheap.row === row ? 'own' : 'copy');
    const output = outputs.get(key);
    if (output === undefined || !canWrite(this.job)) return undefined;
    const route = { model: LOCAL, modelId: LOCAL, pipeline: LOCAL, reason: WHY.cheap };
    const answer = { output: judgedPart(output, this.target.fields), route };
    return this.#answering(answer, held[0]?.row === row ? 'own' : 'copy');
  }

  /** A copy saves nothing, since the cache would have given it too. */
  #answering({ output, route, citations }: Answer, whose: 'own' | 'copy'): Order {
    const saving = whose === 'own' ? { allStrong: this.#allStrong } : { allStrong: 0, cached: true as const };
    return { answer: { output, route, citations, version: versionOf(this.job), ...saving } };
  }

  /** An order for a row that has changed since it was read, as by a cancel, is dropped. */
  async #give(orders: Orders): Promise<void> {
    const { job, target } = this;
    const laneFor = ({ embed, cheap, strong }: Order): string => {
      const name = embed ? target.embeddings : cheap ? job.tiers.simple : strong && job.tiers.complex;
      return name ? laneOf(modelNamed(job, name)) : LOCAL;
    };
    for (let start = 0; start < orders.length; start += ORDERS_AT_ONCE) {
      await this.pause();
      await this.context.records.commit(
        orders.slice(start, start + ORDERS_AT_ONCE).map(([{ row, epoch }, order]) => ({
          batch: this.batch.id,
          row,
          fence: { epoch, state: 'waiting' },
          append: journalLine(noteEntry('order', order)),
          result: null,
          move: { to: 'ready', lane: laneFor(order), fresh: true },
        })),
      );
    }
  }

  /** Under the lease, so that of two workers who both think that they lead, only one draws and cuts. */
  async #save(changes: Partial<Progress>, also: EntryWrite[] = []): Promise<void> {
    const { lease, records } = this.context;
    this.progress = { ...this.progress, ...changes };
    const write = [progressTable.write(this.batch.id, this.progress, records.now()), ...also];
    if ((await lease.write({ write })) !== 'applied') throw new Interrupted();
  }
}
