# A playground on loopback: MinIO, s3mover, Prometheus and Grafana.
#
#   export S3MOVER_TOKEN=$(openssl rand -hex 16) MINIO_PASSWORD=$(openssl rand -hex 16)
#   docker compose up
#   docker compose --profile temporal up    # with Temporal and three workers as well
name: s3mover

x-s3mover: &s3mover
  build: {context: ., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  stop_grace_period: 60s
  environment:
    AWS_ENDPOINT_URL: http://minio:9000
    AWS_ACCESS_KEY_ID: s3mover
    AWS_SECRET_ACCESS_KEY: ${MINIO_PASSWORD:?choose a password for MinIO}
    S3MOVER_TOKEN: ${S3MOVER_TOKEN:?choose a token for the API}

services:
  minio:
    # MinIO has left Docker Hub. Quay has its last releases, which get no further fixes.
    image: quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z
    entrypoint: [sh, -c, "mkdir -p /data/lake && exec minio server /data --console-address :9001"]
    environment:
      MINIO_ROOT_USER: s3mover
      MINIO_ROOT_PASSWORD: ${MINIO_PASSWORD}
      MINIO_UPDATE: "off"
    ports: ["127.0.0.1:9000:9000", "127.0.0.1:9001:9001"]
    volumes: ["minio:/data"]

  s3mover:
    <<: *s3mover
    command: [serve, "--listen=:8464", "--metrics-listen=:9464", --state-dir=/state, "--allow=s3://lake"]
    depends_on: [minio]
    ports: ["127.0.0.1:8464:8464"]
    volumes: ["state:/state"]

  temporal:
    profiles: [temporal]
    image: temporalio/temporal:1.7.0
    command: [server, start-dev, --ip=0.0.0.0]
    ports: ["127.0.0.1:7233:7233", "127.0.0.1:8233:8233"]

  worker:
    <<: *s3mover
    profiles: [temporal]
    command: [worker, "--temporal=temporal:7233", "--metrics-listen=:9464", "--allow=s3://lake"]
    depends_on: [minio, temporal]
    deploy: {replicas: 3}

  prometheus:
    image: prom/prometheus:v2.53.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro"]

  grafana:
    image: grafana/grafana:11.1.0
    depends_on: [prometheus]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /var/lib/grafana/dashboards/s3mover.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./deploy/grafana/provider.yml:/etc/grafana/provisioning/dashboards/s3mover.yml:ro
      - ./deploy/grafana/dashboard.json:/var/lib/grafana/dashboards/s3mover.json:ro

volumes:
  minio:
  state:
