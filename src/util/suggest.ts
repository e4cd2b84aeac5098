import { closest, distance } from 'fastest-levenshtein';
import { cut } from './text.js';

/** More than any part of the config has keys. Only a user's own names, such as columns, can be more. */
const MOST_LISTED = 100;
const LONGEST_NAME = 80;

/** Names for a message, which stays bounded however many or long they are. */
export function listed(names: readonly string[]): string {
  const shown = names.slice(0, MOST_LISTED).map((name) => cut(name, LONGEST_NAME));
  return [...shown, ...(names.length > MOST_LISTED ? [`and ${names.length - MOST_LISTED} more`] : [])].join(', ');
}

/** The way out of a wrong name: "Did you mean 'x'?", or the valid names where none is near. */
export function suggest(wrong: string, valid: readonly string[]): string {
  if (valid.length === 0) return 'None is defined.';
  const lowered = valid.map((name) => name.toLowerCase());
  const nearest = closest(wrong.toLowerCase(), lowered);
  if (distance(wrong.toLowerCase(), nearest) <= Math.max(2, wrong.length / 3)) {
    return `Did you mean '${valid[lowered.indexOf(nearest)]}'?`;
  }
  return `Choose from: ${listed(valid)}.`;
}
