import { UsageError } from '../core/errors.js';
import type { QueueSettings } from '../core/settings.js';
import type { Engine } from '../engine/engine.js';
import { connectClient } from '../store/redis/connect.js';

export type Connected = Awaited<ReturnType<typeof connectQueue>>;

/** The queue's name, and BullMQ's options for it. The caller disconnects `connection`. */
export async function connectQueue(engine: Engine, job: string, { name, prefix, urlEnv }: QueueSettings) {
  const url = urlEnv === undefined ? engine.redisUrl : engine.resources.options.env[urlEnv];
  if (!url) {
    const wayOut = urlEnv
      ? `Set ${urlEnv} to its URL.`
      : `Give --redis URL, or name the variable that holds its URL in jobs.${job}.queue.urlEnv. To do without BullMQ, remove jobs.${job}.queue.`;
    throw new UsageError(`The queue '${name}' of the job '${job}' needs a Redis server. ${wayOut}`);
  }
  const connection = await connectClient(url);
  if (connection.isCluster && !/\{[^}]+\}/.test(`${prefix}:${name}`)) {
    connection.disconnect();
    throw new UsageError(
      `On a Redis cluster, the queue '${name}' needs a hash tag. Set jobs.${job}.queue.prefix, and the producer's prefix, to '{${prefix}}'.`,
    );
  }
  // A real job must never complete with a made-up answer.
  return { name: engine.simulated ? `${name}-simulated` : name, options: { connection, prefix } };
}
