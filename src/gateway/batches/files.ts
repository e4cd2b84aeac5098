// The files of OpenAI's API: uploads, and result files, which are read from their batch's tasks and never stored.
import type { TaskState } from '../../core/task.js';
import type { Engine } from '../../engine/engine.js';
import { jsonText } from '../../producer/output/write.js';
import { allBatches, type Batch, batchTable, updateBatch } from '../../records/batch.js';
import type { Records } from '../../records/records.js';
import { resultOf } from '../../records/result-line.js';
import { allUploads, contentOf, removeUpload, type Upload, uploadTable } from '../../records/uploads.js';
import { ApiError } from '../errors.js';
import { lineOf } from './lines.js';

const STATES = { output: ['succeeded'], error: ['failed', 'cancelled'] } satisfies Record<string, TaskState[]>;
type Kind = keyof typeof STATES;

const RESULT_FILE = /^file-(batch_\w+)-(output|error)$/;

export interface StoredFile {
  shown: {
    id: string;
    object: 'file';
    bytes: number;
    created_at: number;
    filename: string;
    purpose: string;
    status: 'processed';
  };
  content(): AsyncIterable<Buffer>;
  remove(): Promise<void>;
}

export const seconds = (ms: number): number => Math.floor(ms / 1000);

export async function* resultContent({ records }: Engine, batch: string, kind: Kind): AsyncGenerator<Buffer> {
  async function* pages() {
    for await (const page of records.pages(batch, { states: STATES[kind] }))
      yield page.map((task) => lineOf(resultOf(task, { simulated: false, waitingFor: '' })));
  }
  for await (const text of jsonText(pages(), false)) yield Buffer.from(text);
}

export function uploadedFile(records: Records, upload: Upload): StoredFile {
  const { id, bytes, createdAt, filename } = upload;
  return {
    shown: {
      id,
      object: 'file',
      bytes,
      created_at: seconds(createdAt),
      filename,
      purpose: 'batch',
      status: 'processed',
    },
    content: () => contentOf(records, upload),
    async remove() {
      const reader = (await allBatches(records)).find(({ order, sealed }) => order?.file === id && !sealed);
      if (reader) throw new ApiError(409, 'conflict', `The OpenAI batch ${reader.id} is still reading this file.`);
      await removeUpload(records, id);
    },
  };
}

export const resultFileId = ({ id, order }: Batch, kind: Kind): string | null =>
  order?.ended?.bytes[kind] ? `file-${id}-${kind}` : null;

function resultFile(engine: Engine, batch: Batch, kind: Kind): StoredFile | undefined {
  const id = resultFileId(batch, kind);
  const { ended, deleted = [] } = batch.order ?? {};
  if (!id || !ended || deleted.includes(kind)) return undefined;
  // Many clients never ask for the error file, so retention does not wait for that.
  const isMain = kind === 'output' || ended.bytes.output === 0;
  const asRead = (found: Batch): Batch => (isMain ? { ...found, readAt: engine.records.now() } : found);
  return {
    shown: {
      id,
      object: 'file',
      bytes: ended.bytes[kind],
      created_at: seconds(ended.at),
      filename: `${batch.id}_${kind}.jsonl`,
      purpose: 'batch_output',
      status: 'processed',
    },
    async *content() {
      yield* resultContent(engine, batch.id, kind);
      // Throws if the batch was removed meanwhile, so that a part is not taken for the whole.
      await updateBatch(engine.records, batch.id, asRead);
    },
    async remove() {
      await updateBatch(engine.records, batch.id, ({ order, ...rest }) =>
        asRead({ ...rest, order: order && { ...order, deleted: [...(order.deleted ?? []), kind] } }),
      );
    },
  };
}

export async function findFile(engine: Engine, id: string): Promise<StoredFile> {
  const [, name, kind] = RESULT_FILE.exec(id) ?? [];
  if (!name) return uploadedFile(engine.records, await findUpload(engine.records, id));
  const batch = await engine.records.get(batchTable, name);
  const file = batch && resultFile(engine, batch, kind as Kind);
  if (!file) throw noSuchFile(id);
  return file;
}

export async function findUpload(records: Records, id: string): Promise<Upload> {
  const upload = /^file-\w{1,64}$/.test(id) ? await records.get(uploadTable, id) : null;
  if (!upload?.isWhole) throw noSuchFile(id);
  return upload;
}

const noSuchFile = (id: string) => new ApiError(404, 'not_found', `There is no file '${id.slice(0, 100)}'.`);

export async function allFiles(engine: Engine): Promise<StoredFile[]> {
  const uploads = (await allUploads(engine.records)).filter(({ isWhole }) => isWhole);
  const results = (await allBatches(engine.records)).flatMap((batch) =>
    (['output', 'error'] as const).flatMap((kind) => resultFile(engine, batch, kind) ?? []),
  );
  return [
    ...uploads.sort((a, b) => a.createdAt - b.createdAt).map((each) => uploadedFile(engine.records, each)),
    ...results,
  ];
}
