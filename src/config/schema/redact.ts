import * as z from 'zod';
import { REDACTED_KINDS, type Redaction } from '../../core/job.js';
import { regExpOf } from '../../schema/patterns.js';
import { suggest } from '../../util/suggest.js';
import { check, section, text } from './parts.js';

const pattern = text.superRefine(
  check((source) => (regExpOf(source).test('') ? 'matches an empty text. Make some part of it required.' : undefined)),
);

export const redactSchema = section({
  hide: z.array(text).default([]),
  drop: z.array(text).default([]),
  patterns: z.record(z.string(), pattern).optional(),
})
  .superRefine(({ hide, drop, patterns = {} }, context) => {
    const complain = (message: string, ...path: (string | number)[]) =>
      context.addIssue({ code: 'custom', path, message });
    const own = Object.keys(patterns);
    const kinds = [...REDACTED_KINDS, ...own];
    for (const [list, names] of Object.entries({ hide, drop })) {
      for (const [index, name] of names.entries()) {
        if (!kinds.includes(name))
          complain(`there is no kind or pattern '${name}'. ${suggest(name, kinds)}`, list, index);
      }
    }
    for (const name of own.filter((name) => !/^[a-z][a-z\d_]*$/.test(name)))
      complain('expected a name of small letters, digits and _, starting with a letter.', 'patterns', name);
    if (hide.length + drop.length + own.length === 0) complain('names nothing. Give hide, drop or patterns.');
  })
  .transform(
    ({ patterns = {}, ...lists }): Redaction => (Object.keys(patterns).length > 0 ? { ...lists, patterns } : lists),
  );
