import { expect, test } from 'vitest';
import { echo, openScene, promptOf, rows, until } from '../support/scene.js';
import { describePage, HOSTILE, openPage, press, shows } from './browser.js';

describePage('the page', () => {
  test('pauses, resumes and cancels a batch, and says when the server is gone', async () => {
    const scene = await openScene();
    const { main, card, submit, server, page } = await openPage(scene, { flags: '--no-worker' });
    await shows(main, 'No batches yet');
    await submit('b', 'echo', rows(3));
    await shows(card('b'), 'No worker');

    await card('b').getByRole('button', { name: 'Pause' }).focus();
    await page.keyboard.press('Enter');
    await shows(card('b'), 'Paused');
    await card('b').locator('[aria-disabled=false]:focus').waitFor();
    await page.keyboard.press('Enter');
    await shows(card('b'), 'No worker');

    page.once('dialog', (dialog) => dialog.dismiss());
    await press(card('b'), 'Cancel');
    await shows(card('b'), 'No worker');
    page.once('dialog', (dialog) => dialog.accept());
    await press(card('b'), 'Cancel');
    await shows(card('b'), '3 cancelled');

    await server.signal('SIGKILL');
    await shows(page.getByRole('banner'), 'Disconnected');
    await shows(page.getByRole('alert'), 'These figures are from');
    await shows(card('b'), '3 cancelled');
  });

  test("shows a request to OpenAI's API by its words, and offers no retry", async () => {
    const refused = { status: 400, body: { error: { message: 'No.' } } };
    const scene = await openScene({ script: (call) => (promptOf(call) === 'bad' ? refused : echo(call)) });
    const { page, main, origin, follow } = await openPage(scene);
    const send = (content: string) =>
      page.request.post(`${origin}/openai/v1/chat/completions`, {
        data: { model: 'cheap', messages: [{ role: 'user', content }] },
      });
    const id = (await send(HOSTILE)).headers()['x-request-id'];
    await send('bad');
    await follow('openai-');
    for (const name of [HOSTILE, `re: ${HOSTILE}`]) await main.getByRole('cell', { name, exact: true }).waitFor();
    await follow('Row 1');
    await shows(main, 'the request names the model');
    expect(page.url()).toContain(id);
    await follow('Failures');
    await shows(main, 'must send them again');
    expect(await main.getByRole('button').count()).toBe(0);
  });

  test('pages through rows, keeps markup as text, and retries one cause', async () => {
    const scene = await openScene({
      script: (call) => {
        if (promptOf(call) === 'row 1') return { status: 400, body: { error: { message: HOSTILE } } };
        return promptOf(call) === 'row 2' ? { content: null, refusal: 'No.' } : echo(call);
      },
    });
    const { page, main, card, submit, follow, requests, origin } = await openPage(scene);
    await submit('b', 'echo', [...rows(51), { id: 'k52', text: HOSTILE }]);
    await shows(card('b'), '52 of 52');
    await shows(card('b'), '2 failed');

    await card('b').getByRole('link', { name: 'b', exact: true }).click();
    await shows(main, 're: row 50');
    expect(await page.locator('tbody tr').count()).toBe(50);
    await follow('Next rows');
    await shows(main, HOSTILE);
    expect(await page.locator('tbody th').allInnerTexts()).toEqual(['Row 51', 'Row 52']);
    await follow('Row 52');
    expect(page.url()).toBe(`${origin}/#/tasks/b.52`);
    await page.reload();
    await shows(page.getByRole('region', { name: 'Outcome' }), `re: ${HOSTILE}`);
    await shows(page.getByRole('region', { name: 'Steps' }), '100 in, 10 out · $0.000120');
    expect(await page.locator('#planted, main img, main script').count()).toBe(0);
    await page.setViewportSize({ width: 360, height: 700 });
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);

    await follow('Failures');
    const cause = page.getByRole('article').filter({ hasText: HOSTILE });
    await cause.waitFor();
    scene.simulator.script = echo;
    await press(cause, 'Retry 1 task');
    await follow('Overview');
    await until(() => scene.prompts().filter((prompt) => prompt === 'row 1').length === 2);
    await shows(card('b'), '1 failed');
    expect(scene.prompts().filter((prompt) => prompt === 'row 2')).toHaveLength(1);
    expect(requests.filter((url) => url.includes('planted'))).toEqual([]);

    await page.goto(`${origin}/#/tasks/b.99`);
    await shows(page.getByRole('alert'), 'b.99');
  });

  test('shows what the Batch API and the cache answered', async () => {
    const scene = await openScene();
    scene.configure({
      providers: { main: { baseUrl: scene.simulator.url, apiKeyEnv: 'SCENE_KEY', batchPollSeconds: 0.05 } },
    });
    scene.write('in.jsonl', rows(2));
    const [{ page, main, origin, submit }] = await Promise.all([
      openPage(scene),
      scene.cli('run in.jsonl --out out.jsonl --batch first --batch-api'),
    ]);
    await submit('second', 'echo', rows(2));
    await page.goto(`${origin}/#/batches/first`);
    await shows(main, 'saved $0.000120 against real-time calls');
    await page.goto(`${origin}/#/batches/second`);
    await shows(page.locator('.stat', { hasText: 'From the cache' }), '2 rows');
  });

  test('asks for the token, keeps it out of URLs, and marks a dry run', async () => {
    const token = 'operator-token-0123456789';
    const scene = await openScene();
    const { page, main, requests } = await openPage(scene, { flags: '--simulate', env: { MILLRACE_TOKEN: token } });
    await page.getByLabel('Token').fill('another');
    await page.keyboard.press('Enter');
    await shows(page.getByRole('alert'), 'That token was not accepted.');
    await page.getByLabel('Token').fill(token);
    await page.keyboard.press('Enter');
    await shows(main, 'No batches yet');
    await page.reload();
    await shows(page.getByRole('banner'), 'Simulated');
    await shows(main, 'submit tickets.csv --simulate');
    expect(await page.evaluate('[Object.values(sessionStorage), localStorage.length]')).toEqual([[token], 0]);
    expect(requests.filter((url) => url.includes(token))).toEqual([]);

    await press(page.getByRole('banner'), 'Sign out');
    await shows(main, 'This server needs a token');
    expect(await page.evaluate('sessionStorage.length')).toBe(0);
  });
});
