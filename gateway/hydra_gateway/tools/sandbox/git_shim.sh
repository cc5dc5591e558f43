# shellcheck shell=sh disable=SC2154,SC3013
# Runs git with the sandbox's own git directory, where git would find the worktree's `.git`.
# seatbelt.py sets $hydra_git, $hydra_worktree and $hydra_git_directory above this text.

finds_the_worktree() (
    [ -z "${GIT_DIR+set}" ] || return 1
    unset CDPATH
    while [ $# -gt 0 ]; do
        case $1 in
            --git-dir | --git-dir=* | --bare | init | clone) return 1 ;;
            -C)
                [ $# -gt 1 ] || return 1
                shift
                case $1 in
                    /*) cd -P "$1" ;;
                    *) cd -P "./$1" ;;
                esac 2>/dev/null || return 1
                ;;
            -c | --work-tree | --namespace | --config-env | --attr-source)
                [ $# -gt 1 ] || return 1
                shift
                ;;
            -*) ;;
            *) break ;;
        esac
        shift
    done
    cd -P . 2>/dev/null || return 1
    folder=$PWD
    until [ "$folder" -ef "$hydra_worktree" ]; do
        if [ -z "$folder" ] || [ -f "$folder/.git" ] || [ -f "$folder/.git/HEAD" ]; then
            return 1
        elif [ -f "$folder/HEAD" ] && [ -d "$folder/objects" ] && [ -d "$folder/refs" ]; then
            return 1
        fi
        folder=${folder%/*}
    done
)

if finds_the_worktree "$@"; then
    set -- --git-dir="$hydra_git_directory" --work-tree="${GIT_WORK_TREE:-$hydra_worktree}" "$@"
fi
exec "$hydra_git" "$@"
