import { factsOf } from '../core/pipelines.js';
import type { JobSettings, Settings } from '../core/settings.js';
import { speaksInText } from '../job/models.js';
import { answerStage, isModelStage } from '../job/stages.js';
import { fallbackChain } from './models.js';

export type Capability = 'schema' | 'tools' | 'schemaWithTools' | 'logprobs';

/** What the jobs ask of one model. */
export interface Demands {
  capabilities: Set<Capability>;
  /** Some models refuse any, so it is tried where a job sets one. */
  temperature?: number;
  /** A budget cannot be kept without a price. */
  price: boolean;
  /** A job that reaches it asks for the Batch API. */
  batches?: boolean;
}

/**
 * By model name, for each model that the jobs can reach. It reads the jobs as written and not as pinned, so that a
 * tool that does not load hides no model. `cascading` names the jobs whose learned router reads log-probabilities.
 */
export function demandsOf(settings: Settings, jobs: JobSettings[], cascading: string[]): Map<string, Demands> {
  const all = new Map<string, Demands>();
  for (const job of jobs) {
    const ask = (first: string, capabilities: Capability[], temperature?: number): void => {
      for (const name of fallbackChain(settings.models, first)) {
        const needs = all.get(name) ?? { capabilities: new Set(), price: false };
        for (const capability of capabilities) needs.capabilities.add(capability);
        needs.temperature ??= temperature;
        needs.price ||= job.taskBudgetUsd !== undefined || settings.dailyBudgetUsd !== undefined;
        needs.batches ||= job.batchApi;
        all.set(name, needs);
      }
    };
    const { classifier, simple, medium, complex } = job.tiers;
    for (const part of job.stages?.filter(isModelStage) ?? [job]) {
      const hasTools = part.tools.length > 0;
      const isOpen = factsOf(part).isOpen && hasTools;
      const plans = isOpen || [part, ...job.rules].some((choice) => factsOf(choice).delegates);
      const hasOutput = (part.output ?? (part === answerStage(job) ? job.output : undefined)) !== undefined;
      const leads =
        part.model === 'auto'
          ? [simple, medium, complex, ...job.rules.flatMap(({ model }) => model ?? [])]
          : [part.model];
      for (const name of [...leads, ...(plans ? [simple] : [])]) {
        const tools = hasTools && factsOf(part).offersTools && !speaksInText(settings.models, name);
        const wanted = { schema: hasOutput || plans, tools, schemaWithTools: hasOutput && tools };
        const capabilities = (['schema', 'tools', 'schemaWithTools'] as const).filter((each) => wanted[each]);
        ask(name, capabilities, part.temperature ?? job.temperature);
      }
      if (part.model === 'auto' || isOpen || job.stepLimits) ask(classifier, ['schema']);
      for (const { review } of [...(part.verify ?? []), ...(job.verify ?? [])])
        if (review) ask(review.model, ['schema']);
    }
    if (cascading.includes(job.name)) ask(simple, ['logprobs']);
  }
  return all;
}
