// Packs a copy of the checkout, lints the package, installs it in an empty project, and uses it there.
// With the argument `git`, it installs the last commit by its git URL instead.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { useInstalled } from './use-installed.mjs';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const SHIPPED =
  /^(LICENSE|(README|CHANGELOG)\.md|package\.json|millrace\.schema\.json|(docs|examples)\/.+\.(md|yaml|csv|json|mjs|sql|pdf|docx|eml)|dist\/.+\.(c?js|d\.ts|css|html|txt)|dist\/.+\/cmaps\/.+)$/;
const LEFTOVERS = ['dist/stale.js', 'examples/support/results.csv', 'examples/support/.millrace/millrace.db'];

const MOST_MB = 136;
/** Entry points and worker threads do something as they load, and the page is for a browser. */
const NOT_IMPORTED = /^(bin|web)\/|(main|thread)\.js$/;

const run = (cwd, command, ...args) =>
  execFileSync(command, args, { cwd, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] });

function pack(copy) {
  const names = run(ROOT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard').split('\0');
  for (const name of names) if (name && existsSync(join(ROOT, name))) cpSync(join(ROOT, name), join(copy, name));
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
  for (const name of LEFTOVERS) {
    mkdirSync(dirname(join(copy, name)), { recursive: true });
    writeFileSync(join(copy, name), '');
  }

  const [{ filename, files }] = Object.values(JSON.parse(run(copy, 'npm', 'pack', '--json', '--silent')));
  const strays = files.map(({ path }) => path).filter((path) => !SHIPPED.test(path) || LEFTOVERS.includes(path));
  assert.deepEqual(strays, []);
  assert.equal(files.find(({ path }) => path === 'dist/bin/millrace.js').mode, 0o755);
  const tarball = join(copy, filename);
  execFileSync('npm', ['run', '--silent', 'publint', '--', tarball], { cwd: ROOT, stdio: 'inherit' });
  return tarball;
}

/** Many are loaded only on demand, so using the package would not show a library that is neither bundled nor installed. */
async function importEveryModule(dist) {
  const names = readdirSync(dist, { recursive: true }).filter(
    (name) => name.endsWith('.js') && !NOT_IMPORTED.test(name),
  );
  for (const name of names) await import(join(dist, name));
}

const scratch = mkdtempSync(join(tmpdir(), 'millrace-package-'));
try {
  const fromGit = process.argv[2] === 'git';
  const source = fromGit ? `git+${pathToFileURL(ROOT)}` : pack(join(scratch, 'copy'));
  const project = join(scratch, 'project');
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), '{}');
  run(project, 'npm', 'install', source, '--prefer-offline', '--no-audit', '--no-fund');
  const megabytes = Number.parseInt(run(project, 'du', '-sm', 'node_modules'), 10);
  assert.ok(megabytes <= MOST_MB, `The install takes ${megabytes} MB, and may take ${MOST_MB}.`);
  await importEveryModule(join(project, 'node_modules/millrace/dist'));
  await useInstalled(project);
  console.log(
    `The install from ${fromGit ? 'git' : 'a tarball'} works on Node ${process.versions.node}, in ${megabytes} MB.`,
  );
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
