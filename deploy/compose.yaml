# PostgreSQL, the web process and its workers. README.md says how to make tribunal.toml and secrets/.
name: tribunal

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Rotated, unlike the default driver's logs.
  logging: { driver: local }

x-tribunal: &tribunal
  <<: *confined
  build: ..
  depends_on:
    postgres: { condition: service_healthy }
  environment:
    TRIBUNAL_DATABASE_URL_FILE: /etc/tribunal/secrets/database-url
  configs:
    - { source: settings, target: /etc/tribunal/tribunal.toml }
  secrets:
    - { source: api-token, target: /etc/tribunal/secrets/api-token }
    - { source: app-key, target: /etc/tribunal/secrets/app.pem }
    - { source: client-secret, target: /etc/tribunal/secrets/client-secret }
    - { source: database-url, target: /etc/tribunal/secrets/database-url }
    - { source: model-key, target: /etc/tribunal/secrets/model-key }
    - { source: webhook-secret, target: /etc/tribunal/secrets/webhook-secret }
  # Unnamed, so that each container has its own. Nothing in it needs to be kept.
  volumes: [/var/lib/tribunal]
  tmpfs: ["/tmp:mode=1777,size=256m"]
  networks: [default, database]
  # Handing running tasks back can outlast the default of 10 seconds.
  stop_grace_period: 30s
  healthcheck:
    test: [CMD, curl, -fsS, --noproxy, "*", "http://127.0.0.1:3000/readyz"]
    interval: 15s
    timeout: 5s
    start_period: 60s

services:
  web:
    <<: *tribunal
    command: [serve, --no-worker, --config, /etc/tribunal/tribunal.toml]
    # Plain HTTP, for a reverse proxy on this host.
    ports: ["127.0.0.1:3000:3000"]

  worker:
    <<: *tribunal
    command: [worker, --config, /etc/tribunal/tribunal.toml]
    deploy: { replicas: 2 }

  postgres:
    <<: *confined
    image: postgres:17-bookworm
    # Started as root, the image would need capabilities to become this user.
    user: postgres
    environment:
      POSTGRES_USER: tribunal
      POSTGRES_PASSWORD_FILE: /run/secrets/database-password
    secrets: [database-password]
    volumes: ["database:/var/lib/postgresql/data"]
    tmpfs: ["/tmp:mode=1777", "/run/postgresql:mode=1777"]
    shm_size: 256m
    networks: [database]
    stop_grace_period: 60s
    healthcheck:
      # Over TCP, since the server that first fills the volume answers on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tribunal]
      interval: 5s
      timeout: 5s
      start_period: 60s

configs:
  settings: { file: ./tribunal.toml }

# Compose mounts these with the host's owner and mode, and no container runs as root. So the files must be
# readable by all, in a folder that only you can enter.
secrets:
  api-token: { file: ./secrets/api-token }
  app-key: { file: ./secrets/app.pem }
  client-secret: { file: ./secrets/client-secret }
  database-password: { file: ./secrets/database-password }
  database-url: { file: ./secrets/database-url }
  model-key: { file: ./secrets/model-key }
  webhook-secret: { file: ./secrets/webhook-secret }

networks:
  database: { internal: true }

volumes:
  database:
