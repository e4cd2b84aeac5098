// The vectors of one knowledge base, as a process holds them. The first task that finds some missing embeds them, and
// the others, in any process, wait for it.

import { TaskError } from '../core/errors.js';
import type { Job, Model } from '../core/job.js';
import type { SearchByMeaning } from '../core/tool.js';
import { laneOf } from '../job/models.js';
import { scrubbed } from '../redaction/remove.js';
import { digest } from '../util/json.js';
import { memoize } from '../util/memoize.js';
import { DAY_MS } from '../util/time.js';
import { decodeVector, dot } from '../util/vector.js';
import type { TaskContext } from '../worker/context.js';
import { Park } from '../worker/park.js';
import { embedPassages, type Unembedded } from './embed-passages.js';
import { type Claim, claimTable, isListed, listInUse, usedAtTable, vectorTable } from './stored.js';

/** A claim's holder may die, which changes no entry. */
const RECHECK_MS = 5000;
const KEYS_READ_AT_ONCE = 250;

const held = memoize((_: SearchByMeaning) => new Map<string, PassageVectors>());
/** The latest turn of each task. Its searches that run side by side take theirs one after another. */
const turns = new WeakMap<TaskContext, Promise<Park | undefined>>();

export class PassageVectors {
  /** One for each passage, in the tool's order. */
  readonly #passages: Unembedded[];
  /** Of length one. Empty for a passage that the model refuses. */
  readonly #vectors = new Map<string, Float32Array>();
  #loading: Promise<boolean> | undefined;
  #isComplete = false;
  #hasAnnounced = false;
  #notedAt = -Infinity;

  /** Vectors can be compared only within one `space`. Their length shows a server that has put another model under an id. */
  static of({ job, resources }: TaskContext, search: SearchByMeaning, model: Model, dimensions: number) {
    const { body } = resources.options.settings.providers[model.provider] ?? {};
    const space = digest(JSON.stringify([model.provider, model.id, body, model.body, dimensions]));
    const id = `${space} ${JSON.stringify(job.redact)}`;
    const found = held(search).get(id) ?? new PassageVectors(search, job, space, dimensions);
    held(search).set(id, found);
    return found;
  }

  private constructor(
    private readonly search: SearchByMeaning,
    job: Job,
    private readonly space: string,
    private readonly dimensions: number,
  ) {
    this.#passages = search.passages.map(({ source, text: whole }) => {
      const text = scrubbed(job, whole);
      return { source, text, key: digest(space + whole) + (text === whole ? '' : `.${digest(text)}`) };
    });
  }

  /** Gives a park if the task must wait. */
  async complete(context: TaskContext, model: Model): Promise<Park | undefined> {
    const { records } = context;
    if (records.now() - this.#notedAt > DAY_MS) {
      this.#notedAt = records.now();
      await records.put(usedAtTable, this.search.id, this.#notedAt);
    }
    if (this.#isComplete) return undefined;
    const turn = Promise.resolve(turns.get(context)).then(
      (park) => park ?? (this.#isComplete ? undefined : this.#takeTurn(context, model)),
    );
    turns.set(context, turn);
    return turn;
  }

  /** For each passage, the cosine times the query's length. NaN for one without a vector. */
  nearness(query: Float32Array): number[] {
    return this.#passages.map(({ key }) => {
      const vector = this.#vectors.get(key);
      return vector?.length ? dot(vector, query) : Number.NaN;
    });
  }

  async #takeTurn(context: TaskContext, model: Model): Promise<Park | undefined> {
    const { records, lease } = context;
    const { batch, row, epoch } = lease.task;
    // One claim for all knowledge bases of a model, since they may have passages in common.
    const key = this.space;
    const mine: Claim = { batch, row, epoch };
    const isSame = (a: Claim | null, b: Claim | null): boolean => JSON.stringify(a) === JSON.stringify(b);
    const waitFor = (claim: Claim | null): Park =>
      new Park(
        { to: 'waiting', lane: lease.task.lane, on: claimTable.holding(key, claim), until: records.now() + RECHECK_MS },
        `another task, which is embedding the passages of a knowledge base with ${laneOf(model)}`,
      );

    const seen = await records.get(claimTable, key);
    const holder = seen && (await records.task(seen));
    if (holder?.state === 'leased' && holder.epoch === seen?.epoch && !isSame(seen, mine)) return waitFor(seen);
    this.#loading ??= this.#load(context).finally(() => {
      this.#loading = undefined;
    });
    if (await this.#loading) return undefined;

    const taken = await records.update(claimTable, key, (claim) => (claim && !isSame(claim, seen) ? claim : mine));
    if (!isSame(taken, mine)) return waitFor(taken);
    try {
      return await this.#fill(context, model);
    } finally {
      // Whoever comes next must find what was paid for.
      await lease.write();
      await records.update(claimTable, key, (claim) => (isSame(claim, mine) ? null : claim));
    }
  }

  async #fill(context: TaskContext, model: Model): Promise<Park | undefined> {
    // Listed before they are stored, so that a kill leaves none that nothing would drop.
    await listInUse(context.records, this.search.id, this.#keys());
    if (await this.#load(context)) return undefined;
    const missing = this.#missing();
    const message = `Embedding new or changed passages with ${model.id}: ${missing.length.toLocaleString('en-US')}.`;
    if (!this.#hasAnnounced) context.emit({ type: 'notice', level: 'info', message, batch: context.tags.batch });
    this.#hasAnnounced = true;
    const park = await embedPassages(context, model, missing, this.dimensions);
    if (park) return park;
    if ((await context.lease.write()) !== 'applied') return new Park({ to: 'ready', lane: laneOf(model) });
    if (await this.#load(context)) return undefined;
    throw new TaskError(
      'invalid_output',
      `Some passages have no vector of the query's length, ${this.dimensions}. See that the fallback of '${model.name}' is the same model, then retry.`,
    );
  }

  /** Reads those that it lacks, and says whether there is nothing left to do. */
  async #load({ records }: TaskContext): Promise<boolean> {
    const missing = this.#missing().map(({ key }) => key);
    while (missing.length > 0) {
      const keys = missing.splice(0, KEYS_READ_AT_ONCE);
      for (const [index, text] of (await records.getAll(vectorTable, keys)).entries())
        if (text !== null) this.#vectors.set(keys[index] as string, unit(decodeVector(text)));
    }
    this.#isComplete ||= this.#missing().length === 0 && (await isListed(records, this.search.id, this.#keys()));
    return this.#isComplete;
  }

  #keys(): string[] {
    return this.#passages.map(({ key }) => key);
  }

  /** Passages with the same text share a vector. */
  #missing(): Unembedded[] {
    const missing = this.#passages.filter(({ key }) => !this.#vectors.has(key));
    return [...new Map(missing.map((passage) => [passage.key, passage])).values()];
  }
}

function unit(vector: Float32Array): Float32Array {
  const length = Math.sqrt(dot(vector, vector));
  for (let index = 0; index < vector.length; index++) vector[index] = (vector[index] as number) / length;
  return vector;
}
