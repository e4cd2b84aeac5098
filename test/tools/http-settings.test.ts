import { readFile } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { open, serve } from './support.js';

const TOKEN = 'very/"secret"';
const env = { TOKEN };
const entry = {
  type: 'http',
  description: 'Call',
  headers: { Authorization: { env: 'TOKEN', prefix: 'Bearer ' } },
} as const;

it('sends a header from the environment, and hides it wherever it comes back', async () => {
  const sent: unknown[] = [];
  const { origin } = await serve(({ url, headers }, response) => {
    sent.push(headers.authorization);
    response.writeHead(Number(url?.slice(1))).end(`${TOKEN} ${JSON.stringify(TOKEN)} ${encodeURIComponent(TOKEN)}`);
  });
  const at = async (status: number) => (await open({ ...entry, url: `${origin}/${status}` }, { env }))({});
  expect(await at(200)).toEqual({ ok: true, text: '[hidden] "[hidden]" [hidden]' });
  expect(await at(401)).toEqual({ ok: false, text: 'HTTP 401: [hidden] "[hidden]" [hidden]' });
  expect(sent).toEqual([`Bearer ${TOKEN}`, `Bearer ${TOKEN}`]);
});

it.each(['ab\\u002Bcd/ef\\u003d', 'ab+cd\\/ef=', 'ab%2bcd%2fef%3d', 'ab%2Bcd/ef%3D'])(
  'hides a secret that a service escapes as %s',
  async (quoted) => {
    const { origin } = await serve((_request, response) => response.writeHead(401).end(`"${quoted}" is wrong`));
    const call = await open({ ...entry, url: origin }, { env: { TOKEN: 'ab+cd/ef=' } });
    expect((await call({})).text).toBe('HTTP 401: "[hidden]" is wrong');
  },
);

it('selects from JSON that starts with a byte order mark', async () => {
  const { origin } = await serve((_request, response) => response.end('\ufeff{"status":"sent","card":"4111"}'));
  const call = await open({ ...entry, url: origin, select: ['status'] }, { env });
  expect((await call({})).text).toBe('{"status":"sent"}');
});

it('hides a secret that the end of reading cuts in two', async () => {
  const long = 'ab'.repeat(150);
  const { origin } = await serve((_request, response) => response.end(long.repeat(10)));
  const call = await open({ ...entry, url: origin, maxResultChars: 100 }, { env: { TOKEN: long } });
  expect((await call({})).text).toBe('[hidden]'.repeat(7));
});

it('refuses a variable that is unset or cannot be sent, without quoting it', async () => {
  const tool = { ...entry, url: 'https://shop.example/' };
  await expect(open(tool)).rejects.toThrow('the environment variable TOKEN is not set');
  await expect(open(tool, { env: { TOKEN: 'a\nb' } })).rejects.toThrow('the header Authorization holds a line break');
});

it('sends a form, and a key of any characters', async () => {
  const { origin } = await serve(async (request, response) =>
    response.end([request.headers['content-type'], request.headers['idempotency-key'], await text(request)].join(' ')),
  );
  const call = await open({ type: 'http', description: 'Post', method: 'POST', body: 'form', url: origin });
  expect((await call({ note: 'a&b=c', tags: [1, 2] }, {}, 'refund:é 1%')).text).toBe(
    'application/x-www-form-urlencoded refund:%c3%a9%201%25 note=a%26b%3Dc&tags=1&tags=2',
  );
});

it("runs the manual's recipe for web search", async () => {
  const manual = await readFile(new URL('../../docs/tools.md', import.meta.url), 'utf8');
  const recipe = parse(/### Web search.*?```yaml\n(.*?)```/s.exec(manual)?.[1] ?? '').tools.web_search;
  const hit = { title: 'Tea', url: 'https://tea.example/', description: 'About tea' };
  const { origin, paths } = await serve(({ headers }, response) =>
    response
      .writeHead(headers['x-subscription-token'] === 'key-1' ? 200 : 401)
      .end(JSON.stringify({ mixed: 'x'.repeat(50_000), web: { type: 'search', results: [{ ...hit, age: '1d' }] } })),
  );
  const url = recipe.url.replace(/^https:\/\/[^/]+/, origin);
  const call = await open({ ...recipe, url }, { env: { BRAVE_API_KEY: 'key-1' } });
  expect(await call({ query: 'tea & count=99' })).toEqual({
    ok: true,
    text: JSON.stringify({ web: { results: [hit] } }),
  });
  expect(paths).toEqual(['/res/v1/web/search?count=5&q=tea%20%26%20count%3D99']);
});
