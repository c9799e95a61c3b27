#!/bin/sh
# Install a built wheel, then the git repository, each into a fresh environment outside the
# checkout, and run the demo there. The argument is the Python to use.
set -eu
# A version manager may resolve the name differently outside the checkout.
python=$("$1" -c 'import sys; print(sys.executable)')
repository=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

try() {
    "$python" -m venv --clear environment
    environment/bin/pip install --quiet --constraint "$repository/infra/constraints.txt" "$1"
    environment/bin/plat --version
    environment/bin/plat demo --out "$(mktemp -d -p .)"
}

"$python" -m venv builder
builder/bin/pip wheel --quiet --no-deps "$repository"
try ./plat_astro-*.whl
try "git+file://$repository"
