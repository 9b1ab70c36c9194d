# A demo of the whole system: traffic -> nginx -> shipper -> Kafka -> two workers -> Prometheus
# -> Grafana. Only the workers' dashboard and API ask for a password, and its default is no secret,
# so ports are published on loopback only.
name: footfall

x-footfall: &footfall
  build:
    context: .
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped

x-checks: &checks
  interval: 5s
  timeout: 10s
  retries: 6
  start_period: 60s

x-worker: &worker
  <<: *footfall
  command: [footfall, worker, --broker, "kafka:19092", --state, /var/lib/footfall, --port, "8000"]
  environment:
    FOOTFALL_HTTP_BIND: 0.0.0.0
    # Any address but loopback needs a token. The health check and Prometheus do without it.
    FOOTFALL_HTTP_TOKEN: ${FOOTFALL_HTTP_TOKEN:-demo}
    # Rules are learnt from closed sessions. With the defaults the demo would show none for half
    # an hour.
    FOOTFALL_SESSIONS_TIMEOUT: "120"
    FOOTFALL_SESSIONS_LATENESS: "10"
  depends_on:
    kafka: {condition: service_healthy}
  healthcheck:
    <<: *checks
    test:
      - CMD
      - python
      - -c
      - from urllib.request import urlopen; urlopen("http://127.0.0.1:8000/readyz")
  # Time for the last checkpoint, and for leaving the consumer groups.
  stop_grace_period: 30s

services:
  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    environment:
      CLUSTER_ID: Zm9vdGZhbGwtYnJva2VyLQ
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      # A client is told to come back to the advertised address, which differs inside and outside.
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # A topic that the broker made by itself would have the wrong partitions and compaction.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *checks
      interval: 15s # each check starts a JVM
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]

  worker-1:
    <<: *worker
    ports: ["127.0.0.1:8001:8000"]
    volumes: ["worker-1:/var/lib/footfall"]

  worker-2:
    <<: *worker
    ports: ["127.0.0.1:8002:8000"]
    volumes: ["worker-2:/var/lib/footfall"]

  site:
    image: nginx:1.28-alpine
    restart: unless-stopped
    command: [nginx, -p, /var/log/site, -c, /etc/nginx/demo.conf, -e, stderr]
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - ./deploy/nginx/demo.conf:/etc/nginx/demo.conf:ro
      - site:/var/log/site
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/healthz"]

  shipper:
    <<: *footfall
    # Starting at the end sends no line twice after a restart. With exec, SIGTERM reaches footfall.
    command:
      - bash
      - -c
      - exec footfall send - --broker kafka:19092 < <(tail -n 0 -F /var/log/site/access.log)
    volumes: ["site:/var/log/site:ro"]
    depends_on:
      kafka: {condition: service_healthy}
      site: {condition: service_healthy}

  traffic:
    <<: *footfall
    command: [python, /opt/demo_traffic.py, "site:8080"]
    volumes: ["./deploy/nginx/demo_traffic.py:/opt/demo_traffic.py:ro"]
    depends_on:
      shipper: {condition: service_started}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=0.0.0.0:9090
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    image: grafana/grafana:12.1.1
    restart: unless-stopped
    environment:
      # Anybody may look, and there is no account that could change anything.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/footfall.json
      # Each of these would call out to the internet.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/datasources.yml:/etc/grafana/provisioning/datasources/footfall.yml:ro
      - ./deploy/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/footfall.yml:ro
      - ./deploy/grafana/footfall.json:/etc/grafana/dashboards/footfall.json:ro
      - grafana:/var/lib/grafana
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  grafana:
  kafka:
  prometheus:
  site:
  worker-1:
  worker-2:
