global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - rules/*.rules.yml

scrape_configs:
  - job_name: conatus
    authorization:
      credentials_file: /run/secrets/token
    static_configs:
      - targets: ["conatus:9470"]
