import { TextDecoder } from 'node:util';
import { UsageError } from '../../core/errors.js';
import { fault } from './place.js';
import { bytesOf, type Source } from './source.js';

export interface TextFile {
  name: string;
  /** Enough of the start to tell how the file is laid out. */
  opening: string;
  /** From the start, without a byte-order mark. */
  chunks(): AsyncIterable<string>;
}

const OPENING_LENGTH = 512 * 1024;
const SOME_ENCODINGS = 'windows-1252, utf-16 or shift_jis';

export async function openText(source: Source, encoding = 'utf-8'): Promise<TextFile> {
  const chunks = () => decode(source, encoding);
  let opening = '';
  for await (const chunk of chunks()) {
    opening += chunk;
    if (opening.length >= OPENING_LENGTH) return { name: source.name, opening, chunks };
  }
  if (opening.trim() === '') throw fault(source.name, 'it is empty. Give it at least one row.');
  return { name: source.name, opening, chunks };
}

async function* decode(source: Source, encoding: string): AsyncGenerator<string> {
  try {
    const decoder = new TextDecoder(encoding, { fatal: true });
    for await (const bytes of bytesOf(source)) yield decoder.decode(bytes, { stream: true });
    yield decoder.decode();
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ERR_ENCODING_NOT_SUPPORTED') {
      throw new UsageError(`--encoding '${encoding}' is not known. Use a name such as ${SOME_ENCODINGS}.`);
    }
    if (code !== 'ERR_ENCODING_INVALID_ENCODED_DATA') throw error;
    throw fault(
      source.name,
      `the bytes are not valid ${encoding.toUpperCase()}. Save the file as UTF-8, or name its encoding with ` +
        `--encoding (such as ${SOME_ENCODINGS}). If it is compressed, unpack it; for a workbook, add --format xlsx.`,
    );
  }
}
