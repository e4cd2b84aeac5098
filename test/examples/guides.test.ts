// Types each guide's `sh` blocks, and holds each `text` block to what the commands above it printed.
//
// - A line that is only `…` stands for any lines, and `…` in a line for any text. Ids, times and durations may differ,
//   and a later command that names a shown id gets the real one.
// - In a block that follows the comment TIMED, any figure may differ, since a slow machine sends smaller packs.
// - A command must succeed, unless its line ends with `# exit status N`.
// - Once something runs in the background, other lines may come around those shown, and the test waits for them.
//   A block that only looks (`millrace status`, a `curl` that sends nothing) is typed again until they come.
// - Each port that a guide names is replaced by a free one, also in the examples' files. A guide that names 6379 gets a
//   Redis there, one that names DATABASE_URL a PostgreSQL, and one that names AWS_ENDPOINT_URL the S3 bucket `files`.
// - OPENAI_BASE_URL leads to a stand-in provider, which takes any key.
import { rmSync } from 'node:fs';
import { afterAll, beforeAll, expect, onTestFinished, type TestContext, test } from 'vitest';
import { blocksOf, GUIDES, textOf } from '../release/manual.js';
import { freePort } from '../support/ports.js';
import { hasRedisServer, startRedis } from '../support/redis.js';
import { hasS3, type S3, startS3 } from '../support/s3.js';
import { openScene, until } from '../support/scene.js';
import { findPostgres, startPostgres } from '../tools/postgres.js';
import { install, openTerminal } from './terminal.js';

const PORT = /(?<=localhost:|127\.0\.0\.1:|port[ =]|PORT=)\d{4}\b/g;
const ID = 'live-\\d{4}-\\d\\d-\\d\\d|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<![0-9a-zA-Z.])[0-9a-f]{10,}\\b';
const TIME = '\\d{4}-\\d\\d-\\d\\d[T ]\\d\\d:\\d\\d(?::\\d\\d(?:\\.\\d+)?)?Z?';
const DURATION = '\\b\\d+(?:\\.\\d+)? ?m?s\\b';
const TIMED = '<!-- The figures depend on timing. -->';
const FIGURE = / +\$?\d[\d,]*(?:\.\d+)?/g;
const LOOKS =
  /^(?:(?:npx )?millrace (?:status|results|find|inspect|costs|approvals)\b|curl (?!.* (?:--json|--data|-[dXTF])))/;

/** Gives the real id for each shown one, or nothing if the output is not as shown. */
function match(shown: string, printed: string, isWhole: boolean): [string, string][] | undefined {
  const ids: string[] = [];
  const patternOf = (part: string, at: number): string => {
    if (at % 2 === 0) return part.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
    if (part === '…') return '.*';
    const kind = [ID, TIME, DURATION].find((each) => new RegExp(`^(?:${each})$`).test(part));
    if (kind === ID) ids.push(part);
    return kind === ID ? `(${ID})` : `(?:${kind})`;
  };
  const varying = new RegExp(`(…|${ID}|${TIME}|${DURATION})`);
  const lines = shown.trimEnd().split('\n');
  const pattern = lines
    .map((line) =>
      line.trim() === '…' ? '(?:.*\\n)*?' : `${line.trimEnd().split(varying).map(patternOf).join('')} *\\n`,
    )
    .join('');
  const found = new RegExp(isWhole ? `^\\n*${pattern}\\s*$` : `(?:^|\\n)${pattern}`).exec(`${printed}\n`);
  return found ? ids.map((id, at) => [id, found[at + 1]]) : undefined;
}

/** A table's headings move with the width of its figures, so spacing goes too. */
const withoutFigures = (text: string): string => text.replace(FIGURE, ' N').replace(/ +/g, ' ');

const replaceAll = (text: string, pairs: Map<string, string>): string =>
  [...pairs].reduce((edited, [from, to]) => edited.replace(new RegExp(`(?<![0-9a-f])${from}\\b`, 'g'), to), text);

// SeaweedFS holds up writes in its first 15 s, which can pass while other guides run.
let s3: S3 | undefined;
beforeAll(async () => {
  if (hasS3()) s3 = await startS3();
});
afterAll(() => s3?.stop());

/** Starts the servers that the guide takes its reader to have. */
async function serversFor(guide: string, { skip }: TestContext) {
  const env: Record<string, string> = {};
  const ports = new Map<string, string>();
  for (const port of new Set(guide.match(PORT))) ports.set(port, String(await freePort()));
  if (ports.has('6379') && !process.env.CI && !hasRedisServer()) skip('There is no redis-server.');
  if (ports.has('6379') && !/^redis-server /m.test(guide)) {
    const redis = await startRedis();
    onTestFinished(redis.stop);
    ports.set('6379', String(redis.port));
  }
  if (guide.includes('DATABASE_URL')) {
    const postgres = startPostgres(findPostgres() ?? skip('There is no PostgreSQL.'));
    onTestFinished(postgres.stop);
    env.DATABASE_URL = postgres.url('postgres');
  }
  if (guide.includes('AWS_ENDPOINT_URL')) {
    if (!s3) skip('There is no S3 server.');
    Object.assign(env, s3.env, { AWS_REGION: 'us-east-1' });
  }
  return { env, ports };
}

test.for(GUIDES)('%s prints what it shows', { timeout: 180_000 }, async (page, context) => {
  const { env, ports: ours } = await serversFor(textOf(page), context);
  const scene = await openScene({ script: undefined, apiKey: undefined });
  rmSync(scene.path('millrace.yaml'));
  Object.assign(scene.env, env);
  install(scene, (text) => replaceAll(text, ours));
  const terminal = openTerminal(scene);

  const blocks = blocksOf(['sh', 'text'], [page]);
  expect(blocks.map(({ language }) => language)).toEqual(expect.arrayContaining(['sh', 'text']));
  let [commands, hasBackground] = ['', false];
  for (const { language, place, text } of blocks) {
    if (language === 'sh') {
      commands = replaceAll(text, ours)
        .replaceAll('\\\n', '')
        .replace(/^(.+) # exit status (\d+).*/gm, '$1 && status=0 || status=$?; [ $status = $2 ]');
      hasBackground ||= /[^&]& *(#.*)?$/m.test(commands);
      await terminal.type(commands);
      continue;
    }
    const onlyLooks = commands.split('\n').every((line) => !line || LOOKS.test(line));
    const shown = text.replace(/\b\d{4}\b/g, (port) => ours.get(port) ?? port);
    const isTimed = textOf(page).includes(`${TIMED}\n\n\`\`\`text\n${text}`);
    const compared = (lines: string) => (isTimed ? withoutFigures(lines) : lines);
    const check = () => match(compared(shown), compared(terminal.printed()), !hasBackground);
    let [ids, printed] = [check(), terminal.printed()];
    if (!ids && hasBackground) {
      ids = await until(async () => {
        if (onlyLooks) await terminal.type(commands);
        printed = terminal.printed();
        return check();
      }).catch(() => undefined);
    }
    if (!ids) expect.soft(printed, place).toBe(shown);
    for (const [id, real] of ids ?? []) ours.set(id, real);
  }
});

test('shown output may differ only in what varies', () => {
  const shown = 'Batch a-0123456789 took 2 s.\n…\n  cost $0.10 …\n';
  const printed = 'Batch a-abcdef0123 took 310 ms.\none\ntwo\n  cost $0.10 in all\n';
  expect(match(shown, printed, true)).toEqual([['0123456789', 'abcdef0123']]);
  expect(match(shown, `A warning\n${printed}`, false)).toBeDefined();
  for (const wrong of [`A warning\n${printed}`, `${printed}More\n`, printed.replace('0.10', '0.11'), '']) {
    expect(match(shown, wrong, true)).toBeUndefined();
  }
});

test('where figures depend on timing, the words must still be as shown', () => {
  const shown = withoutFigures('  model  calls     cost\n  m-6.1     20  $0.0647\n');
  expect(match(shown, withoutFigures('  model  calls   cost\n  m-6.1  1,023  $1.07\n'), true)).toBeDefined();
  expect(match(shown, withoutFigures('  model  calls     cost\n  m-6.2     20  $0.0647\n'), true)).toBeUndefined();
});
