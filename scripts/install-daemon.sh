#!/usr/bin/env bash
# scripts/install-daemon.sh [--env-file FILE] [--print launchd|systemd]
# Runs Hydra from each login, and again after a crash.
exec "$(dirname "${BASH_SOURCE[0]}")/start.sh" service install "$@"
