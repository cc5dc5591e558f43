#!/usr/bin/env bash
# Stops the service and removes it. Settings, history and worktrees stay.
exec "$(dirname "${BASH_SOURCE[0]}")/start.sh" service uninstall "$@"
