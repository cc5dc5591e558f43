# shellcheck shell=bash
# bash and zsh read this as an agent starts them. A command gets a session of its own, and on macOS
# only this note tells Hydra whose a job is once its shell has gone.
if kill -0 -- "-$$" 2>/dev/null && [ -f "${HYDRA_CHILD_RECORD-}" ]; then
    { true > "$HYDRA_CHILD_RECORD.$$"; } 2>/dev/null || true
fi
# A script may be the agent's own launcher, and has to pass these on.
if [ -n "${BASH_EXECUTION_STRING-}${ZSH_VERSION-}" ]; then
    unset BASH_ENV ZDOTDIR
fi
if [ -n "${ZSH_VERSION-}" ] && [ -r ~/.zshenv ]; then
    # shellcheck source=/dev/null
    . ~/.zshenv
fi
