import { useState } from 'preact/hooks';
import { batchLink } from '../data/address.js';
import { path } from '../data/api.js';
import { type Batch, isPaused } from '../data/service.js';
import { ago, count, duration, moment, money, number, percent } from '../format.js';
import { Action, useAction } from './action.js';
import { Advice, Badge, Bar, type Tone } from './basics.js';

function endOf({ cancelled, tasks }: Batch): [Tone, string] {
  if (cancelled) return ['quiet', 'Cancelled'];
  if (tasks.failed > 0) return tasks.succeeded > 0 ? ['warn', 'Finished with failures'] : ['bad', 'Failed'];
  return [tasks.succeeded > 0 ? 'good' : 'quiet', 'Finished'];
}

function stopOf({ waitingFor }: Batch): string {
  const limits = waitingFor.map(({ limit }) => limit);
  if (limits.includes('fault') || limits.includes('account')) return 'Needs a fix';
  return limits.includes('paused') && !limits.includes('person') ? 'Tool paused' : 'Needs a person';
}

function stateOf(batch: Batch): [Tone, string] {
  const { state, tasks } = batch;
  if (state === 'finished') return endOf(batch);
  if (batch.cancelled) return ['quiet', 'Cancelling'];
  if (isPaused(batch)) return ['warn', 'Paused'];
  if (batch.stoppedByBudget) return ['warn', 'Stopped at budget'];
  if (state === 'stopped') return ['warn', stopOf(batch)];
  if (batch.waitingFor.some(({ limit }) => limit === 'worker')) return ['warn', 'No worker'];
  if (state === 'idle') return ['quiet', 'Idle'];
  return tasks.pending === 0 ? ['quiet', 'Waiting for rows'] : ['busy', 'Running'];
}

function timeLeft(batch: Batch): string | null {
  if (stateOf(batch)[1] !== 'Running') return null;
  if (batch.pace === null) return 'measuring the pace…';
  return batch.pace > 0 ? `about ${duration(batch.tasks.pending / batch.pace)} left` : 'no recent progress';
}

function Controls({ batch }: { batch: Batch }) {
  const { batch: id, tasks } = batch;
  const paused = isPaused(batch);
  if (tasks.pending === 0) return null;
  return (
    <div class="controls">
      <Action
        route={paused ? path`/batches/${id}/resume` : path`/batches/${id}/pause`}
        done={paused ? `Resumed ${id}.` : `Paused ${id}. Calls in flight will finish.`}
      >
        {paused ? 'Resume' : 'Pause'}
      </Action>
      <Action
        route={path`/batches/${id}/cancel`}
        confirm={`Cancel ${count(tasks.pending, 'unfinished task')} of ${id}? Finished ones keep their results.`}
        done={({ cancelled }: { cancelled: number }) =>
          `Cancelling ${count(cancelled, 'task')} of ${id}. Those in flight may still succeed.`
        }
        look="danger"
      >
        Cancel
      </Action>
    </div>
  );
}

function Cost({ batch: { costUsd, projectedCostUsd, budgetUsd, tasks } }: { batch: Batch }) {
  return (
    <span>
      <b>{money(costUsd)}</b>
      {tasks.pending > 0 && projectedCostUsd !== null && ` of about ${money(projectedCostUsd)}`}
      {budgetUsd !== null && `, budget ${money(budgetUsd)}`}
    </span>
  );
}

function RaiseBudget({ batch: { batch: id, budgetUsd } }: { batch: Batch }) {
  const [dollars, setDollars] = useState('');
  const { isBusy, act } = useAction();
  function submit(event: Event): void {
    event.preventDefault();
    const body = { budgetUsd: Number(dollars) };
    void act({
      route: path`/batches/${id}/budget`,
      body,
      done: `The budget of ${id} is now ${money(body.budgetUsd)}.`,
    });
  }
  return (
    <form class="line" onSubmit={submit}>
      <label class="muted">
        New budget in all, in dollars{' '}
        <input
          type="number"
          min={budgetUsd ?? 0}
          step="any"
          required
          value={dollars}
          onInput={(event) => setDollars(event.currentTarget.value)}
        />
      </label>
      <button type="submit" class="primary" aria-disabled={isBusy}>
        Raise budget
      </button>
    </form>
  );
}

/** The overview shows these once, beside the model, and they are never why a batch has stopped. */
const PACING = ['requests', 'tokens', 'concurrency'];
/** A link or a form takes their place. */
const TERMINAL_HINTS = /; (see `millrace approvals`|raise --budget).*$/;

function Obstacles({ batch, isDetailed }: { batch: Batch; isDetailed?: boolean }) {
  const hidden = isDetailed && batch.state === 'running' ? ['running'] : ['running', ...PACING];
  const shown = batch.waitingFor.filter(({ limit, tool }) => (limit === 'paused' ? tool : !hidden.includes(limit)));
  return (
    <>
      {shown.map(({ limit, message }) => (
        <p key={message} class="obstacle">
          Waiting for <Advice text={message.replace(TERMINAL_HINTS, '')} />
          {limit === 'person' && (
            <>
              {' '}
              · <a href="#/approvals">Approvals</a>
            </>
          )}
        </p>
      ))}
    </>
  );
}

export function BatchCard({ batch, isDetailed }: { batch: Batch; isDetailed?: boolean }) {
  const { batch: id, job, tasks, createdAt } = batch;
  const [tone, state] = stateOf(batch);
  const finished = tasks.succeeded + tasks.failed;
  const share = (part: number): number => part / Math.max(1, tasks.total);
  const left = timeLeft(batch);
  return (
    <article class="item" aria-label={id}>
      <div class="line">
        <h3>{isDetailed ? id : <a href={batchLink(id)}>{id}</a>}</h3>
        <Badge tone={tone}>{state}</Badge>
        <span class="muted" title={moment(createdAt)}>
          {job} · {ago(createdAt)}
        </span>
        <Controls batch={batch} />
      </div>
      <Bar
        label={`${percent(share(finished))} finished`}
        parts={[
          [tasks.pending > 0 && tone !== 'quiet' ? tone : 'good', share(tasks.succeeded)],
          ['bad', share(tasks.failed)],
          ['quiet', share(tasks.cancelled)],
        ]}
      />
      <div class="line figures">
        <span>
          <b>{number(finished)}</b> of {number(tasks.total)}
        </span>
        {tasks.failed > 0 && (
          <a class="bad" href={batchLink(id, { only: 'failed' })}>
            {number(tasks.failed)} failed
          </a>
        )}
        {tasks.cancelled > 0 && (
          <span>
            {number(tasks.cancelled)} {batch.cancelled ? 'cancelled' : 'cancelled or erased'}
          </span>
        )}
        <Cost batch={batch} />
        {left && <b class="end">{left}</b>}
      </div>
      <Obstacles batch={batch} isDetailed={isDetailed} />
      {batch.stoppedByBudget === 'batch' && <RaiseBudget batch={batch} />}
    </article>
  );
}
