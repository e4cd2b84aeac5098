import { createReadStream, createWriteStream } from 'node:fs';
import { mkdtemp, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline as chain, type Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import { messageOf, type UsageError } from '../../core/errors.js';
import { fault } from './place.js';

/** Bytes that can be read more than once. */
export interface Source {
  /** What messages call it. */
  name: string;
  /** A regular file that holds the bytes. */
  file: string;
  close(): Promise<void>;
}

export const GZIP_EXTENSION = /\.gz$/i;

export async function openSource(path: string): Promise<Source> {
  if (path === '-') return spool('standard input', () => process.stdin);
  const stats = await stat(path).catch((error: unknown) => {
    throw unreadable(path, error);
  });
  if (stats.isDirectory()) throw fault(path, 'this is a folder. Name a file in it.');
  if (!stats.isFile()) return spool(path, () => createReadStream(path));
  return { name: path, file: path, close: async () => {} };
}

/** The content, unpacked where the name ends in .gz. */
export async function* bytesOf(source: Source): AsyncGenerator<Buffer> {
  const file = createReadStream(source.file);
  try {
    // An error of either stream reaches the reader of the last.
    yield* GZIP_EXTENSION.test(source.name) ? chain(file, createGunzip(), () => {}) : file;
  } catch (error) {
    throw unreadable(source.name, error);
  }
}

/** A pipe can be read only once, and the input is read twice: to check it, and to queue it. */
async function spool(name: string, openStream: () => Readable): Promise<Source> {
  let folder: string | undefined;
  const close = async () => {
    if (folder) await rm(folder, { recursive: true, force: true });
  };
  try {
    folder = await mkdtemp(join(tmpdir(), 'millrace-'));
    const file = join(folder, 'input');
    await pipeline(openStream(), createWriteStream(file));
    return { name, file, close };
  } catch (error) {
    await close();
    throw fault(name, `cannot copy it to ${tmpdir()} (${messageOf(error)}). Set TMPDIR, or name a file instead.`);
  }
}

function unreadable(name: string, error: unknown): UsageError {
  const { code } = error as NodeJS.ErrnoException;
  if (code === 'ENOENT' || code === 'ENOTDIR') return fault(name, 'there is no such file. Check the path.');
  if (code?.startsWith('Z_')) {
    return fault(name, `the gzip data is damaged or cut short (${messageOf(error)}). Copy or compress it again.`);
  }
  return fault(name, `cannot read it (${messageOf(error)}). Check the file and its permissions.`);
}
