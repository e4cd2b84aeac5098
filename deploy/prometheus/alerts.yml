# docs/operations.md says what to do about each. Every process reports the fleet's gauges, so those go through `max`.
groups:
  - name: millrace
    rules:
      - alert: MillraceDown
        expr: absent(millrace_store_up)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No Millrace process answers Prometheus.

      - alert: MillraceStoreDown
        expr: count by (job) (millrace_store_up == 0)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The store cannot be read by {{ $value }} of the processes."

      - alert: MillraceNoWorkers
        expr: max by (job) (millrace_workers) == 0 and max by (job) (millrace_queue_tasks{state!="waiting"}) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Tasks are queued and no worker is running.

      - alert: MillraceAccountError
        expr: max by (job, model) (millrace_binding_limit{limit="account"}) == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The provider refuses the account for {{ $labels.model }}."

      - alert: MillraceLiveTasksLate
        expr: max by (job, job_name) (millrace_oldest_task_age_seconds{source="live"}) > 300
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "A live task of {{ $labels.job_name }} has waited {{ $value | humanizeDuration }}."

      - alert: MillraceQueueUnreachable
        expr: min by (job, job_name) (millrace_bullmq_up) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The BullMQ queue of {{ $labels.job_name }} cannot be read."

      - alert: MillraceQueueStalled
        expr: |
          max by (job, job_name) (millrace_bullmq_jobs{state="waiting"}) > 0
          unless sum by (job, job_name) (rate(millrace_tasks_total[5m])) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job_name }} finishes nothing, with {{ $value }} waiting in its BullMQ queue."

      # A worker tries such a batch again every half minute, and the gauge may drop to 0 while it does.
      - alert: MillraceBatchSetAside
        expr: max by (job, job_name) (max_over_time(millrace_set_aside_batches[1m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A fault has stopped {{ $value }} of the batches of {{ $labels.job_name }}."

      # A file's rows are as old as their batch, so their age means a stall only if nothing finishes.
      - alert: MillraceThreadStalled
        expr: |
          max by (job, job_name) (millrace_oldest_thread_wait_seconds{source="live"}) > 900
          or (
            max by (job, job_name) (millrace_oldest_thread_wait_seconds{source="batch"}) > 900
            unless sum by (job, job_name) (rate(millrace_tasks_total[15m])) > 0
          )
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A task of {{ $labels.job_name }} has waited {{ $value | humanizeDuration }} in its thread."

      - alert: MillraceToolLimitReached
        expr: max by (job, tool) (millrace_tool_limit_calls_waiting) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The daily limit of {{ $labels.tool }} holds {{ $value }} of its calls for a person."

      - alert: MillraceBacklogStalled
        expr: |
          max by (job, job_name) (millrace_queue_tasks{state=~"ready|delayed"}) > 0
          unless sum by (job, job_name) (rate(millrace_tasks_total[5m])) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job_name }} has a backlog and finishes nothing."

      - alert: MillraceProviderOutage
        expr: max by (job, model) (max_over_time(millrace_binding_limit{limit="outage"}[1m])) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.model }} is not answering."

      - alert: MillraceRateLimited
        expr: |
          sum by (job, model) (rate(millrace_requests_total{outcome="rate_limited"}[5m]))
          / sum by (job, model) (rate(millrace_requests_total[5m])) > 0.05
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.model }} get a 429."

      - alert: MillraceTasksFailing
        expr: |
          sum by (job, job_name) (increase(millrace_tasks_total{status="failed"}[15m]))
          / sum by (job, job_name) (increase(millrace_tasks_total{status!="cancelled"}[15m])) > 0.05
          and sum by (job, job_name) (increase(millrace_tasks_total{status="failed"}[15m])) >= 5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the tasks of {{ $labels.job_name }} fail."

      - alert: MillraceDailyBudgetLow
        expr: max by (job) (millrace_day_cost_usd) / min by (job) (millrace_day_budget_usd) > 0.8
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of today's budget is spent."

      - alert: MillraceBudgetReached
        expr: max by (job, job_name) (millrace_budget_bound_batches) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Tasks of {{ $labels.job_name }} wait for money."

      - alert: MillraceApprovalsWaiting
        expr: max by (job, job_name) (millrace_oldest_approval_age_seconds) > 3600
        labels: { severity: warning }
        annotations:
          summary: "A tool call of {{ $labels.job_name }} has waited {{ $value | humanizeDuration }} for a person."

      - alert: MillraceWebhooksFailing
        expr: |
          sum by (job, job_name) (rate(millrace_webhook_attempts_total{outcome!="delivered"}[15m]))
          / sum by (job, job_name) (rate(millrace_webhook_attempts_total[15m])) > 0.5
          and max by (job, job_name) (millrace_webhooks{state="pending"}) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the attempts to deliver webhooks of {{ $labels.job_name }} fail."

      - alert: MillraceWebhooksGivenUp
        expr: max by (job, job_name) (millrace_webhooks{state="gave_up"}) > 0
        labels: { severity: warning }
        annotations:
          summary: "Gave up on {{ $value }} of the webhooks of {{ $labels.job_name }}."

      - alert: MillraceAuditsDisagree
        expr: |
          sum by (job, job_name) (increase(millrace_audits_total{outcome="disagreed"}[1d]))
          / sum by (job, job_name) (increase(millrace_audits_total[1d])) > 0.1
          and sum by (job, job_name) (increase(millrace_audits_total[1d])) >= 50
        labels: { severity: warning }
        annotations:
          summary: "The strong model disagrees with {{ $value | humanizePercentage }} of the audits of {{ $labels.job_name }}."
