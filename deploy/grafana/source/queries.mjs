// PromQL for the two sorts of series. Counters are each process's own, and add up. Gauges of the fleet are reported
// whole by every process, and must not.

const series = (name, filter) => `millrace_${name}{job="$fleet"${filter ? `,${filter}` : ''}}`;
const over = (operator, by, inner) => `${operator}${by ? ` by (${by}) ` : ''}(${inner})`;

/** A counter's rise in a second, over all processes. */
export const rate = (name, by, filter) => over('sum', by, `rate(${series(name, filter)}[$__rate_interval])`);

/** A counter's rise in the dashboard's time range, over all processes. */
export const total = (name, by, filter) => over('sum', by, `increase(${series(name, filter)}[$__range])`);

/** The highest of a fleet's gauges. */
export const highest = (name, by, filter) => over('max', by, series(name, filter));

/** 1 for each job whose BullMQ queue some process cannot read. */
export const unreachable = `1 - ${over('min', 'job_name', series('bullmq_up'))}`;

/** The sum of a fleet's gauges, each counted once. Ours are the labels to keep, since a scraper may add any others. */
export const counted = (name, by, filter) => over('sum', by, highest(name, 'job_name, state, kind', filter));

export const quantile = (share, name, by) =>
  `histogram_quantile(${share}, ${rate(`${name}_duration_seconds_bucket`, `le, ${by}`)})`;

/** Leaves a gap where nothing happened, instead of NaN. */
export const ratio = (part, whole) => `(${part}) / (${whole} > 0)`;

/** Keeps the many series that start at zero out of a legend. */
export const nonzero = (query) => `${query} > 0`;
