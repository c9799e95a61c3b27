# One image for every role: driver, Ray node, Dask worker and MLflow server.
# From the repository's root:  docker build -f infra/Dockerfile -t plat:0.2.0 .
FROM python:3.14-slim-bookworm

# ExifTool reads the temperatures in RAW files; KubeRay's probes call wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libimage-exiftool-perl wget \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md infra/constraints.txt /source/
COPY platform /source/platform
RUN pip install --no-cache-dir --constraint /source/constraints.txt \
    "/source[cluster]" "ray[default]"
COPY infra/mlflow-auth.ini /etc/plat/
COPY jobs /etc/plat/jobs

RUN useradd --create-home --uid 1000 plat && install --directory --owner plat /workspace
USER 1000
WORKDIR /workspace
ENV PLAT_WORKSPACE=/workspace \
    AWS_EC2_METADATA_DISABLED=true \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI="" \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0
CMD ["plat", "--help"]
