import { readFile } from 'node:fs/promises';
import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  visit,
  type YAMLError,
} from 'yaml';
import { messageOf, UsageError } from '../core/errors.js';
import { type KeyPath, type Locate, listProblems } from './problems.js';
import { redactKeys } from './secrets.js';

export interface ConfigDocument {
  value: unknown;
  locate: Locate;
}

export async function readDocument(file: string): Promise<ConfigDocument> {
  const text = await readText(file);
  const lineCounter = new LineCounter();
  // Pretty errors would quote the line, which may hold a key.
  const document = parseDocument(text, { lineCounter, prettyErrors: false, merge: true, logLevel: 'error' });
  const lineAt = (offset: number) => lineCounter.linePos(offset).line;

  const faults = [...document.errors, ...document.warnings].map((error) => ({
    line: lineAt(error.pos[0]),
    message: explainSyntax(error, text, lineAt(error.pos[0])),
  }));
  visit(document, {
    Alias(_, alias) {
      if (alias.resolve(document)) return;
      faults.push({ line: lineAt(alias.range?.[0] ?? 0), message: `no anchor &${alias.source} comes before this` });
    },
  });
  if (faults.length > 0) {
    const firstOnEachLine = faults.filter(({ line }, index) => line !== faults[index - 1]?.line);
    throw listProblems(firstOnEachLine.map(({ line, message }) => `${file}:${line}: ${redactKeys(message)}`));
  }

  try {
    return { value: document.toJS() ?? {}, locate: (path) => `${file}:${lineAt(offsetOf(document, path))}` };
  } catch (error) {
    throw new UsageError(`${file}: ${messageOf(error)}`);
  }
}

async function readText(file: string): Promise<string> {
  try {
    return await readFile(file, 'utf8');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') {
      throw new UsageError(`Cannot read the config ${file}: ${messageOf(error)}`);
    }
    throw new UsageError(
      `There is no config at ${file}. Write one with \`millrace init\`, name another with --config, or do without: --prompt TEXT --model ID.`,
    );
  }
}

function explainSyntax(error: YAMLError, text: string, line: number): string {
  if (error.code === 'MULTIPLE_DOCS') return 'a second YAML document starts here; the config must be one.';
  if (error.code === 'DUPLICATE_KEY') {
    const key = /^[^:\n]*/.exec(text.slice(error.pos[0]))?.[0];
    return `the key ${key} is given twice. Remove one.`;
  }
  const hasBareTemplate = /^[^"']*\{[{%]/.test(text.split('\n')[line - 1] ?? '');
  return `invalid YAML: ${error.message}.${hasBareTemplate ? ' Put quotes around a template.' : ''}`;
}

/** Where the key is or, for one that is missing, the nearest key above it. */
function offsetOf(document: Document, path: KeyPath): number {
  let node: unknown = document.contents;
  let offset = 0;
  for (const step of path) {
    if (isAlias(node)) node = node.resolve(document);
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step) : undefined;
    const item = isSeq(node) && typeof step === 'number' ? node.items[step] : undefined;
    const marker = pair?.key ?? item;
    if (!isNode(marker)) break;
    offset = marker.range?.[0] ?? offset;
    node = pair ? pair.value : item;
  }
  return offset;
}
