#!/usr/bin/env bash
# scripts/daemon-status.sh [--env-file FILE]
# Shows how Hydra is doing, or why it is not running, and the end of its log.
set -uo pipefail
start=$(dirname "${BASH_SOURCE[0]}")/start.sh

"$start" status "$@"
status=$?
printf '\nRecent log:\n'
"$start" logs --lines 20 "$@"
exit "$status"
