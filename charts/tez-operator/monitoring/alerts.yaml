groups:
  - name: tez-operator
    rules:
      - alert: TezOperatorDown
        expr: absent(tez_reconcile_errors_total)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No operator replica can be scraped. Running DAGs go on, but none starts and no worker is added.
      - alert: TezOperatorFailing
        expr: sum(rate(tez_reconcile_errors_total[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The operator's actions keep failing. Its log names the sessions and the cause.
      - alert: TezQueueFull
        expr: sum by (queue) (tez_queue_memory_bytes{kind="backlog"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Work has waited for room in this queue for an hour. `kubectl tez top -A` shows who has it.
      - alert: TezDagsFailing
        expr: sum(increase(tez_dags_finished_total{phase="Failed"}[1h])) / sum(increase(tez_dags_finished_total[1h])) > 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: More than half of the last hour's DAGs failed. `kubectl get tezdags -A -o wide` says why.
      - alert: TezScheduleLate
        expr: sum(tez_schedules{reason="Late"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A schedule's run has taken longer than it should. `kubectl get tezschedules -A` says what it waits for.
      - alert: TezScheduleMissedTimes
        expr: sum(increase(tez_schedule_misses_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A schedule has left out nominal times. `kubectl get tezschedules -A` shows the last of them, as Missed.
      - alert: TezHistoryBehind
        expr: min_over_time(tez_history_waiting_bytes[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: History takes no records, and they will be lost once 64 MiB wait. `kubectl tez history` says why.
