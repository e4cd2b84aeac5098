// Without right answers, each variant is held against another: its reference.
import type { Job } from '../../core/job.js';
import type { Engine } from '../../engine/engine.js';
import { isModelStage } from '../../job/stages.js';
import { pinVariant, sameVariant, type Variant } from './variants.js';

/** What a job asks, whichever model answers and by whatever steps. */
function questionOf(job: Job): string {
  const words = [job, ...(job.stages ?? []).filter(isModelStage)].map(
    ({ system, systemTemplate, prompt, output, attachments }) => [system, systemTemplate, prompt, output, attachments],
  );
  return JSON.stringify([words, job.codeVersion]);
}

/**
 * Gives each variant the strong model's answers to its own question as its reference, and adds those that were not
 * chosen. Against another prompt's answers, whatever a new prompt was meant to change would count as wrong.
 */
export async function addReferences(engine: Engine, variants: Variant[], strong: string): Promise<void> {
  const askers = new Map<string, Variant[]>();
  for (const variant of variants) {
    const question = questionOf(variant.job);
    askers.set(question, [...(askers.get(question) ?? []), variant]);
  }
  for (const group of askers.values()) {
    const name = group[0]?.job.name ?? '';
    const job = await pinVariant(engine, name, { model: strong, pack: 1 });
    const usual = askers.size > 1 ? `${name} / ${strong}` : strong;
    const isTaken = variants.some(({ label }) => label === usual);
    const reference = sameVariant(job, variants) ?? { label: isTaken ? `${usual} (reference)` : usual, job };
    if (!variants.includes(reference)) variants.push(reference);
    for (const variant of [...group, reference]) variant.reference = reference.label;
  }
}
