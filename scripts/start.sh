#!/usr/bin/env bash
# scripts/start.sh [hydra-bot arguments]
# Installs what is missing, then starts Hydra: the daemon if a bot token is set, else the terminal chat.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

if [ "${1:-}" = --install ]; then # For init and /copilot-login, once they know what they need.
    install_hydra "${2:?Name the extras to install, such as discord,slack}"
    [ -z "${3:-}" ] || install_copilot "$3"
    exit
fi
install_hydra
export HYDRA_START_SCRIPT=$root/scripts/start.sh

bot=("$venv/bin/hydra-bot")
[ -f "$root/.env" ] && bot+=(--env-file "$root/.env")
asking=("${bot[@]}" needs)
previous=
for argument in "$@"; do
    case "$previous $argument" in
        "--env-file "*) asking+=(--env-file "$argument") ;;
        *" --env-file="*) asking+=("$argument") ;;
        # These need nothing more, and some must work while the settings do not.
        " route" | " status" | " logs" | " send" | " backup" | " restore" | "service uninstall" | \
            *" --print" | *" --print="* | *" --help" | *" --version") exec "${bot[@]}" "$@" ;;
    esac
    previous=$argument
done

# If the settings cannot be read, the command says so itself, in its own form and with its own status.
needs=$("${asking[@]}" </dev/null 2>/dev/null) || exec "${bot[@]}" "$@"
extras=$(sed -n 1p <<<"$needs")
agent_folder=$(sed -n 2p <<<"$needs")
copilot_folder=$(sed -n 3p <<<"$needs")
install_hydra "$extras"
case " $* " in
    *" init "* | *" doctor "*) ;; # They try the sandbox themselves.
    *) sed -n '4,$p' <<<"$needs" >&2 ;;
esac
if [ -n "$agent_folder" ] && ! install_opencode "$agent_folder"; then
    say "There is no coding agent, and npm could not install one. Install Node.js and start again,"
    say "or get OpenCode from https://opencode.ai. Everything but coding works without it."
fi
if [ -n "$copilot_folder" ] && ! install_copilot "$copilot_folder"; then
    say "npm could not install the Copilot CLI, so Copilot's library will download a runtime on first use."
fi
exec "${bot[@]}" "$@"
