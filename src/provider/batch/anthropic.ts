// Anthropic's Message Batches. They have no files and no metadata, so the tag goes into the id of every request, and
// only the results can prove whose a batch is.
import type { Json, JsonObject } from '../../core/json.js';
import { membersOf } from '../../schema/index.js';
import type { BatchApi, NewBatch, RemoteBatch, Search, Trace } from './api.js';
import { unlessNotFound } from './error.js';
import { type BatchLink, inPath } from './link.js';

const PATH = '/messages/batches';
const PAGE_SIZE = 100;
const EARLIER_KEPT = 20;
/** How far the clocks of the provider's servers may differ. */
const CLOCK_DOUBT_MS = 60_000;

const pathOf = (id: string): string => `${PATH}/${inPath(id)}`;
const prefixOf = (tag: string): string => `${tag}_`;
const createdAt = (batch: JsonObject | undefined): number => Date.parse(String(batch?.created_at));
const sizeOf = (batch: JsonObject): number =>
  Object.values(membersOf(batch.request_counts)).reduce((sum: number, count) => sum + Number(count), 0);

export class AnthropicBatches implements BatchApi {
  constructor(private readonly link: BatchLink) {}

  async submit({ tag, lines }: NewBatch, keep: (trace: Trace) => Promise<void>): Promise<RemoteBatch> {
    let lineCount = 0;
    async function* parts(): AsyncIterable<string> {
      yield '{"requests":[';
      for await (const { id, body } of lines)
        yield `${lineCount++ > 0 ? ',' : ''}{"custom_id":"${prefixOf(tag)}${id}","params":${body}}`;
      yield ']}';
    }
    const body = await this.link.blobOf(parts(), 'application/json');
    const newest = await this.#newest(EARLIER_KEPT);
    await keep({ lineCount, earlier: { ids: newest.map(({ id }) => String(id)), at: createdAt(newest[0]) || 0 } });
    return this.#read((await this.link.send({ method: 'POST', path: PATH, body })).body);
  }

  /** It can be any batch of the right size that was not there before. */
  async find({ tag, lineCount, earlier, among }: Search): Promise<RemoteBatch | string[]> {
    const running: string[] = [];
    for await (const page of this.#list(PAGE_SIZE)) {
      for (const listed of page) {
        if (createdAt(listed) < (earlier?.at ?? 0) - CLOCK_DOUBT_MS) return running;
        const batch = this.#read(listed);
        if (sizeOf(listed) !== lineCount || earlier?.ids.includes(batch.id) || among?.includes(batch.id) === false)
          continue;
        if (batch.state === 'running') running.push(batch.id);
        else if (!listed.archived_at && (await this.#bears(batch.id, tag).catch(unlessNotFound))) return batch;
      }
    }
    return running;
  }

  async get(id: string): Promise<RemoteBatch> {
    return this.#read((await this.link.send({ path: pathOf(id), isOfOne: true })).body);
  }

  async cancel(id: string): Promise<void> {
    await this.link.send({ method: 'POST', path: `${pathOf(id)}/cancel`, isOfOne: true });
  }

  async *results({ id }: RemoteBatch, tag: string): AsyncIterable<{ id: string; line: Json }> {
    const prefix = prefixOf(tag);
    for await (const line of this.#lines(id)) {
      const lineId = String(line.custom_id);
      if (lineId.startsWith(prefix)) yield { id: lineId.slice(prefix.length), line };
    }
  }

  async remove(batch: RemoteBatch | null): Promise<void> {
    if (batch) await this.link.send({ method: 'DELETE', path: pathOf(batch.id), isOfOne: true }).catch(unlessNotFound);
  }

  async isBusy(): Promise<boolean> {
    return (await this.#newest(PAGE_SIZE)).some((batch) => this.#read(batch).state === 'running');
  }

  close(): Promise<void> {
    return this.link.close();
  }

  /** Reads no more than one line of what may be someone else's results. */
  async #bears(id: string, tag: string): Promise<boolean> {
    for await (const line of this.#lines(id)) return String(line.custom_id).startsWith(prefixOf(tag));
    return false;
  }

  /** Not from `results_url`, which names Anthropic's host even behind a gateway. */
  #lines(id: string): AsyncIterable<JsonObject> {
    return this.link.lines({ path: `${pathOf(id)}/results` });
  }

  async #newest(count: number): Promise<JsonObject[]> {
    for await (const page of this.#list(count)) return page;
    return [];
  }

  #list(limit: number): AsyncIterable<JsonObject[]> {
    return this.link.pages(PATH, limit, (page, after_id) => (page.has_more ? { after_id } : undefined));
  }

  /** Whether it expired or was cancelled is said by each line. */
  #read({ id, processing_status: status }: JsonObject): RemoteBatch {
    if (typeof id !== 'string' || typeof status !== 'string')
      throw this.link.garbled('a provider batch without an id or a status');
    return { id, state: status === 'ended' ? 'completed' : 'running', files: [], errors: [] };
  }
}
