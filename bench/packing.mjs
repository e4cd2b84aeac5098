// Rows a minute under a request quota, packed against unpacked.
import { startSimulator } from '../dist/simulate/server.js';
import { CALL } from './peers/call.mjs';
import { scaled } from './rig.mjs';

const RPM = 600;
/** Each run makes about as many calls, so that the quota binds for as long. */
const CALLS = 100;

export async function measure(rig) {
  const rows = [];
  for (const backend of ['embedded', 'redis']) {
    let unpacked;
    for (const pack of [1, 20]) {
      const provider = await startSimulator({ latencyMs: 300, limits: { [CALL.model]: { rpm: RPM } }, record: true });
      rig.configure(provider.url);
      const count = scaled(CALLS) * pack;
      const flags = ['--out', 'out.jsonl', '--pack', pack, ...rig.freshStore(backend)];
      const startedAt = performance.now();
      await rig.millrace('run', rig.writeRows(count), ...flags).done;
      const perMinute = (count * 60_000) / (performance.now() - startedAt);
      await provider.close();
      rig.mustHaveAnswered(count, `pack ${pack}`);
      unpacked ??= perMinute;
      rows.push({
        backend,
        pack,
        rows: count,
        calls: provider.calls.length,
        refused: provider.calls.filter(({ status }) => status !== 200).length,
        'rows a minute': Math.round(perMinute),
        'times unpacked': Number((perMinute / unpacked).toFixed(1)),
      });
    }
  }
  return rows;
}
