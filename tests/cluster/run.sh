#!/bin/sh
# Install the cluster's services if they are missing, then run its tests. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/../.."
python=${PYTHON:-.venv/bin/python}
tools=${PLAT_CLUSTER_TOOLS:-$PWD/.venv/cluster-tools}
PATH=$PATH:$tools/bin:/usr/sbin

if ! ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || ! command -v ip >/dev/null; then
    [ "$(id -u)" = 0 ] && sudo= || sudo=sudo
    $sudo apt-get update
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install --yes postgresql iproute2 openssl
fi
if ! command -v weed >/dev/null || ! command -v kustomize >/dev/null; then
    conda=$(command -v micromamba || command -v mamba || command -v conda) || {
        echo "The S3 server comes from conda-forge: install micromamba or conda." >&2
        exit 2
    }
    "$conda" create --yes --quiet --prefix "$tools" --override-channels --channel conda-forge \
        seaweedfs kustomize docker-compose
fi
"$python" -c "import distributed, flask_wtf, kubernetes_validate, psycopg2, s3fs" 2>/dev/null ||
    "$python" -m pip install --quiet --constraint infra/constraints.txt \
        --editable ".[dev,cluster,server]" kubernetes-validate

set -- "$python" -m pytest --override-ini addopts=--import-mode=importlib tests/cluster "$@"
# The services are set to stay on loopback. Where it is allowed, give them nothing else to reach.
if unshare --net true 2>/dev/null; then
    exec unshare --net sh -c 'ip link set lo up && exec "$@"' sh "$@"
fi
exec "$@"
