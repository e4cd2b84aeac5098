// The jobs and tools of the kept stores. The script that writes them and the test that opens them share these.
import { z } from 'zod';

export const SCAN = `data:application/pdf;base64,${btoa('%PDF-1.7 <</Type/Page>> %%EOF')}`;

/** `onTool` hears of each call of a tool, such as `lookup half`. */
export function deskOptions({ defineTool }, baseUrl, onTool) {
  const tool = (name, rules) =>
    defineTool({
      name,
      description: `The shop's ${name}`,
      parameters: z.object({ order: z.string() }),
      execute: ({ order }) => {
        onTool(`${name} ${order}`);
        return `${name} of ${order} done`;
      },
      ...rules,
    });
  const job = { prompt: '{{text}}', model: 'cheap' };
  return {
    env: {},
    tools: [tool('lookup', { sideEffects: false }), tool('refund', { sideEffects: true, approval: true })],
    config: {
      providers: { main: { baseUrl, apiKeyEnv: null, batchApi: true, batchPollSeconds: 0.05 } },
      models: {
        cheap: { provider: 'main', model: 'small', price: { input: 1, output: 2 } },
        vectors: { provider: 'main', model: 'embedder', api: 'embeddings', price: { input: 1, output: 0 } },
      },
      jobs: {
        echo: job,
        agent: { ...job, pipeline: 'react', tools: ['lookup', 'refund'] },
        ticket: { ...job, thread: { by: '{{ticket}}' }, prompt: '{{text}} after {{ thread | size }}' },
        scan: { ...job, attachments: ['{{file}}'] },
        index: { ...job, pipeline: 'embed', model: 'vectors' },
        packed: { ...job, pack: 3 },
      },
    },
  };
}

/** A prompt such as `lookup half` asks for that tool. Any other last message is echoed. */
export function answer({ body, format }) {
  const { role, content } = body.messages.at(-1);
  const [name, order] = content.split(' ');
  const usage = { inputTokens: 100, outputTokens: 10 };
  if (format === 'pack') {
    const items = JSON.parse(content).items.map(({ id, prompt }) => ({ id, output: `re: ${prompt}` }));
    return { content: { items }, usage };
  }
  if (role === 'user' && body.tools) return { toolCalls: [{ name, arguments: { order } }], usage };
  return { content: `re: ${content}`, usage };
}
