import * as z from 'zod';
import { jobSchema } from './jobs.js';
import { modelsSchema } from './models.js';
import { amount, type Names, section } from './parts.js';
import { providersSchema } from './providers.js';
import { routerSchema } from './router.js';
import { toolsSchema } from './tools.js';

export function configSchema(names: Names) {
  return section({
    providers: providersSchema.default({}),
    models: modelsSchema(names).default({}),
    router: routerSchema(names).default({}),
    tools: toolsSchema.default({}),
    jobs: z.record(z.string(), jobSchema(names)).default({}),
    budget: section({ dailyUsd: amount.optional() }).optional(),
    cacheDays: amount.default(30),
    retentionDays: amount.default(30),
  });
}

/** The contents of millrace.yaml, as an object. */
export type Config = z.input<ReturnType<typeof configSchema>>;
export type CheckedConfig = z.output<ReturnType<typeof configSchema>>;
