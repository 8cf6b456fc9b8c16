# Each alert is quiet before its fault, and fires after it.
rule_files:
  - site.rules.yml

tests:
  - interval: 1m
    input_series:
      - series: 'conatus_site_available_watts{instance="n"}'
        values: 5000x90
      - series: 'conatus_site_delivered_watts{instance="n"}'
        values: 4900x30 3000x60
      - series: 'conatus_site_shadow_modules{instance="n"}'
        values: 0x90
    alert_rule_test:
      - { alertname: ConatusSiteUnderDelivering, eval_time: 40m }
      - alertname: ConatusSiteUnderDelivering
        eval_time: 70m
        exp_alerts:
          - exp_labels: { instance: "n", severity: "warning" }
            exp_annotations: { summary: "The battery at n does not deliver what is requested of it." }

  - interval: 1m
    input_series:
      - series: 'conatus_site_commanded_watts{instance="n"}'
        values: 0x60
      - series: 'conatus_site_delivered_watts{instance="n"}'
        values: 0x30 4000x30
      - series: 'conatus_site_shadow_modules{instance="n"}'
        values: 0x60
    alert_rule_test:
      - { alertname: ConatusSiteOffSetpoint, eval_time: 35m }
      - alertname: ConatusSiteOffSetpoint
        eval_time: 45m
        exp_alerts:
          - exp_labels: { instance: "n", severity: "critical" }
            exp_annotations: { summary: "The battery at n is far from its commanded power." }

  - interval: 1m
    input_series:
      - series: 'conatus_site_safe_state{instance="n"}'
        values: 0x10 1x10
    alert_rule_test:
      - { alertname: ConatusSiteSafeState, eval_time: 13m }
      - alertname: ConatusSiteSafeState
        eval_time: 18m
        exp_alerts:
          - exp_labels: { instance: "n", severity: "critical" }
            exp_annotations: { summary: "n does not know its net load, or a sign is wrong, so the battery rests." }

  - interval: 1m
    input_series:
      - series: 'conatus_site_meter_reading_age_seconds{instance="n"}'
        values: 1x10 1+60x10
    alert_rule_test:
      - { alertname: ConatusSiteMeterStale, eval_time: 13m }
      - alertname: ConatusSiteMeterStale
        eval_time: 18m
        exp_alerts:
          - exp_labels: { instance: "n", severity: "warning" }
            exp_annotations: { summary: "The meter at n has given no value for five minutes." }

  - interval: 1m
    input_series:
      - series: 'conatus_site_module_reading_age_seconds{instance="n",module="2"}'
        values: 1x10 1+60x10
    alert_rule_test:
      - { alertname: ConatusSiteModuleSilent, eval_time: 13m }
      - alertname: ConatusSiteModuleSilent
        eval_time: 18m
        exp_alerts:
          - exp_labels: { instance: "n", module: "2", severity: "warning" }
            exp_annotations: { summary: "Module 2 at n has not answered for five minutes." }

  - interval: 1m
    input_series:
      - series: 'conatus_site_module_distrusted{instance="n",module="2"}'
        values: 0x10 1x400
    alert_rule_test:
      - { alertname: ConatusSiteModuleFailing, eval_time: 300m }
      - alertname: ConatusSiteModuleFailing
        eval_time: 380m
        exp_alerts:
          - exp_labels: { instance: "n", module: "2", severity: "warning" }
            exp_annotations: { summary: "Module 2 at n has fallen short for six hours." }

  - interval: 1m
    input_series:
      - series: 'conatus_site_refusals_total{instance="n",limit="writes"}'
        values: 0x10 0+5x30
    alert_rule_test:
      - { alertname: ConatusSiteGuardRefusing, eval_time: 20m }
      - alertname: ConatusSiteGuardRefusing
        eval_time: 35m
        exp_alerts:
          - exp_labels: { instance: "n", limit: "writes", severity: "warning" }
            exp_annotations: { summary: "The guard at n keeps refusing wishes: writes." }

  - interval: 1m
    input_series:
      - series: 'conatus_site_commands_total{instance="n",outcome="failed"}'
        values: 0x10 0+5x30
    alert_rule_test:
      - { alertname: ConatusSiteCommandsFailing, eval_time: 20m }
      - alertname: ConatusSiteCommandsFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: { instance: "n", outcome: "failed", severity: "warning" }
            exp_annotations: { summary: "Commands to modules at n keep failing." }

  - interval: 1m
    input_series:
      - series: 'conatus_site_module_excluded{instance="n",module="2"}'
        values: 0x10 1x30
    alert_rule_test:
      - { alertname: ConatusSiteModuleExcluded, eval_time: 20m }
      - alertname: ConatusSiteModuleExcluded
        eval_time: 30m
        exp_alerts:
          - exp_labels: { instance: "n", module: "2", severity: "warning" }
            exp_annotations: { summary: "The guard at n leaves module 2 out." }
