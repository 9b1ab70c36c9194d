rule_files: [../../deploy/prometheus/alerts.yml]

tests:
  - name: a spike fires and resolves with the gauge
    interval: 1m
    input_series:
      - {series: 'footfall_alert_firing{job="footfall", kind="robot_spike"}', values: 0 1 0}
    alert_rule_test:
      - {alertname: FootfallRobotSpike, eval_time: 0m}
      - alertname: FootfallRobotSpike
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: footfall, severity: warning}
            exp_annotations:
              summary: Robot traffic is far above its usual level. The alerts output says whose it is.
      - {alertname: FootfallRobotSpike, eval_time: 2m}

  - name: only a lasting backlog fires
    interval: 1m
    input_series:
      - {series: 'footfall_consumer_lag_messages{job="footfall", stage="intake"}', values: 5000x20}
      - {series: 'footfall_consumer_lag_messages{job="footfall", stage="rules"}', values: 5000x9 0x10}
    alert_rule_test:
      - {alertname: FootfallLagging, eval_time: 9m}
      - alertname: FootfallLagging
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: footfall, stage: intake, severity: warning}
            exp_annotations: {summary: The intake stage has had a backlog for 15 minutes.}

  - name: rejects fire when they are both many and a large share
    interval: 1m
    input_series:
      - {series: 'footfall_lines_total{job="footfall"}', values: 0+1000x30}
      - {series: 'footfall_rejects_total{job="footfall", reason="format"}', values: 0+50x30}
      - {series: 'footfall_lines_total{job="quiet"}', values: 0+10x30}
      - {series: 'footfall_rejects_total{job="quiet", reason="format"}', values: 0+1x30}
      - {series: 'footfall_lines_total{job="busy"}', values: 0+100000x30}
      - {series: 'footfall_rejects_total{job="busy", reason="format"}', values: 0+50x30}
    alert_rule_test:
      - alertname: FootfallRejectingLines
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: footfall, severity: warning}
            exp_annotations: {summary: "Over 1 % of lines are rejected. Has the log's format changed?"}

  - name: a dead and a stuck worker fire, and a spare one does not
    interval: 1m
    input_series:
      - {series: 'up{job="footfall", instance="dead"}', values: 0x10}
      - {series: 'footfall_checkpoint_age_seconds{job="footfall", instance="stuck"}', values: 0+60x10}
      - {series: 'footfall_open_sessions{job="footfall", instance="stuck"}', values: 7x10}
      - {series: 'footfall_checkpoint_age_seconds{job="footfall", instance="spare"}', values: 0+60x10}
      - {series: 'footfall_open_sessions{job="footfall", instance="spare"}', values: 0x10}
    alert_rule_test:
      - {alertname: FootfallWorkerStalled, eval_time: 4m}
      - alertname: FootfallWorkerStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: footfall, instance: dead, severity: critical}
            exp_annotations: {summary: "dead is down, not ready or writes no checkpoints."}
          - exp_labels: {job: footfall, instance: stuck, severity: critical}
            exp_annotations: {summary: "stuck is down, not ready or writes no checkpoints."}

  - name: late lines fire when they are both many and a large share
    interval: 1m
    input_series:
      - {series: 'footfall_lines_total{job="footfall"}', values: 0+1000x30}
      - {series: 'footfall_late_lines_total{job="footfall"}', values: 0+50x30}
      - {series: 'footfall_lines_total{job="quiet"}', values: 0+10x30}
      - {series: 'footfall_late_lines_total{job="quiet"}', values: 0+1x30}
      - {series: 'footfall_lines_total{job="busy"}', values: 0+100000x30}
      - {series: 'footfall_late_lines_total{job="busy"}', values: 0+50x30}
    alert_rule_test:
      - alertname: FootfallLateLines
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: footfall, severity: warning}
            exp_annotations:
              summary: Over 1 % of lines come late, and alerts miss them. Is a shipper or a clock behind?

  - name: expired messages fire for an hour, also if they were counted at the start
    interval: 1m
    input_series:
      - {series: 'footfall_expired_messages_total{instance="running"}', values: 0x69 5x90}
      - {series: 'footfall_expired_messages_total{instance="new"}', values: _x70 5x90}
      - {series: 'footfall_expired_messages_total{instance="sound"}', values: 0x160}
    alert_rule_test:
      - alertname: FootfallLinesExpired
        eval_time: 75m
        exp_alerts:
          - exp_labels: {instance: running, severity: critical}
            exp_annotations: {summary: Kafka deleted messages before running read them.}
          - exp_labels: {instance: new, severity: critical}
            exp_annotations: {summary: Kafka deleted messages before new read them.}
      - {alertname: FootfallLinesExpired, eval_time: 140m}
