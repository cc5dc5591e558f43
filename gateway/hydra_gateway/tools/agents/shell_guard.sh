#!/bin/sh
# Stands in for OpenCode's shell, and runs a command only if Hydra has left a grant for exactly it.
# OpenCode by itself does not ask about a line with no program in it, such as "> file".
here=${0%/*}
if [ "$#" -eq 2 ] && [ "$1" = -c ]; then
    for grant in "$here"/grant-*; do
        [ -f "$grant" ] || continue
        # The dot keeps trailing newlines; removing the file is what makes a grant single-use.
        if [ "$(command -p cat "$grant"; echo .)" = "$2." ] && command -p rm "$grant" 2>/dev/null; then
            unset OPENCODE_SERVER_PASSWORD OPENCODE_CONFIG_CONTENT HYDRA_TOOL_SERVER
            unset npm_config_fetch_retries npm_config_fetch_timeout
            # Notes this session, by which Hydra finds what the command leaves running.
            [ -f "$HYDRA_CHILD_RECORD" ] && true > "$HYDRA_CHILD_RECORD.$$"
            exec "$(command -v bash || echo /bin/sh)" -c "$2"
        fi
    done
fi
echo "Not run: the user was not asked about this line. Start it with a program so that they can be, as in: true > file" >&2
exit 126
