# shellcheck shell=bash
# What the other scripts share: the virtual environment and OpenCode, at pinned versions.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

say() { printf '%s\n' "$*" >&2; }

# newest_python "SYSTEM MACHINE" gives the last 3.x for which every pin has a wheel. Under a later
# one, the install needs Rust. scripts/check-wheels.sh tests this.
newest_python() { if [ "$1" = "Darwin x86_64" ]; then echo 13; else echo 14; fi; }

has_wheels() {
    "$1" -c 'import sys
known = (3, 11) <= sys.version_info[:2] <= (3, int(sys.argv[1]))
sys.exit(not known or "t" in sys.abiflags or sys.implementation.name != "cpython")' \
        "$(newest_python "$(uname -sm)")" 2>/dev/null
}

make_venv() {
    local python newest
    if [ -x "$venv/bin/python" ] && [ -d "$venv/installed" ]; then
        # One in which an install has worked is kept, whatever its Python.
        if [ -n "$(ls "$venv/installed")" ] || has_wheels "$venv/bin/python"; then return; fi
    fi
    newest=$(newest_python "$(uname -sm)")
    command -v uv >/dev/null || python=$(find_python "$newest") || exit
    say "Making $venv"
    rm -rf "$venv"
    if [ -n "${python:-}" ]; then
        "$python" -m venv "$venv"
    else
        uv venv --quiet --no-project --python "cpython>=3.11,<3.$((newest + 1))" "$venv"
    fi
    mkdir "$venv/installed"
}

find_python() {
    local name
    for name in python3 python3.14 python3.13 python3.12 python3.11; do
        if has_wheels "$name"; then
            echo "$name"
            return
        fi
    done
    say "Hydra needs Python 3.11 to 3.$1. Install one (brew install python@3.$1 on a Mac),"
    say "or install uv, which fetches one."
    return 1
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
install_vite() { install_npm "$1" vite@7.3.8; }
install_language_servers() { install_npm "$1" pyright@1.1.414 && install_npm "$1" typescript@5.9.3; }
install_copilot() { install_npm "$1" @github/copilot@1.0.102; }

# install_gitea FOLDER needs micromamba. A gitea on PATH does as well.
install_gitea() {
    [ -x "$1/bin/gitea" ] || command -v gitea >/dev/null && return
    command -v micromamba >/dev/null || return
    say "Installing Gitea in $1"
    micromamba create --yes --quiet --no-deps --prefix "$1" --channel conda-forge gitea=1.25 </dev/null >&2
}

# fetch_github_openapi FOLDER keeps one file of a package that is 400 MB in all.
fetch_github_openapi() {
    local file=package/generated/api.github.com.json archive
    [ -f "$1/$file" ] && return
    say "Fetching GitHub's OpenAPI description into $1"
    mkdir -p "$1" &&
        archive=$(cd "$1" && npm pack --loglevel=error @octokit/openapi@24.0.0 </dev/null) &&
        tar -xzf "$1/$archive" -C "$1" "$file" && rm "$1/$archive"
}

# install_npm FOLDER PACKAGE@VERSION fails if there is no npm, or if npm does.
install_npm() {
    local stamp=$1/installed-${2//\//-}
    [ -f "$stamp" ] && [ -d "$1/node_modules/.bin" ] && return
    command -v npm >/dev/null || return
    say "Installing $2 in $1"
    (umask 077 && mkdir -p "$1") &&
        npm install --prefix "$1" --save-exact --no-audit --no-fund --no-update-notifier \
            --loglevel=error "$2" </dev/null >&2 &&
        touch "$stamp"
}
