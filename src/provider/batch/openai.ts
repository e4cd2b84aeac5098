// OpenAI's batches, which Azure, Groq and Gemini have too: a file of requests in, and files of results out.
import type { Json, JsonObject } from '../../core/json.js';
import { membersOf } from '../../schema/index.js';
import { isJsonObject } from '../../util/json.js';
import { quotable } from '../failure/kinds.js';
import type { BatchApi, NewBatch, RemoteBatch, Search, Trace } from './api.js';
import { unlessNotFound } from './error.js';
import { excessIn } from './excess.js';
import { type BatchFiles, inputFile } from './files.js';
import { type BatchLink, inPath } from './link.js';

const FINAL_STATES = ['completed', 'expired', 'cancelled', 'failed'] as const;
const TAG = 'millrace';
const PAGE_SIZE = 100;
/** How far the provider's clock may be behind ours. */
const CLOCK_DOUBT_MS = 3_600_000;

export class OpenAiBatches implements BatchApi {
  constructor(
    private readonly link: BatchLink,
    private readonly files: BatchFiles,
  ) {}

  async submit(batch: NewBatch, keep: (trace: Trace) => Promise<void>): Promise<RemoteBatch> {
    const { link } = this;
    const { dialect, batchFiles } = link.callee.provider;
    const content = await link.blobOf(inputFile(batch.endpoint, batch.lines), 'application/jsonl');
    // Providers tell the format by the name's ending.
    const fileId = await this.files.upload(`millrace-${batch.tag}.jsonl`, content);
    await keep({ fileId });
    const body = {
      input_file_id: fileId,
      endpoint: dialect.batchEndpoint ?? batch.endpoint,
      completion_window: '24h',
      // Google refuses fields that it does not know, and its guide names no others.
      ...(batchFiles !== 'google' && { metadata: { [TAG]: batch.tag } }),
    };
    return this.#read((await link.send({ method: 'POST', path: '/batches', body, isOfOne: true })).body);
  }

  /** By its tag or, at a provider that keeps none, by its file. */
  async find({ tag, since, fileId }: Search): Promise<RemoteBatch | string[]> {
    for await (const batches of this.#list()) {
      const found = batches.find(
        (batch) => membersOf(batch.metadata)[TAG] === tag || (fileId && batch.input_file_id === fileId),
      );
      if (found) return this.#read(found);
      if (reachesBack(batches, since - CLOCK_DOUBT_MS)) break;
    }
    return [];
  }

  async get(id: string): Promise<RemoteBatch> {
    return this.#read((await this.link.send({ path: `/batches/${inPath(id)}`, isOfOne: true })).body);
  }

  async cancel(id: string): Promise<void> {
    await this.link.send({ method: 'POST', path: `/batches/${inPath(id)}/cancel`, isOfOne: true });
  }

  async *results({ files }: RemoteBatch): AsyncIterable<{ id: string; line: Json }> {
    for (const file of files) {
      for await (const line of this.files.read(file))
        if (typeof line.custom_id === 'string') yield { id: line.custom_id, line };
    }
  }

  async remove(batch: RemoteBatch | null, { fileId }: Trace): Promise<void> {
    const ids = new Set([...(fileId ? [fileId] : []), ...(batch?.files ?? [])]);
    // One that cannot be deleted must not keep the others there.
    const ends = await Promise.allSettled([...ids].map((id) => this.files.delete(id)));
    for (const end of ends) if (end.status === 'rejected') unlessNotFound(end.reason);
  }

  async isBusy(): Promise<boolean> {
    for await (const batches of this.#list()) return batches.some((batch) => this.#read(batch).state === 'running');
    return false;
  }

  close(): Promise<void> {
    return this.link.close();
  }

  #list(): AsyncIterable<JsonObject[]> {
    return this.link.pages('/batches', PAGE_SIZE, (page, after): Record<string, string> | undefined => {
      // Groq pages by a cursor of its own.
      const cursor = membersOf(page.paging).next_cursor;
      if (cursor) return { cursor: String(cursor) };
      return page.has_more ? { after } : undefined;
    });
  }

  #read(batch: JsonObject): RemoteBatch {
    const { callee } = this.link;
    if (typeof batch.id !== 'string' || typeof batch.status !== 'string') {
      throw this.link.garbled('a provider batch without an id or a status');
    }
    // Azure's guide has both spellings.
    const status = batch.status.replace('canceled', 'cancelled');
    const errors = [membersOf(batch.errors).data]
      .flat()
      .filter(isJsonObject)
      .map(({ code, message, line }) => ({
        code: String(code ?? ''),
        message: quotable(String(message ?? ''), callee),
        ...(typeof line === 'number' && { line }),
      }));
    return {
      id: batch.id,
      state: FINAL_STATES.find((state) => state === status) ?? 'running',
      files: [batch.output_file_id, batch.error_file_id].flatMap((id) => (typeof id === 'string' && id ? [id] : [])),
      errors,
      excess: status === 'failed' ? errors.map((error) => excessIn(error, callee)).find(Boolean) : undefined,
    };
  }
}

/** The page runs from new to old, and ends before this time. */
function reachesBack(batches: JsonObject[], time: number): boolean {
  const [first, last] = [batches[0]?.created_at, batches.at(-1)?.created_at];
  return typeof first === 'number' && typeof last === 'number' && first > last && last * 1000 < time;
}
