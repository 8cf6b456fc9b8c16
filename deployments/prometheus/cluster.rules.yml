# docs/operations.md says what to do about each alert.
groups:
  - name: conatus-cluster
    rules:
      - alert: ConatusLeaseLost
        expr: conatus_cluster_lease_held == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has no lease."

      - alert: ConatusTakeovers
        expr: changes(conatus_cluster_takeovers_total[30m]) >= 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps taking over from silent nodes."

      - alert: ConatusShardsFailing
        expr: increase(conatus_cluster_shard_failures_total[2m]) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot keep its shards running."

      - alert: ConatusMailLagging
        expr: conatus_cluster_mail_waiting > 1000
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot get its messages through."

      - alert: ConatusProgramsDiffer
        expr: conatus_cluster_programs_differ == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has other programs than its cluster."
