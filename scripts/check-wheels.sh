#!/usr/bin/env bash
# scripts/check-wheels.sh
# Checks that the pins install with no compiler, on each system and Python that setup.sh accepts.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

install_hydra dev
cd "$root"
export MACOSX_DEPLOYMENT_TARGET=14.0
for target in "Darwin arm64:aarch64-apple-darwin" "Darwin x86_64:x86_64-apple-darwin" \
    "Linux aarch64:aarch64-manylinux_2_28" "Linux x86_64:x86_64-manylinux_2_28"; do
    for ((minor = 11; minor <= $(newest_python "${target%:*}"); minor++)); do
        say "Python 3.$minor on ${target%:*}"
        "$venv/bin/uv" pip compile --quiet pyproject.toml --all-extras -c scripts/constraints.txt \
            --only-binary :all: --python-platform "${target#*:}" --python-version "3.$minor" >/dev/null
    done
done
