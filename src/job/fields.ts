// What each field of a job and of a model means for its identity, and which workers understand it.
import type { Job, Model } from '../core/job.js';
import { PIPELINES } from '../core/pipelines.js';
import type { Settings } from '../core/settings.js';
import { digest } from '../util/json.js';
import { isModelStage } from './stages.js';

/**
 * - `request`: shapes what a model is asked, whichever model that is.
 * - `route`: shapes which model answers, and by which steps.
 * - `learned`: shapes that too, but a batch goes on when it is tuned again.
 * - `operational`: changes the bill or the handling, and no answer.
 */
type Role = 'request' | 'route' | 'learned' | 'operational';

/** The first store format whose workers act on it. */
type Since = { since: number };

interface Field<Value> extends Since {
  role: Role;
  /** For a choice of which some values came later than the field. */
  values?: Record<Extract<Value, string>, Since>;
}

type Fields<T> = { [Name in keyof Required<T>]: Field<T[Name]> };

/** In the order in which they are pinned, and so hashed. Add a field anywhere, and never move one. */
const JOB_FIELDS: Fields<Omit<Job, 'needs'>> = {
  name: { role: 'route', since: 1 },
  system: { role: 'request', since: 1 },
  systemTemplate: { role: 'request', since: 2 },
  prompt: { role: 'request', since: 1 },
  output: { role: 'request', since: 1 },
  tools: { role: 'request', since: 1 },
  model: { role: 'route', since: 1 },
  pipeline: { role: 'request', since: 1, values: PIPELINES },
  stages: { role: 'route', since: 1 },
  answer: { role: 'route', since: 2 },
  retrieval: { role: 'request', since: 1 },
  verify: { role: 'request', since: 1 },
  redact: { role: 'request', since: 2 },
  rules: { role: 'route', since: 1 },
  tiers: { role: 'route', since: 1 },
  models: { role: 'route', since: 1 },
  maxSteps: { role: 'route', since: 1 },
  stepLimits: { role: 'route', since: 1 },
  maxReplans: { role: 'route', since: 1 },
  maxOutputTokens: { role: 'request', since: 1 },
  temperature: { role: 'request', since: 1 },
  audit: { role: 'operational', since: 1 },
  notifies: { role: 'operational', since: 1 },
  cache: { role: 'route', since: 1 },
  taskBudgetUsd: { role: 'operational', since: 1 },
  tags: { role: 'operational', since: 2 },
  codeVersion: { role: 'request', since: 1 },
  learned: { role: 'learned', since: 1 },
  confidence: { role: 'route', since: 1 },
  thread: { role: 'request', since: 2 },
  attachments: { role: 'request', since: 2 },
  target: { role: 'route', since: 2 },
  attachmentHosts: { role: 'operational', since: 2 },
  // Rows in a pack can sway each other, so it makes another batch. A learned router still holds.
  pack: { role: 'route', since: 2 },
};

/** In the same kind of order. */
const MODEL_FIELDS: Fields<Model> = {
  name: { role: 'route', since: 1 },
  provider: { role: 'route', since: 1 },
  id: { role: 'route', since: 1 },
  price: { role: 'operational', since: 1 },
  fallback: { role: 'route', since: 1 },
  toolCalls: { role: 'route', since: 1 },
  contextTokens: { role: 'route', since: 1 },
  api: {
    role: 'route',
    since: 1,
    values: { responses: { since: 1 }, messages: { since: 2 }, embeddings: { since: 2 } },
  },
  reasoningEffort: { role: 'route', since: 1 },
  structuredOutput: { role: 'route', since: 1 },
  body: { role: 'route', since: 1 },
  serviceTier: { role: 'operational', since: 2 },
  promptCache: { role: 'operational', since: 2 },
  vision: { role: 'route', since: 2 },
  servesSearch: { role: 'operational', since: 2 },
};

type Declaration = Record<string, Field<string> | Field<never>>;

const declared = <T extends object>(fields: Declaration, from: T): T =>
  Object.fromEntries(Object.keys(fields).map((name) => [name, from[name as keyof T]])) as T;

/** Just the fields of a job, or of a model, in their order. */
export const jobFieldsOf = (from: Job): Job => declared(JOB_FIELDS, from);
export const modelFieldsOf = (from: Model): Model => declared(MODEL_FIELDS, from);

/** Router files hold a hash of these fields in this order. Any other field follows them. */
const ROUTER_ORDER = 'system prompt output tools pipeline verify retrieval temperature maxOutputTokens codeVersion';

/** What each hash covers. Stores and files hold them, so a job that could be written before must keep its values. */
const HASHES = {
  /** What a router was learned for. */
  router: { roles: ['request'], first: ROUTER_ORDER.split(' ') },
  /** What makes another batch. */
  batch: { roles: ['request', 'route'], first: [] },
  /** What a cached answer is good for. */
  cache: { roles: ['request', 'route', 'learned'], first: [] },
} satisfies Record<string, { roles: Role[]; first: string[] }>;

/** With `providers`, it also covers where each model's calls go, and in what form. */
export function hashOf(job: Job, purpose: keyof typeof HASHES, providers?: Settings['providers']): string {
  const { roles, first }: { roles: Role[]; first: string[] } = HASHES[purpose];
  const covered = (fields: Declaration, part: object): object =>
    Object.fromEntries(Object.entries(part).filter(([name]) => roles.some((role) => role === fields[name]?.role)));
  const models = Object.values(job.models).map((model) => {
    const { baseUrl, headers, body, dialect } = providers?.[model.provider] ?? {};
    return { ...covered(MODEL_FIELDS, model), ...(providers && { baseUrl, headers, body, dialect }) };
  });
  const order = Object.fromEntries(first.map((name) => [name, undefined]));
  return digest(JSON.stringify({ ...order, ...covered(JOB_FIELDS, { ...job, models }) }));
}

/** A field that came after the first release, or such a value of a field. */
interface Need {
  name: string;
  isUsedBy(part: object): boolean;
}

function needsIn(fields: Declaration): Need[] {
  return Object.entries(fields).flatMap(([field, { since, values = {} }]): Need[] => [
    ...(since > 1 ? [{ name: field, isUsedBy: (part: object) => Reflect.get(part, field) !== undefined }] : []),
    ...Object.entries<Since>(values)
      .filter(([, value]) => value.since > 1)
      .map(([value]) => ({
        name: `${field}: ${value}`,
        isUsedBy: (part: object) => Reflect.get(part, field) === value,
      })),
  ]);
}

const JOB_NEEDS = needsIn(JOB_FIELDS);
const MODEL_NEEDS = needsIn(MODEL_FIELDS);
const STAGE_NEEDS = needsIn({ split: { role: 'route', since: 2 }, forEach: { role: 'route', since: 2 } });
const KNOWN_NEEDS = new Set([...JOB_NEEDS, ...STAGE_NEEDS, ...MODEL_NEEDS].map(({ name }) => name));

/** The features that a job uses beyond the first release's. Its stages and rules have fields of the same names as its own. */
export function needsOf(job: Job): string[] {
  const used = (needs: Need[], parts: object[]) => needs.filter(({ isUsedBy }) => parts.some(isUsedBy));
  return [
    ...used(JOB_NEEDS, [job, ...(job.stages ?? []).filter(isModelStage), ...job.rules]),
    ...used(STAGE_NEEDS, job.stages ?? []),
    ...used(MODEL_NEEDS, Object.values(job.models)),
  ].map(({ name }) => name);
}

/** Why this build must not run a stored job, and the way out. Undefined if it may. */
export function unmetNeeds({ name, needs = [] }: Pick<Job, 'name' | 'needs'>): string | undefined {
  const unmet = needs.filter((need) => !KNOWN_NEEDS.has(need)).map((need) => `'${need}'`);
  if (unmet.length === 0) return undefined;
  return `The job '${name}' needs ${unmet.join(' and ')}, which this version of Millrace lacks. Start a worker of the version that submitted it, or of a later one.`;
}
