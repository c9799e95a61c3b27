#!/bin/sh
# Install PostgreSQL from Debian, and an S3 server and the manifests' tools from conda-forge.
set -eu
cd "$(dirname "$0")/../.."
python=${PYTHON:-.venv/bin/python}
tools=${PLAT_CLUSTER_TOOLS:-$PWD/.venv/cluster-tools}
PATH=$PATH:$tools/bin:/usr/sbin
has() { for program; do command -v "$program" >/dev/null || return 1; done; }

if ! ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || ! has ip openssl; then
    [ "$(id -u)" = 0 ] && sudo= || sudo=sudo
    $sudo apt-get update
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        postgresql iproute2 openssl
fi
if ! has weed kustomize docker-compose; then
    conda=$(command -v micromamba || command -v mamba || command -v conda) || {
        echo "The S3 server comes from conda-forge: install micromamba or conda." >&2
        exit 2
    }
    "$conda" create --yes --quiet --prefix "$tools" --override-channels --channel conda-forge \
        seaweedfs=4.18 kustomize docker-compose
fi
if ! "$python" -c "import distributed, flask_wtf, kubernetes_validate, psycopg2, s3fs" 2>/dev/null
then
    "$python" -m pip install --quiet --constraint infra/constraints.txt --editable ".[dev,cluster]"
fi
