import type { CallFailure } from '../../core/call.js';
import type { Model } from '../../core/job.js';
import type { ProviderSettings } from '../../core/settings.js';
import { hiderOf } from '../../util/secrets.js';

/** Who was called, for the wording of a failure. */
export interface Callee {
  provider: ProviderSettings;
  model: Pick<Model, 'name' | 'id' | 'api'>;
  hasKey: boolean;
  secrets: string[];
  /** The body of the request, where it is at hand. */
  sent?: { toString(): string };
}

interface Kind {
  scope: CallFailure['scope'];
  /** Follows the provider's name. */
  cause: (callee: Callee) => string;
  remedy?: (callee: Callee, detail: string) => string;
}

const APIS = {
  chat: { name: 'chat completions', reply: 'chat completion' },
  responses: { name: 'Responses API', reply: 'finished response' },
  messages: { name: 'Messages API', reply: 'message' },
  embeddings: { name: 'embeddings', reply: 'list of embeddings' },
};

const KINDS = {
  context_length: {
    scope: 'task',
    cause: ({ model }) => `found the request too long for ${model.id}`,
    remedy: ({ model }) =>
      model.api === 'embeddings'
        ? 'Shorten the text, as the `truncate` filter does, or cut it into several rows.'
        : 'Shorten the input, lower maxOutputTokens, or use a model with a larger context. `split` on a stage cuts a long text into parts of split.tokens.',
  },
  request_too_large: {
    scope: 'task',
    cause: ({ model }) => `allows ${model.id} fewer tokens a minute than this one request needs`,
    remedy: () => 'Shorten the input, lower maxOutputTokens, or have the limit raised.',
  },
  no_vision: {
    scope: 'task',
    cause: ({ model }) => `cannot show ${model.id} this kind of attachment`,
    remedy: () => 'Use a model that takes it.',
  },
  content_filter: { scope: 'task', cause: () => 'stopped the prompt with its content filter' },
  flagged: {
    scope: 'task',
    cause: () => 'stopped this conversation under its usage policy',
    remedy: () =>
      'It was not sent again. Read the row before you retry it, since repeats may count against the account.',
  },
  invalid_request: { scope: 'task', cause: () => 'refused the request' },
  not_found: {
    scope: 'task',
    cause: () => 'does not know the provider batch or its file',
    remedy: () => 'Use the key that sent it, or cancel the batch and retry it with --cancelled.',
  },

  rate_limit: { scope: 'throttled', cause: ({ model }) => `is limiting the rate of calls to ${model.id}` },
  daily_limit: {
    scope: 'throttled',
    cause: ({ model }) => `says that the day's quota for ${model.id} is spent`,
    remedy: ({ model }) =>
      `Calls go on when it is renewed. A model under models.${model.name}.fallback serves meanwhile.`,
  },

  no_sockets: {
    scope: 'throttled',
    cause: () => 'was not called, because this process has reached its limit of open files or local ports',
    remedy: (_, detail) => `It goes on with fewer calls in flight. For more, ${wayToMoreSockets(detail)}.`,
  },

  unavailable: { scope: 'down', cause: ({ model }) => `cannot serve ${model.id} for now` },
  unreachable: {
    scope: 'down',
    cause: ({ provider }) => `cannot be reached at ${addressOf(provider)}`,
    remedy: () => 'Check its baseUrl, the network, and any proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY.',
  },

  server_error: { scope: 'flaky', cause: () => 'failed to answer' },
  timeout: {
    scope: 'flaky',
    cause: ({ provider }) => `gave no complete answer within ${provider.timeoutSeconds} s`,
    remedy: () => 'If the model needs longer, raise timeoutSeconds.',
  },
  connection_lost: { scope: 'flaky', cause: () => 'broke off before its answer was complete' },
  bad_reply: {
    scope: 'flaky',
    cause: ({ model }) => `sent something that is not a ${APIS[model.api ?? 'chat'].reply}`,
    remedy: ({ provider }) => `If it always does, check its baseUrl, ${addressOf(provider)}, and any proxy.`,
  },
  web_page: {
    scope: 'flaky',
    cause: ({ provider }) => `is barred at ${addressOf(provider)} by a web page, as proxies and firewalls send`,
    remedy: () => 'Check its baseUrl, and that your network lets the calls through.',
  },
  bad_generation: { scope: 'flaky', cause: ({ model }) => `rejected the JSON or the tool call that ${model.id} wrote` },
  bad_batch_reply: { scope: 'flaky', cause: () => 'sent something that its Batch API should not' },
  aborted: { scope: 'flaky', cause: () => 'had not answered when the call was cancelled' },

  invalid_key: {
    scope: 'account',
    cause: ({ hasKey }) => (hasKey ? 'cannot be used with this API key' : 'needs an API key'),
    remedy: ({ provider }) =>
      provider.apiKeyCommand
        ? `See that providers.${provider.name}.apiKeyCommand prints a valid key, and nothing else.`
        : provider.apiKeyEnv
          ? `Set ${provider.apiKeyEnv} to a valid key.`
          : `Put the key in a variable, and name that under providers.${provider.name}.apiKeyEnv.`,
  },
  key_command_failed: {
    scope: 'account',
    cause: () => 'got no key from its command',
    remedy: ({ provider }) => `Run providers.${provider.name}.apiKeyCommand by hand to see why.`,
  },
  bad_proxy: {
    scope: 'account',
    cause: () => 'cannot be reached through the proxy',
    remedy: () => 'Correct the variable, or name the host in NO_PROXY.',
  },
  proxy_refused: {
    scope: 'account',
    cause: () => 'is behind a proxy or a network that refuses the calls',
    remedy: () =>
      'Check the user and password in HTTPS_PROXY or HTTP_PROXY, name the host in NO_PROXY, or sign in to the network.',
  },
  bad_certificate: {
    scope: 'account',
    cause: ({ provider }) => `has no trusted certificate at ${addressOf(provider)}`,
    remedy: () => 'Check its baseUrl. For a private certificate, or a proxy that opens TLS, set NODE_EXTRA_CA_CERTS.',
  },
  no_address: {
    scope: 'account',
    cause: () => 'has no address',
    remedy: ({ provider }) => `Set ${provider.unsetAddressEnv}, or providers.${provider.name}.baseUrl.`,
  },
  invalid_header: {
    scope: 'account',
    cause: () => 'has a header that cannot be sent',
    remedy: ({ provider }) => `Check providers.${provider.name}.headers.`,
  },
  no_batch_api: {
    scope: 'account',
    cause: ({ provider }) => `has no Batch API at ${addressOf(provider)}`,
    remedy: ({ provider }) => `Run without --batch-api, or set providers.${provider.name}.batchApi to false.`,
  },
  no_credit: {
    scope: 'account',
    cause: () => 'says that the account is out of credit or quota',
    remedy: () => 'Add credit or raise the spending limit there.',
  },
  forbidden: {
    scope: 'account',
    cause: ({ model }) => `denies access to ${model.id}`,
    remedy: ({ provider }) =>
      `Check the permissions of ${provider.apiKeyEnv ? `the key in ${provider.apiKeyEnv}` : 'the account'}, and that your region is served.`,
  },
  model_not_found: {
    scope: 'account',
    cause: ({ model }) => `does not offer the model ${model.id} to this account`,
    remedy: ({ model }) => `Check the id under models.${model.name}.model, and that the key has access to it.`,
  },
  wrong_address: {
    scope: 'account',
    cause: ({ provider, model }) =>
      `has no ${APIS[model.api ?? 'chat'].name} for ${model.id} at ${addressOf(provider)}`,
    remedy: () => "Check the model's id and the provider's baseUrl, which usually ends in /v1.",
  },
  unsupported_parameter: {
    scope: 'account',
    cause: ({ model }) => `refuses a setting that every task would send to ${model.id}`,
    remedy: ({ model }, detail) =>
      model.api !== 'responses' && detail.includes('v1/responses')
        ? `Set models.${model.name}.api to responses.`
        : 'Change or remove that setting in the job, or choose a model that supports it.',
  },
} satisfies Record<string, Kind>;

export type FailureCode = keyof typeof KINDS;

export const scopeOf = (code: FailureCode): CallFailure['scope'] => KINDS[code].scope;

const MAX_DETAIL_LENGTH = 300;
/** A shorter key is a placeholder for a local server, and hiding it would only garble words. */
const SHORTEST_SECRET = 4;

/** `detail` comes from outside, so it is cleaned and cut before anyone sees it. */
export function failureOf(code: FailureCode, callee: Callee, detail = ''): CallFailure {
  const { scope, cause, remedy }: Kind = KINDS[code];
  const quoted = quotable(detail, callee);
  const what = `Provider "${callee.provider.name}" ${cause(callee)}${quoted && ` (${quoted})`}.`;
  return { scope, code, message: remedy ? `${what} ${remedy(callee, detail)}` : what };
}

export const quotable = (text: string, { secrets }: Callee): string => oneShortLine(withoutSecrets(text, secrets));

function withoutSecrets(text: string, secrets: string[]): string {
  const hidden = hiderOf(
    secrets.filter(({ length }) => length >= SHORTEST_SECRET),
    '[key]',
  )(text);
  // OpenAI echoes both ends of a wrong key, with stars between them.
  return hidden.replace(/\bsk-[\w*-]{6,}/g, '[key]');
}

function oneShortLine(text: string): string {
  const line = text.replace(/[\s\p{Cc}]+/gu, ' ').trim();
  const short = line.length > MAX_DETAIL_LENGTH ? `${line.slice(0, MAX_DETAIL_LENGTH)}…` : line;
  return short.replace(/\p{Surrogate}/gu, '');
}

function wayToMoreSockets(detail: string): string {
  if (detail.includes('EADDRNOTAVAIL')) return 'widen net.ipv4.ip_local_port_range, or add a worker on another machine';
  if (detail.includes('ENFILE')) return "raise the system's fs.file-max";
  return 'raise `ulimit -n` (LimitNOFILE in systemd, --ulimit nofile in Docker)';
}

/** Without the query, where a gateway's secret may be. */
function addressOf({ baseUrl }: ProviderSettings): string {
  const { origin, pathname } = new URL(baseUrl);
  return origin + pathname;
}
