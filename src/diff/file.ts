// The changed rows as a file of results, with the old answer beside the new.
import type { Json, JsonObject } from '../core/json.js';
import type { Result } from '../core/result.js';
import type { Warn } from '../producer/output/check.js';
import { claimer } from '../producer/output/sheet.js';
import { formatOf } from '../producer/output/target.js';
import { writeResults } from '../producer/output/write.js';
import type { Batch } from '../records/batch.js';
import { membersOf } from '../util/json.js';
import { memberOf, WHOLE } from './changes.js';

export interface ChangedRow {
  old: Result;
  new: Result;
  /** None where one side failed. */
  fields: string[];
}

/** The schemas of each side's fields; null where its output has none. */
type FieldSchemas = Record<'old' | 'new', JsonObject | null>;

interface Layout extends Pick<Batch, 'columns' | 'columnSchemas'> {
  schemas: FieldSchemas;
  simulated: boolean;
}

const TEXT = { type: 'string' };

export async function writeChanged(
  path: string,
  pages: AsyncIterable<ChangedRow[]>,
  layout: Layout,
  warn?: Warn,
): Promise<void> {
  const { shape, rowOf } = tableOf(layout);
  const isTable = !formatOf(path).startsWith('json');
  async function* results(): AsyncGenerator<Result[]> {
    for await (const page of pages) yield page.map(isTable ? rowOf : lineOf);
  }
  await writeResults(path, results(), shape, warn);
}

const lineOf = ({ old, new: newer, fields }: ChangedRow): Result => Object.assign({}, newer, { changed: fields, old });

/** The old values go among the output's columns, since only those are kept from running as formulas. */
function tableOf({ columns, columnSchemas, schemas, simulated }: Layout) {
  const names = schemas.old && schemas.new && Object.keys({ ...schemas.old, ...schemas.new });
  const answers = (names ?? [WHOLE]).flatMap((field) =>
    (['old', 'new'] as const).map((side) => ({
      name: `${field}_${side}`,
      schema: (names && memberOf(schemas[side] ?? {}, field)) ?? {},
      of: (row: ChangedRow) => (names ? memberOf(membersOf(row[side].output), field) : row[side].output),
    })),
  );
  const added: { name: string; schema: Json; of(row: ChangedRow): Json | undefined }[] = [
    { name: 'millrace_changed', schema: TEXT, of: ({ fields }) => fields.join(', ') },
    ...answers,
    { name: 'millrace_status_old', schema: TEXT, of: ({ old }) => old.status },
    {
      name: 'millrace_error_old',
      schema: TEXT,
      of: ({ old: { error } }) => error && `${error.code}: ${error.message}`,
    },
  ];
  const claim = claimer(columns);
  const [row, key] = [claim('millrace_row'), claim('millrace_key')];
  const properties = Object.fromEntries(added.map(({ name, schema }) => [name, schema]));
  return {
    shape: { columns: [...columns, row, key], columnSchemas, output: { type: 'object', properties }, simulated },
    rowOf: (changed: ChangedRow) =>
      ({
        ...changed.new,
        input: { ...changed.new.input, [row]: changed.new.row, [key]: changed.new.key },
        output: Object.fromEntries(added.map(({ name, of }) => [name, of(changed) ?? null])),
      }) as Result,
  };
}
