import { TextDecoder } from 'node:util';
import { SaxesParser } from 'saxes';
import yauzl from 'yauzl';
import { messageOf, UsageError } from '../../../core/errors.js';
import { MAX_ROW_BYTES, MAX_ROW_DEPTH } from '../limits.js';
import { fault } from '../place.js';
import type { Source } from '../source.js';

export type Attributes = Record<string, string | undefined>;

/** Tags come without their namespace prefix, which differs from writer to writer. */
export interface XmlListener {
  open?(tag: string, attributes: Attributes): void;
  text?(text: string): void;
  close?(tag: string): void;
}

/** Feeds one XML part of a workbook to `listener`, pausing after each chunk so that the caller can take its results. */
export async function* streamPart(source: Source, path: string, listener: XmlListener): AsyncGenerator<void> {
  const parser = new SaxesParser();
  let depth = 0;
  let bytesSinceTag = 0;
  parser.on('opentag', ({ name, attributes }) => {
    if (++depth > MAX_ROW_DEPTH) throw new Error(`${path} is nested too deeply`);
    bytesSinceTag = 0;
    listener.open?.(withoutPrefix(name), attributes);
  });
  parser.on('closetag', ({ name }) => {
    depth--;
    listener.close?.(withoutPrefix(name));
  });
  parser.on('text', (text) => listener.text?.(text));
  parser.on('cdata', (text) => listener.text?.(text));

  const decoder = new TextDecoder('utf-8', { fatal: true });
  try {
    for await (const bytes of bytesOfPart(source.file, path)) {
      bytesSinceTag += bytes.length;
      parser.write(decoder.decode(bytes, { stream: true }));
      if (bytesSinceTag > 2 * MAX_ROW_BYTES) throw new Error(`${path} holds a text far above the limit for a row`);
      yield;
    }
    parser.close();
  } catch (error) {
    if (error instanceof UsageError) throw error;
    throw fault(
      source.name,
      `this is no readable .xlsx workbook (${messageOf(error)}). Save it again as .xlsx with no password, or as CSV.`,
    );
  }
}

export async function readPart(source: Source, path: string, listener: XmlListener): Promise<void> {
  for await (const _ of streamPart(source, path, listener));
}

export function withoutPrefix(name: string): string {
  return name.slice(name.indexOf(':') + 1);
}

async function* bytesOfPart(file: string, path: string): AsyncGenerator<Buffer> {
  const zip = await yauzl.openPromise(file, { autoClose: false });
  try {
    for await (const entry of zip.eachEntry()) {
      if (entry.fileName.toLowerCase() !== path.toLowerCase()) continue;
      return yield* await zip.openReadStreamPromise(entry);
    }
    throw new Error(`it has no ${path}`);
  } finally {
    zip.close();
  }
}
