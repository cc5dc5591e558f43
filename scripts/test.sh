#!/usr/bin/env bash
# scripts/test.sh [--quick] [pytest arguments]
# Installs what the tests need, inside .venv, and runs them.
# --quick leaves out real agents, desktops and forges, and the tests that are marked slow.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

install_hydra dev
if [ "${1:-}" = --quick ]; then
    export TEST_QUICK=1
    set -- -m "not slow" -rfE "${@:2}"
else
    install_opencode "$venv/agents" ||
        say "OpenCode could not be installed with npm, so the tests that need it will not run."
    install_copilot "$venv/second-agent" ||
        say "The Copilot CLI could not be installed with npm, so the tests that need it will not run."
    install_vite "$venv/vite" ||
        say "Vite could not be installed with npm, so the test that needs it will not run."
    install_language_servers "$venv/language-servers" ||
        say "Pyright or TypeScript could not be installed with npm, so their tests will not run."
    install_gitea "$venv/gitea" ||
        say "Gitea could not be installed with micromamba, so the tests that need it will not run."
    fetch_github_openapi "$venv/github-openapi" ||
        say "GitHub's OpenAPI could not be fetched with npm, so the stand-in will not be checked."
fi
cd "$root"
# A Mac's own temporary folder leaves no room in a socket's address.
[ "$(uname -s)" != Darwin ] || export TMPDIR=/tmp
unset PYTHONDONTWRITEBYTECODE # The tests start Hydra many times.
# Most tests spend their time waiting, so there are more workers than a small machine has cores.
exec "$venv/bin/pytest" --numprocesses 4 --dist worksteal "$@"
