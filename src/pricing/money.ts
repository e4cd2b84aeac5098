import type { JsonObject } from '../core/json.js';
import type { Conditions, Nanos, Price, Rates, Usage } from '../core/money.js';
import { memoize } from '../util/memoize.js';

const NANOS_PER_USD = 1e9;

const NANOS_PER_TOKEN_AT_ONE_USD_A_MILLION = 1000;

/** What the Batch API charges, as a share of the real-time price, where the price table does not say. */
export const BATCH_PRICE_SHARE = 0.5;

/** Listed prices change only on the hour or the half hour. */
export const PRICE_STEP_MS = 1_800_000;

export const toNanos = (usd: number): Nanos => Math.round(usd * NANOS_PER_USD);

export const toUsd = (nanos: Nanos): number => nanos / NANOS_PER_USD;

/** The service tier that is sent for a model, or for a provider's models. */
export const tierAskedOf = ({ body, serviceTier }: { body?: JsonObject; serviceTier?: string }): string | undefined =>
  typeof body?.service_tier === 'string' ? body.service_tier : serviceTier;

export function scaled(price: Price, share: number): Price {
  const times = (rate: number | undefined): number | undefined => rate && rate * share;
  const rates = ({ input, cachedInput, cacheWrite, cacheWrite1h, output }: Rates): Rates => ({
    input: input * share,
    cachedInput: times(cachedInput),
    cacheWrite: times(cacheWrite),
    cacheWrite1h: times(cacheWrite1h),
    output: output * share,
  });
  return { ...rates(price), tiers: price.tiers?.map((tier) => ({ above: tier.above, ...rates(tier) })) };
}

const batched = memoize((price: Price) => scaled(price, BATCH_PRICE_SHARE));

/** The rates that hold for a call. A model's own price holds at every time and tier. */
export const priceUnder = (price: Price, conditions: Conditions): Price =>
  price.listed?.(conditions) ?? (conditions.isBatched ? batched(price) : price);

/** The rates of a call that was answered: those of the tier that its reply names, or else of the one asked for. */
export const priceServed = (price: Price, usage: Usage, { at, tier, isBatched }: Conditions): Price =>
  priceUnder(price, { at, tier: usage.serviceTier ?? tier, isBatched });

/** What these tokens cost at this price, whatever was charged for them. For comparing models. */
export function costAtPrice(usage: Usage, price: Price): Nanos {
  const { inputTokens, cachedTokens, cacheWriteTokens = 0, cacheWrite1hTokens = 0, outputTokens } = usage;
  const rates = price.tiers?.findLast(({ above }) => inputTokens > above) ?? price;
  const input = (inputTokens - cachedTokens - cacheWriteTokens) * rates.input;
  const cached = cachedTokens * (rates.cachedInput ?? rates.input);
  const writeRate = rates.cacheWrite ?? rates.input;
  const written =
    (cacheWriteTokens - cacheWrite1hTokens) * writeRate + cacheWrite1hTokens * (rates.cacheWrite1h ?? writeRate);
  return Math.round((input + cached + written + outputTokens * rates.output) * NANOS_PER_TOKEN_AT_ONE_USD_A_MILLION);
}

/** What a call cost: the provider's own figure, where it gave one. Null where nothing tells the cost. */
export const billOf = (usage: Usage, price: Price | null, conditions: Conditions = { at: Date.now() }): Nanos | null =>
  usage.reportedCost ?? (price && costAtPrice(usage, priceServed(price, usage, conditions)));

/** The whole number that falls in a stretch of a total. Those of stretches that meet add up exactly. */
export const portionOf = (total: number, [from, to]: [number, number]): number =>
  Math.round(total * to) - Math.round(total * from);

/** The most that a call of at most this size can cost: the dearest rates within reach, and every output token used. */
export function ceilingCostOf(inputTokens: number, outputTokens: number, price: Price, mayCacheAnHour = true): Nanos {
  const at = (rates: Rates): Nanos => {
    const forAnHour = mayCacheAnHour ? (rates.cacheWrite1h ?? 0) : 0;
    const dearestInput = Math.max(rates.input, rates.cachedInput ?? 0, rates.cacheWrite ?? 0, forAnHour);
    return Math.ceil((inputTokens * dearestInput + outputTokens * rates.output) * NANOS_PER_TOKEN_AT_ONE_USD_A_MILLION);
  };
  if (!price.tiers) return at(price);
  return Math.max(at(price), ...price.tiers.filter(({ above }) => inputTokens > above).map(at));
}

/** Cents for large sums, and enough digits for small ones to show. */
export function formatUsd(usd: number): string {
  const size = Math.abs(usd);
  const digits = size === 0 || size >= 1 ? 2 : size >= 0.001 ? 4 : 6;
  return `${usd < 0 ? '-' : ''}$${size.toLocaleString('en-US', { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
}
