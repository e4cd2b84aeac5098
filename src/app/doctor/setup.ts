// The checks that cost nothing.
import { messageOf } from '../../core/errors.js';
import type { Job } from '../../core/job.js';
import type { JobSettings, ProviderSettings } from '../../core/settings.js';
import { missingVariable } from '../../provider/credentials.js';
import { complainOfWebhook } from '../../worker/errands/webhook-target.js';
import type { Engine } from '../engine.js';
import { type Check, faultStatus } from './report.js';

export async function checkTool({ equipment }: Engine, name: string, isNeeded: boolean): Promise<Check> {
  try {
    const tools = await equipment.toolbox.load([name]);
    const given = tools.map((tool) => tool.name).join(', ');
    return { area: 'tool', name, status: 'ok', message: given === name ? 'Loads.' : `Loads: ${given}.` };
  } catch (error) {
    return { area: 'tool', name, status: faultStatus(isNeeded), message: messageOf(error) };
  }
}

/** Pins the job as a run would, which reads its router file. One job at a time, since warnings do not name theirs. */
export async function checkJob(engine: Engine, name: string): Promise<{ checks: Check[]; job?: Job }> {
  const checks: Check[] = [];
  const stopListening = engine.listen((event) => {
    if (event.type === 'notice' && event.level === 'warn')
      checks.push({ area: 'job', name, aspect: 'router', status: 'note', message: event.message });
  });
  try {
    const job = await engine.pin(name);
    const message = job.learned ? 'Complete, with its learned router.' : 'Complete.';
    return { job, checks: [{ area: 'job', name, status: 'ok', message }, ...checks] };
  } catch (error) {
    return { checks: [{ area: 'job', name, status: 'failed', message: messageOf(error) }] };
  } finally {
    stopListening();
  }
}

export function checkWebhook({ equipment, simulated }: Engine, { name, webhook }: JobSettings): Check[] {
  if (!webhook) return [];
  const complaint = complainOfWebhook(name, equipment.supplies.settings, equipment.supplies.env);
  const status = complaint ? faultStatus(!simulated) : 'ok';
  return [{ area: 'webhook', name, status, message: complaint ?? `${webhook.secretEnv} holds a secret.` }];
}

/** Whether the provider takes the key is for a call to tell. */
export async function checkProvider(
  { equipment, simulated }: Engine,
  provider: ProviderSettings,
  isNeeded: boolean,
): Promise<Check> {
  const { name, apiKeyEnv, unsetAddressEnv } = provider;
  const fault = (message: string): Check => ({
    area: 'provider',
    name,
    status: faultStatus(isNeeded && !simulated),
    message,
  });
  if (unsetAddressEnv) return fault(`It has no address. Set ${unsetAddressEnv}, or providers.${name}.baseUrl.`);
  const missing = missingVariable(provider, equipment.supplies.env);
  if (missing) return fault(`It needs ${missing === apiKeyEnv ? 'a key' : 'a value for a header'}. Set ${missing}.`);
  await equipment.prepare();
  try {
    equipment.client(name);
  } catch (error) {
    return fault(messageOf(error));
  }
  return { area: 'provider', name, status: 'ok', message: apiKeyEnv ? `${apiKeyEnv} is set.` : 'It is given no key.' };
}
