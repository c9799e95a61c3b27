#!/bin/sh
# Run the cluster's tests, after installing what they lack. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/../.."
export PYTHON="${PYTHON:-.venv/bin/python}"
export PLAT_CLUSTER_TOOLS="${PLAT_CLUSTER_TOOLS:-$PWD/.venv/cluster-tools}"
export PATH="$PATH:$PLAT_CLUSTER_TOOLS/bin:/usr/sbin"
tests/cluster/install.sh

# Workers on two nodes meet through a port on every interface, and look up each other's names.
# In these namespaces loopback is the only interface, and /etc/hosts the only source of names.
[ "$(id -u)" = 0 ] && user= || user="--user --map-current-user --keep-caps"
if ! unshare $user --net --mount true; then
    echo "The cluster's tests need Linux namespaces. Run them as root." >&2
    exit 2
fi
exec unshare $user --net --mount sh -ec '
    ip link set lo up
    mount --bind tests/cluster/nsswitch.conf /etc/nsswitch.conf
    exec "$PYTHON" -m pytest --override-ini addopts=--import-mode=importlib tests/cluster "$@"
' sh "$@"
