// Prices from the table that ships in @pydantic/genai-prices.
import type { MatchLogic, ModelInfo, ModelPrice, PriceContext } from '@pydantic/genai-prices';
import type { Conditions, Price, Rates } from '../core/money.js';
import { DAY_MS } from '../util/time.js';
import { BATCH_PRICE_SHARE, PRICE_STEP_MS, scaled } from './money.js';

/** Models whose weights are not public: whatever the host, it is a proxy for the vendor. */
const VENDOR_ONLY = /^(gpt-\d|o\d|claude-|gemini-)/;
/** A date, `latest`, or the version that ends Bedrock's ids. */
const SNAPSHOT_SUFFIX = /-(\d{4}-?\d{2}-?\d{2}|latest|v1(:0)?)$/;

/** What an API puts before an id, at the addresses where the table's price is sure to hold. */
const ID_PREFIXES = [
  // As Gemini's own list of models names them.
  { prefix: /^models\/(?=gemini-)/, at: /^/ },
  // The table has the rates of Vertex's global endpoint, and notes a premium at regional ones.
  { prefix: /^google\//, at: /^https:\/\/aiplatform\.googleapis\.com\// },
];

/** What providers call their standard rates: OpenAI, Anthropic and Gemini, and Groq. */
const STANDARD_TIERS = ['auto', 'default', 'standard', 'standard_only', 'on_demand'];

/** Tiers for which the table has no rates, by its id for the provider: a share of the standard ones, or the batch's. */
const UNLISTED_TIERS: Record<string, Record<string, number | 'batch'>> = {
  // Its flex guide, and the table's rates for its other current models.
  openai: { flex: 'batch', priority: 2, fast: 2 },
  // The table's notes on Gemini 3.5 to 3.8 Flash.
  google: { flex: 'batch', priority: 1.8 },
  // aws.amazon.com/bedrock/pricing
  aws: { flex: 0.5, priority: 1.75 },
  // console.groq.com/docs/flex-processing
  groq: { flex: 1 },
};

/** For a model whose batch rates are not in the table. xAI's discount is for the models that it lists. */
const UNLISTED_BATCH_SHARES: Record<string, number> = { 'x-ai': 1 };

/** The table cannot state a day of the week, and says so in its notes on these models (genai-prices #582). */
const OFF_PEAK_AT_WEEKENDS = { models: /^deepseek-(flash|v4-)/, offPeakHour: 12 };

const MOST_PRICES_KEPT = 1000;

/** A model's entry in the table. */
interface Entry {
  provider: string;
  model: ModelInfo;
  /** The entry is another provider's, whose hours and tiers do not hold here. */
  isBorrowed: boolean;
  pricesAt(time: number, context?: PriceContext): ModelPrice;
}

/** Null where it is not sure to be this model's price. `usualTier` is for calls that name none of their own. */
export async function lookUpPrice(modelId: string, baseUrl: string, usualTier?: string): Promise<Price | null> {
  const entry = await findEntry(modelId, baseUrl);
  return entry && priceOf(entry, usualTier);
}

/** A pinned price does not say where it came from. If the table has ever had it, the table's present one replaces it. */
export async function refreshPrice(pinned: Price, modelId: string, baseUrl: string): Promise<Price> {
  const entry = await findEntry(modelId, baseUrl);
  if (!entry) return pinned;
  const { prices } = entry.model;
  const versions = Array.isArray(prices) ? prices.map((version) => version.prices) : [prices];
  const isListed = versions.some((version) => JSON.stringify(toPinnedPrice(version)) === JSON.stringify(pinned));
  return (isListed && priceOf(entry)) || pinned;
}

async function findEntry(modelId: string, baseUrl: string): Promise<Entry | null> {
  const { calcPrice, findProvider } = await import('@pydantic/genai-prices');
  const id = ID_PREFIXES.reduce(
    (name, { prefix, at }) => (at.test(baseUrl) ? name.replace(prefix, '') : name),
    modelId.toLowerCase(),
  );
  const provider =
    findProvider({ providerApiUrl: baseUrl }) ?? (VENDOR_ONLY.test(id) ? findProvider({ modelId: id }) : undefined);
  const model = provider && calcPrice({}, id, { providerId: provider.id })?.model;
  if (!model || !isSameModel(id, model)) return null;
  return {
    provider: provider.id,
    model,
    isBorrowed: !provider.models.includes(model),
    pricesAt: (time, priceContext) =>
      calcPrice({}, id, { providerId: provider.id, timestamp: new Date(time), priceContext })?.model_price ?? {},
  };
}

/** The table matches by prefix and substring, which would give `claude-sonnet-4-5-turbo` its neighbour's price. */
function isSameModel(id: string, model: ModelInfo): boolean {
  const spellings = [model.id, ...literalsOf(model.match)].map((name) => name.toLowerCase());
  return spellings.includes(id) || spellings.includes(id.replace(SNAPSHOT_SUFFIX, ''));
}

function literalsOf(match: MatchLogic): string[] {
  if ('or' in match) return match.or.flatMap(literalsOf);
  if ('equals' in match) return [match.equals];
  if ('starts_with' in match) return [match.starts_with];
  return 'contains' in match ? [match.contains] : [];
}

function priceOf(entry: Entry, usualTier?: string): Price | null {
  const pinned = toPinnedPrice(peakOfDay(entry, Date.now()));
  if (!pinned) return null;
  // Asking the table takes longer than the rest of a call's bookkeeping.
  const known = new Map<string, Price>();
  const listed = ({ at, tier = usualTier, isBatched }: Conditions): Price => {
    const key = `${Math.floor(at / PRICE_STEP_MS)} ${isBatched ? '' : `tier ${tier}`}`;
    let price = known.get(key);
    if (!price) {
      if (known.size >= MOST_PRICES_KEPT) known.clear();
      price = priceUnder(entry, { at, tier, isBatched }) ?? pinned;
      known.set(key, price);
    }
    return price;
  };
  return { ...pinned, listed };
}

function peakOfDay({ model, pricesAt }: Entry, time: number): ModelPrice {
  if (!Array.isArray(model.prices)) return model.prices;
  const midnight = time - (time % DAY_MS);
  const day = Array.from({ length: DAY_MS / PRICE_STEP_MS }, (_, step) => pricesAt(midnight + step * PRICE_STEP_MS));
  const output = (prices: ModelPrice): number => ratesAbove(0, prices)?.output ?? 0;
  return day.reduce((peak, prices) => (output(prices) > output(peak) ? prices : peak));
}

function priceUnder(entry: Entry, { at, tier, isBatched }: Conditions): Price | null {
  const { provider, model, isBorrowed, pricesAt } = entry;
  const date = new Date(at);
  const isOffPeakDay = OFF_PEAK_AT_WEEKENDS.models.test(model.id) && [0, 6].includes(date.getUTCDay());
  const time = isOffPeakDay ? date.setUTCHours(OFF_PEAK_AT_WEEKENDS.offPeakHour) : at;
  const standard = toPrice(isBorrowed ? peakOfDay(entry, at) : pricesAt(time));
  const variant = (name: string, value: string): Price | null =>
    !isBorrowed && model.price_variants?.some(({ when }) => when[name] === value)
      ? toPrice(pricesAt(time, { [name]: value }))
      : null;
  if (!standard) return null;

  const batch = (): Price =>
    variant('processing', 'batch') ?? scaled(standard, UNLISTED_BATCH_SHARES[provider] ?? BATCH_PRICE_SHARE);
  if (isBatched) return batch();
  if (tier === undefined || STANDARD_TIERS.includes(tier)) return standard;
  const listed = variant('service_tier', tier);
  if (listed) return listed;
  const share = UNLISTED_TIERS[provider]?.[tier];
  if (share === 'batch') return batch();
  return typeof share === 'number' ? scaled(standard, share) : { ...standard, lacksTier: true };
}

/** Just the rates that jobs have always been pinned with, so that an unchanged job keeps its digest. */
const toPinnedPrice = (prices: ModelPrice): Price | null => toPrice({ ...prices, cache_write_1h_mtok: undefined });

function toPrice(price: ModelPrice): Price | null {
  const base = ratesAbove(0, price);
  const starts = [price.input_mtok, price.cache_read_mtok, price.cache_write_mtok, price.output_mtok].flatMap((rate) =>
    typeof rate === 'object' ? rate.tiers.map(({ start }) => start) : [],
  );
  const tiers = [...new Set(starts)]
    .sort((a, b) => a - b)
    .flatMap((above) => {
      const rates = ratesAbove(above, price);
      return rates ? [{ above, ...rates }] : [];
    });
  return base && tiers.length > 0 ? { ...base, tiers } : base;
}

function ratesAbove(tokens: number, price: ModelPrice): Rates | null {
  const rateOf = (rate: ModelPrice[string]) =>
    typeof rate === 'object' ? (rate.tiers.findLast(({ start }) => start <= tokens)?.price ?? rate.base) : rate;
  // As an embedding model does.
  const billsInputAlone = Object.entries(price).every(([name, rate]) => name === 'input_mtok' || rate === undefined);
  const [input, cachedInput, cacheWrite, cacheWrite1h, output] = [
    price.input_mtok,
    price.cache_read_mtok,
    price.cache_write_mtok,
    price.cache_write_1h_mtok,
    price.output_mtok ?? (billsInputAlone ? 0 : undefined),
  ].map(rateOf);
  if (input === undefined || output === undefined) return null;
  return {
    input,
    ...(cachedInput !== undefined && { cachedInput }),
    ...(cacheWrite !== undefined && { cacheWrite }),
    ...(cacheWrite1h !== undefined && { cacheWrite1h }),
    output,
  };
}
