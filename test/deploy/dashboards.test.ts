import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { Queue } from 'bullmq';
import { expect, onTestFinished, test, vi } from 'vitest';
import type { Config } from '../../src/index.js';
import { updateBatch } from '../../src/records/batch.js';
import type { Script } from '../../src/simulate/server.js';
import { freePort } from '../support/ports.js';
import { redisUrl } from '../support/redis.js';
import { ECHO_JOB, openScene, promptOf, rows, serve, until } from '../support/scene.js';
import { alertRules, DASHBOARDS, hasProgram, openSceneEngine, readDashboards, startPrometheus } from './support.js';

const targets = Object.values(readDashboards(DASHBOARDS))
  .flatMap(({ panels }) => panels)
  .flatMap(({ title, targets }) =>
    targets.map(({ expr, legendFormat }) => ({
      title,
      legendFormat,
      legendLabels: [...legendFormat.matchAll(/{{(\w+)}}/g)].map(([, label = '']) => label),
      query: expr.replaceAll('$fleet', 'millrace').replace(/\$__(rate_interval|range)/g, '5m'),
    })),
  );

/** The size of each pack that came. The first is refused. */
const packs: number[] = [];

/** One 429, one refused row, and agents that give a credit of 20, or look an order up and then ask for a refund. */
const script: Script = (call) => {
  const usage = { inputTokens: 100, outputTokens: 20, cachedTokens: 30, reasoningTokens: 5 };
  if (call.index === 3) return { status: 429, headers: { 'retry-after-ms': '50' } };
  if (promptOf(call) === 'ticket 2') return { status: 400 };
  if (promptOf(call) === 'cold') return { usage: { ...usage, cachedTokens: 0, cacheWriteTokens: 80 } };
  if (call.format === 'pack') {
    const items: { id: string }[] = JSON.parse(promptOf(call)).items;
    if (packs.push(items.length) === 1) return { status: 400 };
    return { content: { items: items.map(({ id }) => ({ id, output: 'ok' })) } };
  }
  if (call.format === 'route') return { content: { complexity: 'simple', approach: 'answer' }, usage };
  if (!call.body.tools) return { content: { label: 'billing' }, usage };
  const hasResult = call.body.messages.at(-1)?.role === 'tool';
  if (promptOf(call).startsWith('credit'))
    return hasResult ? { content: 'Done.' } : { toolCalls: [{ name: 'credit', arguments: { amount: 20 } }] };
  const name = hasResult ? 'refund' : 'lookup';
  return { toolCalls: [{ name, arguments: {} }], usage };
};

const QUEUE = randomUUID();

function deskConfig(origin: string): Config {
  const tool = { type: 'http', description: 'For orders', url: origin, parameters: { type: 'object' } } as const;
  const webhook = { url: `${origin}/broken`, secretEnv: 'HOOK_SECRET' };
  const output = { type: 'object', properties: { label: { enum: ['billing'] } }, required: ['label'] };
  return {
    budget: { dailyUsd: 10 },
    models: {
      cheap: {
        provider: 'main',
        model: 'small',
        rpm: 1200,
        price: { input: 1, cachedInput: 0.1, cacheWrite: 1.25, output: 2 },
      },
      strong: { provider: 'main', model: 'large', rpm: 1200, price: { input: 10, output: 20 } },
    },
    tools: {
      lookup: { ...tool, method: 'GET' },
      refund: { ...tool, method: 'POST', approval: true },
      credit: {
        ...tool,
        method: 'POST',
        parameters: { type: 'object', properties: { amount: { type: 'number' } } },
        limit: { argument: 'amount', perDay: 50 },
      },
    },
    jobs: {
      triage: { prompt: '{{text}}', model: 'auto', output, audit: 0.3, webhook: { ...webhook, maxAttempts: 1 } },
      agent: { ...ECHO_JOB, pipeline: 'react', tools: ['lookup', 'refund'], webhook, thread: { by: '{{id}}' } },
      credits: { ...ECHO_JOB, pipeline: 'react', tools: ['credit'] },
      repeats: ECHO_JOB,
      packed: { ...ECHO_JOB, pack: 5, maxOutputTokens: 20 },
      remote: { ...ECHO_JOB, queue: { name: randomUUID(), urlEnv: 'QUEUE_URL' } },
      thrifty: { ...ECHO_JOB, maxOutputTokens: 20 },
      held: { ...ECHO_JOB, queue: QUEUE },
    },
  };
}

/** Another address for the tests' Redis, which can be cut off. */
async function relayRedis(): Promise<{ url: string; cut(): void }> {
  const url = new URL(redisUrl ?? '');
  const target = { host: url.hostname, port: Number(url.port || 6379) };
  const sockets: Socket[] = [];
  const relay = createServer((socket) => {
    sockets.push(socket);
    pipeline(socket, connect(target), socket, () => {});
  }).listen(0, '127.0.0.1');
  await once(relay, 'listening');
  const cut = (): void => {
    relay.close();
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(cut);
  url.host = `127.0.0.1:${(relay.address() as AddressInfo).port}`;
  return { url: url.href, cut };
}

/** Prometheus extends a rise from the last scrape to the present, so it comes out a little high. */
const about = (value: number) => expect.toSatisfy((seen) => Math.abs(seen / value - 1) < 0.04, `about ${value}`);

test.runIf(hasProgram('prometheus') && redisUrl)(
  'panels and alerts show the work of two workers, and count the fleet once',
  async () => {
    const origin = await serve((request, response) =>
      response.writeHead(request.url === '/broken' ? 500 : 200).end('ok'),
    );
    const scene = await openScene({ backend: 'redis', config: deskConfig(origin), script, latencyMs: 200 });
    scene.env.HOOK_SECRET = `whsec_${Buffer.alloc(32, 'a').toString('base64')}`;
    const relay = await relayRedis();
    scene.env.QUEUE_URL = relay.url;
    const ports = [await freePort(), await freePort()];
    const workers = ports.map((port) => scene.start(`worker --metrics-port ${port}`));
    const [ask, mill, { records }] = await Promise.all([
      startPrometheus(scene, ports),
      scene.open(),
      openSceneEngine(scene),
      ...workers.map((worker) => worker.says('Working on')),
    ]);
    const value = async (query: string): Promise<number | undefined> => (await ask(query))[0]?.value;
    const panel = (title: string): Promise<number | undefined> =>
      value(targets.find((target) => target.title === title)?.query ?? '');
    /** A chart's lines, by their legends. */
    const chart = async (title: string): Promise<Record<string, number>> => {
      const lines: Record<string, number> = {};
      for (const { query, legendFormat } of targets.filter((target) => target.title === title))
        for (const { labels, value } of await ask(query))
          if (value !== 0) lines[legendFormat.replace(/{{(\w+)}}/g, (_, label) => labels[label] ?? '')] = value;
      return lines;
    };
    /** The value of each alert's query that finds something, by the alert and its subject. */
    const alerts = async (): Promise<Record<string, number>> => {
      const found: Record<string, number> = {};
      for (const { alert, expr } of alertRules())
        for (const { labels, value } of await ask(expr)) found[`${alert} ${labels.job_name ?? labels.tool}`] = value;
      return found;
    };
    await until(async () => (await value('sum(millrace_store_up)')) === 2);
    expect(await alerts()).toEqual({});

    const queue = new Queue(QUEUE, { connection: { url: redisUrl } });
    onTestFinished(() => queue.close());
    await queue.add('ticket', { text: 'later' }, { delay: 3_600_000 });
    await queue.pause();
    await queue.addBulk(rows(2).map((data) => ({ name: 'ticket', data })));
    relay.cut();
    await mill.pause({ job: 'held' });
    await mill.submit('held', rows(1), { batch: 'broken' });
    await updateBatch(records, 'broken', (batch) => ({ ...batch, inUse: [] }));
    await mill.submit('held', rows(7), { batch: 'held' });
    await mill.pause({ job: 'agent' });
    await mill.submit('agent', [...rows(3, 'order'), ...rows(1, 'reminder')], { batch: 'orders' });
    const orderedAt = Date.now() - 2_000_000;
    await updateBatch(records, 'orders', (batch) => ({ ...batch, createdAt: orderedAt }));
    await mill.resume({ job: 'agent' });
    await mill.submit('credits', rows(3, 'credit'), { batch: 'credits' });
    const repeats = [{ text: 'cold' }, ...rows(4, 'faq'), ...rows(4, 'faq'), ...rows(2, 'faq')];
    await mill.submit('repeats', repeats, { batch: 'repeats' });
    await mill.submit('packed', rows(20, 'parcel'), { batch: 'parcels' });
    await mill.submit('thrifty', rows(10), { batch: 'thrifty', budgetUsd: 0.0006 });
    await mill.submit('triage', rows(2000, 'ticket'), { batch: 'tickets' });

    // Counters start at 0, so only another number shows that a query finds the work.
    const empty = new Set(targets);
    await vi.waitFor(
      async () => {
        for (const target of empty) {
          const samples = (await ask(target.query)).filter(({ value }) => Number.isFinite(value) && value !== 0);
          if (samples.some(({ labels }) => target.legendLabels.every((label) => labels[label]))) empty.delete(target);
        }
        expect([...empty].map(({ title }) => title)).toEqual([]);
      },
      { timeout: 40_000, interval: 400 },
    );

    await mill.pause('tickets');
    const batches = ['broken', 'held', 'orders', 'credits', 'repeats', 'parcels', 'thrifty', 'tickets'];
    await vi.waitFor(
      async () => {
        const summaries = await Promise.all(batches.map((batch) => mill.status(batch)));
        expect(await value('sum(millrace_queue_tasks{job_name="held"})')).toBe(16);
        expect(await panel('Backlog')).toBe(summaries.reduce((sum, { tasks }) => sum + tasks.pending, 0));
        expect(await panel('Workers')).toBe(2);
        expect(await panel('Approvals waiting')).toBe(4);
        const { succeeded, failed } = (await mill.status('tickets')).tasks;
        expect(await panel('Webhooks given up')).toBe(succeeded + failed);
        const spent = summaries.reduce((sum, { costUsd }) => sum + (costUsd ?? 0), 0);
        expect(await value('sum(millrace_cost_usd_total)')).toBeCloseTo(spent, 9);

        // In millionths of a dollar, a call that reads 30 cached tokens costs 113 and saves 27, and one that writes 80
        // costs 20 more. The queries look back 5 minutes, of which an hour has 12.
        const promptSaving = summaries.reduce((sum, { promptCache }) => sum + promptCache.savedUsd, 0);
        expect(await panel('Saved by prompt caching')).toEqual(about(promptSaving));
        expect((await chart('Saving an hour, by prompt caching')).repeats).toEqual(about(12 * (4 * 27e-6 - 20e-6)));
        expect(await panel('Saved by the answer cache')).toEqual(about(6 * 113e-6));
        expect(await chart('Saving an hour, by the answer cache')).toEqual({ repeats: about(12 * 6 * 113e-6) });
        expect(await chart('Tasks answered from the cache')).toEqual({ repeats: about(6 / 11) });

        const answered = packs.slice(1);
        const packedRows = answered.reduce((sum, size) => sum + size, 0);
        expect(await chart('Rows answered by a pack')).toEqual({ packed: about(packedRows / answered.length) });
        expect(await chart('Packs a minute')).toEqual({
          'packed answered': about(answered.length / 5),
          'packed split': about(1 / 5),
        });

        const waited = about((Date.now() - orderedAt) / 1000);
        expect(await chart('Longest wait in a thread')).toEqual({ 'agent batch': waited });
        expect(await chart('Daily tool limits used')).toEqual({ credit: 0.8 });
        expect(await chart('Calls held by a tool limit')).toEqual({ credit: 1 });
        expect(await chart('Jobs in BullMQ queues')).toEqual({ 'held waiting': 2, 'held delayed': 1 });
        expect(await panel('BullMQ queues out of reach')).toBe(1);
        expect(await panel('Batches set aside')).toBe(1);

        const raised = Object.entries(await alerts()).filter(([name]) => /Queue|SetAside|Thread|ToolLimit/.test(name));
        expect(Object.fromEntries(raised)).toEqual({
          'MillraceQueueUnreachable remote': 0,
          'MillraceQueueStalled held': 2,
          'MillraceBatchSetAside held': 1,
          'MillraceThreadStalled agent': waited,
          'MillraceToolLimitReached credit': 1,
        });
      },
      { timeout: 30_000, interval: 200 },
    );

    // The only 429 and the only failure were the first events of their series.
    expect(await value('sum(increase(millrace_requests_total{outcome="rate_limited"}[5m]))')).toBeGreaterThanOrEqual(1);
    expect(await value('sum(increase(millrace_task_failures_total[5m]))')).toBeGreaterThanOrEqual(1);

    // A rule that finds nothing here must still name real series.
    const selectors = new Set(alertRules().flatMap(({ expr }) => expr.match(/millrace_\w+({.*?})?/g) ?? []));
    for (const selector of selectors) expect(await ask(selector), selector).not.toEqual([]);
  },
);
