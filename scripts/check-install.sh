#!/usr/bin/env bash
# scripts/check-install.sh wheel|git
# Installs Hydra outside the checkout, from a built wheel or from the last commit by a git URL,
# and has that copy do the main job.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

case "${1:-}" in
    wheel | git) ;;
    *) say "Usage: scripts/check-install.sh wheel|git" && exit 2 ;;
esac
install_hydra dev
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT
cd "$place"

if command -v uv >/dev/null; then
    uv venv --quiet --no-project --python "$venv/bin/python" venv
    build=(uv build --quiet --wheel --out-dir dist)
    install=(uv pip install --quiet --python venv/bin/python)
else
    "$venv/bin/python" -m venv venv
    pip=(venv/bin/python -m pip --quiet --disable-pip-version-check)
    build=("${pip[@]}" wheel --no-deps --wheel-dir dist)
    install=("${pip[@]}" install --no-compile)
fi
cp "$root/scripts/constraints.txt" . # uv would split a path with a space in it.
if [ "$1" = wheel ]; then
    "${build[@]}" "$root"
    "${install[@]}" -c constraints.txt dist/*.whl
else
    "${install[@]}" -c constraints.txt "git+file://${root// /%20}"
fi

TEST_EXECUTABLE=$place/venv/bin/hydra-bot CI=true "$root/scripts/test.sh" --quiet --numprocesses 0 \
    tests/stories/test_main_job.py \
    tests/gateway/app/test_login_service.py::test_either_file_can_be_printed_and_nothing_changes \
    tests/gateway/app/test_init.py::test_slack_gets_its_manifest_before_its_tokens_are_needed
