# For Conatus on the same machine: prometheus --config.file=deployments/prometheus/prometheus.yml
global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - "*.rules.yml"

scrape_configs:
  - job_name: conatus
    static_configs:
      - targets: ["127.0.0.1:9470"]
    # A service that has a token needs it here too:
    # authorization:
    #   credentials_file: /etc/conatus/token
