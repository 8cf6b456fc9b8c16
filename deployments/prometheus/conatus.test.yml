# promtool test rules deployments/prometheus/*.test.yml
# Each alert is quiet before its fault, and fires after it.
rule_files:
  - conatus.rules.yml

tests:
  - interval: 1m
    input_series:
      - series: 'up{job="conatus",instance="n"}'
        values: 1x5 0x5
    alert_rule_test:
      - { alertname: ConatusDown, eval_time: 7m }
      - alertname: ConatusDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: { job: "conatus", instance: "n", severity: "critical" }
            exp_annotations: { summary: "n does not answer." }

  - interval: 1m
    input_series:
      - series: 'conatus_goals_total{instance="n",agent="a",goal="g",outcome="achieved"}'
        values: 0+90x200 18000+40x40
      - series: 'conatus_goals_total{instance="n",agent="a",goal="g",outcome="failed"}'
        values: 0+10x200 2000+60x40
    alert_rule_test:
      - { alertname: ConatusSuccessFalling, eval_time: 199m }
      - alertname: ConatusSuccessFalling
        eval_time: 230m
        exp_alerts:
          - exp_labels: { instance: "n", agent: "a", goal: "g", severity: "warning" }
            exp_annotations: { summary: "a achieves g far less often than it did." }

  - interval: 1m
    input_series:
      - series: 'conatus_goals_total{instance="n",agent="a",goal="g",outcome="achieved"}'
        values: 0+1x30 30x40
      - series: 'conatus_goals_total{instance="n",agent="a",goal="g",outcome="failed"}'
        values: 0+5x70
    alert_rule_test:
      - { alertname: ConatusNothingAchieved, eval_time: 40m }
      - alertname: ConatusNothingAchieved
        eval_time: 65m
        exp_alerts:
          - exp_labels: { instance: "n", agent: "a", goal: "g", severity: "critical" }
            exp_annotations: { summary: "a has failed every g for half an hour." }

  - interval: 1m
    input_series:
      - series: 'conatus_confidence{instance="n",agent="a",plan="p"}'
        values: 0.9x10 0.2x90
      - series: 'conatus_confidence{instance="n",agent="a",plan="unused"}'
        values: 0.1x100
      - series: 'conatus_plan_choices_total{instance="n",agent="a",plan="p",outcome="failed"}'
        values: 0+5x100
    alert_rule_test:
      - { alertname: ConatusConfidenceLow, eval_time: 40m }
      - alertname: ConatusConfidenceLow
        eval_time: 80m
        exp_alerts:
          - exp_labels: { instance: "n", agent: "a", plan: "p", severity: "warning" }
            exp_annotations: { summary: "a keeps using p without coming to trust it." }

  - interval: 1m
    input_series:
      - series: 'conatus_learner_late_total{agent="a"}'
        values: 0x3 1x20 1+50x20
    alert_rule_test:
      - { alertname: ConatusLearnerBehind, eval_time: 20m }
      - alertname: ConatusLearnerBehind
        eval_time: 40m
        exp_alerts:
          - exp_labels: { agent: "a", severity: "warning" }
            exp_annotations: { summary: "a chooses with an old model." }

  - interval: 1m
    input_series:
      - series: 'conatus_inbox_refusals_total{instance="n"}'
        values: 0x3 1x20 1+50x20
    alert_rule_test:
      - { alertname: ConatusOverloaded, eval_time: 20m }
      - alertname: ConatusOverloaded
        eval_time: 40m
        exp_alerts:
          - exp_labels: { instance: "n", severity: "warning" }
            exp_annotations: { summary: "n is refusing work." }

  - interval: 1m
    input_series:
      - series: 'conatus_panics_total{component="learner"}'
        values: 0x10 1x10
    alert_rule_test:
      - { alertname: ConatusActorRestarts, eval_time: 9m }
      - alertname: ConatusActorRestarts
        eval_time: 12m
        exp_alerts:
          - exp_labels: { component: "learner", severity: "warning" }
            exp_annotations: { summary: "A panic was contained in: learner." }

  - interval: 1m
    input_series:
      - series: 'process_start_time_seconds{job="conatus",instance="n"}'
        values: 1x5 2x5 3x5 4x5
    alert_rule_test:
      - { alertname: ConatusProcessRestarts, eval_time: 10m }
      - alertname: ConatusProcessRestarts
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: "conatus", instance: "n", severity: "critical" }
            exp_annotations: { summary: "n keeps restarting." }

  - interval: 1m
    input_series:
      - series: 'conatus_store_writable{instance="n"}'
        values: 1x5 0x5
      - series: 'conatus_store_errors_total{instance="n"}'
        values: 0x5 100+100x5
    alert_rule_test:
      - { alertname: ConatusStoreErrors, eval_time: 5m }
      - alertname: ConatusStoreErrors
        eval_time: 9m
        exp_alerts:
          - exp_labels: { instance: "n", severity: "critical" }
            exp_annotations: { summary: "n cannot write its state." }

  - interval: 1m
    input_series:
      - series: 'conatus_link_up{instance="n"}'
        values: 1x5 0x5
    alert_rule_test:
      - { alertname: ConatusLinkDown, eval_time: 7m }
      - alertname: ConatusLinkDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: { instance: "n", severity: "critical" }
            exp_annotations: { summary: "n has lost the link to its world." }
