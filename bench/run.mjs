// Usage: npm run bench [-- NAME...]. Every provider is the stand-in, on loopback.
import { cpus } from 'node:os';
import { Rig } from './rig.mjs';

/** These measure the first release too. The others run only when they are named. */
const USUAL = ['rate', 'intake', 'footprint', 'agents', 'idle'];
const BENCHMARKS = [
  ...USUAL,
  'overhead',
  'bullmq',
  'gateway',
  'quota',
  'packing',
  'levers',
  'find',
  'soak',
  'million',
  'redaction',
  'folder',
  'parquet',
  'images',
];
const chosen = process.argv.length > 2 ? process.argv.slice(2) : USUAL;
const unknown = chosen.find((name) => !BENCHMARKS.includes(name));
if (unknown) {
  console.error(`There is no benchmark '${unknown}'. Choose from: ${BENCHMARKS.join(', ')}.`);
  process.exit(2);
}

console.log(`Node ${process.version}, ${cpus().length} cores of ${cpus()[0].model}`);
for (const name of chosen) {
  const rig = await Rig.open();
  try {
    console.log(`\n${name}`);
    const startedAt = performance.now();
    console.table(await (await import(`./${name}.mjs`)).measure(rig));
    console.log(`${Math.round((performance.now() - startedAt) / 1000)} s`);
  } finally {
    await rig.close();
  }
}
