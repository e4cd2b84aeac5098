import { expect, it } from 'vitest';
import { jobWith, LABEL, says, solveScripted } from '../support/scripted-run.js';

const job = jobWith({ output: LABEL, confidence: { source: 'stated', fields: ['label'] } });
const json = '{"label":"late","chance_of_being_right":80}';

it.each([
  json,
  `Here it is:\n\`\`\`json\n${json}\n\`\`\``,
  `Or {"label":"lost","chance_of_being_right":5}?\n</think>\n${json}`,
])('reads a stated confidence, and keeps it out of the output: %j', async (content) => {
  const { solution } = await solveScripted(job, { answer: says(content) });
  expect(solution).toEqual({ output: { label: 'late' }, route: expect.objectContaining({ confidence: 0.8 }) });
});
