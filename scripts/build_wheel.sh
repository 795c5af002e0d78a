#!/usr/bin/env bash
# Builds into dist/ a wheel that holds every library it needs, and so installs on any Linux whose C
# library is no older than this machine's. Takes the folder of an environment's programs.
set -euo pipefail
export PATH="$(realpath "$1"):$PATH"
cd "$(dirname "$0")/.."

rm -rf build/bare-wheel
pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir build/bare-wheel .
auditwheel repair --wheel-dir dist build/bare-wheel/*.whl
