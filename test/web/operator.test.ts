import { Redis } from 'ioredis';
import { expect, onTestFinished, test } from 'vitest';
import type { Config } from '../../src/index.js';
import { openDesk, ticket } from '../actions/desk.js';
import { hasRedisServer, startRedis } from '../support/redis.js';
import { collect, ECHO_JOB, echo, latch, openScene, promptOf, rows, serve, until } from '../support/scene.js';
import { describePage, openPage, press, shows } from './browser.js';

const PHONE = { width: 360, height: 700 };
const refusal = (message: string) => ({ status: 400, body: { error: { message } } });

describePage('an operator', () => {
  test('finds one ticket among 2,000, pages both ways, and sees a frozen server', async () => {
    const { page, main, origin, submit, follow, server } = await openPage(await openScene(), { flags: '--no-worker' });
    await submit('b', 'echo', rows(2000).with(1233, { id: 'k1234', text: 'a kettle & 50% off?' }), { key: 'id' });
    const keys = () => page.locator('tbody th').allInnerTexts();
    for (const [text, key] of [
      ['k1777', 'k1777'],
      [' kettle & 50% off? ', 'k1234'],
      ['b.15', 'k15'],
    ] as const) {
      await page.getByRole('searchbox').fill(text);
      await page.keyboard.press('Enter');
      await until(async () => [...new Set(await keys())].join() === key);
    }
    await page.getByRole('searchbox').fill('teapot');
    await page.keyboard.press('Enter');
    await shows(main, 'No task was found');

    await page.goto(`${origin}/#/batches/b?after=100`);
    for (const [link, first] of [
      ['Previous', 51],
      ['Previous', 1],
      ['Next', 51],
      ['Next', 101],
    ] as const) {
      await follow(`${link} rows`);
      await until(async () => (await keys())[0] === `k${first}`);
      expect(await keys()).toHaveLength(50);
      expect(await page.getByRole('link', { name: 'Previous rows' }).count()).toBe(first === 1 ? 0 : 1);
    }

    // On the page's own clock, so that the load of the machine plays no part.
    await page.clock.install();
    await page.reload();
    await page.locator('tbody').waitFor();
    await page.mouse.wheel(0, 5000);
    await page.clock.pauseAt(Date.now() + 60_000);
    await shows(page.getByRole('banner'), 'Connected');
    void server.signal('SIGSTOP');
    await page.evaluate("document.dispatchEvent(new Event('visibilitychange'))");
    await page.clock.runFor(2000);
    const banner = page.getByRole('alert').filter({ hasText: 'The server is not answering' });
    const box = await banner.boundingBox();
    expect(box?.y).toBeGreaterThan(0);
    expect(box?.y).toBeLessThan(page.viewportSize()?.height ?? 0);
    void server.signal('SIGCONT');
    await page.clock.resume();
    await shows(page.getByRole('banner'), 'Connected');
  });

  test('decides with the ticket in view, and a second click or key decides nothing', async () => {
    const desk = await openDesk('embedded', {
      sideEffects: true,
      limit: { argument: 'amount', perDay: 50 },
    });
    const { page, main, card, submit, follow } = await openPage(desk);
    const orders = ['A-1', 'B-2', 'C-3', 'D-4'];
    await submit(
      'b',
      'desk',
      orders.map((order) => ({ ...ticket(order, 99), said: `${order} came broken` })),
      { key: 'order' },
    );
    await follow('4 calls to decide');
    await page.getByLabel('Deciding as').fill('night shift');
    await shows(card('refund for b.2').getByRole('heading').first(), 'refund for B-2');
    await shows(card('refund for b.2'), 'B-2 came broken');
    await shows(card('refund for b.2'), 'It waits since');
    const nth = (index: number) => main.getByRole('article').nth(index);
    const places = async () => Promise.all([0, 1, 2, 3].map(async (index) => (await nth(index).boundingBox())?.height));

    const before = await places();
    const { x = 0, y = 0 } = (await nth(0).getByRole('button', { name: 'Approve' }).boundingBox()) ?? {};
    await page.mouse.click(x + 9, y + 9);
    await shows(nth(0), 'Approved by night shift');
    await shows(page.getByRole('banner'), 'Approvals 3');
    await page.mouse.click(x + 9, y + 9);
    expect(await places()).toEqual(before);

    const [last] = (await desk.waiting()).slice(-1);
    await desk.cli(`reject ${last?.id} --by day-shift`);
    await shows(nth(3), 'Rejected by day-shift');

    await nth(1).getByLabel('Reason').fill('Not ours');
    await nth(1).getByRole('link').click();
    await shows(main, 'Steps');
    await page.goBack();
    await nth(0).getByLabel('Reason').focus();
    expect(await nth(0).getByLabel('Reason').inputValue()).toBe('Not ours');
    await page.keyboard.press('Enter');
    await nth(0).locator('p:focus', { hasText: 'Rejected by night shift' }).waitFor();
    await page.keyboard.press('Enter');
    expect(await desk.waiting()).toHaveLength(1);
    expect(desk.shop.refunds).toHaveLength(1);
    for (const key of ['Tab', 'Tab', 'Enter']) await page.keyboard.press(key);
    await shows(nth(1), 'Approved by night shift');
    await until(() => desk.shop.refunds.length === 2);
  });

  test.skipIf(!hasRedisServer())(
    'is told truly what became of a decision or a cancel while the store was away',
    async () => {
      const redis = await startRedis();
      onTestFinished(() => redis.stop());
      const admin = new Redis(redis.url).on('error', () => {});
      onTestFinished(() => admin.disconnect());
      const desk = await openDesk('embedded', {
        sideEffects: true,
        approval: { when: { argument: 'amount', above: 0 } },
      });
      const { page, card, submit, follow } = await openPage(desk, { flags: `--redis ${redis.url}` });
      const pid = Number(/process_id:(\d+)/.exec(await admin.info('server'))?.[1]);
      await submit('b', 'desk', [ticket('A', 99)]);
      await shows(card('b'), 'approval of refund');
      page.on('dialog', (dialog) => dialog.accept());
      for (const [tab, name, button] of [
        ['Overview', 'b', 'Cancel'],
        ['Approvals', 'refund for b.1', 'Approve'],
      ] as const) {
        await follow(tab);
        await card(name).waitFor();
        process.kill(pid, 'SIGSTOP');
        try {
          await press(card(name), button);
          await shows(page.getByRole('status'), 'The store is away, so nothing was done.');
        } finally {
          process.kill(pid, 'SIGCONT');
        }
        await press(page.getByRole('status'), 'Dismiss');
        await shows(page.getByRole('banner'), 'Connected');
      }
      expect(desk.shop.refunds).toEqual([]);

      await admin.config('SET', 'min-replicas-to-write', '1');
      await press(card('refund for b.1'), 'Approve');
      await shows(page.getByRole('status'), 'may still be carried out');
      await admin.config('SET', 'min-replicas-to-write', '0');
      await shows(card('refund for b.1, closed'), 'Approved by the web page');
      await until(() => desk.shop.refunds.length === 1);
    },
  );

  test('can still pause a batch whose tool is paused', async () => {
    const desk = await openDesk('embedded', {});
    const [held, { script }] = [latch(), desk.simulator];
    onTestFinished(held.open);
    desk.simulator.script = async (call) => {
      if (promptOf(call).includes('slow')) await held.opened;
      return script?.(call);
    };
    const { card, submit, post } = await openPage(desk);
    await post('/tools/refund/pause');
    await submit('b', 'desk', [ticket('A', 1), ticket('slow', 1)]);
    await shows(card('b'), 'since that tool is paused');
    expect(await card('b').locator('.badge').innerText()).toBe('Running');
    await press(card('b'), 'Pause');
    await shows(card('b').locator('.badge'), 'Paused');
    await submit('c', 'desk', [ticket('B', 1)]);
    await shows(card('c').locator('.badge'), 'Tool paused');
  });

  test('reads true badges, raises a budget, and retries a rare cause in a cancelled batch', async () => {
    const scene = await openScene({
      script: (call) => {
        if (promptOf(call) === 'rare') return refusal('The rare message.');
        return promptOf(call).startsWith('bad') ? { content: null, refusal: 'No.' } : echo(call);
      },
    });
    const { page, main, card, submit, post, follow, origin } = await openPage(scene);
    const badge = (batch: string) => card(batch).locator('.badge');
    await submit('good', 'echo', rows(2));
    await submit('bad', 'echo', [...rows(210, 'bad'), { id: 'r', text: 'rare' }]);
    await submit('poor', 'echo', rows(3, 'poor'), { budgetUsd: 0 });
    await shows(card('good'), '2 of 2');
    await page.request.delete(`${origin}/v1/tasks/good.1`);
    await shows(card('good'), '1 cancelled or erased');
    expect(await badge('good').innerText()).toBe('Finished');
    await shows(badge('bad'), 'Failed');
    expect(await badge('bad').getAttribute('class')).toBe('badge bad');

    await follow('poor stopped at its budget');
    await page.getByLabel('New budget').fill('2.50');
    await page.keyboard.press('Enter');
    await shows(card('poor'), '3 of 3');
    await shows(card('poor'), 'budget $2.50');

    await follow('Failures');
    const rare = main.getByRole('article').filter({ hasText: 'The rare message.' });
    await rare.getByRole('link', { name: 'Show 1 row' }).click();
    await shows(page.locator('tbody'), 'Row 211');
    expect(await page.locator('tbody tr').count()).toBe(1);

    await post('/batches/bad/pause');
    await post('/batches/bad/retry', { code: 'refused' });
    await post('/batches/bad/cancel');
    await post('/batches/bad/resume');
    await shows(badge('bad'), 'Cancelled');
    scene.simulator.script = echo;
    await follow('Failures');
    await press(rare, 'Retry 1 task');
    await shows(page.getByRole('status'), 'Retrying 1 task in bad.');
    await follow('Overview');
    await shows(badge('bad'), 'Finished');
    await shows(card('bad'), '210 cancelled');
  });

  test('is warned before a retry repeats an action, and may go ahead', async () => {
    const sent: unknown[] = [];
    const url = await serve((request, response) => {
      sent.push(request.url);
      response.writeHead(request.url === '/reply' ? 200 : 422).end();
    });
    const parameters = { type: 'object', properties: { text: { type: 'string' } } };
    const tool = (name: string) => ({
      type: 'http',
      description: name,
      method: 'POST',
      url: `${url}/${name}`,
      parameters,
    });
    const call = (name: string) => ({ name, tool: name, arguments: { text: '{{stages.draft}}' } });
    const configOf = (prompt: string) =>
      ({
        tools: { reply: tool('reply'), close: tool('close') },
        jobs: { desk: { model: 'cheap', stages: [{ name: 'draft', prompt }, call('reply'), call('close')] } },
      }) as Config;
    const scene = await openScene({ config: configOf('Answer {{text}}') });
    const mill = await scene.open();
    await collect(mill.map('desk', rows(1), { batch: 'b' }));
    await mill.close();
    expect(sent.splice(0)).toContain('/reply');
    scene.configure(configOf('Kindly answer {{text}}'));
    const { main, follow } = await openPage(scene);
    await follow('Failures');
    await press(main, 'Retry 1 task');
    await shows(main.getByRole('alert'), "could call 'reply' a second time");
    expect(sent).toEqual([]);
    await press(main, 'even if it repeats');
    await until(() => sent[0] === '/reply');
  });

  test('counts and resends over 1,000 webhooks, on a phone', async () => {
    const receiver = { status: 500, delivered: 0 };
    const url = await serve((_, response) => {
      if (receiver.status === 200) receiver.delivered++;
      response.writeHead(receiver.status).end();
    });
    const webhook = { url, secretEnv: 'SECRET', maxAttempts: 1 };
    const scene = await openScene({ config: { jobs: { echo: { ...ECHO_JOB, webhook } } } });
    const { page, main, origin, submit, follow } = await openPage(scene, {
      env: { SECRET: `whsec_${'a'.repeat(32)}` },
    });
    await page.setViewportSize(PHONE);
    await submit('b', 'echo', rows(1005));
    await follow('1,005 webhooks gave up');
    expect(await (await page.request.get(`${origin}/v1/webhooks`)).json()).toHaveLength(1005);
    const tabs = await page.getByRole('navigation', { name: 'Sections' }).getByRole('link').all();
    expect(new Set(await Promise.all(tabs.map(async (tab) => (await tab.boundingBox())?.y))).size).toBe(1);
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(PHONE.width);
    const last = await tabs.at(-1)?.boundingBox();
    expect(last && last.x + last.width).toBeLessThan(PHONE.width);
    receiver.status = 200;
    await press(main, 'Resend all 1,005');
    await shows(page.getByRole('status'), 'Queued 1,005 webhooks again.');
    await until(() => receiver.delivered === 1005);
  });
});
