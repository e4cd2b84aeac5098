// Bundles compiled code: large libraries into the one module that uses each, and the command into a few files.
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';

/** What these use of a development dependency is a small part of its install, so they carry that part with them. */
const SELF_CONTAINED = [
  'dist/tools/calculate.js',
  'dist/tracing/tracer.js',
  ...['list', 'pdf', 'docx', 'eml', 'html'].map((name) => `dist/producer/input/documents/${name}.js`),
];
/** Nearly every command loads these, and they hold neither native code nor files of their own. */
const INLINED_IN_COMMAND = ['ajv', 'ajv-formats', 'commander', 'yaml', 'zod'];
/** Two levels down, as are the modules that find the package's files by their own address. */
const COMMAND_FOLDER = 'dist/bin';

const dependencies = Object.keys(JSON.parse(readFileSync('package.json', 'utf8')).dependencies);
const common = { bundle: true, format: 'esm', platform: 'node', metafile: true, logLevel: 'warning' };

/** Inlined CommonJS needs `require` for Node's own modules. */
const requireBanner = (name) => ({
  js: `import { createRequire as ${name} } from 'node:module'; const require = ${name}(import.meta.url);`,
});

const keepOwnModules = {
  name: 'keep-own-modules',
  setup: (bundler) =>
    bundler.onResolve({ filter: /^\./ }, ({ kind, importer }) =>
      kind === 'entry-point' || importer.includes('node_modules') ? undefined : { external: true },
    ),
};
const libraries = await build({
  ...common,
  entryPoints: SELF_CONTAINED,
  outdir: 'dist',
  outbase: 'dist',
  allowOverwrite: true,
  minifyWhitespace: true,
  external: dependencies,
  plugins: [keepOwnModules],
  // Under another name than in the command's banner, since the command takes these files in.
  banner: requireBanner('requireHere'),
});

// The character maps that PDFs in Chinese, Japanese and Korean name without holding them, with their licence.
cpSync('node_modules/pdfjs-dist/cmaps', 'dist/producer/input/documents/cmaps', { recursive: true });

// Node spends longer finding and linking some 500 modules than running them. What is imported on demand stays apart.
rmSync(COMMAND_FOLDER, { recursive: true, force: true });
const command = await build({
  ...common,
  entryPoints: { millrace: 'dist/cli/main.js' },
  outdir: COMMAND_FOLDER,
  splitting: true,
  external: dependencies.filter((name) => !INLINED_IN_COMMAND.includes(name)),
  banner: requireBanner('requireAt'),
});

const inputs = [libraries, command].flatMap(({ metafile }) => Object.keys(metafile.inputs));
const packages = new Set(inputs.flatMap((path) => path.match(/.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []));
const notices = [...packages].sort().map((folder) => {
  const { name, license } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));
  const files = readdirSync(folder).filter((file) => /^(licen[sc]e|notice)/i.test(file));
  return [`${name} (${license})`, ...files.map((file) => readFileSync(`${folder}/${file}`, 'utf8'))].join('\n\n');
});
writeFileSync('dist/LICENSES.txt', notices.join('\n\n'));
