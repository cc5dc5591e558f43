#!/usr/bin/env bash
# scripts/test.sh [pytest arguments]
# Installs what the tests need, inside .venv, and runs them.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

install_hydra dev
install_opencode "$venv/agents" ||
    say "OpenCode could not be installed with npm, so the tests that need it will not run."
install_copilot "$venv/second-agent" ||
    say "The Copilot CLI could not be installed with npm, so the tests that need it will not run."
cd "$root"
unset PYTHONDONTWRITEBYTECODE # The tests start Hydra many times.
# Most tests spend their time waiting, so there are more workers than a small machine has cores.
exec "$venv/bin/pytest" --numprocesses 4 --dist worksteal "$@"
