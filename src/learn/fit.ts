import type { LearnedPolicy } from '../core/learned.js';
import type { Guess } from '../router/learned/score.js';
import { lowerBound, qualityOf, rowsToShow, showsTarget } from './bound.js';
import { confusionsOf, fitLocal, type Local } from './local.js';
import { designPath } from './path.js';
import { fitPreRouter, type PreRouter } from './pre-router.js';
import { seededRandom, shuffled } from './random.js';
import { type Replay, replay, type ScoredRow, type Thresholds } from './replay.js';
import type { Example, Fit, FitOptions, SampledExample } from './types.js';

export type { Example, Fit, FitOptions, Sampled } from './types.js';

const WORTHWHILE_SAVING = 0.1;

type Step = Replay & { thresholds: Thresholds };

/** The cheapest policy that can be shown to meet the target. docs/tuning-method.md gives the reasoning. */
export function fitPolicy(examples: Example[], { target, confidence = 0.95, seed = 1 }: FitOptions): Fit {
  if (!(target > 0 && target <= 1)) throw new RangeError(`target must be above 0 and at most 1, not ${target}`);
  if (!(confidence >= 0.5 && confidence < 1)) {
    throw new RangeError(`confidence must be at least 0.5 and below 1, not ${confidence}`);
  }
  const random = seededRandom(seed);
  const sample = shuffled(examples.filter(isSampled), random);
  const local =
    sample.length === 0
      ? undefined
      : fitLocal(
          sample,
          examples.filter((example) => !isSampled(example)),
          random,
        );
  const confidences = new Set(sample.map(({ sampled }) => sampled.cheapConfidence));
  const otherSignals = Number(local !== undefined) + Number(confidences.size > 1);
  // A pre-router that may be noise is still a way to send a share of the rows cheaply, where there is no other.
  const candidate = fitPreRouter(sample);
  const preRouter = candidate?.tells || otherSignals === 0 ? candidate : undefined;
  // The sample also decides which signals to lean on, so they share the allowed error. Noise flatters itself
  // in cross-validation, and takes two shares.
  const errorShares = Math.max(1, otherSignals + (preRouter ? (preRouter.tells ? 1 : 2) : 0));
  const level = 1 - (1 - confidence) / errorShares;
  const unseen = scored(sample, local?.unseen, preRouter?.unseen);
  const final = scored(sample, local?.final, preRouter?.final);

  const stepOf = (thresholds: Thresholds): Step => ({ thresholds, ...replay(unseen, thresholds) });
  const allStrong = stepOf({ otherwise: 'strong' });
  const allCheap = stepOf({ otherwise: 'cheap' });
  const path = designPath(unseen).map(stepOf);
  // Where texts repeat, a threshold can split a group in the folds that the final models send one way whole.
  const holds = ({ tally, thresholds }: Step) =>
    showsTarget(tally, target, level) && showsTarget(replay(final, thresholds).tally, target, level);
  // Stopping at the first failure is what lets every test use the whole of the allowed error.
  const firstFailure = path.findIndex((step) => !holds(step));
  const certified = [allStrong, ...(firstFailure < 0 ? path : path.slice(0, firstFailure))];
  const chosen = certified.reduce((best, step) => (step.cost < best.cost ? step : best));
  const saves = chosen !== allStrong;
  const moreRows = saves ? undefined : moreRowsFor(path, allStrong, sample.length, target, level);

  return {
    policy: policyOf(chosen.thresholds, local, preRouter),
    saves,
    ...(moreRows !== undefined && { moreRows }),
    quality: {
      expected: qualityOf(chosen.tally),
      lowerBound: saves ? Math.max(target, lowerBound(chosen.tally, level)) : 1,
      allCheap: qualityOf(allCheap.tally),
    },
    cost: { policy: chosen.cost, allStrong: allStrong.cost, allCheap: allCheap.cost },
    shares: chosen.shares,
    curve: [allStrong, ...path].map((step, index) => ({
      cost: step.cost,
      quality: qualityOf(step.tally),
      shares: step.shares,
      certified: index < certified.length,
      chosen: step === chosen,
    })),
    confusions: confusionsOf(sample, local?.unseen ?? []),
    rows: { sampled: sample.length, taught: local?.taught ?? 0 },
  };
}

const isSampled = (example: Example): example is SampledExample => example.sampled !== undefined && !example.teachOnly;

function scored(sample: SampledExample[], guesses: Guess[] = [], risks: number[] = []): ScoredRow[] {
  return sample.map(({ sampled, label }, index) => ({
    cheapGood: sampled.cheapGood,
    strongGood: sampled.strongGood,
    cheapConfidence: Number.isFinite(sampled.cheapConfidence) ? sampled.cheapConfidence : null,
    cheapCost: sampled.cheapCost,
    strongCost: sampled.strongCost,
    localConfidence: guesses[index]?.confidence ?? Number.NaN,
    localGood: label !== undefined && guesses[index]?.label === label,
    risk: risks[index] ?? Number.NaN,
  }));
}

function policyOf(thresholds: Thresholds, local: Local | undefined, preRouter: PreRouter | undefined): LearnedPolicy {
  const policy: LearnedPolicy = { otherwise: thresholds.otherwise };
  if (thresholds.cascade !== undefined) policy.cascade = { threshold: thresholds.cascade };
  if (preRouter && thresholds.preRouter !== undefined) {
    policy.preRouter = { threshold: thresholds.preRouter, model: preRouter.model };
  }
  if (local && thresholds.local !== undefined) policy.local = { threshold: thresholds.local, model: local.model };
  return policy;
}

/** The rows that would carry the tests as far as a worthwhile saving, if further rows look like these. */
function moreRowsFor(path: Step[], allStrong: Step, sampled: number, target: number, confidence: number) {
  const worthwhile = path.findIndex(({ cost }) => cost <= allStrong.cost * (1 - WORTHWHILE_SAVING));
  const needs = path.slice(0, worthwhile + 1).map(({ tally }) => rowsToShow(tally, target, confidence) ?? Infinity);
  const more = Math.max(...needs) - sampled;
  return more > 0 && more < Infinity ? more : undefined;
}
