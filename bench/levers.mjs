// The bill for Banking77 with each way of saving, against the strong model with one call a row.
import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { startSimulator } from '../dist/simulate/server.js';
import { scaled } from './rig.mjs';

const MODELS = { cheap: 'gpt-6-luna', strong: 'gpt-6.1-sol' };
const CHEAP_IS_RIGHT = 0.7;
const [PACK, TARGET, BATCH_API] = [['--pack', 20], ['--target', 0.95], ['--batch-api']];
const LEVERS = {
  none: {},
  'prompt cache': { promptCache: true },
  'Batch API': { flags: BATCH_API },
  flex: { serviceTier: 'flex' },
  'pack of 20': { flags: PACK },
  target: { flags: TARGET },
  'all but flex': { promptCache: true, flags: [...BATCH_API, ...PACK, ...TARGET] },
};

const drawOf = (text) => createHash('sha256').update(text).digest().readUInt32BE() / 2 ** 32;

function readMessages() {
  const files = process.env.BANKING77?.split(',');
  if (!files) throw new Error("Set BANKING77 to the data set's CSV files, such as train.csv,test.csv.");
  const rows = files.flatMap((file) => parse(readFileSync(file), { columns: true }));
  return rows.sort((a, b) => drawOf(a.text) - drawOf(b.text)).slice(0, scaled(rows.length));
}

/** The strong model gives people's label. The cheap one errs at random, and its confidence tells nothing. */
function scriptFor(labelOf, labels) {
  return ({ model, body, format }) => {
    const answer = (text) => {
      const errs = model === MODELS.cheap && drawOf(`errs ${text}`) >= CHEAP_IS_RIGHT;
      const intent = errs ? labels[Math.floor(drawOf(`guess ${text}`) * labels.length)] : labelOf.get(text.trim());
      const isAsked = JSON.stringify(body.response_format).includes('chance_of_being_right');
      return { intent, ...(isAsked && { chance_of_being_right: 90 }) };
    };
    const { content } = body.messages.at(-1);
    if (format !== 'pack') return { content: answer(content) };
    return { content: { items: JSON.parse(content).items.map(({ id, prompt }) => ({ id, output: answer(prompt) })) } };
  };
}

function configOf(baseUrl, labels, { flags = [], promptCache = false, serviceTier }) {
  const model = (id) => ({ model: id, api: 'responses', promptCache, serviceTier });
  const meanings = labels.map((label) => `- ${label}: ${label.replaceAll('_', ' ')}`);
  return {
    providers: { openai: { baseUrl, apiKeyEnv: null, batchApi: true, batchPollSeconds: 0.2 } },
    models: { cheap: model(MODELS.cheap), strong: model(MODELS.strong) },
    jobs: {
      label: {
        system: `Say which of these a bank's customer writes about.\n${meanings.join('\n')}`,
        prompt: '{{text}}',
        model: flags.includes('--target') ? 'auto' : 'strong',
        output: { type: 'object', properties: { intent: { type: 'string', enum: labels } }, required: ['intent'] },
      },
    },
  };
}

export async function measure(rig) {
  const messages = readMessages();
  const labelOf = new Map(messages.map(({ text, category }) => [text.trim(), category]));
  const labels = [...new Set(labelOf.values())].sort();
  const pathOf = (name) => join(rig.directory, name);
  writeFileSync(pathOf('in.json'), JSON.stringify(messages.map(({ text }) => ({ text }))));
  const percent = (part, whole) => `${((100 * part) / whole).toFixed(1)}%`;

  const table = [];
  let allStrong;
  for (const [lever, settings] of Object.entries(LEVERS)) {
    const provider = await startSimulator({ latencyMs: 0, batchTurnaroundMs: 0, script: scriptFor(labelOf, labels) });
    writeFileSync(pathOf('millrace.yaml'), JSON.stringify(configOf(provider.url, labels, settings)));
    const flags = ['--out', 'out.jsonl', ...(settings.flags ?? []), ...rig.freshStore('embedded')];
    await rig.millrace('run', 'in.json', ...flags).done.finally(() => provider.close());
    const results = readFileSync(pathOf('out.jsonl'), 'utf8').trim().split('\n').map(JSON.parse);
    const bill = results.reduce((sum, { costUsd }) => sum + costUsd, 0);
    const shareOf = (test) => percent(results.filter(test).length, messages.length);
    allStrong ??= bill;
    table.push({
      lever,
      bill: `$${bill.toFixed(2)}`,
      'of all-strong': percent(bill, allStrong),
      'rows by the strong model': shareOf(({ route }) => route.model === 'strong'),
      agreement: shareOf(({ input, output }) => output.intent === labelOf.get(input.text.trim())),
    });
  }
  return table;
}
