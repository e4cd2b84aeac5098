import * as z from 'zod';
import { ROUTABLE_PIPELINES } from '../../core/pipelines.js';
import { check, type Names, oneOrMany, reference, section, text } from './parts.js';

const length = z.int().nonnegative();
const keyword = z.union([z.string().trim().min(1), z.number()]);

export const condition = section({
  column: text.optional(),
  keywords: oneOrMany(keyword, 'a word or phrase').optional(),
  equals: oneOrMany(z.union([z.string(), z.number(), z.boolean()]), 'a value').optional(),
  minLength: length.optional(),
  maxLength: length.optional(),
}).superRefine(
  check(({ keywords, equals, minLength, maxLength }) => {
    if ([keywords, equals, minLength, maxLength].every((test) => test === undefined)) {
      return 'expected at least one of keywords, equals, minLength and maxLength.';
    }
    if ((minLength ?? 0) <= (maxLength ?? Infinity)) return undefined;
    return `minLength (${minLength}) is above maxLength (${maxLength}), so nothing can match.`;
  }),
);

export function rulesSchema(names: Names) {
  const rule = section({
    when: condition,
    model: reference('model', names.models).optional(),
    pipeline: z.enum(ROUTABLE_PIPELINES).optional(),
  });
  return z.array(rule.refine(({ model, pipeline }) => model ?? pipeline, 'expected a model, a pipeline or both.'));
}

export function tiersShape(names: Names) {
  const tier = reference('model', names.models).optional();
  return { classifier: tier, simple: tier, medium: tier, complex: tier };
}

export function routerSchema(names: Names) {
  return section({ ...tiersShape(names), rules: rulesSchema(names).optional() });
}
