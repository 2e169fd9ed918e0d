# Example rules. Replicas all report the same estate, so no rule adds theirs up.
groups:
  - name: driftd
    rules:
      - alert: DriftdDown
        expr: absent(driftd_scheduler_up == 1)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No driftd is running, so drift goes unnoticed.

      - alert: DriftdDatabaseDown
        expr: max(driftd_database_up) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No driftd can reach its database, so nothing is scanned.

      - alert: DriftdStackOverdue
        expr: max by (stack) (driftd_stack_overdue) == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Part of {{ $labels.stack }} has gone unchecked for longer than its schedule allows.

      - alert: DriftdScanStuck
        expr: max by (stack) (driftd_stack_stuck) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A scan of {{ $labels.stack }} shows no progress. Its cloud or its backend may not be answering.

      - alert: DriftdScansFailing
        expr: max by (stack) (driftd_stack_consecutive_failures) >= 3
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Scans of {{ $labels.stack }} keep failing. `driftd status` gives the cause.

      - alert: DriftdAlertsStuck
        expr: time() - min by (channel) (driftd_alert_oldest_queued_timestamp_seconds) > 15 * 60
        labels: { severity: critical }
        annotations:
          summary: Alerts for {{ $labels.channel }} have waited over 15 minutes.

      - alert: DriftdAlertLost
        expr: time() - max by (channel) (driftd_alert_last_failed_timestamp_seconds) < 3600
        labels: { severity: critical }
        annotations:
          summary: An alert for {{ $labels.channel }} was refused or given up on.

      - alert: DriftdReportsNotKept
        expr: sum(increase(driftd_report_write_failures_total[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: Reports cannot be written to their folder.

      - alert: DriftdUnmanagedSearchFailing
        expr: max(driftd_unmanaged_run_problems) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: The last search for unmanaged objects failed in whole or in part. The page of them gives the cause.

      # driftd alerts on drift by itself. This one is for drift that nobody answered.
      - alert: DriftdHighDriftUnanswered
        expr: max by (stack) (driftd_open_drift{severity="high"}) > 0
        for: 4h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.stack }} has had high-severity drift for four hours."
