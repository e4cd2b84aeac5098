// The files that a comparison writes.
import type { Result } from '../../core/result.js';
import { answerSchemaOf } from '../../job/stages.js';
import { writeResults } from '../../producer/output/write.js';
import { writeReport } from '../report/file.js';
import type { Compared } from './compare.js';
import type { Plan } from './plan.js';
import { reportOf } from './wording.js';

export const writeComparison = (path: string, { comparison }: Compared): Promise<void> =>
  writeReport(path, reportOf(comparison));

/** Results in the usual shape, one for each variant of each row on which they differ. */
export async function writeDifferences(path: string, plan: Plan, { comparison, entrants }: Compared): Promise<void> {
  const differing = new Set(comparison.differences.map(({ row }) => row));
  const goldColumn = plan.yardstick.gold;
  const results = plan.cases.flatMap(({ row, number, gold = null }, index) =>
    (differing.has(number) ? entrants : []).flatMap(({ label, traces, marks }): Result[] => {
      const result = traces[index]?.result;
      const own = { millrace_row: number, millrace_variant: label, millrace_right: marks[index] ?? null };
      const input = { ...row.input, ...(goldColumn !== undefined && { [goldColumn]: gold }), ...own };
      return result ? [{ ...result, row: number, input }] : [];
    }),
  );
  const [output, ...others] = plan.variants.map(({ job }) => answerSchemaOf(job));
  const isShared = others.every((other) => JSON.stringify(other) === JSON.stringify(output));
  const columns = [...new Set(results.flatMap(({ input }) => Object.keys(input)))];
  async function* pages(): AsyncGenerator<Result[]> {
    yield results;
  }
  await writeResults(path, pages(), {
    columns,
    output: isShared ? output : undefined,
    simulated: comparison.simulated,
  });
}
