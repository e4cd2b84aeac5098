import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { UsageError } from '../core/errors.js';
import type { InputFlags, JobFlags } from './flags.js';

export const OPENAI_BATCH = 'openai-batch';
const BYTES_READ = 1_000_000;

/** Without its --format, such a file fails for a reason that misleads: no config, no job, or a missing column. */
export function namingOpenAiFormat(
  file: string,
  { format, job, prompt }: InputFlags & JobFlags,
): (error: unknown) => Promise<never> {
  return async (error) => {
    const mayBeMeant = format !== OPENAI_BATCH && job === undefined && prompt === undefined;
    if (error instanceof UsageError && mayBeMeant && (await holdsRequests(file).catch(() => false)))
      error.message += `\n${file} looks like an OpenAI batch file. To send its requests as they are, add --format ${OPENAI_BATCH}; that needs no job.`;
    throw error;
  };
}

async function holdsRequests(file: string): Promise<boolean> {
  // A pipe cannot be read twice.
  if (!(await stat(file)).isFile()) return false;
  const [line = ''] = (await text(createReadStream(file, { end: BYTES_READ }))).trimStart().split('\n', 1);
  return ['custom_id', 'url', 'body'].every((field) => line.includes(`"${field}"`));
}
