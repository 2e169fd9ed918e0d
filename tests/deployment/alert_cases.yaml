# For `promtool test rules`. Replicas a and b report alike, and raise one alert between them.
rule_files: [../../deploy/prometheus/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a healthy watch is silent, with one replica lost
    interval: 1m
    input_series:
      - { series: 'driftd_scheduler_up{instance="a"}', values: 1x300 }
      - { series: 'driftd_scheduler_up{instance="b"}', values: 0x300 }
      - { series: 'driftd_database_up{instance="a"}', values: 1x300 }
      - { series: 'driftd_database_up{instance="b"}', values: 0x300 }
      - { series: 'driftd_stack_overdue{stack="prod"}', values: 0x300 }
      - { series: 'driftd_stack_stuck{stack="prod"}', values: 0x300 }
      - { series: 'driftd_stack_consecutive_failures{stack="prod"}', values: 2x300 }
      - { series: 'driftd_open_drift{stack="prod",severity="high"}', values: 0x300 }
      - { series: 'driftd_open_drift{stack="prod",severity="low"}', values: 9x300 }
      - { series: 'driftd_alert_oldest_queued_timestamp_seconds{channel="team"}', values: 0+60x300 }
      - { series: 'driftd_alert_last_failed_timestamp_seconds{channel="team"}', values: 0x300 }
      - { series: driftd_report_write_failures_total, values: 4x300 }
      - { series: driftd_unmanaged_run_problems, values: 0x300 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 5h, exp_samples: [] }

  - name: silence is an alarm
    interval: 1m
    input_series:
      - { series: driftd_scheduler_up, values: 1 1 stale }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="DriftdDown"}', value: 1 }

  - name: each trouble raises its alert once
    interval: 1m
    input_series:
      - { series: driftd_scheduler_up, values: 1x300 }
      - { series: driftd_database_up, values: 0x300 }
      - { series: 'driftd_stack_overdue{stack="prod",instance="a"}', values: 1x300 }
      - { series: 'driftd_stack_overdue{stack="prod",instance="b"}', values: 1x300 }
      - { series: 'driftd_stack_stuck{stack="prod"}', values: 1x300 }
      - { series: 'driftd_stack_consecutive_failures{stack="prod"}', values: 3x300 }
      - { series: 'driftd_open_drift{stack="prod",severity="high",instance="a"}', values: 2x300 }
      - { series: 'driftd_open_drift{stack="prod",severity="high",instance="b"}', values: 2x300 }
      - { series: 'driftd_alert_oldest_queued_timestamp_seconds{channel="team"}', values: 0x300 }
      - { series: 'driftd_alert_last_failed_timestamp_seconds{channel="team"}', values: 17000x300 }
      - { series: driftd_report_write_failures_total, values: 0+1x300 }
      - { series: driftd_unmanaged_run_problems, values: 2x300 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5h
        exp_samples:
          - { labels: '{alertname="DriftdDatabaseDown"}', value: 1 }
          - { labels: '{alertname="DriftdStackOverdue"}', value: 1 }
          - { labels: '{alertname="DriftdScanStuck"}', value: 1 }
          - { labels: '{alertname="DriftdScansFailing"}', value: 1 }
          - { labels: '{alertname="DriftdAlertsStuck"}', value: 1 }
          - { labels: '{alertname="DriftdAlertLost"}', value: 1 }
          - { labels: '{alertname="DriftdReportsNotKept"}', value: 1 }
          - { labels: '{alertname="DriftdUnmanagedSearchFailing"}', value: 1 }
          - { labels: '{alertname="DriftdHighDriftUnanswered"}', value: 1 }
