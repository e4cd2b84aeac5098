import { expect, it } from 'vitest';
import { isAllowedAddress, isAllowedHost } from '../../src/tools/fetch/guard.js';
import { pageText } from '../../src/tools/fetch/page-text.js';
import { open, serve } from './support.js';

const openFetch = (...hosts: string[]) => open({ type: 'fetch', hosts, privateAddresses: ['127.0.0.1'] });
const failure = (reason: string) => ({ ok: false, text: expect.stringContaining(reason) });

it.each(
  `127.0.0.1 0.0.0.0 10.0.0.1 172.16.0.1 192.168.1.1 169.254.0.1 100.64.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1
  fd00::1 ::ffff:10.0.0.1 ::a00:1 64:ff9b::a00:1 2002:a00:1:: nonsense`.split(/\s+/),
)('%s is not public', (address) => {
  expect(isAllowedAddress(address, [])).toBe(false);
});

it('allows public and listed addresses', () => {
  const addresses = ['172.32.0.1', '2a00::1', '10.1.2.3', '::ffff:10.1.2.3', '::1', '10.2.0.1'];
  expect(addresses.filter((address) => !isAllowedAddress(address, ['10.1.0.0/16', '::1']))).toEqual(['10.2.0.1']);
});

it.each([
  ['https://SHOP.example./a', 'shop.example', true],
  ['https://shop.example.other.example', 'shop.example', false],
  ['https://a.b.shop.example', '*.shop.example', true],
  ['https://myshop.example', '*.shop.example', false],
  ['https://shop.example:8443', 'shop.example', false],
  ['https://shop.example', 'shop.example:443', true],
  ['https://bücher.example', 'Bücher.example', true],
  ['http://[::1]:81', '[::1]:81', true],
  ['http://any.example', '*', true],
])('%s under %s: %s', (url, host, allowed) => {
  expect(isAllowedHost(new URL(url), [host])).toBe(allowed);
});

it('follows a redirect and gives the page as text', async () => {
  const page = '<script>x()</script><h1>Café</h1><p>See <a href="more">more</a>.';
  const { host, origin, port } = await serve(({ url }, response) =>
    url === '/'
      ? response.writeHead(302, { location: `${origin}/a/page` }).end()
      : response.writeHead(200, { 'content-type': 'text/html; charset=latin1' }).end(Buffer.from(page, 'latin1')),
  );
  const call = await openFetch(host, `localhost:${port}`);
  expect(await call({ url: `http://localhost:${port}` })).toEqual({
    ok: true,
    text: `Café\n\nSee more [${origin}/a/more].`,
  });
});

it('does not connect to a private address, however it is written', async () => {
  const { port, paths } = await serve((_request, response) => response.end());
  const call = await open({ type: 'fetch', hosts: [`*:${port}`] });
  for (const host of ['127.0.0.1', 'localhost', '2130706433', '[::ffff:127.0.0.1]']) {
    expect(await call({ url: `http://${host}:${port}/` })).toEqual(failure('private address'));
  }
  expect(paths).toEqual([]);
});

it('checks the host of every redirect, and counts them', async () => {
  const other = await serve((_request, response) => response.end());
  const { host, origin, paths } = await serve(({ url }, response) =>
    response.writeHead(307, { location: url === '/away' ? other.origin : '/loop' }).end(),
  );
  const call = await openFetch(host);
  expect(await call({ url: `${origin}/loop` })).toEqual(failure('more than 5 times'));
  expect(paths).toHaveLength(6);
  expect(await call({ url: `${origin}/away` })).toEqual(failure(`${other.host} is not an allowed host`));
  expect(other.paths).toEqual([]);
});

it('explains what it cannot read', async () => {
  const { host, origin } = await serve(({ url }, response) =>
    response.writeHead(url === '/gone' ? 404 : 200, { 'content-type': 'image/png' }).end(),
  );
  const call = await openFetch(host);
  expect(await call({ url: `${origin}/gone` })).toEqual(failure('HTTP 404'));
  expect(await call({ url: origin })).toEqual(failure('The page is image/png'));
  expect(await call({ url: `ftp://${host}` })).toEqual(failure('Only http and https'));
  expect(await call({ url: `http://a:b@${host}` })).toEqual(failure('user name or password'));
  expect(await call({ url: 'page' })).toEqual(failure('is not a URL'));
});

it('stops reading a page that never ends', async () => {
  const { host, origin } = await serve((_request, response) => response.write('x'.repeat(3_000_000)));
  expect((await (await openFetch(host))({ url: origin })).text).toMatch(/^x{8000}\n\[Cut/);
});

it('reads the signs that windows-1252 has beyond Latin-1', () => {
  const answer = {
    status: 200,
    headers: { 'content-type': 'text/plain; charset=windows-1252' },
    body: Buffer.from([0x93, 0x80, 0x94]),
  };
  expect(pageText(answer, new URL('https://shop.example'))).toBe('“€”');
});
