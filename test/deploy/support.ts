import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { parse, stringify } from 'yaml';
import { openEngine } from '../../src/app/open.js';
import { loadSettings } from '../../src/config/load.js';
import type { Engine } from '../../src/engine/engine.js';
import { freePort } from '../support/ports.js';
import { ROOT, type Scene, until } from '../support/scene.js';

export const DASHBOARDS = join(ROOT, 'deploy/grafana/dashboards');
const ALERTS = join(ROOT, 'deploy/prometheus/alerts.yml');

export const readText = (path: string): string => readFileSync(join(ROOT, path), 'utf8');

/** In CI a missing program must fail the test, so there it counts as present. */
export function hasProgram(name: string): boolean {
  if (process.env.CI || spawnSync(name, ['--version']).status === 0) return true;
  console.warn(`There is no ${name} on the PATH. The tests that need it are SKIPPED.`);
  return false;
}

interface Dashboard {
  panels: { title: string; targets: { expr: string; legendFormat: string }[] }[];
}

export const readDashboards = (folder: string): Record<string, Dashboard> =>
  Object.fromEntries(readdirSync(folder).map((name) => [name, JSON.parse(readFileSync(join(folder, name), 'utf8'))]));

export const alertRules = (): { alert: string; expr: string }[] => parse(readFileSync(ALERTS, 'utf8')).groups[0].rules;

export async function openSceneEngine({ env, path }: Scene): Promise<Engine> {
  const engine = await openEngine({ settings: await loadSettings({ file: path('millrace.yaml') }, { env }), env });
  onTestFinished(() => engine.close());
  return engine;
}

export interface Sample {
  labels: Record<string, string>;
  value: number;
}

/** Runs the shipped config, with faster scrapes and these ports in place of DNS. Gives the function that queries it. */
export async function startPrometheus(scene: Scene, ports: number[]): Promise<(query: string) => Promise<Sample[]>> {
  const config = parse(readText('deploy/prometheus/prometheus.yml'));
  config.global.scrape_interval = '500ms';
  config.rule_files = [ALERTS];
  config.scrape_configs[0].dns_sd_configs = undefined;
  config.scrape_configs[0].static_configs = [{ targets: ports.map((port) => `127.0.0.1:${port}`) }];
  scene.write('prometheus.yml', stringify(config));

  const address = `127.0.0.1:${await freePort()}`;
  const flags = ['--config.file=prometheus.yml', '--storage.tsdb.path=tsdb', `--web.listen-address=${address}`];
  const server = spawn('prometheus', flags, { cwd: scene.directory, stdio: 'ignore' });
  const closed = once(server, 'close');
  onTestFinished(async () => {
    server.kill('SIGKILL');
    await closed;
  });
  await until(async () => (await fetch(`http://${address}/-/ready`)).ok);

  return async (query) => {
    const reply = await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query })}`);
    if (!reply.ok) throw new Error(`Prometheus refused ${query}: ${await reply.text()}`);
    const { data } = (await reply.json()) as {
      data: { result: { metric: Sample['labels']; value: [number, string] }[] };
    };
    return data.result.map(({ metric, value }) => ({ labels: metric, value: Number(value[1]) }));
  };
}
