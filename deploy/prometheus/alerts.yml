# Tested by: promtool test rules tests/deploy/alerts_test.yml
groups:
  - name: footfall
    rules:
      # No `for`: footfall has already waited for alerts.duration.
      - alert: FootfallRobotSpike
        expr: max by (job) (footfall_alert_firing{kind="robot_spike"}) > 0
        labels: {severity: warning}
        annotations:
          summary: Robot traffic is far above its usual level. The alerts output says whose it is.

      - alert: FootfallLagging
        expr: sum by (job, stage) (footfall_consumer_lag_messages) > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.stage }} stage has had a backlog for 15 minutes.

      # The second condition keeps a few stray lines on a quiet site from counting.
      - alert: FootfallRejectingLines
        expr: >
          sum by (job) (rate(footfall_rejects_total[10m]))
            / sum by (job) (rate(footfall_lines_total[10m])) > 0.01
          and sum by (job) (increase(footfall_rejects_total[10m])) > 20
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1 % of lines are rejected. Has the log's format changed?

      - alert: FootfallLateLines
        expr: >
          sum by (job) (rate(footfall_late_lines_total[10m]))
            / sum by (job) (rate(footfall_lines_total[10m])) > 0.01
          and sum by (job) (increase(footfall_late_lines_total[10m])) > 20
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1 % of lines come late, and alerts miss them. Is a shipper or a clock behind?

      # A worker may count them as it starts, before Prometheus has seen its counter at 0.
      - alert: FootfallLinesExpired
        expr: >
          increase(footfall_expired_messages_total[1h]) > 0
          or footfall_expired_messages_total > 0 unless footfall_expired_messages_total offset 1h
        labels: {severity: critical}
        annotations:
          summary: Kafka deleted messages before {{ $labels.instance }} read them.

      # Checkpoints come every few seconds, also without traffic. A spare worker has no task and
      # writes none, so there the age counts only while something waits or is open.
      - alert: FootfallWorkerStalled
        expr: >
          up{job="footfall"} == 0
          or footfall_ready == 0
          or footfall_checkpoint_age_seconds > 120 and on (job, instance) (
            footfall_open_sessions > 0 or footfall_consumer_lag_messages > 0
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is down, not ready or writes no checkpoints."
