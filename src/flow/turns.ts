import type { Queue, Want } from '../core/task.js';

/** A queue that a worker may draw on, with the counts cut down to what may start. */
export interface Offer extends Queue {
  priority: number;
  /** The gate that its tasks will go through. */
  gate: string;
  /** How many of them share a call. By default each has its own. */
  rowsPerCall?: number;
}

/** When each queue was last drawn on, as a count of turns. */
export type Turns = ReadonlyMap<string, number>;

/** How many more tasks a worker takes. It may take more of a higher priority, but never fewer. */
export type Room = number | ((priority: number) => number);

export const queueKey = (queue: Queue): string => `${queue.batch} ${queue.lane}`;

/**
 * Shares out a worker's room: higher priorities first, then the queues in turn, and in each the started tasks before
 * new ones. `capacity` says how many calls of a priority a gate can take soon, so a throttled model blocks no other.
 */
export function shareOut(
  offers: Offer[],
  room: Room,
  capacity: (gate: string, priority: number) => number,
  before: Turns,
): { wants: Want[]; turns: Turns } {
  let turn = Math.max(0, ...before.values());
  // A newcomer goes last, like everyone else who has just had a turn; it cannot starve the others by coming and going.
  const turns = new Map(offers.map((offer) => [queueKey(offer), before.get(queueKey(offer)) ?? turn]));
  const lastTurn = (offer: Offer): number => turns.get(queueKey(offer)) ?? 0;
  const taken = new Map<Offer, number>();
  const sentTo = new Map<string, number>();
  let total = 0;

  for (const priority of [...new Set(offers.map((offer) => offer.priority))].sort((a, b) => b - a)) {
    let left = (typeof room === 'number' ? room : room(priority)) - total;
    let rivals = offers.filter((offer) => offer.priority === priority).sort((a, b) => lastTurn(a) - lastTurn(b));
    const capacities = new Map(rivals.map(({ gate }) => [gate, capacity(gate, priority)]));
    const roomAtGate = ({ gate, rowsPerCall = 1 }: Offer): number =>
      rowsPerCall && Math.round(((capacities.get(gate) ?? 0) - (sentTo.get(gate) ?? 0)) * rowsPerCall);
    while (left > 0 && rivals.length > 0) {
      // As many rounds at once as every rival is sure of.
      const rounds = Math.max(1, Math.floor(Math.min(left, ...rivals.map(roomAtGate)) / rivals.length));
      rivals = rivals.filter((offer) => {
        const has = taken.get(offer) ?? 0;
        const count = Math.min(rounds, left, offer.started + offer.fresh - has, roomAtGate(offer));
        if (count <= 0) return false;
        taken.set(offer, has + count);
        sentTo.set(offer.gate, (sentTo.get(offer.gate) ?? 0) + count / (offer.rowsPerCall ?? 1));
        turns.set(queueKey(offer), ++turn);
        left -= count;
        total += count;
        return true;
      });
    }
  }
  const wants = [...taken].map(([{ batch, lane, started }, count]) => {
    return { batch, lane, started: Math.min(started, count), fresh: Math.max(0, count - started) };
  });
  return { wants, turns };
}

/** Takes what was claimed off a worker's own copy of the queues, which has to last until its next look at the store. */
export function countDown(queues: Queue[], wants: Want[]): void {
  const wanted = new Map(wants.map((want) => [queueKey(want), want]));
  for (const queue of queues) {
    queue.started -= wanted.get(queueKey(queue))?.started ?? 0;
    queue.fresh -= wanted.get(queueKey(queue))?.fresh ?? 0;
  }
}
