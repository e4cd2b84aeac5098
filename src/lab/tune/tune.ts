import { existsSync } from 'node:fs';
import { readRouter, routerPath, writeRouter } from '../../config/router-file.js';
import { UsageError } from '../../core/errors.js';
import type { Job } from '../../core/job.js';
import { PIPELINES } from '../../core/pipelines.js';
import type { Engine } from '../../engine/engine.js';
import { defaultFields } from '../../job/agreement.js';
import { attaches } from '../../job/attachments.js';
import { modelNamed } from '../../job/models.js';
import { fitPolicy } from '../../learn/fit.js';
import type { Rows } from '../../producer/rows.js';
import { columnsRead } from '../../router/index.js';
import { membersOf } from '../../schema/index.js';
import { dereferenced } from '../../schema/walk.js';
import { usableRows } from '../../submit/documents.js';
import { suggest } from '../../util/suggest.js';
import { drawSample } from '../sample.js';
import type { TrialOptions } from '../trials.js';
import { askBothModels } from './ask.js';
import { Candidates, teachersFor } from './candidates.js';
import { Labels, labelText } from './labels.js';
import type { Tuning } from './outcome.js';

export { reportOf } from './wording.js';

export interface TuneOptions extends TrialOptions {
  target: number;
  confidence: number;
  /** The most rows that go to the models. */
  sample: number;
  gold?: string;
  fields?: string[];
}

/** Learns the cheapest router that meets the target on these rows, and saves it beside the config. */
export async function tune(engine: Engine, job: Job, rows: Rows, options: TuneOptions): Promise<Tuning> {
  const { target, confidence, gold } = options;
  checkTunable(job, gold);
  const grading = {
    fields: fieldsFor(job, options),
    labels: new Labels(job.output),
    canEscalate: job.tools.length === 0,
    needsModel: attaches(job),
  };
  const candidates = new Candidates(usableRows(engine, [job], rows), job, grading, gold);
  const { rows: sample, of: usable } = await drawSample(candidates, options.sample);
  if (sample.length === 0) throw nothingToLearn(candidates);

  const { examples, signal, spentUsd } = await askBothModels(engine, job, sample, candidates, grading, options);
  engine.emit({ type: 'notice', level: 'info', message: 'Learning from the answers.' });
  const teachers = await teachersFor(engine, job, sample, candidates, grading, gold);
  const { policy, ...fit } = fitPolicy([...examples, ...teachers], { target, confidence });

  const { fields } = grading;
  const promise = {
    target,
    measure: gold === undefined ? 'agreement' : 'accuracy',
    fields,
    signal: policy.cascade && signal,
  } as const;
  const file = routerPath(engine.settings.directory, job.name, engine.simulated);
  const hasOne = existsSync(file) && (await readRouter(file, job, () => {}).catch(() => null)) !== null;
  const sampled = examples.flatMap((example) => example.sampled ?? []);
  const isCheapFlawless = sampled.length > 0 && sampled.every(({ cheapGood, strongGood }) => cheapGood || !strongGood);
  // A sample that proves nothing is no reason to give up a router that a better one proved. Nor is it one to send every
  // row to the strong model, if it holds nothing against the cheap one.
  const isWithheld = !fit.saves && (hasOne || isCheapFlawless);
  const saved = isWithheld ? (hasOne ? 'kept' : 'none') : hasOne ? 'replaced' : 'new';
  const evidence = { confidence, rows: fit.rows, quality: fit.quality, shares: fit.shares, usdPerRow: fit.cost };
  if (!isWithheld) await writeRouter(file, job, { ...promise, strongUsdPerRow: fit.cost.allStrong, policy }, evidence);
  return {
    job: job.name,
    file,
    saved,
    ...promise,
    confidence,
    models: { cheap: modelNamed(job, job.tiers.simple).id, strong: modelNamed(job, job.tiers.complex).id },
    ...fit,
    rows: { ...fit.rows, drawn: sample.length, usable },
    isCheapFlawless,
    confusions: fit.confusions.map((each) => ({
      ...each,
      label: labelText(each.label),
      mistakenFor: labelText(each.mistakenFor),
    })),
    badGold: [...candidates.badGold].map(([value, rows]) => ({ value, rows })).sort((a, b) => b.rows - a.rows),
    spentUsd,
    ...(engine.simulated && { simulated: true }),
  };
}

function checkTunable(job: Job, gold: string | undefined): void {
  const refuse = (why: string): UsageError => new UsageError(`The job '${job.name}' cannot be tuned: ${why}`);
  if (job.model !== 'auto') throw refuse('it names its model. Set `model: auto`.');
  if (PIPELINES[job.pipeline].hasStages)
    throw refuse('its stages choose their own models. Use `millrace compare` on versions of it.');
  if (job.tiers.simple === job.tiers.complex) throw refuse('its tiers are one model. Define a cheap and a strong one.');
  const unpriced = Object.values(job.models).find(({ price }) => price === null);
  if (unpriced) throw refuse(`no price is known for '${unpriced.id}'. Give one under models.${unpriced.name}.price.`);
  if (gold !== undefined && columnsRead(job).includes(gold))
    throw refuse(`it reads the gold column '${gold}', which gives the answer away.`);
}

function fieldsFor({ name, output }: Job, { fields: chosen, gold }: TuneOptions): string[] {
  const known = Object.keys(membersOf(output && dereferenced(output).properties));
  const unknown = chosen?.find((field) => !known.includes(field));
  if (unknown !== undefined)
    throw new UsageError(`The output of '${name}' has no field '${unknown}'. ${suggest(unknown, known)}`);
  const fields = chosen ?? defaultFields(output, gold);
  if (fields.length > 0 || known.length === 0) return fields;
  throw new UsageError(
    `The output of '${name}' is all free text, and two right answers would differ. Name the fields that must match with --fields.`,
  );
}

function nothingToLearn({ badGold }: Candidates): UsageError {
  const [example] = badGold.keys();
  return new UsageError(
    example === undefined
      ? 'No row is left to learn from: each is empty, has no gold value, or is routed by a rule.'
      : `No gold value, such as '${example}', is one that the schema allows. If the column is about one field, name it with --fields.`,
  );
}
