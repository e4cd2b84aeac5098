import { UsageError } from '../../core/errors.js';
import type { Job } from '../../core/job.js';
import type { ConfidenceSignal } from '../../core/learned.js';
import type { Result } from '../../core/result.js';
import type { Engine } from '../../engine/engine.js';
import { tierJobs } from '../../job/tuning.js';
import type { Example } from '../../learn/fit.js';
import { formatUsd, toUsd } from '../../pricing/money.js';
import type { Row } from '../../producer/rows.js';
import type { JournalEntry } from '../../records/journal.js';
import type { Summary } from '../../status/summary.js';
import { estimateCost, sumCosts } from '../estimate/cost.js';
import { runTrials, type Trial, type TrialOptions } from '../trials.js';
import type { Candidates } from './candidates.js';
import { type Answer, type Grading, sampledExample } from './examples.js';

/** These few show whether the cheap model gives log-probabilities. */
const PROBE_ROWS = 3;

/** What each model makes of the sample, and by which signal the cheap one's confidence can be told. */
export async function askBothModels(
  engine: Engine,
  job: Job,
  sample: Row[],
  candidates: Candidates,
  grading: Grading,
  options: TrialOptions,
): Promise<{ examples: Example[]; signal: ConfidenceSignal['source'] | undefined; spentUsd: number }> {
  const { cheap, strong } = tierJobs(job);
  const texts = sample.map((row) => candidates.promptOf(row));
  const subjects = sample.map(({ input }, index) => ({ input, prompt: texts[index] ?? '' }));
  const cost = sumCosts([cheap, strong].map((tier) => estimateCost(tier, subjects)));
  const about = cost ? `about ${formatUsd(cost.lowUsd)} to ${formatUsd(cost.highUsd)}` : 'an unknown sum';
  const message = `Putting ${sample.length.toLocaleString('en-US')} rows through both models, for ${about}. Answers that are in the cache are free.`;
  engine.emit({ type: 'notice', level: 'info', message });

  const read = ({ status, output, costUsd, route }: Result, journal: JournalEntry[]): Answer => {
    const cached = journal.find((entry) => entry.type === 'cached');
    return { status, output, costUsd: cached ? toUsd(cached.cost ?? 0) : costUsd, confidence: route?.confidence };
  };
  const asking = (source: ConfidenceSignal['source']): Job => ({
    ...cheap,
    confidence: { source, fields: grading.fields },
  });
  const probes: Trial[] = grading.canEscalate ? [{ job: asking('logprobs'), rows: sample.slice(0, PROBE_ROWS) }] : [];
  const [probe] = await runTrials(engine, probes, { ...options, usesCache: true }, read);
  const hasLogprobs = probe?.outcomes.some((answer) => answer.confidence !== undefined);
  const signal = hasLogprobs ? 'logprobs' : probe && job.output?.properties ? 'stated' : undefined;

  const trials = [{ job: signal ? asking(signal) : cheap, rows: sample }, { job: strong, rows: sample }, ...probes];
  const finished = await runTrials(engine, trials, { ...options, usesCache: true }, read);
  const [cheapAnswers = [], strongAnswers = []] = finished.map(({ outcomes }) => outcomes);
  for (const { summary } of finished.slice(0, 2)) noteFailures(engine, summary, summary === finished[1]?.summary);
  const examples = sample.flatMap((row, index) => {
    const subject = { text: texts[index] ?? '', gold: candidates.goldOf(row) };
    return sampledExample(subject, cheapAnswers[index] as Answer, strongAnswers[index] as Answer, grading) ?? [];
  });
  const costs = new Map(finished.map(({ summary }) => [summary.batch, summary.costUsd ?? 0]));
  return { examples, signal, spentUsd: [...costs.values()].reduce((sum, usd) => sum + usd, 0) };
}

/** The strong model is the yardstick, so a sample on which it mostly failed measures nothing. */
function noteFailures({ emit }: Engine, { batch, tasks, errors }: Summary, isStrong: boolean): void {
  if (tasks.failed === 0) return;
  const message = `The ${isStrong ? 'strong' : 'cheap'} model failed on ${tasks.failed} of ${tasks.total} rows, mostly with ${errors[0]?.code}; \`millrace status ${batch}\` has examples.`;
  if (isStrong && tasks.failed > tasks.succeeded) throw new UsageError(`${message} Mend the job, then tune again.`);
  emit({ type: 'notice', level: 'warn', message, batch });
}
