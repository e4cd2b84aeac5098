// Spaces calls evenly. Providers enforce a minute's limit over a second or less, so a burst draws 429s even when the
// minute's total is within the quota.
import type { AdvertisedLimits } from '../core/call.js';
import type { TokenCharge } from '../core/dialect.js';
import type { Usage } from '../core/money.js';
import type { Limits } from '../core/settings.js';
import { addToMeter, type Meter, newMeter, readMeter } from './meter.js';

export interface Pace {
  configured: Limits;
  advertised: AdvertisedLimits;
  /** Taken from the first refusal, where nothing else gives a limit. */
  guessedRpm?: number;
  /** No call has been answered yet. */
  cold: boolean;
  requestsFreeAt: number;
  tokensFreeAt: number;
  lastBooked?: Permit;
  pausedUntil: number;
  /** The part of the limits that is ours: below 1 after refusals, as when someone else uses the key. */
  share: number;
  cutAt: number;
  grownAt: number;
  /** Fading sums over answered calls, whose ratio turns a request's size into tokens. */
  calibration: Calibration;
  /** The same for each order of size, since the JSON around the text weighs more in a small request. */
  calibrationBySize?: Record<number, Calibration>;
  /** A fading mean over answered calls, which turns a limit on output tokens into one on requests. */
  usualOutputTokens?: number;
  meter: Meter;
}

interface Calibration {
  bytes: number;
  tokens: number;
}

/** The size of a call, as far as it is known before it is sent. */
export interface Demand {
  bytes: number;
  outputCap?: number;
  /** By default `larger`. */
  tokenCharge?: TokenCharge;
}

/** What the reply counted. */
export type Used = Pick<Usage, 'inputTokens'> & Partial<Pick<Usage, 'cachedTokens' | 'outputTokens'>>;

export interface Permit {
  at: number;
  /** What was booked against the token limit. */
  tokens: number;
  /** Far larger than the calls around it, and worth most of a second of the token limit. */
  isOutsized?: true;
}

/** One booking covers this much time, so that workers take turns and an urgent call never waits long. */
export const SLICE_MS = 40;
/** Nothing is booked further ahead. A call that would wait longer is parked. */
export const HORIZON_MS = 500;
/** Time lost to a late timer or a busy store is made up for, up to this much. */
export const CATCH_UP_MS = 100;
/** Room for the provider's clock to differ from ours. */
const HEADROOM = 0.997;
/** Below two calls a second a provider allows no burst at all, so the network's jitter needs room too. */
const SLOW_MARGIN_MS = 15;
/** How far refunds for earlier calls may cut into the time that the latest one takes up. */
const REFUND_SLACK_MS = 500;
/**
 * A provider admits a call that is worth its whole second of tokens only when nothing is owed for earlier ones, so a
 * lull goes before it. That outlasts a catch-up, and grows with the call, which has the more to lose.
 */
const OUTSIZED = { fromMs: 700, timesUsual: 4, lullShare: 0.05, longestLullMs: 300 };
/** Text with much white space or repetition comes near this. */
const MOST_BYTES_PER_TOKEN = 8;
const COLD_RPM = 300;
const CUT = 0.85;
const SMALLEST_SHARE = 0.005;
const GROWTH_PER_SECOND = 1.04;
/** Ten seconds without a refusal mean that its cause has gone. */
const CALM_MS = 10_000;
const CALM_GROWTH_PER_SECOND = 1.25;
const DEFAULT_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 3_600_000;
const CALIBRATION_KEPT = 0.98;
const OUTPUT_KEPT = 0.95;

export function newPace(now: number, known?: Pace): Pace {
  return {
    configured: known?.configured ?? {},
    advertised: known?.advertised ?? {},
    cold: true,
    requestsFreeAt: Math.max(now, known?.requestsFreeAt ?? 0),
    tokensFreeAt: Math.max(now, known?.tokensFreeAt ?? 0),
    pausedUntil: known?.pausedUntil ?? 0,
    share: 1,
    cutAt: 0,
    grownAt: now,
    calibration: known?.calibration ?? { bytes: 4, tokens: 1 },
    calibrationBySize: known?.calibrationBySize,
    usualOutputTokens: known?.usualOutputTokens,
    meter: newMeter(now),
  };
}

/** The lower of the configured and the advertised limits; Infinity where neither is known. */
export function quotaOf({ configured, advertised, usualOutputTokens }: Pace): { rpm: number; tpm: number } {
  const byOutput = (advertised.outputTpm ?? Infinity) / (usualOutputTokens || 1);
  return {
    rpm: Math.min(configured.rpm ?? Infinity, advertised.rpm ?? Infinity, byOutput),
    tpm: Math.min(configured.tpm ?? Infinity, advertised.tpm ?? Infinity),
  };
}

export function hasQuota(pace: Pace): boolean {
  const { rpm, tpm } = quotaOf(pace);
  return Number.isFinite(Math.min(rpm, tpm));
}

/** Milliseconds that one request, and one token, take up; 0 where there is no limit. */
function spacing(pace: Pace): { request: number; token: number } {
  const quota = quotaOf(pace);
  const rpm = hasQuota(pace) ? quota.rpm : (pace.guessedRpm ?? (pace.cold ? COLD_RPM : Infinity));
  const usable = pace.share * HEADROOM;
  const request = 60_000 / (rpm * usable);
  return { request: request >= 500 ? request + SLOW_MARGIN_MS : request, token: 60_000 / (quota.tpm * usable) };
}

/** OpenAI charges its token limit with the larger of the input and the output cap, and Azure with their sum. */
function chargeOf(inputTokens: number, { outputCap = 0, tokenCharge }: Demand): number {
  if (tokenCharge === 'uncached') return inputTokens;
  return tokenCharge === 'sum' ? inputTokens + outputCap : Math.max(inputTokens, outputCap);
}

/** Each order is four times the one before. */
const orderOf = ({ bytes }: Demand): number => Math.log2(bytes) >> 1;

export function estimateCharge(pace: Pace, demand: Demand): number {
  const calibration = pace.calibrationBySize?.[orderOf(demand)] ?? pace.calibration;
  return chargeOf(Math.ceil((demand.bytes * calibration.tokens) / calibration.bytes), demand);
}

/** What the call is charged at the very least, whatever kind of text it holds. */
export function leastCharge(pace: Pace, demand: Demand): number {
  return Math.min(estimateCharge(pace, demand), chargeOf(Math.ceil(demand.bytes / MOST_BYTES_PER_TOKEN), demand));
}

const usualTokens = ({ meter }: Pace): number => (meter.requests > 0 ? meter.tokens / meter.requests : 1000);

export const freeAt = (pace: Pace): number => Math.max(pace.requestsFreeAt, pace.tokensFreeAt, pace.pausedUntil);

/** The time between calls of the recent average size; 0 where nothing limits the rate. */
export function intervalMs(pace: Pace): number {
  const { request, token } = spacing(pace);
  return Math.max(request, token * usualTokens(pace));
}

/** Books one slice for the first of the demands: at least one permit, unless the gate is taken past the horizon. */
export function book(before: Pace, now: number, demands: Demand[]): { pace: Pace; permits: Permit[] } {
  const permits: Permit[] = [];
  if (demands.length === 0 || freeAt(before) > now + HORIZON_MS) return { pace: before, permits };
  const pace = grown(before, now);
  const { request, token } = spacing(pace);
  const earliest = Math.max(pace.pausedUntil, now - (intervalMs(pace) <= CATCH_UP_MS ? CATCH_UP_MS : 0));
  const sliceEnd = Math.max(now, freeAt(pace)) + SLICE_MS;
  let booked = 0;
  for (const demand of demands) {
    let at = Math.max(earliest, freeAt(pace));
    if (at >= sliceEnd) break;
    const tokens = estimateCharge(pace, demand);
    const isOutsized = tokens * token >= OUTSIZED.fromMs && tokens >= usualTokens(pace) * OUTSIZED.timesUsual;
    if (isOutsized) {
      const lullMs = Math.min(OUTSIZED.longestLullMs, CATCH_UP_MS + tokens * token * OUTSIZED.lullShare);
      at = Math.max(at, now, pace.tokensFreeAt + lullMs);
    }
    pace.requestsFreeAt = at + request;
    pace.tokensFreeAt = at + tokens * token;
    booked += tokens;
    permits.push(isOutsized ? { at, tokens, isOutsized } : { at: Math.max(at, now), tokens });
  }
  pace.lastBooked = permits.at(-1) ?? pace.lastBooked;
  pace.meter = addToMeter(pace.meter, now, permits.length, booked);
  return { pace, permits };
}

function grown(pace: Pace, now: number): Pace {
  const seconds = Math.min(5, Math.max(0, now - pace.grownAt) / 1000);
  const growth = now - pace.cutAt > CALM_MS ? CALM_GROWTH_PER_SECOND : GROWTH_PER_SECOND;
  const share = pace.share * growth ** seconds;
  if (share <= 1 || pace.guessedRpm === undefined) return { ...pace, share: Math.min(1, share), grownAt: now };
  // A guess is no ceiling: it keeps rising while the traffic keeps up with it.
  // The meter is read as of the last booking, since it fades to nothing between slow calls.
  const isBinding = readMeter(pace.meter, pace.meter.at).rpm > pace.guessedRpm / 2;
  return { ...pace, share: 1, guessedRpm: pace.guessedRpm * (isBinding ? share : 1), grownAt: now };
}

/** For `recharge` and `answered`, which run for every call and so change their pace in place. */
export const copyOf = (pace: Pace, configured: Limits): Pace => ({
  ...pace,
  configured,
  meter: { ...pace.meter },
  calibrationBySize: { ...pace.calibrationBySize },
});

/** Puts right what was booked for a call, now that its charge is known. */
export function recharge(pace: Pace, permit: Permit, tokens: number): Pace {
  const difference = tokens - permit.tokens;
  const { token } = spacing(pace);
  const { lastBooked = permit } = pace;
  const isLast = permit.at >= lastBooked.at;
  // Quota that lay unused before a later call went out is gone, and spending it now would be a burst.
  const floor = isLast ? 0 : Math.min(pace.tokensFreeAt, lastBooked.at + lastBooked.tokens * token - REFUND_SLACK_MS);
  pace.tokensFreeAt = Math.max(floor, pace.tokensFreeAt + difference * token);
  if (isLast) pace.lastBooked = { at: permit.at, tokens };
  pace.meter.tokens = Math.max(0, pace.meter.tokens + difference);
  return pace;
}

export function answered(pace: Pace, permit: Permit, demand: Demand, used: Used): void {
  const { cachedTokens = 0, outputTokens = 0 } = used;
  const inputTokens = used.inputTokens - (demand.tokenCharge === 'uncached' ? cachedTokens : 0);
  const taught = ({ bytes, tokens }: Calibration = { bytes: 0, tokens: 0 }): Calibration => ({
    bytes: bytes * CALIBRATION_KEPT + demand.bytes,
    tokens: tokens * CALIBRATION_KEPT + inputTokens,
  });
  const order = orderOf(demand);
  pace.calibration = taught(pace.calibration);
  pace.calibrationBySize ??= {};
  pace.calibrationBySize[order] = taught(pace.calibrationBySize[order]);
  recharge(pace, permit, chargeOf(inputTokens, demand));
  // The slow start's spacing must not outlast it.
  if (pace.cold && !hasQuota(pace)) pace.requestsFreeAt = pace.tokensFreeAt = permit.at;
  pace.usualOutputTokens =
    pace.advertised.outputTpm && outputTokens + ((pace.usualOutputTokens ?? outputTokens) - outputTokens) * OUTPUT_KEPT;
  pace.cold = false;
}

export function pause(pace: Pace, now: number, ms: number): Pace {
  return { ...pace, pausedUntil: Math.max(pace.pausedUntil, now + Math.min(ms, LONGEST_PAUSE_MS)) };
}

/** Pauses, and slows down once for all the calls that were booked at the old rate. */
export function throttled(before: Pace, now: number, permit: Permit, retryAfterMs = DEFAULT_PAUSE_MS): Pace {
  const pace = pause(recharge(before, permit, 0), now, retryAfterMs);
  // An outsized call is refused for its own size, which says nothing of the pace.
  if (permit.at < pace.cutAt || permit.isOutsized) return pace;
  const cutAt = Math.max(now, pace.requestsFreeAt);
  // A slow refusal must not make the traffic that drew it look thin.
  const used = readMeter(pace.meter, permit.at);
  if (!hasQuota(pace) && pace.guessedRpm === undefined) {
    return { ...pace, guessedRpm: Math.max(6, used.rpm), share: CUT, cutAt, grownAt: now };
  }
  // Cutting from what was really in use finds a much lower limit in a few steps, by at most half each.
  const quota = quotaOf(pace);
  const inUse = Math.max(used.rpm / (pace.guessedRpm ?? quota.rpm), used.tpm / quota.tpm);
  const from = Math.min(pace.share, Math.max(inUse * 1.2, pace.share / 2));
  return { ...pace, share: Math.max(SMALLEST_SHARE, from * CUT), cutAt, grownAt: now };
}

/** The first answer replaces what an earlier run learned; after that, a reply without headers changes nothing. */
export function learnLimits(pace: Pace, limits: AdvertisedLimits, isAnswer: boolean): Pace {
  if (limits.rpm === undefined && limits.tpm === undefined) {
    return isAnswer && pace.cold ? { ...pace, advertised: {} } : pace;
  }
  const { rpm = pace.advertised.rpm, tpm = pace.advertised.tpm, outputTpm = pace.advertised.outputTpm } = limits;
  const known = pace.advertised;
  if (rpm === known.rpm && tpm === known.tpm && outputTpm === known.outputTpm) return pace;
  return { ...pace, advertised: { rpm, tpm, outputTpm }, guessedRpm: undefined };
}
