import { ByteWriter, ParquetWriter } from 'hyparquet-writer';
import type { Json } from '../../core/json.js';
import type { Result } from '../../core/result.js';
import { membersOf, textOf } from '../../util/json.js';
import { encoded, logicalTypeOf, type SchemaElement } from './parquet-types.js';
import type { Sheet } from './sheet.js';
import { spooled } from './spool.js';

/** The readers give a 64-bit integer that is too large for a number as text, `digits`. An `id` column has both kinds. */
type Scalar = 'null' | 'boolean' | 'integer' | 'digits' | 'id' | 'float' | 'number' | 'string' | 'json';
type ColumnType = Scalar | { items: ColumnType };

const TEXT = { type: 'BYTE_ARRAY', converted_type: 'UTF8' } as const;
const STORED: Record<Scalar, Partial<SchemaElement>> = {
  null: TEXT,
  boolean: { type: 'BOOLEAN' },
  integer: { type: 'INT64' },
  digits: TEXT,
  id: { type: 'INT64' },
  float: { type: 'FLOAT' },
  number: { type: 'DOUBLE' },
  string: TEXT,
  json: { type: 'BYTE_ARRAY', converted_type: 'JSON' },
};

/** A row group for each piece of the rows. */
export async function* parquetBytes(
  pages: AsyncIterable<Result[]>,
  { header, schemas, valuesOf }: Sheet,
  spool: string,
): AsyncGenerator<Uint8Array> {
  const types = schemas.map(declaredType);
  const logicalTypes = schemas.map(logicalTypeOf);
  const see = (row: Json[]): void => {
    for (const [index, type] of types.entries()) {
      const [value = null, logical] = [row[index], logicalTypes[index]];
      types[index] = widened(type, typeOf(value));
      if (logical && encoded(logical, value) === undefined) logicalTypes[index] = undefined;
    }
  };
  const writer = new ByteWriter();
  let parquet: ParquetWriter | undefined;
  for await (const rows of spooled(pages, valuesOf, spool, see)) {
    const columns = header.map((name, index) => ({ name, type: types[index] ?? 'null', logical: logicalTypes[index] }));
    const elements = columns.flatMap(({ name, type, logical }): SchemaElement[] =>
      logical ? [{ name, repetition_type: 'OPTIONAL', ...logical.element }] : elementsOf(name, type),
    );
    parquet ??= new ParquetWriter({ writer, schema: [{ name: 'root', num_children: header.length }, ...elements] });
    const columnData = columns.map(({ name, type, logical }, index) => ({
      name,
      data: rows.map((row) => (logical ? encoded(logical, row[index] ?? null) : stored(row[index] ?? null, type))),
    }));
    await parquet.write({ columnData, rowGroupSize: rows.length });
    yield new Uint8Array(writer.getBuffer());
    writer.index = 0;
  }
  await parquet?.finish();
  yield writer.getBytes();
}

/** So that a column has one type in every run, even where all its values are null or happen to be whole. */
function declaredType(schema: Json | undefined): ColumnType {
  const { type, items, anyOf, format } = membersOf(schema);
  if (format === 'float32') return 'float';
  if (Array.isArray(anyOf)) return anyOf.map(declaredType).reduce(widened, 'null');
  if (Array.isArray(type))
    return type.map((one) => declaredType({ type: one, items: items ?? null })).reduce(widened, 'null');
  if (type === 'array') return listOf(declaredType(items));
  if (type === 'object') return 'json';
  return type === 'boolean' || type === 'integer' || type === 'number' || type === 'string' ? type : 'null';
}

function typeOf(value: Json): ColumnType {
  if (value === null) return 'null';
  if (typeof value === 'boolean') return 'boolean';
  if (typeof value === 'number') return Number.isSafeInteger(value) ? 'integer' : 'number';
  if (typeof value === 'string') return isLargeInteger(value) ? 'digits' : 'string';
  return Array.isArray(value) ? listOf(value.map(typeOf).reduce(widened, 'null')) : 'json';
}

const listOf = (items: ColumnType): ColumnType => (items === 'json' ? 'json' : { items });

const isLargeInteger = (text: string): boolean =>
  /^-?[1-9]\d{15,18}$/.test(text) &&
  !Number.isSafeInteger(Number(text)) &&
  BigInt.asIntN(64, BigInt(text)) === BigInt(text);

/** The narrowest type that holds the values of both whole. */
function widened(a: ColumnType, b: ColumnType): ColumnType {
  if (a === b || b === 'null') return a;
  if (a === 'null') return b;
  if (typeof a === 'object' && typeof b === 'object') return listOf(widened(a.items, b.items));
  if (typeof a === 'object' || typeof b === 'object' || a === 'json' || b === 'json') return 'json';
  const both = [a, b];
  if (both.includes('float') && (both.includes('integer') || both.includes('number'))) return 'float';
  if (both.includes('integer') && both.includes('number')) return 'number';
  return both.every((type) => type === 'integer' || type === 'digits' || type === 'id') ? 'id' : 'string';
}

function elementsOf(name: string, type: ColumnType): SchemaElement[] {
  if (typeof type === 'string') return [{ name, repetition_type: 'OPTIONAL', ...STORED[type] }];
  return [
    { name, repetition_type: 'OPTIONAL', converted_type: 'LIST', num_children: 1 },
    { name: 'list', repetition_type: 'REPEATED', num_children: 1 },
    ...elementsOf('element', type.items),
  ];
}

function stored(value: Json, type: ColumnType): unknown {
  if (value === null) return null;
  if (typeof type === 'object') return (value as Json[]).map((item) => stored(item, type.items));
  if (STORED[type].type === 'INT64') return BigInt(value as number | string);
  return STORED[type] === TEXT ? textOf(value) : value;
}
