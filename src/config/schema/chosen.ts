import * as z from 'zod';

/**
 * The options of each `chosen`, for the script that writes the JSON Schema.
 * @public
 */
export const optionsOf = new WeakMap<z.core.$ZodType, z.ZodType[]>();

/** A union that picks its option by the value's form. Zod's own would not say which key within it is wrong. */
export function chosen<Option extends z.ZodType>(options: Option[], choose: (value: unknown) => NoInfer<Option>) {
  const given = z.custom<z.input<Option>>();
  optionsOf.set(given, options);
  return given.transform((value, context): z.output<Option> => {
    const parsed = choose(value).safeParse(value, { reportInput: true, jitless: true });
    if (parsed.success) return parsed.data;
    context.issues.push(...(parsed.error.issues as z.core.$ZodRawIssue[]));
    return z.NEVER;
  });
}
