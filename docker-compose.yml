# Copy .env.example to .env and fill it in. Without a GPU, add docker-compose.cpu.yml.
name: videotovecs

x-environment: &environment
  VIDEOTOVECS_DATABASE_URL: postgresql://videotovecs:${POSTGRES_PASSWORD:?set it in .env}@postgres/videotovecs
  VIDEOTOVECS_BROKER_URL: redis://:${VALKEY_PASSWORD:?set it in .env}@valkey/0
  VIDEOTOVECS_STORAGE_URL: ${VIDEOTOVECS_STORAGE_URL:-}
  VIDEOTOVECS_DETECTOR: ${VIDEOTOVECS_DETECTOR:-retinanet}

x-part: &part
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - path: .env
      required: false
  volumes:
    - library:/var/lib/videotovecs
    - models:/var/cache/videotovecs

x-migrated: &migrated
  migrate:
    condition: service_completed_successfully
  valkey:
    condition: service_healthy

services:
  api:
    <<: *part
    build:
      context: .
      target: api
    command: [api, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *environment
      VIDEOTOVECS_API_KEYS: ${VIDEOTOVECS_API_KEYS:?set it in .env}
    ports:
      - ${API_ADDRESS:-127.0.0.1:8000}:8000
    depends_on: *migrated
    restart: unless-stopped

  worker:
    <<: *part
    build:
      context: .
      target: worker-gpu
      args:
        DETECTOR: ${VIDEOTOVECS_DETECTOR:-retinanet}
        RETINANET_WEIGHTS: ${VIDEOTOVECS_RETINANET_WEIGHTS:-}
    command: [worker]
    environment:
      <<: *environment
      VIDEOTOVECS_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
    depends_on: *migrated
    stop_grace_period: 20s
    restart: unless-stopped

  migrate:
    <<: *part
    build:
      context: .
      target: api
    command: [migrate]
    environment: *environment
    healthcheck:
      disable: true
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: pgvector/pgvector:pg18
    command: [postgres, --shared_buffers=1GB, --maintenance_work_mem=512MB, --work_mem=32MB,
              --max_wal_size=2GB, --random_page_cost=1.1, --max_connections=200]
    environment:
      POSTGRES_USER: videotovecs
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    shm_size: 1gb
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, because the server that initialises the database answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=videotovecs]
      interval: 3s
      start_period: 2m
    restart: unless-stopped

  valkey:
    image: valkey/valkey:8-alpine
    # It saves nothing: the jobs are in Postgres.
    command: [valkey-server, --save, "", --requirepass, "${VALKEY_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${VALKEY_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD-SHELL, valkey-cli ping | grep -q PONG]
      interval: 3s
    restart: unless-stopped

volumes:
  library:
  models:
  postgres:
