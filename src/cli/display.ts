import type { Summary } from '../status/summary.js';
import type { StoreFlags } from './flags.js';
import { withStoreFlags } from './hints.js';
import { duration, money, number, percent, printable, wrap } from './text/format.js';

interface Redraw {
  (text: string): void;
  clear(): void;
}

const PLAIN_EVERY_MS = 10_000;
const REDRAW_EVERY_MS = 100;
const RATE_OVER_MS = 15_000;
const BAR_WIDTH = 24;

/** Progress on standard error: redrawn in place on a terminal, and elsewhere a plain line now and then. */
export class Display {
  #shownAt = performance.now();
  #readAt = 0;
  #samples: { at: number; done: number }[] = [];

  private constructor(
    private readonly flags: StoreFlags,
    private readonly redraw?: Redraw,
  ) {}

  static async open(flags: StoreFlags): Promise<Display> {
    if (flags.logLevel || !process.stderr.isTTY || process.env.TERM === 'dumb') return new Display(flags);
    const { createLogUpdate } = await import('log-update');
    // Hiding the cursor would install signal handlers that end the process before the calls in flight are in.
    return new Display(flags, createLogUpdate(process.stderr, { showCursor: true }));
  }

  say(message: string): void {
    this.clear();
    process.stderr.write(`${this.#fitted(message)}\n`);
  }

  clear(): void {
    this.redraw?.clear();
  }

  show(lines: string[]): void {
    if (this.redraw) this.redraw(this.#fitted(lines.join('\n')));
    else if (!this.flags.logLevel && performance.now() - this.#shownAt >= PLAIN_EVERY_MS) {
      this.#shownAt = performance.now();
      this.say(lines.join(' | '));
    }
  }

  readonly progress = (summary: Summary): void => {
    const { tasks, costUsd, possiblyBilledUsd, projectedCostUsd, models, waitingFor, target, simulated } = summary;
    const done = tasks.total - tasks.pending;
    const share = tasks.total > 0 ? done / tasks.total : 0;
    const rate = this.#rate(done);
    const decided = models.reduce((sum, model) => sum + model.tasks, 0);
    const lines = [
      [
        `${this.#bar(share)}${number(done)} of ${number(tasks.total)} rows`,
        tasks.failed > 0 && `${number(tasks.failed)} failed`,
        rate > 0 && `${rate.toFixed(rate < 10 ? 1 : 0)} a second`,
        // Most rows of a batch with a target finish at once, after its last round.
        rate > 0 && !target && `${duration(tasks.pending / rate)} left`,
      ],
      [
        `${simulated ? 'simulated cost' : 'cost'} ${money(costUsd)}`,
        possiblyBilledUsd > 0 && `up to ${money(possiblyBilledUsd)} more possibly billed`,
        projectedCostUsd !== null && `${money(projectedCostUsd)} projected`,
        typeof target?.saved === 'number' && target.saved > 0 && `on course to save ${percent(target.saved)}`,
        ...models.map(
          (model) => model.tasks > 0 && models.length > 1 && `${percent(model.tasks / decided)} ${model.model}`,
        ),
      ],
      ...waitingFor.map(({ message }) => [`waiting for ${message}`]),
    ];
    this.show(lines.map((parts) => parts.filter(Boolean).join(', ')));
  };

  readonly reading = (files: number, of: number): void => {
    if (files < of && performance.now() - this.#readAt < REDRAW_EVERY_MS) return;
    this.#readAt = performance.now();
    this.show([`${this.#bar(files / of)}reading: ${number(files)} of ${number(of)} files`]);
  };

  #bar(share: number): string {
    const filled = Math.floor(share * BAR_WIDTH);
    return this.redraw ? `${'█'.repeat(filled)}${'░'.repeat(BAR_WIDTH - filled)} ` : '';
  }

  #fitted(text: string): string {
    const shown = printable(withStoreFlags(this.flags, text));
    return this.redraw ? wrap(shown, process.stderr.columns || 80) : shown;
  }

  #rate(done: number): number {
    const at = performance.now();
    this.#samples = [...this.#samples.filter((sample) => at - sample.at < RATE_OVER_MS), { at, done }];
    const [first = { at, done }] = this.#samples;
    return at - first.at < 500 ? 0 : ((done - first.done) * 1000) / (at - first.at);
  }
}
