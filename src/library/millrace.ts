import { isDeepStrictEqual } from 'node:util';
import { openEngine } from '../app/open.js';
import { type Approval, type DecisionRequest, decide, listApprovals } from '../approvals/decide.js';
import { workWithQueues } from '../bullmq/work.js';
import { type Config, loadSettings } from '../config/load.js';
import { cancelTask } from '../control/cancel-task.js';
import { cancel, setPaused, setToolPaused, type Target } from '../control/control.js';
import { type RetryOptions, retry } from '../control/retry.js';
import type { WorkOptions } from '../control/work.js';
import { UsageError } from '../core/errors.js';
import type { Emit } from '../core/events.js';
import type { Job } from '../core/job.js';
import type { Json, JsonObject } from '../core/json.js';
import type { Result } from '../core/result.js';
import type { Environment } from '../core/settings.js';
import { type CostLine, type CostsQuery, costs } from '../costs/costs.js';
import { type Diff, type DiffOptions, diff } from '../diff/diff.js';
import type { Engine } from '../engine/engine.js';
import { erase, type Subject } from '../retention/erase.js';
import { type FindQuery, find } from '../status/find.js';
import { inspect, type Trace } from '../status/inspect.js';
import { followResults, markRead, resultPages } from '../status/results.js';
import { glance, type Summary, summarize } from '../status/summary.js';
import type { Submission } from '../submit/submit.js';
import { compileTemplate } from '../template/template.js';
import { codeOf, configOf, type JobDefinition, type ToolDefinition, toolOf, toolsIn, typedResult } from './define.js';
import { Live } from './live.js';
import { mapRows, openSource, type Source } from './map.js';

export interface OpenOptions {
  /** A YAML file, or the same settings as an object. Without it, a job's `model` is an id at OpenAI. */
  config?: string | Config;
  jobs?: JobDefinition[];
  /** Tools in code that the config's jobs name. Those that a job in code lists need not be repeated here. */
  tools?: ToolDefinition[];
  /** The embedded store's folder; by default `.millrace` beside the config file, or in the current folder. */
  store?: string;
  /** A Redis URL, for a fleet. */
  redis?: string;
  namespace?: string;
  /** Keeps attachments in `s3://BUCKET/PREFIX`, under the `AWS_*` variables, and not in the store. */
  blobs?: string;
  /** Answers every call with the stand-in provider, in a store of its own. */
  simulate?: boolean;
  /** Where keys are read from; by default `process.env`. */
  env?: Environment;
  /** Hears of every call, finished task and reason to wait. Later releases may add events. */
  onEvent?: Emit;
}

export interface RunOptions {
  /** Your own id for the row, returned as `key`. */
  key?: string | number;
  /** Calls with the same one are one task, in any process. With another row it is refused. */
  idempotencyKey?: string;
  /** Where the paths of attachments start, and which they cannot leave. Without it a row can name no path. */
  attachmentFolder?: string;
  /** Ends the wait. A task that is already stored goes on. */
  signal?: AbortSignal;
}

export interface SubmitOptions<Row> extends Submission {
  /** Your own id for a row, returned as `key`. */
  key?(row: Row): string | number;
}

export type MapOptions<Row> = SubmitOptions<Row> & Pick<WorkOptions, 'concurrency'>;

export interface ResultsOptions<Row, Output> {
  /** Gives the results their types. */
  job?: JobDefinition<Row, Output>;
  /** Waits for each result, until the batch is finished or stopped. */
  wait?: boolean;
  signal?: AbortSignal;
}

/** Millrace for scripts. It installs no signal handlers and prints nothing. */
export class Millrace {
  readonly #opened: Engine;
  readonly #jobs: JobDefinition[];
  readonly #closing = new AbortController();
  readonly #working = new Set<Promise<unknown>>();
  #started: Live | undefined;
  #closed: Promise<void> | undefined;

  private constructor(engine: Engine, jobs: JobDefinition[]) {
    this.#opened = engine;
    this.#jobs = jobs;
  }

  static async open(options: OpenOptions = {}): Promise<Millrace> {
    const { config = {}, jobs = [], env = process.env, onEvent } = options;
    const listed = [
      ...toolsIn(options.tools, 'Millrace.open'),
      ...jobs.flatMap((job) => toolsIn(job.tools, `the job '${job.name}'`)),
    ];
    const tools = [...new Set(listed)].map(toolOf);
    assertDistinct('job', jobs);
    assertDistinct('tool', tools);
    const settings = await loadSettings(
      typeof config === 'string' ? { file: config } : { object: config, directory: '.' },
      {
        env,
        extraJobs: Object.fromEntries(jobs.map((job) => [job.name, configOf(job)])),
        extraTools: tools.map(({ name }) => name),
      },
    );
    const code = new Map(
      jobs.map((job) => [
        job.name,
        codeOf(job, compileTemplate(typeof job.prompt === 'string' ? job.prompt : '').render),
      ]),
    );
    const { store, redis, namespace, blobs, simulate } = options;
    const engine = await openEngine({ settings, env, store, redis, namespace, blobs, simulate, code, tools });
    if (onEvent) engine.listen(onEvent);
    return new Millrace(engine, jobs);
  }

  /**
   * Submits the rows, works on them in this process, and yields the results in input order. The same call again resumes.
   * If the batch stops (a budget, a key, an approval), the rows that are left come as `pending`. An abort, like leaving
   * the loop, first finishes the calls in flight.
   */
  async *map<Row extends object, Output = Json>(
    job: JobDefinition<NoInfer<Row>, Output> | string,
    rows: Source<Row>,
    options: MapOptions<NoInfer<Row>> = {},
  ): AsyncGenerator<Result<Row, Output>> {
    const pinned = await this.#pin(job);
    const settings = { ...options, signal: this.#until(options.signal) };
    for await (const result of mapRows(this.#engine, pinned, rows, settings, (task) => this.#track(task))) {
      yield (await typedResult(job, result)) as Result<Row, Output>;
    }
  }

  /**
   * Works on one row in this process, ahead of batches, and gives its result, failed or not. Each call asks afresh, unless
   * it repeats an `idempotencyKey`. The result is `pending` if a person must act first.
   */
  async run<Row extends object, Output = Json>(
    job: JobDefinition<NoInfer<Row>, Output> | string,
    row: Row,
    options: RunOptions = {},
  ): Promise<Result<Row, Output>> {
    const pinned = await this.#pin(job);
    const result = await this.#track(this.#live.run(pinned, row, options));
    return (await typedResult(job, result)) as Result<Row, Output>;
  }

  /** OpenAI's API on this process's worker, whatever the URL's host: `new OpenAI({ fetch: mill.fetch, apiKey: 'unused' })`. */
  readonly fetch: typeof globalThis.fetch = async (input, init) => this.#live.fetch(new Request(input, init));

  /** Queues the rows for any worker. The same rows under the same name again add nothing. */
  async submit<Row extends object>(
    job: JobDefinition<NoInfer<Row>, unknown> | string,
    rows: Source<Row>,
    options: SubmitOptions<NoInfer<Row>> = {},
  ): Promise<Summary> {
    const signal = this.#until(options.signal);
    const { batch, fill } = await this.#track(
      openSource(this.#engine, await this.#pin(job), rows, { ...options, signal }),
    );
    await this.#track(fill());
    return this.status(batch.id);
  }

  /** Works on every batch until the signal fires or `close` is called, or on one until it is finished or stopped. */
  async work(options: WorkOptions = {}): Promise<void> {
    await this.#track(workWithQueues(this.#engine, { ...options, signal: this.#until(options.signal) }));
  }

  /** One result for each row, in input order. */
  async *results<Row = JsonObject, Output = Json>(
    batch: string,
    options: ResultsOptions<Row, Output> = {},
  ): AsyncGenerator<Result<Row, Output>> {
    for await (const result of options.wait
      ? followResults(this.#engine, batch, this.#until(options.signal))
      : this.#soFar(batch)) {
      yield (await typedResult(options.job, result)) as Result<Row, Output>;
    }
  }

  async status(batch: string): Promise<Summary> {
    return summarize(this.#engine, batch);
  }

  /** Keeps what a batch with a `target` learned as its job's router. Gives the file, or null if none would save money. */
  async saveRouter(batch: string): Promise<string | null> {
    const { saveRouter } = await import('../target/router.js');
    return this.#track(saveRouter(this.#engine, batch));
  }

  /** The results of the tasks that have a key, or a phrase in their input, newest first. */
  async find(query: FindQuery): Promise<Result[]> {
    return (await this.#track(find(this.#engine, query))).tasks;
  }

  /** What the stored tasks cost, by a tag, `job`, `model` or `day`, dearest first. */
  async costs(query?: CostsQuery): Promise<CostLine[]> {
    return (await this.#track(costs(this.#engine, query))).costs;
  }

  /** What changed between two batches' stored results, by key or else by row. It makes no call. */
  async diff(older: string, newer: string, options?: DiffOptions): Promise<Diff> {
    const engine = this.#engine;
    const warn = (message: string): void => engine.emit({ type: 'notice', level: 'warn', message });
    return this.#track(diff(engine, older, newer, options, warn));
  }

  /** Puts the failed tasks back and moves the unfinished ones, to the job as it is defined now. Says how many. */
  async retry(target: Target, options?: RetryOptions): Promise<number> {
    return retry(this.#engine, target, options);
  }

  async pause(target: Target | { tool: string }): Promise<void> {
    return this.#setPaused(target, true);
  }

  async resume(target: Target | { tool: string }): Promise<void> {
    return this.#setPaused(target, false);
  }

  /** Ends the unfinished tasks, and says how many there were. */
  async cancel(target: Target | { task: string }): Promise<number> {
    if (typeof target === 'object' && target !== null && 'task' in target)
      return (await cancelTask(this.#engine, target.task)).cancelled;
    return cancel(this.#engine, target);
  }

  /** Removes the input, journal and answer of a task, or of all that have a key, and says how many there were. */
  async erase(subject: Subject): Promise<number> {
    return this.#track(erase(this.#engine, subject));
  }

  /** The tool calls that wait for a person, oldest first. */
  async approvals(batch?: string): Promise<Approval[]> {
    return listApprovals(this.#engine, batch);
  }

  /** `approved` or `rejected` for an approval; `happened` or `resend` for an uncertain call. The first decision stands. */
  async decide(id: string, decided: DecisionRequest): Promise<void> {
    await decide(this.#engine, id, decided);
  }

  /** A task's result and every step that led to it, by the `id` of the result. */
  async inspect(task: string): Promise<Trace> {
    return inspect(this.#engine, task);
  }

  /** Finishes the calls in flight, and lets go of the store. */
  close(): Promise<void> {
    this.#closing.abort(new Error('Millrace was closed.'));
    this.#closed ??= Promise.allSettled(this.#working).then(() => this.#opened.close());
    return this.#closed;
  }

  get #engine(): Engine {
    this.#closing.signal.throwIfAborted();
    return this.#opened;
  }

  get #live(): Live {
    const engine = this.#engine;
    this.#started ??= new Live(engine, this.#closing.signal, (task) => this.#track(task));
    return this.#started;
  }

  /** `close` waits for it. */
  #track<T>(task: Promise<T>): Promise<T> {
    this.#working.add(task);
    return task.finally(() => this.#working.delete(task));
  }

  #setPaused(target: Target | { tool: string }, paused: boolean): Promise<void> {
    const isTool = typeof target === 'object' && 'tool' in target;
    return isTool ? setToolPaused(this.#engine, target.tool, paused) : setPaused(this.#engine, target, paused);
  }

  async *#soFar(batch: string): AsyncGenerator<Result> {
    const before = await glance(this.#engine, batch);
    for await (const page of resultPages(this.#engine, batch)) yield* page;
    await markRead(this.#engine, batch, before);
  }

  #pin(job: JobDefinition | string): Promise<Job> {
    if (typeof job !== 'string' && !this.#jobs.some((known) => isSameJob(known, job))) {
      throw new UsageError(
        `This definition of the job '${job.name}' is not known here. List it under jobs in Millrace.open.`,
      );
    }
    return this.#engine.pin(typeof job === 'string' ? job : job.name);
  }

  #until(...signals: (AbortSignal | undefined)[]): AbortSignal {
    return AbortSignal.any([this.#closing.signal, ...signals.filter((signal) => signal !== undefined)]);
  }
}

const isSameJob = (a: JobDefinition, b: JobDefinition): boolean =>
  a === b || (a.name === b.name && isDeepStrictEqual(configOf(a), configOf(b)));

function assertDistinct(kind: string, named: { name: string }[]): void {
  const repeated = named.find(({ name }, index) => named.findIndex((other) => other.name === name) < index);
  if (repeated) throw new UsageError(`Two ${kind}s are named '${repeated.name}'. Rename one of them.`);
}
