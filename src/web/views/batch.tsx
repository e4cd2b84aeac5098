import type { Address } from '../data/address.js';
import type { Batch, Desk } from '../data/service.js';
import { count, money, number, percent } from '../format.js';
import { Empty, Stat } from '../parts/basics.js';
import { BatchCard } from '../parts/batch-card.js';
import { Rows } from '../parts/rows.js';

function Spending({ batch }: { batch: Batch }) {
  const { models, cachedTasks, localTasks, batchApi, promptCache, savingUsd, possiblyBilledUsd, audit } = batch;
  if (models.length + cachedTasks + localTasks + possiblyBilledUsd === 0) return null;
  return (
    <dl class="stats">
      {models.map(({ model, costUsd, calls, inputTokens, outputTokens }) => (
        <Stat key={model} label={model} value={money(costUsd)}>
          {count(calls, 'call')}, {number(inputTokens + outputTokens)} tokens
        </Stat>
      ))}
      {cachedTasks > 0 && (
        <Stat label="From the cache" value={count(cachedTasks, 'row')}>
          at no cost
        </Stat>
      )}
      {localTasks > 0 && (
        <Stat label="By the local classifier" value={count(localTasks, 'row')}>
          with no call
        </Stat>
      )}
      {batchApi.calls > 0 && (
        <Stat label="Batch API" value={count(batchApi.calls, 'call')}>
          saved {money(batchApi.savedUsd)} against real-time calls
        </Stat>
      )}
      {promptCache.savedUsd !== 0 && (
        <Stat label="Read from the prompt cache" value={count(promptCache.readTokens, 'token')}>
          {promptCache.savedUsd > 0 ? 'saved' : 'added'} {money(Math.abs(promptCache.savedUsd))}, with its writes
        </Stat>
      )}
      {batch.routed && savingUsd !== null && savingUsd !== 0 && (
        <Stat label={savingUsd > 0 ? 'Saved, about' : 'Extra cost, about'} value={money(Math.abs(savingUsd))}>
          against the strong model alone
        </Stat>
      )}
      {audit && (
        <Stat label="Agreement" value={percent(audit.agreement)}>
          with the strong model, from {count(audit.tasks, 'audit')}
        </Stat>
      )}
      {possiblyBilledUsd > 0 && (
        <Stat label="Possibly billed" value={money(possiblyBilledUsd)}>
          at most, for calls lost in flight
        </Stat>
      )}
    </dl>
  );
}

export function BatchView({ desk, address: { id, query } }: { desk: Desk; address: Address }) {
  const batch = desk.batches.find(({ batch }) => batch === id);
  if (!batch) return <Empty title={`There is no batch '${id}'`}>It may have been cleaned away.</Empty>;
  return (
    <>
      <h1>
        <a href="#/">Batches</a> / {id}
      </h1>
      <div class="panel">
        <BatchCard batch={batch} isDetailed />
      </div>
      <Spending batch={batch} />
      <Rows summary={batch} query={query} />
    </>
  );
}
