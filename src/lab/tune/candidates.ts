// The rows that tuning learns from: those of the file that no rule routes, and the strong model's earlier answers.

import { messageOf, UsageError } from '../../core/errors.js';
import type { Job } from '../../core/job.js';
import type { Json } from '../../core/json.js';
import type { Engine } from '../../engine/engine.js';
import { promptFor } from '../../job/prompt.js';
import { shapeOf } from '../../job/tuning.js';
import type { Example } from '../../learn/fit.js';
import type { Row, Rows } from '../../producer/rows.js';
import { allBatches } from '../../records/batch.js';
import { scrubbed } from '../../redaction/remove.js';
import { leavesModelOpen } from '../../router/index.js';
import { resultPages } from '../../status/results.js';
import { textOf } from '../../util/json.js';
import { suggest } from '../../util/suggest.js';
import { cut } from '../../util/text.js';
import { drawSample } from '../sample.js';
import type { Grading } from './examples.js';

const MOST_TAUGHT = 50_000;
/** The wrong column may hold another long text in every row. */
const MOST_BAD_GOLD = { values: 1000, characters: 200 };

/** A router file holds words from these, so they hold nothing that the job redacts. */
const textToLearn = (job: Job, input: Row['input']): string => scrubbed(job, promptFor(job, input), () => '…');

/** The rows that a router would decide, with a usable gold value if there is a gold column. */
export class Candidates {
  /** By value, as of the last reading. */
  badGold = new Map<string, number>();

  constructor(
    private readonly rows: Rows,
    private readonly job: Job,
    private readonly grading: Grading,
    private readonly goldColumn: string | undefined,
  ) {}

  goldOf({ input }: Row): Json | undefined {
    return this.goldColumn === undefined ? undefined : input[this.goldColumn];
  }

  promptOf({ input, line }: Row): string {
    try {
      return textToLearn(this.job, input);
    } catch (error) {
      throw new UsageError(`${this.rows.place(line)}: ${scrubbed(this.job, messageOf(error))}`);
    }
  }

  async *pages(): AsyncGenerator<Row[]> {
    const columns = new Set<string>();
    this.badGold = new Map();
    for await (const page of this.rows.pages()) {
      for (const { input } of page) for (const name in input) columns.add(name);
      yield page.filter((row) => this.#counts(row));
    }
    const { goldColumn } = this;
    if (goldColumn !== undefined && !columns.has(goldColumn)) {
      throw new UsageError(`There is no column '${goldColumn}' for --gold. ${suggest(goldColumn, [...columns])}`);
    }
  }

  #counts(row: Row): boolean {
    const prompt = this.promptOf(row);
    if ((!prompt.trim() && !this.grading.needsModel) || !leavesModelOpen(this.job, { input: row.input, prompt }))
      return false;
    if (this.goldColumn === undefined) return true;
    const gold = this.goldOf(row) ?? '';
    if (typeof gold === 'string' && !gold.trim()) return false;
    if (this.grading.labels.ofGold(gold, this.grading.fields) !== null) return true;
    const value = cut(textOf(gold), MOST_BAD_GOLD.characters);
    const count = this.badGold.get(value) ?? 0;
    if (count > 0 || this.badGold.size < MOST_BAD_GOLD.values) this.badGold.set(value, count + 1);
    return false;
  }
}

/** Labelled rows beyond the sample, which cost nothing. */
export async function teachersFor(
  engine: Engine,
  job: Job,
  sample: Row[],
  candidates: Candidates,
  grading: Grading,
  gold: string | undefined,
): Promise<Example[]> {
  if (!grading.canEscalate || grading.needsModel || !grading.labels.isClosed) return [];
  if (gold === undefined) return earlierAnswers(engine, job, grading);
  const identity = ({ line, input }: Row): string => `${line} ${JSON.stringify(input)}`;
  const sampled = new Set(sample.map(identity));
  return (await drawSample(candidates, MOST_TAUGHT)).rows
    .filter((row) => !sampled.has(identity(row)))
    .map((row) => ({
      text: candidates.promptOf(row),
      label: grading.labels.ofGold(candidates.goldOf(row) ?? null, grading.fields) ?? undefined,
    }));
}

/** They are no random sample, so they teach the classifier and prove nothing. */
async function earlierAnswers(engine: Engine, job: Job, { labels }: Grading): Promise<Example[]> {
  const strongId = job.models[job.tiers.complex]?.id;
  const byText = new Map<string, Example>();
  for (const batch of await allBatches(engine.records)) {
    if (batch.job !== job.name || batch.isTrial) continue;
    const versions = await Promise.all(batch.definitions.map((key) => engine.batchStates.definition(key)));
    if (versions.some((version) => shapeOf(version) !== shapeOf(job))) continue;
    for await (const page of resultPages(engine, batch.id, { only: 'succeeded' })) {
      for (const { input, output, route } of page) {
        if (route?.modelId !== strongId) continue;
        const text = textToLearn(job, input);
        byText.set(text, { text, label: labels.ofOutput(output), teachOnly: true });
      }
      if (byText.size >= MOST_TAUGHT) return [...byText.values()];
    }
  }
  return [...byText.values()];
}
