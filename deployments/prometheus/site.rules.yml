# For a battery site. docs/operations.md says what to do about each alert.
groups:
  - name: conatus-site
    rules:
      - alert: ConatusSiteUnderDelivering
        expr: |
          avg_over_time((abs(conatus_site_available_watts - conatus_site_delivered_watts) >= 0)[15m:1m])
            > 100 + 0.1 * avg_over_time((abs(conatus_site_available_watts) >= 0)[15m:1m])
          and conatus_site_shadow_modules == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The battery at {{ $labels.instance }} does not deliver what is requested of it."

      - alert: ConatusSiteOffSetpoint
        expr: |
          abs(conatus_site_commanded_watts - conatus_site_delivered_watts)
            > 500 + 0.5 * abs(conatus_site_commanded_watts)
          and conatus_site_shadow_modules == 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "The battery at {{ $labels.instance }} is far from its commanded power."

      - alert: ConatusSiteSafeState
        expr: conatus_site_safe_state == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not know its net load, or a sign is wrong, so the battery rests."

      - alert: ConatusSiteMeterStale
        expr: conatus_site_meter_reading_age_seconds > 300
        labels: { severity: warning }
        annotations:
          summary: "The meter at {{ $labels.instance }} has given no value for five minutes."

      - alert: ConatusSiteModuleSilent
        expr: conatus_site_module_reading_age_seconds > 300
        labels: { severity: warning }
        annotations:
          summary: "Module {{ $labels.module }} at {{ $labels.instance }} has not answered for five minutes."

      - alert: ConatusSiteModuleFailing
        expr: conatus_site_module_distrusted == 1
        for: 6h
        labels: { severity: warning }
        annotations:
          summary: "Module {{ $labels.module }} at {{ $labels.instance }} has fallen short for six hours."

      - alert: ConatusSiteModuleExcluded
        expr: conatus_site_module_excluded == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The guard at {{ $labels.instance }} leaves module {{ $labels.module }} out."

      - alert: ConatusSiteGuardRefusing
        expr: |
          # The limits on grid power, ramp and charge bind in everyday work.
          rate(conatus_site_refusals_total{limit!~"grid|ramp|charge|unknown_reading"}[5m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The guard at {{ $labels.instance }} keeps refusing wishes: {{ $labels.limit }}."

      - alert: ConatusSiteCommandsFailing
        expr: rate(conatus_site_commands_total{outcome="failed"}[5m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Commands to modules at {{ $labels.instance }} keep failing."
