// The order in which policies are tested: from the safest to the cheapest.
import { type ForecastRow, forecast } from './forecast.js';
import { sum } from './numbers.js';
import type { ScoredRow, Thresholds } from './replay.js';

const TEXT_THRESHOLDS = 100;
/** These are all tried in one pass over the rows, so there can be more. */
const CASCADE_THRESHOLDS = 400;
const LOSS_LEVELS = 600;
/** The first step must save this share of the cost: less is not worth a router. */
const LEAST_SAVING = 0.02;
/** A further stage must save this share of the cost, or it is only following noise. */
const PRICE_OF_A_STAGE = 0.005;

type Offer = (thresholds: Thresholds, cost: number, loss: number) => void;

/** At each level of forecast loss, the cheapest combination of thresholds, if it beats every safer one. */
export function designPath(rows: ScoredRow[]): Thresholds[] {
  const allStrong = sum(rows, (row) => row.strongCost);
  const cheapest: ({ thresholds: Thresholds; price: number } | undefined)[] = Array.from({ length: LOSS_LEVELS + 1 });
  offerAll(rows, (thresholds, cost, loss) => {
    if (cost >= allStrong * (1 - LEAST_SAVING)) return;
    const price = cost + allStrong * PRICE_OF_A_STAGE * stagesOf(thresholds);
    // Levels are closest together at small losses, where targets lie.
    const level = Math.floor(Math.sqrt(loss / rows.length) * LOSS_LEVELS);
    if (price < (cheapest[level]?.price ?? Infinity)) cheapest[level] = { thresholds, price };
  });

  const path: Thresholds[] = [];
  let lowest = Infinity;
  for (const candidate of cheapest) {
    if (!candidate || candidate.price >= lowest) continue;
    lowest = candidate.price;
    path.push(candidate.thresholds);
  }
  return path;
}

function stagesOf({ local, preRouter, cascade }: Thresholds): number {
  return Number(local !== undefined) + Number(preRouter !== undefined) + Number(cascade !== undefined);
}

function offerAll(rows: ScoredRow[], offer: Offer): void {
  const confidenceOf = ({ row }: ForecastRow) => row.cheapConfidence ?? -Infinity;
  const surestFirst = forecast(rows).sort((a, b) => confidenceOf(b) - confidenceOf(a) || 0);
  const preRouters = [
    undefined,
    ...quantiles(
      rows.map((row) => row.risk),
      TEXT_THRESHOLDS,
    ),
  ];
  const cascades = quantiles(surestFirst.map(confidenceOf), CASCADE_THRESHOLDS).reverse();

  for (const local of [
    undefined,
    ...quantiles(
      rows.map((row) => row.localConfidence),
      TEXT_THRESHOLDS,
    ),
  ]) {
    const isLocal = ({ row }: ForecastRow) => local !== undefined && row.localConfidence >= local;
    const rest = surestFirst.filter((item) => !isLocal(item));
    const localLoss = sum(surestFirst.filter(isLocal), (item) => item.localLoss);
    const restOnStrong = sum(rest, ({ row }) => row.strongCost);
    offer({ local, otherwise: 'strong' }, restOnStrong, localLoss);

    for (const preRouter of preRouters) {
      const asked = preRouter === undefined ? rest : rest.filter(({ row }) => row.risk <= preRouter);
      // Start with every cheap answer escalated, then accept them from the surest down.
      let cost = restOnStrong + sum(asked, ({ row }) => row.cheapCost);
      let loss = localLoss;
      let accepted = 0;
      for (const cascade of [...cascades, undefined]) {
        for (
          let next = asked[accepted];
          next && confidenceOf(next) >= (cascade ?? -Infinity);
          next = asked[++accepted]
        ) {
          cost -= next.row.strongCost;
          loss += next.cheapLoss;
        }
        offer({ local, preRouter, cascade, otherwise: 'cheap' }, cost, loss);
      }
    }
  }
}

/** Distinct values that split a signal into equal parts, ascending, from its lowest. */
function quantiles(signal: number[], most: number): number[] {
  const sorted = signal.filter(Number.isFinite).sort((a, b) => a - b);
  const stride = Math.ceil(sorted.length / most);
  return [...new Set(sorted.filter((_, index) => index % stride === 0))];
}
