import type { Entry, EntryWrite } from '../core/task.js';

export interface Codec<Value> {
  encode(value: Value): string;
  decode(text: string): Value | null;
}

export const TEXT: Codec<string> = { encode: (text) => text, decode: (text) => text };

interface TableOptions<Value> {
  /** By default JSON. */
  codec?: Codec<Value>;
  /** How long an entry lasts after it was last written. By default for ever. */
  keptMs?: number;
  /** It is read by key alone, never listed, and so has no `batchOf`. */
  isUnlisted?: true;
  /** The batch that an entry belongs to, and is removed with. */
  batchOf?(key: string, value: Value): string | undefined;
  /** For an entry that several batches share: which they are, and what is left of it once some are removed. */
  batchesOf?(value: Value): string[];
  without?(value: Value, removed: string[]): Value | null;
  /** What a write tells those who watch the store. By default nothing. */
  topicOf?(key: string): string;
  /** The way out, for a person, when an entry cannot be decoded. */
  ifCorrupt?(key: string): string;
}

/** One kind of small shared record, by key. Its name and the shape of its values are part of the store's format. */
export class Table<Value> {
  readonly #codec: Codec<Value>;

  constructor(
    readonly name: string,
    readonly options: TableOptions<Value> = {},
  ) {
    this.#codec = options.codec ?? { encode: JSON.stringify, decode: JSON.parse };
  }

  decode(text: string | null | undefined): Value | null {
    return typeof text === 'string' ? this.#codec.decode(text) : null;
  }

  /** An entry with this value or, for null, an absent one: to expect, or to wait on until it changes. */
  holding(key: string, value: Value | null): Entry {
    return { table: this.name, key, value: value === null ? null : this.#codec.encode(value) };
  }

  write(key: string, value: Value | null, now: number, keptMs = this.options.keptMs): EntryWrite {
    const write: EntryWrite = this.holding(key, value);
    if (value !== null && keptMs !== undefined) write.expiresAt = Math.round(now + keptMs);
    if (this.options.topicOf) write.topic = this.options.topicOf(key);
    if (this.options.isUnlisted) write.isUnlisted = true;
    return write;
  }

  delete(key: string): EntryWrite {
    return this.write(key, null, 0);
  }
}
