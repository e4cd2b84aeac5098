# promtool test rules deploy/prometheus/alerts.test.yml
# Each alert has a case that fires, and a near miss that does not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: the last process goes
    interval: 1m
    input_series:
      - { series: 'millrace_store_up{instance="a"}', values: 1x2 stale }
      - { series: 'millrace_store_up{instance="b"}', values: 1x8 stale }
    alert_rule_test:
      - { alertname: MillraceDown, eval_time: 8m }
      - alertname: MillraceDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "No Millrace process answers Prometheus." }

  - name: one alert for all who lost the store
    interval: 1m
    input_series:
      - { series: 'millrace_store_up{instance="a"}', values: 1 0 1 0x5 }
      - { series: 'millrace_store_up{instance="b"}', values: 1 0 1 0x5 }
    alert_rule_test:
      - { alertname: MillraceStoreDown, eval_time: 2m }
      - alertname: MillraceStoreDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "The store cannot be read by 2 of the processes." }

  - name: no workers matters only where there is work
    interval: 1m
    input_series:
      - { series: 'millrace_workers{job="busy"}', values: 2x3 0x9 }
      - { series: 'millrace_queue_tasks{job="busy",state="ready"}', values: 7x12 }
      - { series: 'millrace_workers{job="idle"}', values: 0x12 }
      - { series: 'millrace_queue_tasks{job="idle",state="waiting"}', values: 7x12 }
    alert_rule_test:
      - { alertname: MillraceNoWorkers, eval_time: 5m }
      - alertname: MillraceNoWorkers
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: critical, job: busy }
            exp_annotations: { summary: "Tasks are queued and no worker is running." }

  - name: a refused account, but not a full quota
    interval: 1m
    input_series:
      - { series: 'millrace_binding_limit{model="small",limit="account",instance="a"}', values: 1x5 }
      - { series: 'millrace_binding_limit{model="small",limit="account",instance="b"}', values: 1x5 }
      - { series: 'millrace_binding_limit{model="large",limit="tokens"}', values: 1x5 }
    alert_rule_test:
      - { alertname: MillraceAccountError, eval_time: 1m }
      - alertname: MillraceAccountError
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, model: small }
            exp_annotations: { summary: "The provider refuses the account for small." }

  - name: a late live task, but not an old backfill
    interval: 1m
    input_series:
      - { series: 'millrace_oldest_task_age_seconds{job_name="triage",source="live",instance="a"}', values: 0+60x15 }
      - { series: 'millrace_oldest_task_age_seconds{job_name="triage",source="live",instance="b"}', values: 0+60x15 }
      - { series: 'millrace_oldest_task_age_seconds{job_name="other",source="batch"}', values: 9000+60x15 }
    alert_rule_test:
      - { alertname: MillraceLiveTasksLate, eval_time: 10m }
      - alertname: MillraceLiveTasksLate
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: critical, job_name: triage }
            exp_annotations: { summary: "A live task of triage has waited 12m 0s." }

  - name: a backlog that stands, but not one that moves
    interval: 1m
    input_series:
      - { series: 'millrace_queue_tasks{job_name="triage",state="ready",instance="a"}', values: 9x40 }
      - { series: 'millrace_queue_tasks{job_name="triage",state="ready",instance="b"}', values: 9x40 }
      - { series: 'millrace_tasks_total{job_name="triage"}', values: 5x40 }
      - { series: 'millrace_queue_tasks{job_name="other",state="ready"}', values: 9x40 }
      - { series: 'millrace_tasks_total{job_name="other"}', values: 0+1x40 }
    alert_rule_test:
      - { alertname: MillraceBacklogStalled, eval_time: 29m }
      - alertname: MillraceBacklogStalled
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, job_name: triage }
            exp_annotations: { summary: "triage has a backlog and finishes nothing." }

  - name: an outage, but not a blip
    interval: 1m
    input_series:
      - { series: 'millrace_binding_limit{model="small",limit="outage",instance="a"}', values: 1x9 }
      - { series: 'millrace_binding_limit{model="small",limit="outage",instance="b"}', values: 1x9 }
      - { series: 'millrace_binding_limit{model="large",limit="outage"}', values: 1 1 0x7 }
    alert_rule_test:
      - { alertname: MillraceProviderOutage, eval_time: 4m }
      - alertname: MillraceProviderOutage
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, model: small }
            exp_annotations: { summary: "small is not answering." }

  - name: many 429s, but not a few
    interval: 1m
    input_series:
      - { series: 'millrace_requests_total{model="small",outcome="ok"}', values: 0+80x25 }
      - { series: 'millrace_requests_total{model="small",outcome="rate_limited"}', values: 0+20x25 }
      - { series: 'millrace_requests_total{model="large",outcome="ok"}', values: 0+99x25 }
      - { series: 'millrace_requests_total{model="large",outcome="rate_limited"}', values: 0+1x25 }
    alert_rule_test:
      - { alertname: MillraceRateLimited, eval_time: 10m }
      - alertname: MillraceRateLimited
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, model: small }
            exp_annotations: { summary: "20% of the calls to small get a 429." }

  - name: many failures, but not one in a quiet hour
    interval: 1m
    input_series:
      - { series: 'millrace_tasks_total{job_name="triage",status="succeeded"}', values: 0+90x20 }
      - { series: 'millrace_tasks_total{job_name="triage",status="failed"}', values: 0+10x20 }
      - { series: 'millrace_tasks_total{job_name="other",status="failed"}', values: 0x5 1x14 }
    alert_rule_test:
      - { alertname: MillraceTasksFailing, eval_time: 4m }
      - alertname: MillraceTasksFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, job_name: triage }
            exp_annotations: { summary: "10% of the tasks of triage fail." }

  - name: the day's cost counts once, however many report it
    interval: 1m
    input_series:
      - { series: 'millrace_day_cost_usd{instance="a"}', values: 50x5 90x5 }
      - { series: 'millrace_day_cost_usd{instance="b"}', values: 50x5 90x5 }
      - { series: 'millrace_day_budget_usd{instance="a"}', values: 100x11 }
      - { series: 'millrace_day_budget_usd{instance="b"}', values: 100x11 }
    alert_rule_test:
      - { alertname: MillraceDailyBudgetLow, eval_time: 5m }
      - alertname: MillraceDailyBudgetLow
        eval_time: 9m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "90% of today's budget is spent." }

  - name: a budget that holds tasks back
    interval: 1m
    input_series:
      - { series: 'millrace_budget_bound_batches{job_name="triage",instance="a"}', values: 1x15 }
      - { series: 'millrace_budget_bound_batches{job_name="triage",instance="b"}', values: 1x15 }
      - { series: 'millrace_budget_bound_batches{job_name="other"}', values: 1x3 0x11 }
    alert_rule_test:
      - { alertname: MillraceBudgetReached, eval_time: 9m }
      - alertname: MillraceBudgetReached
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, job_name: triage }
            exp_annotations: { summary: "Tasks of triage wait for money." }

  - name: an approval waits for over an hour
    interval: 1m
    input_series:
      - { series: 'millrace_oldest_approval_age_seconds{job_name="triage",instance="a"}', values: 3000+60x20 }
      - { series: 'millrace_oldest_approval_age_seconds{job_name="triage",instance="b"}', values: 3000+60x20 }
    alert_rule_test:
      - { alertname: MillraceApprovalsWaiting, eval_time: 10m }
      - alertname: MillraceApprovalsWaiting
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, job_name: triage }
            exp_annotations: { summary: "A tool call of triage has waited 1h 5m 0s for a person." }

  - name: a receiver that mostly fails, but not one that stumbles
    interval: 1m
    input_series:
      - { series: 'millrace_webhook_attempts_total{job_name="triage",outcome="delivered"}', values: 0+1x20 }
      - { series: 'millrace_webhook_attempts_total{job_name="triage",outcome="failed"}', values: 0+3x20 }
      - { series: 'millrace_webhook_attempts_total{job_name="other",outcome="delivered"}', values: 0+9x20 }
      - { series: 'millrace_webhook_attempts_total{job_name="other",outcome="failed"}', values: 0+1x20 }
      - { series: 'millrace_webhooks{job_name="triage",state="pending"}', values: 4x20 }
      - { series: 'millrace_webhooks{job_name="other",state="pending"}', values: 4x20 }
    alert_rule_test:
      - { alertname: MillraceWebhooksFailing, eval_time: 9m }
      - alertname: MillraceWebhooksFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, job_name: triage }
            exp_annotations: { summary: "75% of the attempts to deliver webhooks of triage fail." }

  - name: webhooks given up count once, until they are resent
    interval: 1m
    input_series:
      - { series: 'millrace_webhooks{job_name="triage",state="gave_up",instance="a"}', values: 0 0 3 3 0 }
      - { series: 'millrace_webhooks{job_name="triage",state="gave_up",instance="b"}', values: 0 0 3 3 0 }
    alert_rule_test:
      - { alertname: MillraceWebhooksGivenUp, eval_time: 1m }
      - { alertname: MillraceWebhooksGivenUp, eval_time: 4m }
      - alertname: MillraceWebhooksGivenUp
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, job_name: triage }
            exp_annotations: { summary: "Gave up on 3 of the webhooks of triage." }

  - name: audits disagree, once there are enough to tell
    interval: 1m
    input_series:
      - { series: 'millrace_audits_total{job_name="triage",outcome="agreed"}', values: 0+4x20 }
      - { series: 'millrace_audits_total{job_name="triage",outcome="disagreed"}', values: 0+1x20 }
      - { series: 'millrace_audits_total{job_name="other",outcome="agreed"}', values: 0+19x20 }
      - { series: 'millrace_audits_total{job_name="other",outcome="disagreed"}', values: 0+1x20 }
    alert_rule_test:
      - { alertname: MillraceAuditsDisagree, eval_time: 5m }
      - alertname: MillraceAuditsDisagree
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, job_name: triage }
            exp_annotations: { summary: "The strong model disagrees with 20% of the audits of triage." }

  - name: a queue that one process cannot read, but not for one scrape
    interval: 1m
    input_series:
      - { series: 'millrace_bullmq_up{job_name="reply",instance="a"}', values: 1x8 }
      - { series: 'millrace_bullmq_up{job_name="reply",instance="b"}', values: 1 0 1 1 0x4 }
    alert_rule_test:
      - { alertname: MillraceQueueUnreachable, eval_time: 3m }
      - alertname: MillraceQueueUnreachable
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: critical, job_name: reply }
            exp_annotations: { summary: "The BullMQ queue of reply cannot be read." }

  - name: a queue that stands still, but not a long one or one of delayed jobs
    interval: 1m
    input_series:
      - { series: 'millrace_bullmq_jobs{job_name="stuck",state="waiting",instance="a"}', values: 4x15 }
      - { series: 'millrace_bullmq_jobs{job_name="stuck",state="waiting",instance="b"}', values: 4x15 }
      - { series: 'millrace_tasks_total{job_name="stuck"}', values: 9x15 }
      - { series: 'millrace_bullmq_jobs{job_name="long",state="waiting"}', values: 5000x15 }
      - { series: 'millrace_tasks_total{job_name="long"}', values: 0+10x15 }
      - { series: 'millrace_bullmq_jobs{job_name="later",state="delayed"}', values: 4x15 }
    alert_rule_test:
      - { alertname: MillraceQueueStalled, eval_time: 9m }
      - alertname: MillraceQueueStalled
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: critical, job_name: stuck }
            exp_annotations: { summary: "stuck finishes nothing, with 4 waiting in its BullMQ queue." }

  - name: a batch that is set aside again and again, but not one that was mended
    interval: 20s
    input_series:
      - { series: 'millrace_set_aside_batches{job_name="broken"}', values: 1 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 }
      - { series: 'millrace_set_aside_batches{job_name="mended"}', values: 1x6 0x12 }
    alert_rule_test:
      - { alertname: MillraceBatchSetAside, eval_time: 4m }
      - alertname: MillraceBatchSetAside
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, job_name: broken }
            exp_annotations: { summary: "A fault has stopped 1 of the batches of broken." }

  - name: a thread that is held up, but not an old file that moves
    interval: 1m
    input_series:
      - { series: 'millrace_oldest_thread_wait_seconds{job_name="desk",source="live"}', values: 0+60x25 }
      - { series: 'millrace_tasks_total{job_name="desk"}', values: 0+10x25 }
      - { series: 'millrace_oldest_thread_wait_seconds{job_name="stuck",source="batch"}', values: 0+60x25 }
      - { series: 'millrace_tasks_total{job_name="stuck"}', values: 9x25 }
      - { series: 'millrace_oldest_thread_wait_seconds{job_name="moving",source="batch"}', values: 0+60x25 }
      - { series: 'millrace_tasks_total{job_name="moving"}', values: 0+10x25 }
    alert_rule_test:
      - { alertname: MillraceThreadStalled, eval_time: 20m }
      - alertname: MillraceThreadStalled
        eval_time: 22m
        exp_alerts:
          - exp_labels: { severity: warning, job_name: desk }
            exp_annotations: { summary: "A task of desk has waited 22m 0s in its thread." }
          - exp_labels: { severity: warning, job_name: stuck }
            exp_annotations: { summary: "A task of stuck has waited 22m 0s in its thread." }

  - name: calls over a limit, unless a person decides soon
    interval: 1m
    input_series:
      - { series: 'millrace_tool_limit_calls_waiting{tool="refund",instance="a"}', values: 2x12 }
      - { series: 'millrace_tool_limit_calls_waiting{tool="refund",instance="b"}', values: 2x12 }
      - { series: 'millrace_tool_limit_calls_waiting{tool="credit"}', values: 1x8 0x4 }
    alert_rule_test:
      - { alertname: MillraceToolLimitReached, eval_time: 9m }
      - alertname: MillraceToolLimitReached
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, tool: refund }
            exp_annotations: { summary: "The daily limit of refund holds 2 of its calls for a person." }
