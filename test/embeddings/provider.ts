import { createHash } from 'node:crypto';
import { json } from 'node:stream/consumers';
import type { Config } from '../../src/index.js';
import { openScene, type SceneOptions, serve } from '../support/scene.js';

export interface EmbeddingsCall {
  input: string[];
  body: Record<string, unknown>;
  isBilled?: boolean;
}

/** Texts that share one of these ideas are near each other, whatever their words. */
const IDEAS = [/refund|money back/i, /parcel|courier/i, /password|locked out/i];
export const TOKENS_A_TEXT = 10;

export function vectorOf(text: string, length = 32): number[] {
  const noise = createHash('shake256', { outputLength: length }).update(text).digest();
  return Array.from(noise, (byte, index) => Math.fround(IDEAS[index]?.test(text) ? 5 : (byte - 127.5) / 500));
}

/** A scene with the model `vectors`, at $1 a million tokens, on a server of its own that answers in reverse order. */
export async function openEmbeddingScene({ config, ...options }: SceneOptions) {
  const calls: EmbeddingsCall[] = [];
  const server = {
    calls,
    /** May hold a call back, or give the error to refuse it with. */
    before: (_call: EmbeddingsCall): unknown => undefined,
    /** May change the reply's list. */
    data: (data: { index?: number; embedding: unknown }[]): unknown[] => data.toReversed(),
    tokensIn: (_text: string) => TOKENS_A_TEXT,
    embedded: () => calls.flatMap(({ input, isBilled }) => (isBilled ? input : [])),
  };
  const origin = await serve(async (request, response) => {
    const body = (await json(request)) as { input: string[]; dimensions?: number };
    const call: EmbeddingsCall = { input: body.input, body };
    calls.push(call);
    const error = await server.before(call);
    call.isBilled = !error;
    const data = body.input.map((text, index) => ({
      index,
      embedding: Buffer.from(Float32Array.from(vectorOf(text, body.dimensions)).buffer).toString('base64'),
    }));
    const usage = { prompt_tokens: body.input.reduce((sum, text) => sum + server.tokensIn(text), 0) };
    response.writeHead(error ? 400 : 200, { 'content-type': 'application/json' });
    response.end(JSON.stringify(error ? { error } : { data: server.data(data), usage }));
  });
  const scene = await openScene(options);
  const configure = (changes: Config = {}, vectors: object = {}): void =>
    scene.configure({
      providers: {
        main: { baseUrl: scene.simulator.url, apiKeyEnv: 'SCENE_KEY', batchApi: true, batchPollSeconds: 0.05 },
        other: { baseUrl: `${origin}/v1`, apiKeyEnv: 'SCENE_KEY', batchApi: true, batchPollSeconds: 0.05 },
      },
      models: {
        cheap: { provider: 'main', model: 'small', price: { input: 1, output: 2 } },
        vectors: { provider: 'other', model: 'near', api: 'embeddings', price: { input: 1, output: 0 }, ...vectors },
      },
      ...config,
      ...changes,
    });
  configure();
  return { ...scene, configure, server };
}
