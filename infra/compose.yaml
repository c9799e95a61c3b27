# The whole cluster on one machine. docs/cluster.md says how to start it.
name: plat

x-plat: &plat
  image: plat:0.2.0
  build: {context: .., dockerfile: infra/Dockerfile}
  restart: unless-stopped
  init: true
  shm_size: 4gb
  env_file: [secrets/s3.env, secrets/plat.env]
  environment:
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_DEFAULT_REGION: us-east-1
    DASK_CONFIG: /etc/plat/dask.yaml
  configs:
    - {source: plat, target: /workspace/plat.toml}
    - {source: dask, target: /etc/plat/dask.yaml}
  secrets: [dask.pem]

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    env_file: secrets/postgres.env
    environment: {POSTGRES_USER: mlflow, POSTGRES_DB: mlflow}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username mlflow
      interval: 5s
      retries: 20

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only the S3 port asks for a key, so the rest stays on the container's own loopback.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -volume.max=0
      -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
    env_file: secrets/s3.env
    volumes: [s3:/data]
    ports: ["${PLAT_PUBLISH_ON:-127.0.0.1}:8333:8333"]
    healthcheck:
      test: wget -q -O /dev/null http://127.0.0.1:8333/healthz
      interval: 5s
      retries: 20

  bucket:
    <<: *plat
    restart: "no"
    command:
      - python
      - -c
      - import s3fs; s3fs.S3FileSystem().makedirs("plat", exist_ok=True)
    depends_on:
      s3: {condition: service_healthy}

  mlflow:
    image: plat:0.2.0
    build: {context: .., dockerfile: infra/Dockerfile}
    restart: unless-stopped
    command: >-
      mlflow server --app-name basic-auth --host 0.0.0.0 --port 5000
      --backend-store-uri postgresql+psycopg2:///mlflow
      --allowed-hosts mlflow:5000,localhost:5000,${PLAT_PUBLISH_ON:-127.0.0.1}:5000
    env_file: secrets/mlflow.env
    environment:
      PGHOST: postgres
      PGUSER: mlflow
      MLFLOW_AUTH_CONFIG_PATH: /etc/plat/mlflow-auth.ini
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    volumes: [artifacts:/workspace]
    ports: ["${PLAT_PUBLISH_ON:-127.0.0.1}:5000:5000"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: wget -q -O /dev/null http://localhost:5000/health
      interval: 5s
      retries: 40

  dask-scheduler:
    <<: *plat
    command: dask scheduler --protocol tls --port 8786 --no-dashboard --dashboard-address 127.0.0.1:0

  dask-worker:
    <<: *plat
    command: dask worker tls://dask-scheduler:8786 --no-dashboard --dashboard-address 127.0.0.1:0
    deploy: {replicas: 2}
    depends_on: [dask-scheduler]

  # Commands run here: docker compose exec ray-head plat status
  ray-head:
    <<: *plat
    command: ray start --head --block --port 6379 --num-cpus 0 --include-dashboard false
    volumes: [workspace:/workspace]
    depends_on:
      bucket: {condition: service_completed_successfully}
      mlflow: {condition: service_healthy}

  ray-worker:
    <<: *plat
    command: ray start --block --address ray-head:6379
    depends_on: [ray-head]

  ray-gpu-worker:
    <<: *plat
    profiles: [gpu]
    command: ray start --block --address ray-head:6379
    depends_on: [ray-head]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

configs:
  plat: {file: kubernetes/plat.toml}
  dask: {file: kubernetes/dask-tls.yaml}

secrets:
  dask.pem: {file: secrets/dask.pem}

volumes:
  artifacts:
  postgres:
  s3:
  workspace:
