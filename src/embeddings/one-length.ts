// A fallback, or a server that has put another model under an id, must not leave a batch with vectors that cannot be compared.

import { embeds } from '../core/pipelines.js';
import { Table } from '../records/table.js';
import { decodeVector } from '../util/vector.js';
import type { Feature } from '../worker/feature.js';
import { Park } from '../worker/park.js';

/** The length of each batch's first vector. */
const lengthTable = new Table<number>('vector-length', { batchOf: (id) => id });

export const oneLength: Feature = {
  isUsedBy: ({ pipeline }) => embeds(pipeline),
  tables: [lengthTable],

  wrap: (next) => ({
    async solve(context, task) {
      const { job, records, lease } = context;
      const outcome = await next.solve(context, task);
      // A live batch outlasts any change of model.
      if (!embeds(job.pipeline) || context.batchState().batch.live) return outcome;
      if (outcome instanceof Park || typeof outcome.output !== 'string') return outcome;
      const { batch } = lease.task;
      const { length } = decodeVector(outcome.output);
      const first =
        (await records.get(lengthTable, batch)) ??
        (await records.update(lengthTable, batch, (known) => known ?? length));
      if (length === first) return outcome;
      const message = `Its vector has ${length} numbers, and the batch's others have ${first}. See that the model and its fallback are still the same, then retry, or run a new --batch with --fresh.`;
      return { route: outcome.route, error: { code: 'invalid_output', message } };
    },
  }),
};
