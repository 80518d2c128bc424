# The server, Prometheus, Alertmanager and Grafana. See docs/deployment.md.
#   docker compose up --detach --wait
#   docker compose exec rlmonitor cat /data/token /data/grafana-password
name: rlmonitor

# One user for all, so that the secrets can be readable by their owner alone.
x-confined: &confined
  user: "65534:65534"
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *confined
  restart: unless-stopped
  stop_grace_period: 60s
  depends_on:
    secrets: {condition: service_completed_successfully}
  logging:
    driver: local

x-build: &build
  context: .
  dockerfile: deploy/Dockerfile
  target: server

x-checks: &checks
  interval: 10s
  timeout: 5s
  retries: 6
  start_period: 120s

services:
  # Makes the token and the passwords on first start, and hands them to the others.
  secrets:
    <<: *confined
    build: *build
    entrypoint: [python, -m, rlmonitor.stack.credentials, /secrets/stack]
    network_mode: none
    volumes:
      - data:/data
      - secrets:/secrets

  rlmonitor:
    <<: *service
    build: *build
    command: [up, --host=0.0.0.0, --server-only]
    ports: ["127.0.0.1:8642:8642"]
    volumes:
      - data:/data
      - ./configs/rlmonitor.yaml:/data/config.yaml:ro
    healthcheck:
      <<: *checks
      test:
        - CMD
        - python
        - -c
        - from urllib.request import ProxyHandler, build_opener; build_opener(ProxyHandler({})).open("http://127.0.0.1:8642/healthz")

  prometheus:
    <<: *service
    image: prom/prometheus:v3.13.2
    command:
      - --config.file=/configs/prometheus.yml
      - --web.config.file=/secrets/stack/prometheus-web.yml
      - --web.listen-address=:9090
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=30d
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - prometheus:/prometheus
      - secrets:/secrets:ro
      - ./configs:/configs:ro
      - ./configs/rules:/rules:ro  # a link, which leads nowhere inside /configs
    healthcheck:
      <<: *checks
      test:
        - CMD
        - promtool
        - check
        - ready
        - --url=http://127.0.0.1:9090
        - --http.config.file=/secrets/stack/prometheus-client.yml

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.34.0
    command:
      - --config.file=/configs/alertmanager.yml
      - --web.config.file=/secrets/stack/alertmanager-web.yml
      - --web.listen-address=:9093
      - --storage.path=/alertmanager
      - --cluster.listen-address=
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - alertmanager:/alertmanager
      - secrets:/secrets:ro
      - ./configs:/configs:ro
    healthcheck:
      <<: *checks
      test:
        - CMD
        - amtool
        - cluster
        - show
        - --alertmanager.url=http://127.0.0.1:9093
        - --http.config.file=/secrets/stack/alertmanager-client.yml

  grafana:
    <<: *service
    image: grafana/grafana:13.1.3
    entrypoint:
      - sh
      - -ec
      - |
        RLMONITOR_TOKEN=$$(cat /secrets/stack/token)
        PROMETHEUS_PASSWORD=$$(cat /secrets/stack/prometheus-password)
        export RLMONITOR_TOKEN PROMETHEUS_PASSWORD
        exec /run.sh
    environment:
      GF_PATHS_CONFIG: /configs/grafana.ini
      GF_PATHS_PROVISIONING: /provisioning
      NO_PROXY: rlmonitor,prometheus,127.0.0.1
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - secrets:/secrets:ro
      - ./configs:/configs:ro
      - ./grafana/provisioning:/provisioning:ro
      - ./grafana/dashboards:/dashboards:ro
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  data:
  secrets:
  prometheus:
  alertmanager:
  grafana:
