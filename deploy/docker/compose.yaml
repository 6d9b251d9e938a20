# Three nodes with every service:  docker compose -f deploy/docker/compose.yaml up
#
# Clients on this machine use localhost:19092, 29092 and 39092, and other containers moldau-1:9092 and so on.
# The ports are published on loopback, and nothing asks for a login: see docs/deploy.md.
name: moldau

x-node: &node
  build: ../..
  command: [/etc/kafka/docker/run, "--services=broker,registry,rest,connect,sql,console"]
  restart: unless-stopped
  stop_grace_period: 1m
  healthcheck:
    test: [CMD, curl, --fail, --silent, "http://localhost:9644/readyz"]
    interval: 5s

x-settings: &settings
  MOLDAU_CONTROLLER_QUORUM_VOTERS: 1@moldau-1:9093,2@moldau-2:9093,3@moldau-3:9093
  MOLDAU_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093,HOST://:9094
  MOLDAU_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,HOST:PLAINTEXT

services:
  moldau-1:
    <<: *node
    hostname: moldau-1
    environment:
      <<: *settings
      MOLDAU_NODE_ID: 1
      MOLDAU_ADVERTISED_LISTENERS: PLAINTEXT://moldau-1:9092,HOST://localhost:19092
    ports:
      - 127.0.0.1:19092:9094
      - 127.0.0.1:8081-8083:8081-8083
      - 127.0.0.1:8088:8088
      - 127.0.0.1:9021:9021
    volumes: ["data-1:/var/lib/moldau"]
  moldau-2:
    <<: *node
    hostname: moldau-2
    environment:
      <<: *settings
      MOLDAU_NODE_ID: 2
      MOLDAU_ADVERTISED_LISTENERS: PLAINTEXT://moldau-2:9092,HOST://localhost:29092
    ports: ["127.0.0.1:29092:9094"]
    volumes: ["data-2:/var/lib/moldau"]
  moldau-3:
    <<: *node
    hostname: moldau-3
    environment:
      <<: *settings
      MOLDAU_NODE_ID: 3
      MOLDAU_ADVERTISED_LISTENERS: PLAINTEXT://moldau-3:9092,HOST://localhost:39092
    ports: ["127.0.0.1:39092:9094"]
    volumes: ["data-3:/var/lib/moldau"]

volumes:
  data-1:
  data-2:
  data-3:
