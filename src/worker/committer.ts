import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { BadChange, messageOf } from '../core/errors.js';
import type { Emit } from '../core/events.js';
import type { Change, StoredTask, Verdict } from '../core/task.js';
import type { Records } from '../records/records.js';
import { renewalMs } from './membership.js';
import { Trouble } from './trouble.js';

/** Something with writes to make to a task, one at a time. */
export interface Writer {
  readonly task: StoredTask;
  nextChange(): Change;
  /** Takes the verdict on the last change, and says whether there is another. */
  settle(verdict: Verdict): boolean;
}

export interface CommitterOptions {
  records: Records;
  emit: Emit;
  /** Makes sure that the worker knows of any leases that it has lost. */
  confirmLeases(): Promise<void>;
  /** A change can never be stored. Its writer has been told `fenced`, though the task is still leased. */
  onRejected(task: StoredTask, error: unknown): void;
}

const RETRY_MS = 500;
/** An error of no known kind is the change's fault once it has come this often in a row from a store that takes other writes. */
const STRIKES = 4;
/** A store that is short of room or time may take a small write and refuse a large one. */
const SHORTAGE = /\b(full|space|OOM|memory|I\/O|busy|locked|timeout|timed out|connection)\b/i;

/** Puts the writes of two turns of the event loop into one transaction or round trip. */
export class Committer {
  /** Replaced, never cleared: a Set's outgrown tables keep their members until a full garbage collection. */
  #writers = new Set<Writer>();
  readonly #trouble: Trouble;
  #running: Promise<void> | undefined;

  constructor(private readonly options: CommitterOptions) {
    this.#trouble = new Trouble(options.emit);
  }

  schedule(writer: Writer): void {
    this.#writers.add(writer);
    this.#running ??= this.#run();
  }

  /** Resolves when there is nothing left to write. */
  async settled(): Promise<void> {
    await this.#running;
  }

  /** Waits out an outage, so replies that were paid for are held until the store takes them. A change at fault gets its error. */
  async commit(changes: Change[], strikes = 0): Promise<(Verdict | Error)[]> {
    for (;;) {
      try {
        const verdicts = await this.options.records.commit(changes);
        this.#trouble.pass('The store takes writes again.');
        return verdicts;
      } catch (error) {
        if (error instanceof BadChange) return this.#split(changes, error);
        strikes = (await this.#isOutage(error)) ? 0 : strikes + 1;
        if (strikes >= STRIKES) return this.#split(changes, error);
        this.#trouble.tell(
          `The store refused a write (${messageOf(error)}). Replies are held and no call starts until it recovers.`,
        );
        await sleep(RETRY_MS);
      }
    }
  }

  async #isOutage(error: unknown): Promise<boolean> {
    if (SHORTAGE.test(messageOf(error))) return true;
    return this.options.records.probe().then(
      () => false,
      () => true,
    );
  }

  async #split(changes: Change[], error: unknown): Promise<(Verdict | Error)[]> {
    if (changes.length === 1) return [new Error(messageOf(error))];
    const verdicts: (Verdict | Error)[][] = [];
    for (const half of [changes.slice(0, changes.length >> 1), changes.slice(changes.length >> 1)])
      verdicts.push(await this.commit(half, half.length > 1 ? STRIKES - 1 : 0));
    return verdicts.flat();
  }

  async #run(): Promise<void> {
    const { records, confirmLeases } = this.options;
    while (this.#writers.size > 0) {
      // In the first, the gates admit the tasks that have just started. Their intents then share this write.
      await nextTurn();
      await nextTurn();
      const writers: Writer[] = [];
      const changes: Change[] = [];
      for (const writer of this.#writers) {
        try {
          changes.push(writer.nextChange());
          writers.push(writer);
        } catch (error) {
          this.#reject(writer, error);
        }
      }
      this.#writers = new Set();
      const sentAt = records.now();
      const verdicts = await this.commit(changes);
      // A verdict that a stall or a reconnect held up may be older than the loss of the lease, and must start no call.
      if (records.now() - sentAt > renewalMs(records)) await confirmLeases();
      writers.forEach((writer, index) => {
        const verdict = verdicts[index] ?? 'fenced';
        if (verdict instanceof Error) this.#reject(writer, verdict);
        else if (writer.settle(verdict)) this.#writers.add(writer);
        else this.#writers.delete(writer);
      });
    }
    this.#running = undefined;
  }

  #reject(writer: Writer, error: unknown): void {
    this.#writers.delete(writer);
    writer.settle('fenced');
    this.options.onRejected(writer.task, error);
  }
}
