// What differs between two answers, and how often each difference comes up.
import { isDeepStrictEqual } from 'node:util';
import type { Json, JsonObject } from '../core/json.js';
import { isJsonObject, membersOf, textOf } from '../util/json.js';

/** Stands for the whole of an output that has no fields, such as plain text. */
export const WHOLE = 'output';

const SHOWN_LABELS = 20;
const LONGEST_LABEL = 100;
/** A model may make up another name, or another text, in every row. */
const MOST_KEPT = { fields: 1000, labels: 50_000 };

/** A side that lacks the field has no value. */
export interface FieldChange {
  field: string;
  from?: Json;
  to?: Json;
}

export type LabelChange = FieldChange & { rows: number };

export const memberOf = (object: JsonObject, name: string): Json | undefined =>
  Object.hasOwn(object, name) ? object[name] : undefined;

/** Exact, but for the order of an object's keys. With `only`, other fields are passed over. */
export function changesBetween(older: Json, newer: Json, only?: string[]): FieldChange[] {
  const [from, to] =
    only?.includes(WHOLE) === false || (isJsonObject(older) && isJsonObject(newer))
      ? [membersOf(older), membersOf(newer)]
      : [{ [WHOLE]: older }, { [WHOLE]: newer }];
  return (only ?? [...new Set([...Object.keys(from), ...Object.keys(to)])])
    .map((field) => ({ field, from: memberOf(from, field), to: memberOf(to, field) }))
    .filter((change) => !isDeepStrictEqual(change.from, change.to));
}

export class ChangeCounts {
  readonly #fields: Map<string, number>;
  /** Apart, so that free text cannot crowd out the values that a schema lists. */
  readonly #listed = new Map<string, LabelChange>();
  readonly #free = new Map<string, LabelChange>();

  /** `closed`: the fields whose values a schema lists. */
  constructor(
    fields: string[],
    private readonly closed: string[],
  ) {
    this.#fields = new Map(fields.map((field) => [field, 0]));
  }

  add(change: FieldChange): void {
    const { field, from, to } = change;
    const rows = this.#fields.get(field);
    if (rows !== undefined || this.#fields.size < MOST_KEPT.fields) this.#fields.set(field, (rows ?? 0) + 1);

    const isListed = this.closed.includes(field);
    const isLong = [from, to].some((value) => textOf(value ?? null).length > LONGEST_LABEL);
    if (isLong && !isListed) return;
    const [labels, key] = [isListed ? this.#listed : this.#free, JSON.stringify(change)];
    const known = labels.get(key);
    if (known) known.rows++;
    else if (labels.size < MOST_KEPT.labels) labels.set(key, { ...change, rows: 1 });
  }

  get fields(): Record<string, number> {
    return Object.fromEntries(this.#fields);
  }

  /** The commonest first. A value that no schema lists counts as a label if the same change comes up twice. */
  get labels(): LabelChange[] {
    const repeated = [...this.#free.values()].filter(({ rows }) => rows > 1);
    return [...this.#listed.values(), ...repeated].sort((a, b) => b.rows - a.rows).slice(0, SHOWN_LABELS);
  }
}
