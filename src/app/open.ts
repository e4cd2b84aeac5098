import { approvals } from '../approvals/approvals.js';
import { attachments } from '../attachments/attachments.js';
import { batchApi } from '../batch-api/batch-api.js';
import { cache } from '../cache/cache.js';
import type { Settings } from '../core/settings.js';
import type { Tool } from '../core/tool.js';
import { oneLength } from '../embeddings/one-length.js';
import { meaning } from '../embeddings/search.js';
import { Engine, Events } from '../engine/engine.js';
import { packing } from '../packing/packing.js';
import { redaction } from '../redaction/redaction.js';
import { target } from '../target/target.js';
import { threads } from '../threads/threads.js';
import { openTracing } from '../tracing/open.js';
import { webhooks } from '../webhooks/webhooks.js';
import type { Feature } from '../worker/feature.js';
import type { JobCode } from '../worker/resources.js';
import { Resources } from '../worker/resources.js';
import type { StoreChoice } from './store.js';
import { openStore, redisUrlOf } from './store.js';

/** Everything that reaches the worker through its seams. A new feature is a folder and a line here. */
const FEATURES: Feature[] = [
  meaning,
  oneLength,
  threads,
  attachments,
  cache,
  target,
  approvals,
  webhooks,
  packing,
  batchApi,
  redaction,
];

export interface EngineOptions extends StoreChoice {
  settings: Settings;
  code?: Map<string, JobCode>;
  tools?: Tool[];
  /** For `doctor`, which reports on each model itself. */
  skipsModelWarnings?: boolean;
}

export async function openEngine(options: EngineOptions): Promise<Engine> {
  const { settings, env, code = new Map(), tools = [], skipsModelWarnings } = options;
  const events = new Events();
  const records = await openStore(options, settings.directory, events.emit);
  const simulator = options.simulate ? await simulatorFor(settings) : undefined;
  const features = [...FEATURES, ...(await openTracing(env, events.emit))];
  const resources = new Resources({ settings, env, tools, code, features, simulatorUrl: simulator?.url });
  return new Engine(records, resources, events, {
    skipsModelWarnings,
    redisUrl: redisUrlOf(options),
    stopSimulator: simulator && (() => simulator.close()),
  });
}

async function simulatorFor({ models }: Settings) {
  // A request names only the id, so where several models share one, the largest context counts.
  const contextTokens: Record<string, number> = {};
  for (const { id, contextTokens: tokens = Infinity } of Object.values(models)) {
    contextTokens[id] = Math.max(tokens, contextTokens[id] ?? 0);
  }
  return (await import('../simulate/server.js')).startSimulator({ contextTokens });
}
