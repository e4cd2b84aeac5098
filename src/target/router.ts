// What a batch learned, as the job's router. Its own proof was about its own rows, so the router is tested as `tune` does.
import { routerPath, writeRouter } from '../config/router-file.js';
import { UsageError } from '../core/errors.js';
import type { Engine } from '../engine/engine.js';
import { type Example, fitPolicy } from '../learn/fit.js';
import { toUsd } from '../pricing/money.js';
import { readBatch } from '../records/batch.js';
import { readCases } from './cases.js';
import { canWrite, judgedPart } from './job.js';
import { pauser } from './pause.js';
import { CONFIDENCE, progressTable } from './records.js';

/** Gives the file's path or, with nothing written, null if no router could be shown to meet the target for less. */
export async function saveRouter(engine: Engine, id: string): Promise<string | null> {
  const batch = await readBatch(engine.records, id);
  const job = await engine.batchStates.definition(batch.definition);
  if (!job.target) throw new UsageError(`The batch ${id} has no target, so it has learned nothing. Run it with one.`);
  if (batch.fingerprints.length > 1)
    throw new UsageError(`The answers of ${id} are to several versions of the job. Use \`millrace tune\` instead.`);
  const { share: target, fields } = job.target;
  const canEscalate = job.tools.length === 0;
  const hasLabels = canEscalate && canWrite(job);
  const { cases } = await readCases(engine, id, job, pauser());
  const examples = cases.flatMap(({ text, strong, cheap, isSampled }): Example[] => {
    if (!strong) return [];
    const label = hasLabels ? JSON.stringify(judgedPart(strong.output, fields)) : undefined;
    if (!isSampled || !cheap) return [{ text, label, teachOnly: true }];
    // A tuned job gives a failed cheap answer to the strong model.
    const movesOn = canEscalate && !cheap.answer;
    const sampled = {
      cheapGood: movesOn || cheap.key === strong.key,
      strongGood: true,
      cheapConfidence: movesOn ? Number.MAX_SAFE_INTEGER : (cheap.confidence ?? null),
      cheapCost: toUsd(cheap.cost + (movesOn ? strong.cost : 0)),
      strongCost: toUsd(strong.cost),
    };
    return [{ text, label, sampled }];
  });
  const { policy, saves, rows, quality, shares, cost } = fitPolicy(examples, { target, confidence: CONFIDENCE });
  if (!saves) return null;

  const signal = policy.cascade && (await engine.records.get(progressTable, id))?.signal;
  const file = routerPath(engine.settings.directory, job.name, engine.simulated);
  await writeRouter(
    file,
    job,
    { target, measure: 'agreement', fields, signal, strongUsdPerRow: cost.allStrong, policy },
    { confidence: CONFIDENCE, rows, quality, shares, usdPerRow: cost },
  );
  return file;
}
