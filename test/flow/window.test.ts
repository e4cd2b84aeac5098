import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { newWindow, noteOutcomes } from '../../src/flow/window.js';
import { between, checkAsync, randomFrom, seeds } from './support/check.js';
import { runFleet, type Scenario } from './support/fleet.js';
import { peakInFlight, perMinute, sentIn } from './support/measure.js';
import { queueing } from './support/providers.js';

async function sizesOf(scenario: Scenario, from = 0): Promise<number[]> {
  const sizes: number[] = [];
  await runFleet({
    ...scenario,
    watch({ window }, at) {
      if (at >= from && window.size !== sizes.at(-1)) sizes.push(window.size);
    },
  });
  return sizes;
}

describe('where no limit is known', () => {
  it('sends five calls a second until the first reply', async () => {
    const { calls } = await runFleet({ ms: 2000, workers: 3, provider: () => ({ ms: 60_000 }) });
    expect(calls).toHaveLength(10);
  });

  it('fills the window as soon as the first reply is in', async () => {
    const { calls } = await runFleet({ ms: 300, backlog: 100, provider: () => ({ ms: 30 }) });
    // The second call was booked for 200 ms.
    expect(sentIn(calls, 0, 100).length).toBeGreaterThanOrEqual(16);
  });

  it('doubles the window for as long as latency holds', async () => {
    expect((await sizesOf({ ms: 30_000, backlog: 700, provider: () => ({ ms: 1000 }) })).slice(0, 5)).toEqual([
      16, 32, 64, 128, 256,
    ]);
  });

  it('does not grow a window that is never filled', async () => {
    expect(await sizesOf({ ms: 10_000, limits: { concurrency: 4 }, provider: () => ({ ms: 200 }) })).toEqual([16]);
  });

  it('keeps a server with N slots busy, without piling up its queue', async () => {
    await checkAsync(
      fc.record({ seed: seeds, slots: between(2, 48), workMs: between(1000, 3000) }),
      5,
      async (given) => {
        const { slots, workMs } = given;
        const random = randomFrom(given.seed);
        const ms = (2000 * workMs) / slots;
        const { calls } = await runFleet({ ms, provider: queueing(slots, () => workMs * (0.5 + random())) });
        expect(perMinute(calls, ms / 2, ms) / ((slots * 60_000) / workMs)).toBeGreaterThan(0.85);
        expect(peakInFlight(sentIn(calls, ms / 2))).toBeLessThanOrEqual(8 * Math.max(slots, 16));
      },
    );
  });

  it('does not creep up over a long run of uneven calls', async () => {
    const random = randomFrom(11_111);
    const sizes = await sizesOf({ ms: 750_000, provider: queueing(4, () => -500 * Math.log(random())) }, 500_000);
    expect(Math.min(...sizes)).toBe(16);
    expect(Math.max(...sizes)).toBeLessThanOrEqual(128);
  });

  it('does not collapse when short calls give way to long ones', async () => {
    await checkAsync(
      fc.record({ changeAt: between(6000, 25_000), factor: between(2, 10) }),
      3,
      async ({ changeAt, factor }) => {
        let sentAt = 0;
        const server = queueing(64, () => (sentAt < changeAt ? 1000 : 1000 * factor));
        const provider: Scenario['provider'] = (request) => {
          sentAt = request.at;
          return server(request);
        };
        expect(
          Math.min(...(await sizesOf({ ms: changeAt + 20_000 * factor, provider }, changeAt))),
        ).toBeGreaterThanOrEqual(32);
      },
    );
  });

  it('halves the window when most of a round fails, down to one', () => {
    let window = newWindow(0);
    const sizes = new Set<number>();
    for (let now = 1; now < 100; now++) {
      window = noteOutcomes(window, now, { failures: 1 });
      sizes.add(window.size);
    }
    expect([...sizes]).toEqual([16, 8, 4, 2, 1]);
  });
});
