// Finds and opens the store. This much needs no config, which takes longer to load than all the rest of `status`.

import { statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { UsageError } from '../core/errors.js';
import type { Emit } from '../core/events.js';
import type { Environment } from '../core/settings.js';
import { Records } from '../records/records.js';
import type { Bucket } from '../store/bucket.js';
import { openBackend, type StoreLocation, storeExists } from '../store/open.js';
import type { StoreView } from '../worker/batch-states.js';
import { BatchStates } from '../worker/batch-states.js';
import { readTerms } from '../worker/tables.js';

export interface StoreChoice {
  env: Environment;
  /** The embedded store's folder. */
  store?: string;
  redis?: string;
  namespace?: string;
  /** `s3://BUCKET/PREFIX`, for the bytes of attachments. */
  blobs?: string;
  simulate?: boolean;
  /** The command is about this batch, so a store that is not there is a mistake, and none is made. */
  soughtBatch?: string;
}

/** `home` is the folder of the config. */
export async function openStore(
  choice: StoreChoice,
  home: string,
  emit: Emit,
  { usesBlobs = true } = {},
): Promise<Records> {
  const location = locate(choice, home);
  if (choice.soughtBatch !== undefined && 'directory' in location && !storeExists(location.directory)) {
    throw new UsageError(
      `There is no batch '${choice.soughtBatch}', and no store in ${location.directory}. Give the --config, --store, --redis or --simulate that it was submitted with.`,
    );
  }
  const onConnection = (up: boolean): void => {
    const message = up ? 'Redis is back.' : 'Redis is away. Replies are held and no call starts until it is back.';
    emit({ type: 'notice', level: up ? 'info' : 'error', message });
  };
  const onNotice = (message: string): void => emit({ type: 'notice', level: 'info', message });
  const backend = await openBackend(location, { onConnection, onNotice, bucket: await bucketOf(choice) });
  try {
    if (usesBlobs) await backend.checkBlobLocation();
  } catch (error) {
    await backend.close();
    throw error;
  }
  return new Records(backend, { wakesWorkers: 'redisUrl' in location });
}

/** Sees the store as its workers do. The config only says where the store is. */
export async function withStoreView(
  choice: StoreChoice & { config?: string },
  emit: Emit,
  use: (view: StoreView) => Promise<void>,
): Promise<void> {
  const { config, simulate = false } = choice;
  if (config !== undefined && !statSync(config, { throwIfNoEntry: false })?.isFile())
    throw new UsageError(`There is no config at ${config}. Give the file that the batch was submitted with.`);
  const records = await openStore(choice, resolve(dirname(config ?? '')), emit, { usesBlobs: false });
  try {
    await use({ records, batchStates: new BatchStates(records, await readTerms(records)), simulated: simulate });
  } finally {
    await records.close();
  }
}

export async function bucketOf({ env, blobs }: StoreChoice): Promise<Bucket | undefined> {
  const url = blobs ?? env.MILLRACE_BLOBS_URL;
  return url ? new (await import('../store/bucket.js')).Bucket(url, env) : undefined;
}

export const redisUrlOf = ({ env, store, redis }: StoreChoice): string | undefined =>
  redis ?? (store === undefined ? env.MILLRACE_REDIS_URL : undefined);

/** Simulated work has a store of its own, so that nothing of it can mix with what is real. */
export function locate({ env, store, redis, namespace, blobs, simulate }: StoreChoice, home: string): StoreLocation {
  // An unset shell variable must not send a fleet's work to some other store without a word.
  const [blank] = Object.entries({ store, redis, namespace, blobs }).find(([, value]) => value === '') ?? [];
  if (blank) throw new UsageError(`The option '${blank}' is empty. Give it a value, or leave it out.`);
  if (store && /^rediss?:\/\//.test(store))
    throw new UsageError("The option 'store' is a folder. Give the URL of a Redis server as --redis.");
  const redisUrl = redisUrlOf({ env, store, redis });
  if (redisUrl) {
    const name = namespace ?? env.MILLRACE_NAMESPACE ?? 'millrace';
    return { redisUrl, namespace: simulate ? `${name}-simulated` : name };
  }
  if (namespace !== undefined)
    throw new UsageError('A namespace is a part of a Redis server. Add --redis URL, or set MILLRACE_REDIS_URL.');
  const directory = store ?? join(home, '.millrace');
  return { directory: simulate ? join(directory, 'simulated') : directory };
}
