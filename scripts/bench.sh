#!/usr/bin/env bash
# scripts/bench.sh SUBJECT... [options]      for example: scripts/bench.sh hydra floor --repeat 3
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

install_hydra dev
# Subjects run with a bare environment, and must not be timed while they compile.
"$venv/bin/python" -m compileall -q "$root/channels" "$root/computer_use" "$root/gateway"
PYTHONPATH=$root exec "$venv/bin/python" -m tests.rig.bench "$@"
