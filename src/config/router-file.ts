// The file that `millrace tune` leaves beside the config.
import { readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { messageOf, UsageError } from '../core/errors.js';
import type { Job } from '../core/job.js';
import type { JsonObject } from '../core/json.js';
import type { LearnedRouter } from '../core/learned.js';
import { shapeOf } from '../job/tuning.js';

const FORMAT = 1;

const stage = <Model extends z.ZodType>(model: Model) => z.object({ threshold: z.number(), model }).optional();

const routerFile = z.object({
  tiedTo: z.object({ job: z.string(), cheap: z.string(), strong: z.string() }),
  target: z.number(),
  measure: z.enum(['agreement', 'accuracy']),
  fields: z.array(z.string()),
  signal: z.enum(['logprobs', 'stated']).optional(),
  strongUsdPerRow: z.number(),
  policy: z.object({
    otherwise: z.enum(['cheap', 'strong']),
    cascade: z.object({ threshold: z.number() }).optional(),
    preRouter: stage(z.object({ bias: z.number(), weights: z.record(z.string(), z.number()) })),
    local: stage(
      z.object({ labels: z.array(z.string()), bias: z.array(z.number()), weights: z.record(z.string(), z.string()) }),
    ),
  }),
});

/** A router that was learned from simulated answers serves only dry runs. */
export function routerPath(directory: string, job: string, simulated: boolean): string {
  return join(directory, `${encodeURIComponent(job)}.router${simulated ? '.simulated' : ''}.json`);
}

function tieOf(job: Job): z.output<typeof routerFile>['tiedTo'] {
  const idOf = (name: string): string => job.models[name]?.id ?? name;
  return { job: shapeOf(job), cheap: idOf(job.tiers.simple), strong: idOf(job.tiers.complex) };
}

/** `evidence` is for people who read the file. */
export async function writeRouter(
  path: string,
  job: Job,
  { policy, ...router }: LearnedRouter,
  evidence: JsonObject,
): Promise<void> {
  const file = { format: FORMAT, job: job.name, tiedTo: tieOf(job), ...router, evidence, policy };
  const scratch = `${path}.${process.pid}.tmp`;
  try {
    await writeFile(scratch, `${JSON.stringify(file, null, 1)}\n`);
    await rename(scratch, path);
  } catch (error) {
    throw new UsageError(
      `Cannot write ${path}: ${messageOf(error)}. The sample's answers are kept, so tuning again is free.`,
    );
  }
}

/** Null if it was learned for another version of the job, which `warn` is told. */
export async function readRouter(
  path: string,
  job: Job,
  warn: (message: string) => void,
): Promise<LearnedRouter | null> {
  const unusable = (why: string): UsageError =>
    new UsageError(`${path} ${why}. Run \`millrace tune\` again, or delete the file.`);
  const json: { format?: unknown } | null = await readFile(path, 'utf8')
    .then(JSON.parse)
    .catch((error: unknown) => {
      throw unusable(`cannot be read: ${messageOf(error)}`);
    });
  if (json?.format !== FORMAT)
    throw unusable(`is in format ${json?.format}, and this version of Millrace reads format ${FORMAT}`);
  const parsed = routerFile.safeParse(json, { jitless: true });
  if (!parsed.success) throw unusable(`is damaged at ${parsed.error.issues[0]?.path.join('.')}`);

  const { tiedTo, ...router } = parsed.data;
  const now = tieOf(job);
  const changed = (['job', 'cheap', 'strong'] as const).find((part) => tiedTo[part] !== now[part]);
  if (!changed) return router;
  const what = changed === 'job' ? "the job's prompt, schema or settings have" : `the ${changed} model has`;
  warn(
    `${path} is not used, because ${what} changed since it was learned. Run \`millrace tune\` again, or delete the file.`,
  );
  return null;
}
