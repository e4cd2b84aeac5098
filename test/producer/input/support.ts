import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, sep } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { UsageError } from '../../../src/core/errors.js';
import { openInput } from '../../../src/producer/input/open.js';
import type { InputOptions, InputRow } from '../../../src/producer/input/types.js';

export type Content = string | Uint8Array;

export function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'millrace-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function fileWith(name: string, content: Content): string {
  const path = join(scratchFolder(), name);
  writeFileSync(path, content);
  return path;
}

export async function pagesIn(path: string, options: InputOptions = {}): Promise<InputRow[][]> {
  const input = await openInput(path, options);
  try {
    const pages: InputRow[][] = [];
    for await (const page of input.pages()) pages.push(page);
    return pages;
  } finally {
    await input.close();
  }
}

export async function rowsOf(name: string, content: Content, options?: InputOptions): Promise<InputRow[]> {
  return (await pagesIn(fileWith(name, content), options)).flat();
}

export async function valuesOf(name: string, content: Content, options?: InputOptions) {
  return (await rowsOf(name, content, options)).map((row) => row.value);
}

/** The message of the UsageError that reading gives, without the scratch folder. */
export async function faultOf(name: string, content: Content, options?: InputOptions): Promise<string> {
  const error = await rowsOf(name, content, options).catch((thrown: unknown) => thrown);
  expect(error).toBeInstanceOf(UsageError);
  const { message } = error as UsageError;
  return message.slice(message.indexOf(sep + name) + 1);
}
