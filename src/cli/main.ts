#!/usr/bin/env node
import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { CommanderError } from 'commander';
import { messageOf, UsageError } from '../core/errors.js';
import { EXIT } from './exit.js';
import { buildProgram } from './program.js';
import { printable } from './text/format.js';

// Tasks are made in groups, so V8 may see a whole group alive and put all later ones straight into the old heap.
setFlagsFromString('--no-allocation-site-pretenuring');
// For the same reason the young heap is best at its full size at once.
setFlagsFromString('--semi-space-growth-factor=16');

// V8 lets a heap grow to four times what is in use before it collects. That saves time, and matters once it is large.
const LARGE_HEAP_BYTES = 110e6;
const heapWatch = setInterval(() => {
  if (getHeapStatistics().used_heap_size < LARGE_HEAP_BYTES) return;
  setFlagsFromString('--heap-growing-percent=100');
  clearInterval(heapWatch);
}, 250).unref();

// Whoever reads our output may stop early, as `head` does. That must not end the work.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

try {
  await buildProgram().parseAsync();
} catch (error) {
  // Commander has printed its own message, or the help that was asked for.
  if (error instanceof CommanderError) {
    if (error.exitCode !== 0) fail('usage', error);
  } else if (error instanceof UsageError) fail('usage', error, error.message);
  else {
    const trace = error instanceof Error ? error.stack : error;
    fail('fault', error, `Millrace failed. What was finished is in the store, and the same command resumes.\n${trace}`);
  }
}

function fail(code: 'usage' | 'fault', error: unknown, text?: string): void {
  if (text) process.stderr.write(`${printable(text)}\n`);
  // The flags may be what could not be parsed.
  if (process.argv.includes('--json'))
    process.stdout.write(`${JSON.stringify({ error: { code, message: messageOf(error) } })}\n`);
  process.exitCode = EXIT[code];
}
