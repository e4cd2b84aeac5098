import { useEffect, useRef } from 'preact/hooks';
import { type Address, useAddress } from './data/address.js';
import { hasToken } from './data/api.js';
import { isRefusal, usePoll } from './data/poll.js';
import { type Desk, readDesk } from './data/service.js';
import { sentence } from './format.js';
import { Empty, Problem, ReadState } from './parts/basics.js';
import { Header } from './parts/header.js';
import { Notices } from './parts/notices.js';
import { Approvals } from './views/approvals.js';
import { BatchView } from './views/batch.js';
import { Costs } from './views/costs.js';
import { Failures } from './views/failures.js';
import { Overview } from './views/overview.js';
import { Search } from './views/search.js';
import { SignIn } from './views/sign-in.js';
import { TaskView } from './views/task.js';
import { Webhooks } from './views/webhooks.js';

const DESK_MS = 1000;
/** With the pause between reads, a server that has frozen is noticed within three seconds. */
const LATE_MS = 1500;

function View({ desk, address }: { desk: Desk; address: Address }) {
  switch (address.view) {
    case '':
      return <Overview desk={desk} />;
    case 'batches':
      return address.id ? <BatchView desk={desk} address={address} /> : <Overview desk={desk} />;
    case 'tasks':
      return <TaskView id={address.id} />;
    case 'search':
      return address.id ? <Search text={address.id} /> : <Overview desk={desk} />;
    case 'approvals':
      return <Approvals approvals={desk.approvals} />;
    case 'failures':
      return <Failures batches={desk.batches} />;
    case 'costs':
      return <Costs address={address} />;
    case 'webhooks':
      return <Webhooks counts={desk.webhooks} />;
    default:
      return <Empty title="There is no such page" />;
  }
}

/** Does what loading a page would: names the tab, and takes the keyboard to the new content. */
function useArrival({ view, id }: Address) {
  const main = useRef<HTMLElement>(null);
  const isFirst = useRef(true);
  useEffect(() => {
    document.title = `${id || sentence(view) || 'Overview'} · Millrace`;
    if (!isFirst.current) main.current?.focus({ preventScroll: true });
    isFirst.current = false;
    scrollTo(0, 0);
  }, [view, id]);
  return main;
}

export function App() {
  const address = useAddress();
  const main = useArrival(address);
  const read = usePoll('desk', readDesk, DESK_MS, LATE_MS);
  const { value: desk, error } = read;
  if (error && isRefusal(error) && (error.status === 401 || hasToken())) return <SignIn refusal={error} />;
  return (
    <>
      <Header desk={desk} view={address.view} isConnected={!error} />
      <main ref={main} tabIndex={-1} class={error && 'stale'}>
        {desk?.fleet.simulated && (
          <p class="dry-run">A dry run: a stand-in gives the answers, and nothing is billed.</p>
        )}
        {desk ? <View desk={desk} address={address} /> : <ReadState of={read} />}
      </main>
      <Notices>
        {desk && error && (
          <Problem>
            {error.message} These figures are from {desk.readAt.toLocaleTimeString()}, and the page keeps trying.
          </Problem>
        )}
      </Notices>
    </>
  );
}
