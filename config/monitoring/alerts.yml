# Prometheus alert rules for Tern. They expect its scrape job to be named "tern".
groups:
  - name: tern
    rules:
      - alert: TernDown
        expr: up{job="tern"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Tern on {{ $labels.instance }} does not answer scrapes.

      - alert: TernNotReady
        expr: tern_ready == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Tern on {{ $labels.instance }} is running but not ready.

      - alert: TernModelFailing
        expr: tern_model_failing == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Model {{ $labels.model }} on {{ $labels.instance }} has files that do not load.
          description: An older version may still serve. The model's status gives the reason.

      - alert: TernServerErrors
        expr: >-
          sum by (instance, model) (rate(tern_requests_total{status=~"failed|no_memory|bad_model"}[5m]))
          / sum by (instance, model) (rate(tern_requests_total[5m])) > 0.01
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Over 1% of the requests to {{ $labels.model }} fail through no fault of theirs.

      - alert: TernOverloaded
        expr: >-
          sum by (instance, model) (rate(tern_requests_total{status=~"busy|deadline"}[5m]))
          / sum by (instance, model) (rate(tern_requests_total[5m])) > 0.05
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Over 5% of the requests to {{ $labels.model }} are refused or expire.

      - alert: TernQueueFilling
        expr: tern_queue_depth / tern_queue_capacity > 0.8
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The queue of {{ $labels.model }} on {{ $labels.instance }} is nearly full.

      - alert: TernRestarting
        expr: changes(process_start_time_seconds{job="tern"}[30m]) > 3
        labels:
          severity: warning
        annotations:
          summary: Tern on {{ $labels.instance }} keeps restarting.
