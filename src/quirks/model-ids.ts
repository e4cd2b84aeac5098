// What a model's id alone tells.

/** OpenAI's models that take cache breakpoints, and that refuse tools on Chat Completions while they reason. */
export const FROM_GPT_5_6 = /^(ft:)?gpt-(5\.([6-9]|\d\d)|[6-9]|[12]\d)(?!\d)/;

interface Retirement {
  /** Another host of the same model has dates of its own. */
  preset: string;
  /** Without a snapshot's date. */
  ids: string[];
  /** The day on which it stops. */
  on: string;
  /** One that is in service and has a price. */
  successor: string;
}

export const RETIREMENTS: Retirement[] = [
  // From developers.openai.com/api/docs/deprecations.
  { preset: 'openai', ids: ['gpt-3.5-turbo', 'gpt-4.1-nano', 'o4-mini'], on: '2026-10-23', successor: 'gpt-6-luna' },
  { preset: 'openai', ids: ['gpt-4', 'gpt-4-turbo', 'o1', 'o3-mini'], on: '2026-10-23', successor: 'gpt-6.1-sol' },
  { preset: 'openai', ids: ['gpt-4o-2024-05-13'], on: '2026-10-23', successor: 'gpt-6.1-sol' },
  { preset: 'openai', ids: ['gpt-5-mini', 'gpt-5-nano'], on: '2026-12-11', successor: 'gpt-6-luna' },
  { preset: 'openai', ids: ['gpt-5', 'o3'], on: '2026-12-11', successor: 'gpt-6.1-sol' },
  { preset: 'openai', ids: ['gpt-4o-mini', 'gpt-4.1-mini'], on: '2027-01-14', successor: 'gpt-6-luna' },
  { preset: 'openai', ids: ['gpt-4o', 'gpt-4.1'], on: '2027-01-14', successor: 'gpt-6.1-sol' },
  // From console.groq.com/docs/deprecations, as quoted in gptel #1478 and langchain #38363.
  { preset: 'groq', ids: ['llama-3.3-70b-versatile'], on: '2026-08-16', successor: 'openai/gpt-oss-120b' },
  { preset: 'groq', ids: ['llama-3.1-8b-instant'], on: '2026-08-16', successor: 'openai/gpt-oss-20b' },
];

/** A fine-tuned model, as in `ft:gpt-4o-2024-08-06:acme::id`, stops with its base. */
export function retirementOf(preset: string, id: string): Retirement | undefined {
  const base = /^ft:([^:]+)/.exec(id)?.[1] ?? id;
  const spellings = [base, base.replace(/-\d{4}(-\d\d-\d\d)?$/, '')];
  return RETIREMENTS.find((each) => each.preset === preset && spellings.some((name) => each.ids.includes(name)));
}

/** OpenAI's flex tier began with o3 and o4-mini, and is not for embeddings. */
export const WITHOUT_FLEX = /^(gpt-[34]|o1|o3-mini|text-embedding-)/;
