import { randomUUID } from 'node:crypto';

export interface BatchLine {
  id: string;
  endpoint: string;
  /** JSON text on one line, as in a `PreparedCall`. */
  body: string;
}

const CHUNK_LENGTH = 1 << 20;

/** The upload as a form of known length, which not every server can do without. The lines are held in memory once. */
export async function uploadForm(name: string, lines: AsyncIterable<BatchLine>): Promise<Blob> {
  const boundary = `millrace-${randomUUID()}`;
  const field = (disposition: string) => `--${boundary}\r\nContent-Disposition: form-data; ${disposition}\r\n`;
  // Providers tell the format by the name's ending.
  const filename = `${name.replace(/\.jsonl$/, '').replace(/[^\w.-]/g, '_')}.jsonl`;
  const chunks: Blob[] = [];
  let text = `${field('name="purpose"')}\r\nbatch\r\n`;
  text += `${field(`name="file"; filename="${filename}"`)}Content-Type: application/octet-stream\r\n\r\n`;
  for await (const { id, endpoint, body } of lines) {
    text += `{"custom_id":${JSON.stringify(id)},"method":"POST","url":${JSON.stringify(endpoint)},"body":${body}}\n`;
    if (text.length < CHUNK_LENGTH) continue;
    chunks.push(new Blob([text]));
    text = '';
  }
  return new Blob([...chunks, `${text}\r\n--${boundary}--\r\n`], { type: `multipart/form-data; boundary=${boundary}` });
}

/** Blank lines are left out. `read` gives undefined at the end. */
export async function* linesOf(read: () => Promise<Uint8Array | undefined>): AsyncIterable<string> {
  const decoder = new TextDecoder();
  let rest = '';
  for (let chunk = await read(); chunk; chunk = await read()) {
    const lines = decoder.decode(chunk, { stream: true }).split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? '';
    yield* lines.filter((line) => line.trim());
  }
  if (rest.trim()) yield rest;
}
