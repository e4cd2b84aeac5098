/** Money is counted in whole billionths of a dollar, so that sums are exact (up to $9 million). */
export type Nanos = number;

const NANOS_PER_USD = 1e9;
const NANOS_PER_TOKEN_AT_ONE_USD_A_MILLION = 1000;

/** US dollars for a million tokens. */
export interface Rates {
  input: number;
  cachedInput?: number;
  /** For input that is written to the provider's cache. */
  cacheWrite?: number;
  output: number;
}

export interface Price extends Rates {
  /** A call whose input is longer than `above` tokens pays these rates for all of its tokens. In rising order. */
  tiers?: (Rates & { above: number })[];
}

/** The input includes what was read from the cache and written to it, and the output its reasoning part. */
export interface Usage {
  inputTokens: number;
  outputTokens: number;
  cachedTokens: number;
  reasoningTokens: number;
  cacheWriteTokens?: number;
  /** What the provider says that it charged. */
  reportedCost?: Nanos;
  /** The provider reported none, so these are derived from the length of the text. */
  estimated?: true;
}

export const toNanos = (usd: number): Nanos => Math.round(usd * NANOS_PER_USD);
export const toUsd = (nanos: Nanos): number => nanos / NANOS_PER_USD;

/** What these tokens cost at this price, whatever was charged for them. For comparing models. */
export function costAtPrice(usage: Usage, price: Price): Nanos {
  const { inputTokens, cachedTokens, cacheWriteTokens = 0, outputTokens } = usage;
  const rates = price.tiers?.findLast(({ above }) => inputTokens > above) ?? price;
  const input = (inputTokens - cachedTokens - cacheWriteTokens) * rates.input;
  const cached = cachedTokens * (rates.cachedInput ?? rates.input);
  const written = cacheWriteTokens * (rates.cacheWrite ?? rates.input);
  return Math.round((input + cached + written + outputTokens * rates.output) * NANOS_PER_TOKEN_AT_ONE_USD_A_MILLION);
}

/** What a call cost: the provider's own figure, where it gave one. Null where nothing tells the cost. */
export const billOf = (usage: Usage, price: Price | null): Nanos | null =>
  usage.reportedCost ?? (price && costAtPrice(usage, price));

/** The most that a call of at most this size can cost: the dearest rates within reach, and every output token used. */
export function ceilingCostOf(inputTokens: number, outputTokens: number, price: Price): Nanos {
  const at = (rates: Rates): Nanos => {
    const dearestInput = Math.max(rates.input, rates.cachedInput ?? 0, rates.cacheWrite ?? 0);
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
