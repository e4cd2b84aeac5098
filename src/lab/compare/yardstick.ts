// Chooses how quality is measured.

import { UsageError } from '../../core/errors.js';
import type { Job, JsonSchema } from '../../core/job.js';
import type { Json } from '../../core/json.js';
import { defaultFields, isClosed } from '../../job/agreement.js';
import { answerSchemaOf, answerStage, isModelStage } from '../../job/stages.js';
import { columnsRead } from '../../router/index.js';
import { membersOf, parseJson } from '../../schema/index.js';
import { dereferenced } from '../../schema/walk.js';
import { isJsonObject } from '../../util/json.js';
import { listed, suggest } from '../../util/suggest.js';

/** Answers are held against the `gold` column if there is one, and otherwise against those of a reference. */
export interface Yardstick {
  /** `none`: nothing is scored. */
  kind: 'gold' | 'agreement' | 'judge' | 'none';
  /** Paths in the output; none for the whole. */
  fields: string[];
  gold?: string;
  /** The label of the first variant's reference. */
  reference?: string;
  /** A name under `models`. */
  judge?: string;
}

export interface YardstickChoice {
  gold?: string;
  fields?: string[];
  judge?: string;
  /** False runs nothing but the chosen variants. */
  reference?: boolean;
}

/** The first job gives the default fields. */
export function chooseYardstick(jobs: Job[], choice: YardstickChoice, strong: string): Yardstick {
  const { gold, judge } = choice;
  const written = jobs[0] && answerSchemaOf(jobs[0]);
  const output = written && dereferenced(written);
  const fields = choice.fields ?? (judge === undefined ? usualFields(output, gold) : []);
  for (const job of jobs) {
    checkFields(job, fields);
    if (gold !== undefined && columnsRead(job).includes(gold)) {
      throw new UsageError(
        `The job '${job.name}' reads the column '${gold}', so it would be shown the right answers. Take the column out of the job, or give another as --gold.`,
      );
    }
  }
  if (choice.reference === false && gold === undefined) {
    if (judge === undefined) return { kind: 'none', fields };
    throw new UsageError(
      'A judge needs answers to hold the others against. Give --gold COLUMN, or drop --no-reference.',
    );
  }
  if (judge !== undefined) return { kind: 'judge', fields, gold, judge };
  if (gold !== undefined) return { kind: 'gold', fields, gold };
  return fields.length > 0 || isClosed(output)
    ? { kind: 'agreement', fields }
    : { kind: 'judge', fields, judge: strong };
}

/** A plain cell can stand for one field only. */
export function checkGoldFits({ kind, gold, fields }: Yardstick, cells: Json[]): void {
  const isWhole = (cell: Json): boolean => isJsonObject(typeof cell === 'string' ? parseJson(cell) : cell);
  if (kind !== 'gold' || fields.length < 2 || cells.some(isWhole)) return;
  throw new UsageError(
    `The column '${gold}' holds one value, and there are several fields to match: ${listed(fields)}. Say which it is, such as --fields ${fields[0]}.`,
  );
}

function usualFields(output: JsonSchema | undefined, gold: string | undefined): string[] {
  const fields = defaultFields(output, gold);
  return fields.length > 0 || gold === undefined ? fields : Object.keys(membersOf(output?.properties));
}

function checkFields(job: Job, fields: string[]): void {
  const output = answerSchemaOf(job);
  const stage = answerStage(job);
  const isFromTool = stage && !isModelStage(stage);
  if (fields.length > 0 && !output && !isFromTool) {
    throw new UsageError(`The job '${job.name}' answers in plain text, so it has no field '${fields[0]}' to compare.`);
  }
  for (const field of fields) {
    let schema: Json | undefined = output && dereferenced(output);
    for (const key of field.split('[', 1)[0]?.split('.') ?? []) {
      const members = membersOf(isJsonObject(schema) ? schema.properties : undefined);
      const names = Object.keys(members);
      if (names.length > 0 && !names.includes(key)) {
        throw new UsageError(`The output of the job '${job.name}' has no field '${field}'. ${suggest(key, names)}`);
      }
      schema = members[key];
    }
  }
}
