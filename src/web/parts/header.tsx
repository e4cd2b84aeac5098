import { hasToken, signOut } from '../data/api.js';
import { type Desk, sum } from '../data/service.js';
import { number } from '../format.js';
import { Badge } from './basics.js';
import { SearchBox } from './search-box.js';

export function Brand() {
  return (
    <a class="brand" href="#/">
      <svg viewBox="0 0 28 28" aria-hidden="true">
        <rect width="28" height="28" rx="7" />
        <path d="M6 9q2-2 4 0t4 0 4 0 4 0M6 14q2-2 4 0t4 0 4 0 4 0M6 19q2-2 4 0t4 0 4 0 4 0" />
      </svg>
      Millrace
    </a>
  );
}

export function Header({ desk, view, isConnected }: { desk?: Desk; view: string; isConnected: boolean }) {
  const tabs = [
    { name: '', label: 'Overview', waiting: 0 },
    { name: 'approvals', label: 'Approvals', waiting: desk?.approvals.length ?? 0 },
    { name: 'failures', label: 'Failures', waiting: sum(desk?.batches ?? [], ({ tasks }) => tasks.failed) },
    { name: 'webhooks', label: 'Webhooks', waiting: desk?.webhooks.failed ?? 0 },
    { name: 'costs', label: 'Costs', waiting: 0 },
  ];
  return (
    <header class="top">
      <Brand />
      <nav aria-label="Sections">
        {tabs.map(({ name, label, waiting }) => (
          <a key={name} href={`#/${name}`} aria-current={name === view ? 'page' : undefined}>
            {label} {waiting > 0 && <span class="tally">{number(waiting)}</span>}
          </a>
        ))}
      </nav>
      <SearchBox />
      <div class="connection">
        {desk?.fleet.simulated && <Badge tone="warn">Simulated</Badge>}
        {desk && <Badge tone={isConnected ? 'good' : 'bad'}>{isConnected ? 'Connected' : 'Disconnected'}</Badge>}
        {hasToken() && (
          <button type="button" onClick={signOut}>
            Sign out
          </button>
        )}
      </div>
    </header>
  );
}
