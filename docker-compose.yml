# The production stack on one host. docs/operations.md says how to start it.
name: whyrec

x-whyrec: &whyrec
  build:
    context: .
    dockerfile: docker/Dockerfile
  init: true
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 40s
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

x-environment: &environment
  WHYREC_DATABASE_URL: postgresql://whyrec:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/whyrec
  WHYREC_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  WHYREC_LOG_JSON: "true"

services:
  api:
    <<: *whyrec
    command: [serve, --host, 0.0.0.0, --port, "8000", --workers, "${API_PROCESSES:-2}", --no-worker]
    environment:
      <<: *environment
      WHYREC_ADMIN_KEY: ${WHYREC_ADMIN_KEY:?set it in .env}
      WHYREC_TRUSTED_PROXIES: ${WHYREC_TRUSTED_PROXIES:-}
    ports: ["${API_ADDRESS:-127.0.0.1:8000}:8000"]
    # Uploads pass through /tmp, so it is on disk.
    volumes: [api-home:/var/lib/whyrec, /tmp]
    healthcheck:
      # Liveness, as a new installation is not ready until a model has been trained through this very API.
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health/live')"]
      interval: 10s
      timeout: 5s
      start_period: 60s

  worker:
    <<: *whyrec
    command: [worker]
    environment: *environment
    volumes: [worker-home:/var/lib/whyrec, /tmp]
    healthcheck:
      test: [CMD, whyrec, worker, --check]
      interval: 30s
      timeout: 20s
      start_period: 60s

  postgres:
    image: postgres:17
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: whyrec
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: [postgres-data:/var/lib/postgresql/data]
    shm_size: 256mb
    healthcheck:
      # Over TCP, which the server that initialises a new volume does not listen on.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, whyrec]
      interval: 5s

  redis:
    image: redis:7
    user: redis
    restart: unless-stopped
    # A cache: nothing is saved, and the oldest keys make room.
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:?set it in .env}
      - --save
      - ""
      - --maxmemory
      - 256mb
      - --maxmemory-policy
      - allkeys-lru
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep PONG"]
      interval: 5s

volumes:
  api-home:
  worker-home:
  postgres-data:
