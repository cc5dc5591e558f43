#!/usr/bin/env bash
# scripts/bench.sh SUBJECT... [options]      for example: scripts/bench.sh hydra floor --repeat 3
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

install_hydra dev
# As users install it. Some libraries take a slower path if they find one that only the tests need.
venv=$venv/bench install_hydra
export RIG_HYDRA=${RIG_HYDRA:-$venv/bench/bin/hydra-bot}
# Subjects run with a bare environment, and must not be timed while they compile.
"$venv/bin/python" -m compileall -q "$root/channels" "$root/computer_use" "$root/gateway"
export PYTHONPATH=$root
bench=("$venv/bin/python" -m tests.rig.bench "$@")

# With nothing but loopback, no rival can call home. Without that, the benchmark runs no rival.
isolated=(unshare --net)
[ "$(id -u)" = 0 ] || isolated+=(--map-root-user)
if "${isolated[@]}" ip link set lo up 2>/dev/null; then
    exec "${isolated[@]}" sh -c 'ip link set lo up && exec "$@"' sh "${bench[@]}"
fi
exec "${bench[@]}"
