import type { Summary } from '../../status/summary.js';
import { money, number, percent, plural, printable, table } from './format.js';

/** With fewer, one or two disagreements would raise the alarm. */
const AUDITS_TO_WARN = 20;
/** Where the instructions are cached, packing saves about this share, so as many repeats can undo the saving. */
const UNANSWERED_TO_WARN = 0.25;

/** A batch's summary, for people. */
export function report(summary: Summary): string {
  const { batch, state, tasks, models, pipelines, errors, waitingFor, simulated } = summary;
  const counts = (['succeeded', 'failed', 'cancelled', 'pending'] as const)
    .filter((status) => status === 'succeeded' || tasks[status] > 0)
    .map((status) => `${number(tasks[status])} ${status}`);
  const lines = [
    `${simulated ? 'Simulated batch' : 'Batch'} ${batch} is ${state}: ${counts.join(', ')}, of ${plural(tasks.total, 'row')}.`,
  ];
  if (models.length > 0) {
    const rows = models.map(({ model, tasks, calls, inputTokens, outputTokens, costUsd }) => {
      return [model, ...[tasks, calls, inputTokens, outputTokens].map(number), money(costUsd)];
    });
    lines.push('', ...table([['model', 'rows', 'calls', 'tokens in', 'tokens out', 'cost'], ...rows]), '');
  }
  lines.push(...costLines(summary), ...packLines(summary));
  const byPipeline = Object.entries(pipelines).map(([name, count]) => `${number(count)} ${name}`);
  if (byPipeline.length > 1) lines.push(`Rows by pipeline: ${byPipeline.join(', ')}.`);
  lines.push(...routingLines(summary));
  if (errors.length > 0) lines.push('Errors:');
  for (const { code, tasks, example } of errors) {
    lines.push(`  ${number(tasks)} ${code}${example ? `, such as row ${example.row}: ${example.message}` : ''}`);
  }
  if (state === 'idle') lines.push('It holds live tasks, so it stays open for more.');
  for (const { message } of waitingFor) lines.push(`Waiting for ${message}`);
  return printable(lines.join('\n'));
}

function packLines({ packs }: Summary): string[] {
  if (!packs) return [];
  const { asked, unanswered, wastedUsd } = packs;
  const waste = wastedUsd === null ? '' : `, which wasted ${money(wastedUsd)}`;
  const fact = `Packs failed to give ${number(unanswered)} of ${plural(asked, 'answer')}${waste}. Such rows are asked again.`;
  if (unanswered < asked * UNANSWERED_TO_WARN) return [fact];
  const verdict = unanswered === asked ? 'costs' : 'may cost';
  return [
    fact,
    `Warning: packing ${verdict} more than it saves here. Next time, try a smaller --pack, or --pack 1 for none.`,
  ];
}

function routingLines({ localTasks, cachedTasks, steps, audit, target, tasks }: Summary): string[] {
  const taken = Object.keys(steps).map(Number);
  const [fewest, most] = [Math.min(...taken), Math.max(...taken)];
  const isBelow = audit?.target && audit.tasks >= AUDITS_TO_WARN && audit.agreement < audit.target;
  return [
    cachedTasks > 0 && `${plural(cachedTasks, 'row')} came from the cache, at no cost.`,
    localTasks > 0 &&
      (target
        ? `The local classifier answered ${plural(localTasks, 'row')}.`
        : `The tuned router answered ${plural(localTasks, 'row')} with no call.`),
    target !== undefined && targetLine(target, tasks.pending > 0),
    most > 1 && `The agent took ${fewest < most ? `${fewest} to ` : ''}${most} steps for a row.`,
    audit &&
      `Audit: about ${percent(audit.agreement)} agreement with the strong model, going by ${plural(audit.tasks, 'row')}.`,
    isBelow &&
      `Warning: that is below the router's target of ${percent(audit.target ?? 0)}. The rows may have changed; tune again.`,
  ].filter((line) => typeof line === 'string');
}

function targetLine({ wanted, lowerBound, fields, saved }: NonNullable<Summary['target']>, isPending: boolean): string {
  const about = fields.length > 0 ? ` on ${fields.join(', ')}` : '';
  // Rounded down, since it is a promise.
  const proof =
    lowerBound === null
      ? 'not proved yet'
      : lowerBound === 1
        ? 'met by asking the strong model, since no cheaper answers were proved good enough'
        : `at least ${Math.floor(lowerBound * 1000 + 1e-9) / 10}% of the answers agree with the strong model${about}, at 95% confidence`;
  const shortfall =
    lowerBound !== null && lowerBound < wanted - 1e-9
      ? ' That is under the target because rows failed or were cancelled after the check; retry them to meet it.'
      : '';
  const saving =
    saved !== null && saved > 0 ? ` It ${isPending ? 'is on course to save' : 'saved'} ${percent(saved)}.` : '';
  return `Target of ${wanted}: ${proof}.${shortfall}${saving}`;
}

function costLines(summary: Summary): string[] {
  const { costUsd, budgetUsd, projectedCostUsd, classifierCostUsd, possiblyBilledUsd, fallback, tasks, simulated } =
    summary;
  if (costUsd === null) return ["Cost: unknown, since a model has no price. Give one under the model's `price`."];
  const { readTokens, writtenTokens, savedUsd } = summary.promptCache;
  const saving = summary.routed && tasks.succeeded + tasks.failed > 0 ? (summary.savingUsd ?? 0) : 0;
  const parts = [
    `${money(costUsd)}${budgetUsd === null ? '' : ` of a budget of ${money(budgetUsd)}`}`,
    classifierCostUsd > 0 && `${percent(classifierCostUsd / costUsd)} of it for classifying`,
    possiblyBilledUsd > 0 && `up to ${money(possiblyBilledUsd)} more possibly billed for calls that brought no reply`,
    tasks.pending > 0 && projectedCostUsd !== null && `${money(projectedCostUsd)} projected`,
  ];
  return [
    `${simulated ? 'Simulated cost (nothing was billed)' : 'Cost'}: ${parts.filter(Boolean).join(', ')}.`,
    saving !== 0 &&
      `Estimated ${saving > 0 ? 'saving' : 'extra cost'} against the strong model alone: ${money(Math.abs(saving))}.`,
    summary.batchApi.calls > 0 &&
      `The Batch API answered ${plural(summary.batchApi.calls, 'call')}, which saved ${money(summary.batchApi.savedUsd)} against real-time calls.`,
    savedUsd !== 0 &&
      `The provider's prompt cache read ${plural(readTokens, 'token')}${writtenTokens > 0 ? ` and wrote ${number(writtenTokens)}` : ''}, which ${savedUsd > 0 ? 'saved' : 'added'} ${money(Math.abs(savedUsd))} in all.`,
    fallback.calls > 0 &&
      `Fallback models answered ${plural(fallback.calls, 'call')}, which added ${money(fallback.extraCostUsd)}.`,
  ].filter((line) => line !== false);
}

export function listing(summaries: Summary[]): string {
  if (summaries.length === 0)
    return 'There are no batches in this store. Dry runs have their own, which --simulate shows.';
  const rows = summaries.map(({ batch, job, trial, state, createdAt, tasks, costUsd }) => {
    const figures = [tasks.total, tasks.succeeded, tasks.failed, tasks.cancelled, tasks.pending].map(number);
    return [
      batch,
      trial ? `${job} (sample)` : job,
      state,
      createdAt.slice(0, 16).replace('T', ' '),
      ...figures,
      money(costUsd),
    ];
  });
  return table(
    [
      ['batch', 'job', 'state', 'created (UTC)', 'rows', 'succeeded', 'failed', 'cancelled', 'pending', 'cost'],
      ...rows,
    ],
    4,
  ).join('\n');
}
