// The names that solving gives to steps, and what can be read back from them. Journals hold them, so they never change.
import type { Job } from '../core/job.js';
import { PIPELINES } from '../core/pipelines.js';
import type { JournalEntry } from '../records/journal.js';

/** In brackets, so that a stage or a step of the user's may be called `audit`. */
export const SCOPE = {
  cheap: '(cheap)',
  strong: '(strong)',
  audit: '(audit)',
  router: '(router)',
  again: '(again)',
  failure: '(failure)',
  query: '(query)',
  passages: '(passages)',
  placeholders: '(placeholders)',
} as const;

/** An audit's steps, a target's embedding, and the classifier's call. */
const OVERHEAD = /^\((audit|target)\)\/|(^|\/)route$/;
const TIER_OR_ATTEMPT = /^\((cheap|strong)\)\/|(\/\((again|placeholders)\))?\.\d+$/g;
/** In a chain or a pipeline of the user's, each step's name starts with one that the user chose. */
const USERS_PART = /^(\([a-z]+\)\/)?[^/]*/;
/** An agent's turn, or a plan's step. */
const COUNTED = /(?:^|\/)(?:turn|step)(\d+)(?:[./]|$)/;

/** One name for every attempt at a step, on either tier. Null for a step that adds nothing to the answer. */
export function workOf(step: string): string | null {
  return OVERHEAD.test(step) ? null : step.replace(TIER_OR_ATTEMPT, '');
}

/** In the unit of `maxSteps`. Undefined for a task with no agent. */
export function stepsTaken({ pipeline }: Job, entries: JournalEntry[]): number | undefined {
  const { hasStages, runsCode } = PIPELINES[pipeline];
  const ours = (step: string): string => (hasStages || runsCode ? step.replace(USERS_PART, '') : step);
  const numbers = entries.map((entry) => ('step' in entry ? Number(COUNTED.exec(ours(entry.step))?.[1] ?? 0) : 0));
  return numbers.reduce((most, number) => Math.max(most, number), 0) || undefined;
}
