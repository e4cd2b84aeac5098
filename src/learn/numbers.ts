export function sum<Item>(items: readonly Item[], value: (item: Item, index: number) => number): number {
  return items.reduce((total, item, index) => total + value(item, index), 0);
}

export function mean<Item>(items: readonly Item[], value: (item: Item, index: number) => number): number {
  return items.length === 0 ? 0 : sum(items, value) / items.length;
}

export const rounded = (value: number, decimals: number): number =>
  Math.round(value * 10 ** decimals) / 10 ** decimals + 0;

/** The highest value in the range at which `holds` is true, given that it is true below and false above. */
export function bisect(low: number, high: number, holds: (value: number) => boolean): number {
  let [below, above] = [low, high];
  for (let step = 0; step < 50; step++) {
    const middle = (below + above) / 2;
    if (holds(middle)) below = middle;
    else above = middle;
  }
  return below;
}

export function countBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, number> {
  const counts = new Map<Key, number>();
  for (const item of items) {
    const key = keyOf(item);
    counts.set(key, (counts.get(key) ?? 0) + 1);
  }
  return counts;
}

/** The correlation of two series, in standard errors from none. NaN if either is constant. */
export function correlationZ(a: number[], b: number[]): number {
  const [meanA, meanB] = [mean(a, Number), mean(b, Number)];
  const together = sum(a, (value, index) => (value - meanA) * ((b[index] ?? 0) - meanB));
  return together / Math.sqrt(sum(a, (value) => (value - meanA) ** 2) * mean(b, (value) => (value - meanB) ** 2));
}
