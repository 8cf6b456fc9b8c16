# The battery, Prometheus and Grafana. From this folder:
#   openssl rand -hex 24 > token && CONATUS_TOKEN=$(cat token) docker compose up
services:
  conatus:
    build: ../..
    environment:
      CONATUS_TOKEN: ${CONATUS_TOKEN:?set it to the contents of the file token}
    ports: ["127.0.0.1:9470:9470"]
    volumes: ["state:/data"]
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 30s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    secrets: [token]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus:/etc/prometheus/rules:ro
      - series:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    configs:
      - { source: source, target: /etc/grafana/provisioning/datasources/prometheus.yml }
      - { source: dashboards, target: /etc/grafana/provisioning/dashboards/conatus.yml }
    volumes: ["../grafana:/var/lib/grafana/dashboards:ro"]
    restart: unless-stopped

configs:
  source:
    content: |
      apiVersion: 1
      datasources: [{ name: Prometheus, type: prometheus, url: "http://prometheus:9090", isDefault: true }]
  dashboards:
    content: |
      apiVersion: 1
      providers: [{ name: conatus, options: { path: /var/lib/grafana/dashboards } }]

secrets:
  token:
    file: ./token

volumes:
  state:
  series:
