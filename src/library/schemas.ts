// Users' zod schemas, as JSON Schema for a model and as checks of what comes back.
import type { ZodType } from 'zod';
import * as z from 'zod';
import { messageOf, UsageError } from '../core/errors.js';
import type { JsonSchema } from '../core/job.js';
import type { AskOptions, CustomTask, Run } from '../core/run.js';
import { memoize } from '../util/memoize.js';

const isParser = (value: unknown): value is ZodType => typeof (value as ZodType | null)?.safeParse === 'function';

/** The same object each time, so that it is compiled once. */
const described = memoize((schema: ZodType): JsonSchema => {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io: 'input' });
  return rest as JsonSchema;
});

const notZod = (owner: string): UsageError => new UsageError(`${owner} must be a zod schema, such as z.object({ … }).`);

/** No model reads it, so one of zod 3 will do. */
export function checkInputSchema(schema: unknown, owner: string): void {
  if (schema && !isParser(schema)) throw notZod(owner);
}

export function jsonSchemaOf(schema: ZodType, owner: string): JsonSchema {
  if (!schema?._zod) {
    if (!isParser(schema)) throw notZod(owner);
    throw new UsageError(
      `${owner} must be a schema of zod 4, and this is one of zod 3. Install zod 4 or, from zod 3.25, import { z } from 'zod/v4'.`,
    );
  }
  try {
    return described(schema);
  } catch (error) {
    throw new UsageError(`${owner} cannot be described to a model: ${messageOf(error)}. Use types that JSON has.`);
  }
}

export const complaintOf = (error: z.ZodError): string =>
  error.issues.map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message)).join('; ');

export function parsed(schema: ZodType | undefined, value: unknown): unknown {
  const outcome = schema?.safeParse(value);
  if (outcome && !outcome.success) throw new Error(complaintOf(outcome.error));
  return outcome ? outcome.data : value;
}

/** Lets `ask` take zod as a job's `output` does: a failed refinement goes back to the model, and transforms apply. */
export function withZod(ask: CustomTask['ask']) {
  return async (step: string, prompt: string, options?: AskOptions & { schema?: unknown }): Promise<unknown> => {
    const schema = options?.schema;
    if (!isParser(schema)) return ask(step, prompt, options);
    const check = async (value: unknown): Promise<string | null> => {
      const outcome = await schema.safeParseAsync(value);
      return outcome.success ? null : complaintOf(outcome.error);
    };
    const asJson = { ...options, schema: jsonSchemaOf(schema, `The schema of the step '${step}'`), check };
    return schema.parseAsync(await ask(step, prompt, asJson));
  };
}

/** Lets a bare call's `format` be zod too, whose internals would otherwise be sent as the schema. */
export const withZodFormats = (run: Run): Run => ({
  ...run,
  async model(step, request) {
    const { format } = request;
    if (!format || !isParser(format.schema)) return run.model(step, request);
    const schema = jsonSchemaOf(format.schema, `The schema of the step '${step}'`);
    return run.model(step, { ...request, format: { ...format, schema } });
  },
  scope: (name) => withZodFormats(run.scope(name)),
});
