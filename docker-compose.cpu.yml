# docker compose -f docker-compose.yml -f docker-compose.cpu.yml up
services:
  worker:
    build:
      target: worker-cpu
    environment:
      VIDEOTOVECS_DEVICE: cpu
    deploy: !reset {}
