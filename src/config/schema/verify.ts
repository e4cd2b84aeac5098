import * as z from 'zod';
import { check, type Names, oneOrMany, reference, section, text } from './parts.js';
import { condition } from './router.js';

const phrases = oneOrMany(z.union([text, z.number()]), 'a word or phrase');
const pattern = text.superRefine(check((source) => void new RegExp(source, 'u')));
const length = z.int().nonnegative();

const tests = {
  contains: phrases.optional(),
  notContains: phrases.optional(),
  matches: pattern.optional(),
  notMatches: pattern.optional(),
  equals: oneOrMany(z.union([z.string(), z.number(), z.boolean()]), 'a value').optional(),
  minLength: length.optional(),
  maxLength: length.optional(),
  min: z.number().optional(),
  max: z.number().optional(),
};
const TEST_NAMES = Object.keys(tests);
const hasTest = (entry: object): boolean =>
  Object.entries(entry).some(([key, value]) => value !== undefined && TEST_NAMES.includes(key));

const answerTests = section({ field: text.optional(), ...tests });

export function verifySchema(names: Names) {
  const entry = section({
    ...answerTests.shape,
    when: condition.optional(),
    if: answerTests.refine(hasTest, `expected at least one of ${TEST_NAMES.join(', ')}.`).optional(),
    review: text.optional(),
    model: (names.models.length > 0 ? reference('model', names.models) : text).optional(),
    message: text.optional(),
    onFail: z.enum(['repair', 'escalate', 'fail']).default('repair'),
  });
  return z.array(
    entry.superRefine(
      check((given) => {
        if (given.review !== undefined) return undefined;
        if (given.model !== undefined) return 'a model is for a review. Say under review what it should look for.';
        return hasTest(given) ? undefined : `expected review, or at least one of ${TEST_NAMES.join(', ')}.`;
      }),
    ),
  );
}

export type CheckedTests = z.output<typeof answerTests>;
export type CheckedVerification = z.output<ReturnType<typeof verifySchema>>[number];
