// What each way of cutting the bill would save on this file, against the job as it would run now.
import type { Model } from '../../core/job.js';
import { PIPELINES } from '../../core/pipelines.js';
import type { Settings } from '../../core/settings.js';
import { hasBatchApi } from '../../job/models.js';
import { packObstacleOf } from '../../job/pack.js';
import { tierAskedOf } from '../../pricing/money.js';
import { ALWAYS_CACHED_TOKENS, leastTokensMarked } from '../../provider/request/prompt-cache.js';
import { WITHOUT_FLEX } from '../../quirks/model-ids.js';
import { sampleSize } from '../../target/plan.js';
import { listed } from '../../util/suggest.js';
import type { CostRange, Terms, Workload } from './cost.js';
import { type Range, tokensIn } from './tokens.js';

const USUAL_PACK = 20;
const LEAST_SHARE = 0.01;
const ENDS = ['low', 'high'] as const;
/** Short and long prompts, with short and long answers, and with the provider's cache at its best and at its worst. */
const CASES = ENDS.flatMap((end) =>
  ENDS.flatMap((answersAt) => (['best', 'worst'] as const).map((cache) => ({ end, answersAt, cache }))),
);
/** OpenAI's and Gemini's least. A provider that caches by itself promises nothing in any case. */
const LEAST_TOKENS_UNMARKED = 1024;

export interface Advice {
  lever: 'promptCache' | 'batchApi' | 'flex' | 'pack' | 'target';
  /** The flag or the key that turns it on. */
  how: string;
  /** The job uses it already, and the saving is against doing without. */
  inUse: boolean;
  /** `computed` from the tokens and the prices, or only the `limits` of what cannot be known before the run. */
  basis: 'computed' | 'limits';
  /** Below 0 where it may add cost. A target's is against the strong model alone. */
  saving: CostRange;
  /** About how much of the cost without it. */
  share: Range;
}

interface Situation {
  settings: Settings;
  workload: Workload;
  models: Model[];
  usesBatchApi: boolean;
  tpmOf(model: string): number | undefined;
  tiers?: Tiers;
}

/** For a job that can run with a target: the rows that no rule routes, on each of its two models. */
export interface Tiers {
  rows: number;
  cheap: Workload;
  strong: Workload;
  /** A local classifier could write the whole answer. */
  mayNeedNoCall: boolean;
}

/** How a run is set up. */
interface Setup {
  pack: number | undefined;
  isBatched: boolean;
  /** What a lever changes of each model. */
  modelOf(model: Model): Model;
  hasCache: boolean;
}

/** The levers that apply and would save something, where the prices are known. */
export function adviceOn(situation: Situation): Advice[] {
  const { job } = situation.workload;
  const now = { pack: job.pack, isBatched: situation.usesBatchApi, modelOf: (model: Model) => model, hasCache: true };
  const priced = [promptCache, batchApi, flex, packing].flatMap((leverFor) => {
    const lever = leverFor(situation, now);
    const figures = lever && savingOf(situation, { ...now, ...lever.off }, { ...now, ...lever.on });
    if (!lever || !figures || !isWorthTelling(lever.inUse, figures)) return [];
    const { on, off, ...named } = lever;
    return { ...named, ...figures };
  });
  return [...priced, ...target(situation, now)];
}

type Lever = Pick<Advice, 'lever' | 'how' | 'inUse' | 'basis'> & Record<'on' | 'off', Partial<Setup>>;

/** Anthropic has a cache and a Batch API only on its own API. */
function onOwnApi({ providers }: Settings, model: Model): Model {
  const needsIt = model.api === undefined && providers[model.provider]?.messagesDialect !== undefined;
  return needsIt ? { ...model, api: 'messages' } : model;
}

const keyOn = (key: string, models: Model[]): string[] =>
  models.length > 0 ? [`${key} on ${listed(models.map(({ name }) => name))}`] : [];

const ownApiKey = ({ settings, models }: Situation): string[] =>
  keyOn(
    'api: messages',
    models.filter((model) => onOwnApi(settings, model) !== model),
  );

function promptCache(situation: Situation): Lever {
  const { settings, models } = situation;
  const modelOf = (model: Model): Model => ({ ...onOwnApi(settings, model), promptCache: undefined });
  const marked = models.filter((model) => leastMarked(settings, modelOf(model)) !== undefined);
  const steps = [
    ...ownApiKey(situation),
    ...keyOn(
      'promptCache: true',
      marked.filter((model) => model.promptCache === false),
    ),
  ];
  const inUse = steps.length === 0;
  const source = marked.length > 0 ? 'promptCache, true by default' : 'the provider caches by itself';
  return {
    lever: 'promptCache',
    how: inUse ? source : steps.join('; '),
    inUse,
    basis: marked.length > 0 ? 'computed' : 'limits',
    on: { modelOf },
    off: { hasCache: !inUse },
  };
}

function batchApi(situation: Situation, { isBatched }: Setup): Lever {
  const steps = isBatched ? [] : ownApiKey(situation);
  return {
    lever: 'batchApi',
    how: ['--batch-api', ...steps].join(', with '),
    inUse: isBatched,
    basis: 'computed',
    on: { isBatched: true, ...(steps.length > 0 && { modelOf: (model) => onOwnApi(situation.settings, model) }) },
    off: { isBatched: false },
  };
}

function flex({ models }: Situation): Lever {
  const rateAt = ({ price }: Model, tier: string): number => price?.listed?.({ at: Date.now(), tier }).input ?? 0;
  const offered = models.filter(
    (model) => !WITHOUT_FLEX.test(model.id) && rateAt(model, 'flex') < rateAt(model, 'default'),
  );
  const lacking = offered.filter((model) => tierAskedOf(model) !== 'flex');
  const at = (serviceTier: string): Partial<Setup> => ({
    modelOf: (model) =>
      offered.some(({ name }) => name === model.name) ? { ...model, serviceTier, body: undefined } : model,
  });
  const inUse = lacking.length === 0;
  return {
    lever: 'flex',
    how: keyOn('serviceTier: flex', inUse ? offered : lacking).join(''),
    inUse,
    basis: 'computed',
    on: at('flex'),
    off: inUse ? at('default') : {},
  };
}

function packing({ workload: { job } }: Situation, { pack = 1 }: Setup): Lever | undefined {
  if (PIPELINES[job.pipeline].embeds || packObstacleOf(job)) return undefined;
  const size = pack > 1 ? pack : USUAL_PACK;
  return {
    lever: 'pack',
    how: `--pack ${size}`,
    inUse: pack > 1,
    basis: 'computed',
    on: { pack: size },
    off: { pack: 1 },
  };
}

/** Against the strong model alone: from every row being put to both models, to the strong one seeing only the sample. */
function target(situation: Situation, now: Setup): Advice[] {
  const { tiers } = situation;
  const sampled = sampleSize(tiers?.rows ?? 0);
  if (!tiers || sampled === 0) return [];
  const rest = 1 - sampled / tiers.rows;
  const outcomes = CASES.flatMap((at) => {
    const [cheap, strong] = [tiers.cheap, tiers.strong].map((each) => each.costAt(at.end, termsOf(situation, now, at)));
    if (typeof cheap !== 'number' || !strong) return [];
    const least = (1 - rest) * (cheap + strong) + (tiers.mayNeedNoCall ? 0 : rest * cheap);
    return [least, cheap + strong].map((after) => ({ before: strong, after }));
  });
  const figures = figuresOf(outcomes);
  return isWorthTelling(false, figures)
    ? [{ lever: 'target', how: '--target 0.95', inUse: false, basis: 'limits', ...figures }]
    : [];
}

const leastMarked = ({ providers }: Settings, model: Model): number | undefined => {
  const provider = providers[model.provider];
  return provider && leastTokensMarked(provider, model);
};

type Figures = Pick<Advice, 'saving' | 'share'>;

function savingOf(situation: Situation, off: Setup, on: Setup): Figures | undefined {
  const outcomes = CASES.flatMap((at) => {
    const [before, after] = [off, on].map((setup) => situation.workload.costAt(at.end, termsOf(situation, setup, at)));
    return before && typeof after === 'number' ? { before, after } : [];
  });
  return outcomes.length === CASES.length ? figuresOf(outcomes) : undefined;
}

/** A lever that is in use and adds cost is worth knowing of too. */
const isWorthTelling = (inUse: boolean, { share }: Figures): boolean =>
  share.high >= LEAST_SHARE || (inUse && share.low <= -LEAST_SHARE);

function figuresOf(outcomes: { before: number; after: number }[]): Figures {
  const savings = outcomes.map(({ before, after }) => before - after);
  const shares = outcomes.map(({ before, after }) => 1 - after / before);
  return {
    saving: { lowUsd: Math.min(...savings), highUsd: Math.max(...savings) },
    share: { low: Math.min(...shares), high: Math.max(...shares) },
  };
}

function termsOf({ settings, tpmOf }: Situation, setup: Setup, { answersAt, cache }: (typeof CASES)[number]): Terms {
  const { pack, modelOf, hasCache } = setup;
  const isBatched = (model: Model): boolean => setup.isBatched && hasBatchApi(settings, model);
  const isCached = (model: Model, bytes: number): boolean => {
    const least = leastMarked(settings, model);
    if (!hasCache || (least !== undefined && model.promptCache === false)) return false;
    // The calls of a provider's batch run in any order, and at any time.
    if (cache === 'worst')
      return (
        least !== undefined &&
        !isBatched(model) &&
        tokensIn(bytes, 'low') >= ALWAYS_CACHED_TOKENS[model.api === 'messages' ? 'messages' : 'openai']
      );
    if (least === undefined && onOwnApi(settings, model) !== model) return false;
    return tokensIn(bytes, 'high') >= (least ?? LEAST_TOKENS_UNMARKED);
  };
  return { pack, answersAt, modelOf, isBatched, isCached, tpmOf: setup.isBatched ? undefined : tpmOf };
}
