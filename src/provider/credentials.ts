import type { Environment, ProviderSettings } from '../core/settings.js';

const PRINTABLE_ASCII = /^[ -~]*$/;
/** A shorter value is a setting, such as `true`, and hiding it would garble words. */
const SHORTEST_QUERY_SECRET = 8;

export interface Credentials {
  apiKey: string | null;
  /** The key's header and the user's own, by names in lower case. */
  headers: Record<string, string>;
  /** What no message may show. */
  secrets: string[];
  /** Why no request can be made with them. */
  flaw?: { code: 'invalid_key' | 'invalid_header' | 'no_address'; detail: string };
}

export function credentialsFor(provider: ProviderSettings, key: string | null, env: Environment): Credentials {
  // A key that was read from a file often ends in a line break.
  const apiKey = key?.trim() || null;
  const headers: Record<string, string> = apiKey ? { authorization: `Bearer ${apiKey}` } : {};
  const credentials: Credentials = { apiKey, headers, secrets: apiKey ? [apiKey] : [] };
  // A gateway may take its secret in the address, and many servers quote the address of a route that they lack.
  const { search, searchParams } = new URL(provider.baseUrl);
  if (search) credentials.secrets.push(search.slice(1));
  for (const [name, value] of searchParams) {
    if (name !== 'api-version' && value.length >= SHORTEST_QUERY_SECRET) credentials.secrets.push(value);
  }
  const unfit = 'holds a line break or a character that is not ASCII';
  for (const [name, given] of Object.entries(provider.headers ?? {})) {
    let value = given;
    if (typeof value !== 'string') {
      const secret = env[value.env]?.trim();
      if (secret) credentials.secrets.push(secret);
      else credentials.flaw ??= { code: 'invalid_header', detail: `${name} needs ${value.env}, which is not set` };
      value = (value.prefix ?? '') + (secret ?? '');
    }
    if (!PRINTABLE_ASCII.test(value)) credentials.flaw ??= { code: 'invalid_header', detail: `${name} ${unfit}` };
    headers[name.toLowerCase()] = value;
  }
  if (!PRINTABLE_ASCII.test(apiKey ?? '')) credentials.flaw = { code: 'invalid_key', detail: `it ${unfit}` };
  if (provider.unsetAddressEnv) credentials.flaw = { code: 'no_address', detail: '' };
  return credentials;
}

/** The first variable that the provider needs, for its key, its address or a header, and that is not set. */
export function missingVariable(provider: ProviderSettings, env: Environment): string | undefined {
  const { apiKeyEnv, unsetAddressEnv, headers = {} } = provider;
  const forHeaders = Object.values(headers).flatMap((value) => (typeof value === 'string' ? [] : value.env));
  return (
    [...(apiKeyEnv === null ? [] : [apiKeyEnv]), ...forHeaders].find((name) => !env[name]?.trim()) ?? unsetAddressEnv
  );
}
