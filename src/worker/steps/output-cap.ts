// Chooses a call's output cap. A call needs one to have a worst case, so under a budget it gets one.

import type { Model } from '../../core/job.js';
import { PIPELINES } from '../../core/pipelines.js';
import type { ModelRequest } from '../../core/run.js';
import { moneyLeft } from '../../flow/budget.js';
import { FIRST_OUTPUT_CAP, isCapKnown, learnedCaps, OUTPUT_CAPS } from '../../flow/output-cap.js';
import { toNanos } from '../../pricing/money.js';
import { asTextBytes } from '../../quirks/attachment-tokens.js';
import type { Miss, Reply } from '../../records/journal.js';
import { sizeOf } from '../../solve/context.js';
import type { TaskContext } from '../context.js';
import type { Attempt } from './record-reply.js';
import { worstCase } from './reserve.js';

export interface OutputCap {
  tokens: number | undefined;
  /** The cap is not yet known to do. Few `first` attempts may be out at once; one that is asked `again` never waits. */
  probe?: 'first' | 'again';
}

/** A probe through the Batch API may take a day, so it had better not be cut off. */
const BATCHED_PROBE_CAP = 4096;
/** A forwarded request is never asked again, and learns nothing from other clients', so it starts higher. */
const FORWARDED_CAPS = { usual: FIRST_OUTPUT_CAP, raised: 4096 };
/** A rare long reply is no reason to reserve more than this share of the money that is left. */
const RAISED_SHARE = 0.1;
/** A request's size in flight is at most about this many times that of its JSON. */
const WIRE_GROWTH = 1.5;
const BYTES_PER_TOKEN = 3;
/** Servers count the cap into a request's size, and the config may not say what their limit is. */
const TOO_LARGE = new Set(['context_length', 'request_too_large']);

/** The cap that the step's own replies have called for. */
const grownCap = (past: (Reply | Miss)[]): number | undefined =>
  past.findLast((entry) => entry.type === 'reply')?.nextCap;

/** The refusal may be due to a cap that only other rows needed, so the call is made again without that. */
export const blamesRaisedCap = ({ request, outputCap = 0 }: Attempt, code: string, past: (Reply | Miss)[]): boolean =>
  TOO_LARGE.has(code) && request.maxOutputTokens === undefined && outputCap > (grownCap(past) ?? FIRST_OUTPUT_CAP);

export function chooseOutputCap(
  context: TaskContext,
  model: Model,
  request: ModelRequest,
  past: (Reply | Miss)[],
  isBatched = false,
): OutputCap {
  if (request.maxOutputTokens !== undefined) return { tokens: request.maxOutputTokens };
  const { budgets, counters } = context.batchState();
  const grown = grownCap(past);
  if (budgets.length === 0 && context.job.taskBudgetUsd === undefined) return { tokens: grown };

  const { forwards } = PIPELINES[context.job.pipeline];
  const probe = forwards || isCapKnown(counters, model.name) ? undefined : grown ? 'again' : 'first';
  const { usual, raised } = forwards ? FORWARDED_CAPS : learnedCaps(counters, model.name);
  const least = grown ?? FIRST_OUTPUT_CAP;
  const most = probe && isBatched ? Math.max(raised, BATCHED_PROBE_CAP) : raised;
  const wasTooLarge = past.some((entry) => entry.type === 'miss' && TOO_LARGE.has(entry.code));
  if (most <= least || wasTooLarge) return { tokens: least, probe };

  // What other rows needed must not fail this one, or stop the batch with money left.
  const { job, lease, gates } = context;
  const bytes = sizeOf(request) + asTextBytes(model.id, request.attachments);
  const { configured, advertised } = gates.of(model).state.pace;
  const tokenLimits = [model.contextTokens, ...(isBatched ? [] : [configured.tpm, advertised.tpm])];
  const fits = (cap: number): boolean => {
    const worst = worstCase(context, model, { bytes: bytes * WIRE_GROWTH, outputCap: cap, isBatched });
    return (
      tokenLimits.every((limit = Infinity) => bytes / BYTES_PER_TOKEN + cap <= limit) &&
      lease.ledger.ownHeld + worst <= toNanos(job.taskBudgetUsd ?? Infinity) &&
      (cap <= usual || worst <= moneyLeft(budgets) * RAISED_SHARE)
    );
  };
  return { tokens: OUTPUT_CAPS.findLast((cap) => cap > least && cap <= most && fits(cap)) ?? least, probe };
}
