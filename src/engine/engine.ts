import { existsSync } from 'node:fs';
import { pinJob, toolEntriesOf } from '../config/pin.js';
import { readRouter, routerPath } from '../config/router-file.js';
import type { Emit, WorkerEvent } from '../core/events.js';
import type { Job } from '../core/job.js';
import { PIPELINES } from '../core/pipelines.js';
import type { Settings } from '../core/settings.js';
import { termsOf } from '../flow/quota.js';
import { DEFAULT_AUDIT_SHARE } from '../job/tuning.js';
import type { Records } from '../records/records.js';
import type { StoreView } from '../worker/batch-states.js';
import { BatchStates } from '../worker/batch-states.js';
import type { Feature } from '../worker/feature.js';
import type { Resources } from '../worker/resources.js';

export class Events {
  /** Each with the one type of event that it wants, or none for all. */
  readonly listeners = new Map<Emit, WorkerEvent['type'] | undefined>();
  readonly emit: Emit = (event) => {
    for (const [listener, type = event.type] of this.listeners) {
      if (type !== event.type) continue;
      try {
        listener(event);
      } catch {
        // A listener's fault must not cost a task its reply.
      }
    }
  };
}

/** The store, the settings and a worker's resources, put together. */
export class Engine implements StoreView {
  readonly emit: Emit;
  readonly features: Feature[];
  readonly batchStates: BatchStates;
  /** Of the workers in this process, to tell them of new work at once. */
  readonly nudges = new Set<() => void>();
  readonly #warned = new Set<string>();

  constructor(
    readonly records: Records,
    readonly resources: Resources,
    private readonly events: Events,
    private readonly options: { skipsModelWarnings?: boolean; redisUrl?: string; stopSimulator?(): Promise<void> } = {},
  ) {
    this.emit = events.emit;
    this.features = resources.options.features;
    this.batchStates = new BatchStates(records, termsOf(this.settings), this.settings.models);
  }

  get settings(): Settings {
    return this.resources.options.settings;
  }

  /** Of the store, if that is in Redis. It may hold a password. */
  get redisUrl(): string | undefined {
    return this.options.redisUrl;
  }

  get simulated(): boolean {
    return this.resources.options.simulatorUrl !== undefined;
  }

  /** The job of that name as it is defined now. */
  async pin(name: string): Promise<Job> {
    const job = await this.pinUntuned(name);
    if (job.model !== 'auto' || PIPELINES[job.pipeline].hasStages) return job;
    const paths = [this.simulated, false].map((simulated) => routerPath(this.settings.directory, name, simulated));
    const path = paths.find((each) => existsSync(each));
    const warn = (message: string): void => this.emit({ type: 'notice', level: 'warn', message });
    const learned = path && (await readRouter(path, job, warn));
    if (!learned) return job;
    return { ...job, learned, audit: job.tools.length === 0 ? (job.audit ?? DEFAULT_AUDIT_SHARE) : undefined };
  }

  /** The same, without any router that was learned for it. */
  async pinUntuned(name: string): Promise<Job> {
    const job = pinJob(this.settings, name, await this.resources.toolbox.load(toolEntriesOf(this.settings, name)));
    const { warningsOnJob } = await import('../config/warnings.js');
    for (const message of warningsOnJob(this.settings, name)) {
      if (this.options.skipsModelWarnings || this.#warned.has(message)) continue;
      this.#warned.add(message);
      this.emit({ type: 'notice', level: 'warn', message });
    }
    return job;
  }

  /** Returns the function that stops listening. */
  listen<Type extends WorkerEvent['type']>(
    listener: (event: Extract<WorkerEvent, { type: Type }>) => void,
    only?: Type,
  ): () => void {
    this.events.listeners.set(listener as Emit, only);
    return () => this.events.listeners.delete(listener as Emit);
  }

  nudge(): void {
    for (const nudge of this.nudges) nudge();
  }

  async close(): Promise<void> {
    await this.resources.close();
    await this.options.stopSimulator?.();
    await this.records.close();
    for (const feature of this.features) await feature.close?.();
  }
}
