// A namespace as plain JSON, which any version of Redis takes back under any namespace.
import { Redis } from 'ioredis';

// A task's head and a blob are binary, so values are kept as one character for each byte.
const mapValues = (hash, change) =>
  Object.fromEntries(Object.entries(hash).map(([name, value]) => [name, change(value)]));

const READ = {
  string: (redis, key) => redis.getBuffer(key).then((bytes) => bytes.toString('latin1')),
  hash: async (redis, key) => mapValues(await redis.hgetallBuffer(key), (bytes) => bytes.toString('latin1')),
  list: (redis, key) => redis.lrange(key, 0, -1),
  set: (redis, key) => redis.smembers(key),
  zset: async (redis, key) => {
    const members = await redis.zrange(key, 0, -1);
    return Promise.all(members.map(async (member) => [await redis.zscore(key, member), member]));
  },
};
const WRITE = {
  string: (redis, key, value) => redis.set(key, Buffer.from(value, 'latin1')),
  hash: (redis, key, value) =>
    redis.hset(
      key,
      mapValues(value, (text) => Buffer.from(text, 'latin1')),
    ),
  list: (redis, key, value) => redis.rpush(key, value),
  set: (redis, key, value) => redis.sadd(key, value),
  zset: (redis, key, value) => redis.zadd(key, ...value.flat()),
};

/** Leaves out what expires, as time would, and BullMQ's log of events. */
export async function dump(url, namespace) {
  const redis = new Redis(url);
  const prefix = `{${namespace}}:`;
  const keys = {};
  try {
    for (const key of (await redis.keys(`${prefix}*`)).sort()) {
      const type = await redis.type(key);
      if (type === 'stream' || (await redis.pttl(key)) !== -1) continue;
      keys[key.slice(prefix.length)] = { type, value: await READ[type](redis, key) };
    }
    return keys;
  } finally {
    redis.disconnect();
  }
}

export async function restore(url, namespace, keys) {
  const redis = new Redis(url);
  try {
    for (const [key, { type, value }] of Object.entries(keys)) await WRITE[type](redis, `{${namespace}}:${key}`, value);
  } finally {
    redis.disconnect();
  }
}
