import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadSettings } from '../../src/config/load.js';
import { refusalOf, refusalOfYaml, scratchFolder } from './support.js';

const MODELS = ['models:', '  cheap: { model: small }', '  strong: { model: large }'];
const job = (...lines: string[]) => [...MODELS, 'jobs:', '  triage:', ...lines.map((line) => `    ${line}`)];
const tool = (name: string, url: string) => [
  'tools:',
  `  ${name}:`,
  '    type: http',
  '    description: Look up an order',
  '    parameters: { type: object, properties: { key: { type: string } } }',
  `    url: "${url}"`,
];

test('reports mistakes together, each with its line and the way out', async () => {
  const message = await refusalOfYaml(
    ...job('prompt: hi', 'maxStpes: 3', 'model: chaep', 'pipeline: raect', 'temperature: hot', 'tools:', '  - lokup'),
    ...tool('lookup', 'https://shop.example/{{key}}'),
  );
  expect(message.split('\n')).toEqual([
    'The config has 5 problems:',
    "  millrace.yaml:7: jobs.triage.maxStpes: unknown key. Did you mean 'maxSteps'?",
    "  millrace.yaml:8: jobs.triage.model: there is no model 'chaep'. Did you mean 'cheap'?",
    "  millrace.yaml:9: jobs.triage.pipeline: expected one of auto, direct, rag, react, plan, chain, embed, found 'raect'. Did you mean 'react'?",
    "  millrace.yaml:10: jobs.triage.temperature: expected a number, found 'hot'.",
    "  millrace.yaml:12: jobs.triage.tools[0]: there is no tool 'lokup'. Did you mean 'lookup'?",
  ]);
});

test.each<[string[], string]>([
  [['models:', '  a: [1', 'jobs: {}'], ':3: invalid YAML'],
  [[...MODELS, '  cheap: { model: other }'], ':4: the key cheap is given twice'],
  [['models: *shared'], ':1: no anchor &shared'],
  [['jobs: {}', '---', 'jobs: {}'], ':2: a second YAML document'],
  [['- jobs'], ':1: expected keys with values, found a list.'],
  [['modles: {}'], ":1: modles: unknown key. Did you mean 'models'?"],
  [['providers:', '  openai: { apiKeyCommand: gcloud auth }'], 'found text. No shell runs it, so write [program,'],
  [job('system: hi'), ':5: jobs.triage.prompt: is missing; expected text.'],
  [job('prompt: {{text}}'), ':6: jobs.triage.prompt: expected text, found keys with values. Put quotes around'],
  [job('prompt: {{text}} please'), 'Put quotes around a template.'],
  [job('prompt: "{{text | upcse}}"'), ':6: jobs.triage.prompt: undefined filter: upcse'],
  [job('prompt: hi', 'codeVersion: v1'), ':7: jobs.triage.codeVersion: unknown key.'],
  [job('prompt: hi', 'maxSteps: 0'), 'expected more than 0, found 0.'],
  [
    job('prompt: hi', 'maxSteps: 1.5'),
    'expected a whole number, or one each for simple, medium and complex, found 1.5.',
  ],
  [job('prompt: hi', 'pipeline: react'), ":7: jobs.triage.pipeline: 'react' needs tools"],
  [job('prompt: hi', 'output: json'), ':7: jobs.triage.output: expected a JSON Schema'],
  [job('prompt: hi', 'output: { type: strng }'), ':7: jobs.triage.output: Not a valid JSON Schema'],
  [
    job('prompt: hi', 'output:', '  type: object', '  properties:', '    a: { type: string, maxLenght: 3 }'),
    ':10: jobs.triage.output.properties.a.maxLenght: Not a valid JSON Schema',
  ],
  [job('prompt: hi', 'rules:', '  - when: { minLength: 9 }'), ':8: jobs.triage.rules[0]: expected a model, a pipeline'],
  [job('prompt: hi', 'rules: [{ when: { column: a }, model: cheap }]'), 'expected at least one of keywords'],
  [job('prompt: hi', 'rules: [{ when: { minLength: 9, maxLength: 1 }, model: cheap }]'), 'nothing can match'],
  [job('prompt: hi', 'rules: [{ when: { keywords: {} }, model: cheap }]'), 'expected a word or phrase, or a list'],
  [['jobs: { a: { prompt: hi } }'], "jobs.a.model: 'auto', the default, needs models"],
  [
    [...MODELS, 'router: { complex: strnog }'],
    ":4: router.complex: there is no model 'strnog'. Did you mean 'strong'?",
  ],
  [['models: { auto: { model: a } }'], "models.auto: 'auto' stands for the router"],
  [['models: { a: { model: a, provider: opnai } }'], "there is no provider 'opnai'. Did you mean 'openai'?"],
  [['providers: { a: { apiKeyEnv: A_KEY } }'], 'providers.a.baseUrl: is missing'],
  [
    ['providers: { a: { baseUrl: "https://a.example" }, b: { baseUrl: "https://b.example" } }', ...MODELS],
    ':3: models.cheap.provider: is missing; expected one of a, b.',
  ],
  [tool('look up', 'https://shop.example/'), ':2: tools.look up: providers accept only tool names'],
  [
    tool('a', 'https://shop.example/{{kye}}'),
    ":6: tools.a.url: 'kye' is not one of the tool's parameters. Did you mean 'key'?",
  ],
  [tool('a', 'https://{{key}}.example/'), 'the host must be written out'],
  [tool('a', 'https://shop.example{{key}}'), 'the host must be written out'],
  [tool('a', '{{key}}'), 'the host must be written out'],
  [tool('a', 'shop.example/orders'), 'expected an address'],
  [tool('a', 'https://shop.example/{{key'), 'invalid template'],
])('%j gives "%s"', async (lines, expected) => {
  expect(await refusalOfYaml(...lines)).toContain(expected);
});

test('reports a circle of fallbacks once', async () => {
  const message = await refusalOfYaml(
    'models:',
    '  a: { model: a, fallback: b }',
    '  b: { model: b, fallback: c }',
    '  c: { model: c, fallback: b }',
  );
  expect(message).toBe(
    'millrace.yaml:3: models.b.fallback: the fallbacks go round in a circle (b → c → b). Remove one.',
  );
});

const SECRET = 'x7Qp'.repeat(8);

test.each([
  `providers: { openai: { apiKeyEnv: sk-proj-${SECRET} } }`,
  `providers: { openai: { apiKeyEnv: gsk_${SECRET} } }`,
  `providers: { openai: { apiKeyEnv:sk-${SECRET} } }`,
  `providers: { openai: { apiKey: sk-${SECRET} } }`,
  `providers: { openai: { apiKeyEnv: "sk-${SECRET} } }`,
  `providers: { openai: { baseUrl: "https://me:${SECRET}@a.example" } }`,
  `providers: { openai: ${SECRET} }`,
  `models: { a: { model: a, provider: sk-${SECRET} } }`,
])('refuses a pasted key without repeating it: %s', async (line) => {
  expect(await refusalOfYaml(line)).not.toContain('x7Qp');
});

test('a missing file says how to go on', async () => {
  const file = join(await scratchFolder(), 'millrace.yaml');
  expect(await refusalOf(loadSettings({ file }, { env: {} }))).toMatch(/millrace init.*--prompt TEXT --model ID/);
});
