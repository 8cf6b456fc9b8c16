# The battery on three nodes and three NATS servers. From this folder:
#   CONATUS_TOKEN=$(openssl rand -hex 24) docker compose --file cluster.yaml up
# NATS has no password here, and so no port outside this file's own network.
x-nats: &nats
  image: nats:2.11
  entrypoint:
    - nats-server
    - --jetstream
    - --store_dir=/data
    - --cluster_name=conatus
    - --cluster=nats://0.0.0.0:6222
    - --routes=nats://nats1:6222,nats://nats2:6222,nats://nats3:6222
  restart: unless-stopped

x-node: &node
  build: ../..
  entrypoint:
    - conatus
    - run
    - /etc/conatus/battery.toml
    - --listen=0.0.0.0:9470
    - --log-format=json
    - --nats=nats1,nats2,nats3
  environment:
    CONATUS_TOKEN: ${CONATUS_TOKEN:?set it to a secret of 16 characters or more}
  depends_on: [nats1, nats2, nats3]
  read_only: true
  cap_drop: [ALL]
  stop_grace_period: 30s
  restart: unless-stopped

services:
  nats1:
    <<: *nats
    command: [--server_name=nats1]
    volumes: ["nats1:/data"]
  nats2:
    <<: *nats
    command: [--server_name=nats2]
    volumes: ["nats2:/data"]
  nats3:
    <<: *nats
    command: [--server_name=nats3]
    volumes: ["nats3:/data"]
  node1:
    <<: *node
    command: [--node=node1]
    ports: ["127.0.0.1:9481:9470"]
  node2:
    <<: *node
    command: [--node=node2]
    ports: ["127.0.0.1:9482:9470"]
  node3:
    <<: *node
    command: [--node=node3]
    ports: ["127.0.0.1:9483:9470"]

volumes:
  nats1:
  nats2:
  nats3:
