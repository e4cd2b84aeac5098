// What the store holds of knowledge bases, and when it lets go of a vector.

import type { Settings } from '../core/settings.js';
import type { TaskRef } from '../core/task.js';
import { knowledgeBaseId } from '../job/retrievers.js';
import type { Records } from '../records/records.js';
import { Table, TEXT } from '../records/table.js';
import { DAY_MS } from '../util/time.js';

/**
 * By a digest of the model and the passage. Where a job's `redact` changed the text, a dot and a digest of that follow.
 * Empty for a passage that the model refused.
 */
export const vectorTable = new Table<string>('vector', { codec: TEXT });
/** The keys that each knowledge base uses. */
const keysTable = new Table<string[]>('vector-keys');
/** When each was last searched, to within a day. */
export const usedAtTable = new Table<number>('vectors-used');

/** It holds for as long as its task stays leased in that epoch, and so could have a call in flight. */
export type Claim = TaskRef & { epoch: number };
export const claimTable = new Table<Claim>('vector-claim', { keptMs: DAY_MS });

const DROPPED_AT_ONCE = 100;

const passageOf = (key: string): string => key.replace(/\..*/, '');

/** These, and what other jobs have made of the same passages. */
function inUse(listed: string[], keys: string[]): Set<string> {
  const passages = new Set(keys.map(passageOf));
  return new Set([...keys, ...listed.filter((key) => passages.has(passageOf(key)))]);
}

export async function isListed(records: Records, id: string, keys: string[]): Promise<boolean> {
  const listed = (await records.get(keysTable, id)) ?? [];
  const wanted = inUse(listed, keys);
  return wanted.size === listed.length && listed.every((key) => wanted.has(key));
}

/** Notes the keys of a knowledge base, and drops the vectors that it has stopped using and no other uses. */
export async function listInUse(records: Records, id: string, keys: string[]): Promise<void> {
  const listed = (await records.get(keysTable, id)) ?? [];
  const wanted = inUse(listed, keys);
  const unused = new Set(listed.filter((key) => !wanted.has(key)));
  if (unused.size > 0)
    for await (const other of records.entries(keysTable))
      if (other.key !== id) for (const key of other.value) unused.delete(key);
  const left = [...unused];
  while (left.length > 0)
    await Promise.all(left.splice(0, DROPPED_AT_ONCE).map((key) => records.put(vectorTable, key, null)));
  await records.put(keysTable, id, wanted.size > 0 ? [...wanted] : null);
}

/** Another config may share the store, so one that this config lacks goes only if nobody has searched it since `cutoff`. */
export async function cleanVectors(records: Records, { tools }: Settings, cutoff: number): Promise<void> {
  const configured = Object.values(tools).flatMap((tool) =>
    tool.type === 'docs' && tool.embeddings ? knowledgeBaseId(tool) : [],
  );
  for await (const { key: id, value: usedAt } of records.entries(usedAtTable)) {
    if (configured.includes(id) || usedAt > cutoff) continue;
    await listInUse(records, id, []);
    await records.put(usedAtTable, id, null);
  }
}
