// Texts as sparse vectors.
import { featuresOf, featureValue } from '../router/learned/features.js';
import { mean } from './numbers.js';

/** Bounds memory. A feature that first turns up after this many others is rare. */
const MOST_NAMES = 400_000;

export interface Vector {
  ids: Int32Array;
  /** What each of its features counts for. */
  value: number;
}

/** Gives each feature a number, so that a text is read once however many models it teaches. */
export class Corpus {
  readonly names: string[] = [];
  private readonly ids = new Map<string, number>();

  constructor(private readonly pieces: boolean) {}

  read(text: string): Vector {
    const features = featuresOf(text, this.pieces);
    const ids: number[] = [];
    for (const name of features) {
      let id = this.ids.get(name);
      if (id === undefined) {
        if (this.names.length >= MOST_NAMES) continue;
        id = this.names.push(name) - 1;
        this.ids.set(name, id);
      }
      ids.push(id);
    }
    return { ids: Int32Array.from(ids), value: featureValue(features.size) };
  }
}

export interface Column {
  name: string;
  /** How many training rows have the feature. */
  rows: number;
  /** Rarer features count for more. A saved weight has this multiplied in. */
  scale: number;
}

export interface Row {
  columns: Int32Array;
  values: Float32Array;
}

export interface Space {
  columns: Column[];
  rowOf(vector: Vector): Row;
}

/** The commonest features that tell the training vectors apart, scaled so that a row's length is about 1. */
export function spaceOf(corpus: Corpus, training: Vector[], mostColumns: number): Space {
  const counts = new Int32Array(corpus.names.length);
  for (const { ids } of training) for (const id of ids) counts[id] = (counts[id] ?? 0) + 1;
  const kept: (Column & { id: number })[] = [];
  counts.forEach((rows, id) => {
    if (rows < 2 || rows === training.length) return;
    kept.push({ id, name: corpus.names[id] ?? '', rows, scale: 1 + Math.log(training.length / rows) });
  });
  const columns = kept.sort((a, b) => b.rows - a.rows).slice(0, mostColumns);

  const columnOf = new Int32Array(counts.length).fill(-1);
  const rarity = new Float32Array(counts.length);
  columns.forEach(({ id, scale }, index) => {
    rarity[id] = scale;
    columnOf[id] = index;
  });
  const squaredLength = ({ ids, value }: Vector) => {
    let total = 0;
    for (let at = 0; at < ids.length; at++) total += (rarity[ids[at] ?? 0] ?? 0) ** 2;
    return total * value * value;
  };
  const length = Math.sqrt(mean(training, squaredLength));
  for (const column of columns) column.scale /= length;
  const scales = Float32Array.from(columns, ({ scale }) => scale);

  return {
    columns,
    rowOf({ ids, value }) {
      const present = new Int32Array(ids.length);
      const values = new Float32Array(ids.length);
      let count = 0;
      for (let at = 0; at < ids.length; at++) {
        const column = columnOf[ids[at] ?? 0] ?? -1;
        if (column < 0) continue;
        present[count] = column;
        values[count++] = value * (scales[column] ?? 0);
      }
      return { columns: present.subarray(0, count), values: values.subarray(0, count) };
    },
  };
}
