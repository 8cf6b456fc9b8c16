# Each alert is quiet before its fault, and fires after it.
rule_files:
  - cluster.rules.yml

tests:
  - interval: 1m
    input_series:
      - series: 'conatus_cluster_lease_held{instance="n"}'
        values: 1x5 0x5
    alert_rule_test:
      - { alertname: ConatusLeaseLost, eval_time: 5m }
      - alertname: ConatusLeaseLost
        eval_time: 8m
        exp_alerts:
          - exp_labels: { instance: "n", severity: "critical" }
            exp_annotations: { summary: "n has no lease." }

  - interval: 1m
    input_series:
      - series: 'conatus_cluster_takeovers_total{instance="n"}'
        values: 0 11x5 22 33
    alert_rule_test:
      - { alertname: ConatusTakeovers, eval_time: 7m }
      - alertname: ConatusTakeovers
        eval_time: 8m
        exp_alerts:
          - exp_labels: { instance: "n", severity: "warning" }
            exp_annotations: { summary: "n keeps taking over from silent nodes." }

  - interval: 1m
    input_series:
      - series: 'conatus_cluster_shard_failures_total{instance="n"}'
        values: 0 11x9 20+30x10
    alert_rule_test:
      - { alertname: ConatusShardsFailing, eval_time: 10m }
      - alertname: ConatusShardsFailing
        eval_time: 19m
        exp_alerts:
          - exp_labels: { instance: "n", severity: "critical" }
            exp_annotations: { summary: "n cannot keep its shards running." }

  - interval: 1m
    input_series:
      - series: 'conatus_cluster_mail_waiting{instance="n"}'
        values: 20x5 5000x10
    alert_rule_test:
      - { alertname: ConatusMailLagging, eval_time: 10m }
      - alertname: ConatusMailLagging
        eval_time: 12m
        exp_alerts:
          - exp_labels: { instance: "n", severity: "warning" }
            exp_annotations: { summary: "n cannot get its messages through." }

  - interval: 1m
    input_series:
      - series: 'conatus_cluster_programs_differ{instance="n"}'
        values: 1x20
    alert_rule_test:
      - { alertname: ConatusProgramsDiffer, eval_time: 14m }
      - alertname: ConatusProgramsDiffer
        eval_time: 16m
        exp_alerts:
          - exp_labels: { instance: "n", severity: "warning" }
            exp_annotations: { summary: "n has other programs than its cluster." }
