// A reader's terminal: one bash, in a project that has Millrace installed.

import { isUtf8 } from 'node:buffer';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import picomatch from 'picomatch';
import { onTestFinished } from 'vitest';
import { ROOT, type Scene, until } from '../support/scene.js';

const MANIFEST = readFileSync(join(ROOT, 'package.json'), 'utf8');
const isShipped = picomatch(JSON.parse(MANIFEST).files.flatMap((glob: string) => [glob, `${glob}/**`]));
/** Nothing is fetched: `npm install` only checks that the checkout has the packages. */
const PROGRAMS = {
  millrace: `exec node "${ROOT}dist/bin/millrace.js" "$@"`,
  npx: 'exec "$@"',
  npm: `[ "$1" = install ] && shift && cd "${ROOT}node_modules" && ls -d "$@" >/dev/null`,
};

/** Installs only the examples that the package ships. `edit` is applied to their text. */
export function install(scene: Scene, edit: (text: string) => string): void {
  scene.write('node_modules/millrace/package.json', MANIFEST);
  symlinkSync(join(ROOT, 'dist'), scene.path('node_modules/millrace/dist'));
  for (const name of readdirSync(join(ROOT, 'node_modules')).filter((name) => !/^(\.|millrace$)/.test(name))) {
    symlinkSync(join(ROOT, 'node_modules', name), scene.path(`node_modules/${name}`));
  }
  for (const entry of readdirSync(join(ROOT, 'examples'), { recursive: true, withFileTypes: true })) {
    const name = relative(ROOT, join(entry.parentPath, entry.name));
    if (!entry.isFile() || !isShipped(name)) continue;
    const [bytes, copy] = [readFileSync(join(ROOT, name)), scene.path(`node_modules/millrace/${name}`)];
    mkdirSync(dirname(copy), { recursive: true });
    writeFileSync(copy, isUtf8(bytes) ? edit(bytes.toString()) : bytes);
  }
  for (const [name, script] of Object.entries(PROGRAMS)) {
    scene.write(`node_modules/.bin/${name}`, `#!/bin/sh\n${script}\n`);
    chmodSync(scene.path(`node_modules/.bin/${name}`), 0o755);
  }
}

export function openTerminal(scene: Scene) {
  const env = { ...scene.env, PATH: `${scene.path('node_modules/.bin')}:${scene.env.PATH}`, LC_ALL: 'C.UTF-8' };
  const bash = spawn('bash', [], { cwd: scene.directory, env, detached: true });
  const exited = once(bash, 'exit');
  let [screen, prompts] = ['', 0];
  bash.stdout.setEncoding('utf8').on('data', (chunk: string) => {
    screen += chunk;
  });
  bash.stdin.write('set -e -o pipefail; exec 2>&1\n');
  onTestFinished(async () => {
    try {
      // The group holds whatever was left running in the background.
      process.kill(-bash.pid, 'SIGKILL');
    } catch (error) {
      if (error.code !== 'ESRCH') throw error;
    }
    await exited;
  });
  const printed = () => screen.replace(/\0\d+\0|[\r\uFEFF]/g, '');

  return {
    /** All that was printed since the last `type` began. */
    printed,
    /** Waits for the prompt, and fails if a command does. */
    async type(commands: string): Promise<void> {
      const prompt = `\0${++prompts}\0`;
      screen = '';
      scene.write('.typed', commands);
      bash.stdin.write(`source "${scene.path('.typed')}" </dev/null; printf '\\0%s\\0' ${prompts}\n`);
      await until(() => screen.includes(prompt) || bash.exitCode !== null).catch(() => {});
      if (screen.includes(prompt)) return;
      const end = bash.exitCode === null ? 'did not end' : `ended with status ${bash.exitCode}`;
      throw new Error(`These commands ${end}:\n${commands}\n${printed()}`);
    },
  };
}
