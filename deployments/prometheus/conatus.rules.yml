# docs/operations.md says what to do about each alert.
groups:
  - name: conatus
    rules:
      - alert: ConatusDown
        expr: up{job="conatus"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: ConatusSuccessFalling
        # Against the agent's own last day, since some goals fail often even when all is well.
        expr: |
          sum by (instance, agent, goal) (rate(conatus_goals_total{outcome="achieved"}[10m]))
            / sum by (instance, agent, goal) (rate(conatus_goals_total[10m]))
          < 0.8 * sum by (instance, agent, goal) (rate(conatus_goals_total{outcome="achieved"}[1d]))
            / sum by (instance, agent, goal) (rate(conatus_goals_total[1d]))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.agent }} achieves {{ $labels.goal }} far less often than it did."

      - alert: ConatusNothingAchieved
        expr: |
          sum by (instance, agent, goal) (increase(conatus_goals_total{outcome="failed"}[30m])) >= 10
          unless sum by (instance, agent, goal) (increase(conatus_goals_total{outcome="achieved"}[30m])) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.agent }} has failed every {{ $labels.goal }} for half an hour."

      - alert: ConatusConfidenceLow
        expr: |
          max_over_time(conatus_confidence[30m]) < 0.5
          and on (instance, agent, plan) increase(conatus_plan_choices_total[30m]) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.agent }} keeps using {{ $labels.plan }} without coming to trust it."

      - alert: ConatusLearnerBehind
        expr: rate(conatus_learner_late_total[5m]) > 0 or rate(conatus_traces_dropped_total[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.agent }} chooses with an old model."

      - alert: ConatusOverloaded
        expr: rate(conatus_inbox_refusals_total[5m]) > 0 or rate(conatus_events_lost_total[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is refusing work."

      - alert: ConatusActorRestarts
        expr: increase(conatus_panics_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "A panic was contained in: {{ $labels.component }}."

      - alert: ConatusProcessRestarts
        expr: changes(process_start_time_seconds{job="conatus"}[30m]) >= 3
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} keeps restarting."

      - alert: ConatusStoreErrors
        expr: conatus_store_writable == 0 or increase(conatus_store_errors_total[5m]) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot write its state."

      - alert: ConatusLinkDown
        expr: conatus_link_up == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has lost the link to its world."
