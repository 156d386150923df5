# Put two secrets in .env, then run `docker compose up`:
#
#   for name in RAPTOR_API_KEY REDIS_PASSWORD; do echo "$name=$(openssl rand -hex 24)"; done > .env
#
# docs/guides/deployment.md describes the `replicas` and `replay` profiles, and docs/guides/mqtt.md `mqtt`.
name: evar-raptor

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-service: &service
  <<: *confined
  build:
    context: .
    target: service
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  tmpfs: [/tmp]
  networks: [front, store]
  environment:
    RAPTOR_API_KEY: ${RAPTOR_API_KEY:?put a long random key in .env, such as the output of openssl rand -hex 24}
    RAPTOR_REDIS_URL: redis://:${REDIS_PASSWORD:?put a password of letters and digits in .env, such as the output of openssl rand -hex 24}@redis:6379/0
    RAPTOR_WORKERS: ${RAPTOR_WORKERS:-1}
    RAPTOR_LOG_LEVEL: ${RAPTOR_LOG_LEVEL:-}
    RAPTOR_HISTORY_MIB: ${RAPTOR_HISTORY_MIB:-}
    RAPTOR_TOTAL_HISTORY_MIB: ${RAPTOR_TOTAL_HISTORY_MIB:-}
  depends_on:
    redis:
      condition: service_healthy

services:
  service:
    <<: *service
    ports: ["${PUBLISH_ON:-127.0.0.1}:${SERVICE_PORT:-8000}:8000"]

  redis:
    <<: *confined
    image: redis:8-alpine
    user: redis
    restart: unless-stopped
    networks: [store]
    volumes: ["redis-data:/data"]
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:-}
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --save
      - ""
      - --maxmemory
      - ${REDIS_MAXMEMORY:-2gb}
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:-}
    healthcheck:
      test: redis-cli ping | grep -q PONG
      interval: 2s
      timeout: 5s
      start_period: 5m

  replica:
    <<: *service
    profiles: [replicas]
    deploy:
      replicas: ${REPLICAS:-2}

  proxy:
    <<: *confined
    profiles: [replicas]
    image: haproxy:3.2-alpine
    restart: unless-stopped
    networks: [front]
    ports: ["${PUBLISH_ON:-127.0.0.1}:${PROXY_PORT:-8080}:8080"]
    volumes: ["./deploy/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    environment:
      PROXY_PORT: "8080"
    healthcheck:
      test: wget -q -O /dev/null http://127.0.0.1:8080/proxy-healthz
      interval: 5s
    depends_on:
      replica:
        condition: service_healthy

  replay:
    <<: *confined
    profiles: [replay]
    build:
      context: .
      target: replay
    tmpfs: [/tmp]
    networks: [front]
    command: [run, simulated, --url, "http://service:8000"]
    environment:
      RAPTOR_API_KEY: ${RAPTOR_API_KEY:-}
    depends_on:
      service:
        condition: service_healthy

  mosquitto:
    <<: *confined
    profiles: [mqtt]
    image: eclipse-mosquitto:2.0
    user: "1883:1883"
    restart: unless-stopped
    tmpfs: [/tmp]
    networks: [front]
    ports: ["${PUBLISH_ON:-127.0.0.1}:${MQTT_PORT:-1883}:1883"]
    volumes:
      - mosquitto-data:/mosquitto/data
      - ./deploy/mosquitto.conf:/mosquitto/config/mosquitto.conf:ro
    environment:
      MQTT_PASSWORD: ${MQTT_PASSWORD:-}
    # Checked here, since Compose would ask for it even without this profile.
    command:
      - sh
      - -ec
      - |
        umask 077
        echo "raptor:$${MQTT_PASSWORD:?put a password in .env}" > /tmp/passwords
        mosquitto_passwd -U /tmp/passwords
        exec mosquitto -c /mosquitto/config/mosquitto.conf

  mqtt:
    <<: *confined
    profiles: [mqtt]
    build:
      context: .
      target: mqtt
    init: true
    restart: unless-stopped
    stop_grace_period: 30s
    networks: [front]
    command: >-
      --broker mqtt://raptor@mosquitto:1883 --url http://service:8000
      ${MQTT_OPTIONS:---topic sensors/+/up}
    environment:
      RAPTOR_API_KEY: ${MQTT_GATEWAY_KEY:-${RAPTOR_API_KEY:-}}
      RAPTOR_MQTT_PASSWORD: ${MQTT_PASSWORD:-}
    depends_on:
      mosquitto:
        condition: service_started
      service:
        condition: service_healthy

networks:
  front:
  store:
    internal: true

volumes:
  redis-data:
  mosquitto-data:
