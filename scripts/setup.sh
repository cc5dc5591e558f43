# shellcheck shell=bash
# What the other scripts share: the virtual environment and OpenCode, at pinned versions.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

say() { printf '%s\n' "$*" >&2; }

make_venv() {
    [ -x "$venv/bin/python" ] && [ -d "$venv/installed" ] && return
    say "Making $venv"
    rm -rf "$venv"
    if command -v uv >/dev/null; then
        uv venv --quiet --no-project --python '>=3.11' "$venv"
    else
        "$(find_python)" -m venv "$venv"
    fi
    mkdir "$venv/installed"
}

find_python() {
    local name
    for name in python3 python3.14 python3.13 python3.12 python3.11; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$name"
            return
        fi
    done
    say "Hydra needs Python 3.11 or newer. Install it, or install uv, which fetches one."
    exit 1
}

# install_hydra [EXTRA,EXTRA] does nothing unless the pins or the checkout's place have changed.
install_hydra() {
    local extras=${1:-} stamp wanted
    make_venv </dev/null
    stamp=$venv/installed/${extras:-base}
    wanted=$(echo "$root" | cat - "$root/pyproject.toml" "$root/scripts/constraints.txt" | cksum)
    [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && return
    say "Installing Hydra${extras:+ with $extras}"
    local installer=("$venv/bin/python" -m pip install --disable-pip-version-check)
    if command -v uv >/dev/null; then
        installer=(uv pip install --python "$venv/bin/python" --compile-bytecode)
    elif ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
        "$venv/bin/python" -m ensurepip >/dev/null
    fi
    (cd "$root" && "${installer[@]}" --quiet -c scripts/constraints.txt -e ".${extras:+[$extras]}") \
        </dev/null >&2
    echo "$wanted" >"$stamp"
}

install_opencode() { install_npm "$1" opencode-ai@1.19.5; }
install_copilot() { install_npm "$1" @github/copilot@1.0.102; }

# install_npm FOLDER PACKAGE@VERSION fails if there is no npm, or if npm does.
install_npm() {
    local stamp=$1/installed-${2//\//-}
    [ -f "$stamp" ] && [ -d "$1/node_modules/.bin" ] && return
    command -v npm >/dev/null || return
    say "Installing $2 in $1"
    (umask 077 && mkdir -p "$1") &&
        npm install --prefix "$1" --save-exact --no-audit --no-fund --loglevel=error "$2" </dev/null >&2 &&
        touch "$stamp"
}
