"""Running a project's commit hooks on work that is about to leave, in the session's sandbox."""

import asyncio
import os
import shlex
from contextlib import suppress
from itertools import islice
from pathlib import Path

from hydra_channels.frozen import frozen
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.sandbox.confined_shell import ConfinedShell
from hydra_gateway.features.coding.sandbox.sandboxes import Sandboxes
from hydra_gateway.features.coding.sessions.secret_files import holds_secrets
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.sandbox.shell import Shell, ShellResult
from hydra_gateway.tools.workspace.git import text_of
from hydra_gateway.tools.workspace.worktree import Worktree

COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg")
_LARGEST, _MOST_FILES = 2**20, 500
# A real `git commit` of the whole change, in a git directory that is thrown away. Hooks that
# belong in the worktree but are generated there, as Husky's are, are lent from the checkout.
_SCRIPT = """
set -e
cd "$top"
own=$(git rev-parse --absolute-git-dir)
export GIT_DIR="$work/git" GIT_WORK_TREE="$PWD"
rm -rf "$GIT_DIR"
mkdir -p "$GIT_DIR/objects/info" "$GIT_DIR/refs"
for each in config index packed-refs shallow info; do
    [ ! -e "$own/$each" ] || cp -pR "$own/$each" "$GIT_DIR"
done
echo "$own/objects" > "$GIT_DIR/objects/info/alternates"
echo "ref: refs/heads/$branch" > "$GIT_DIR/HEAD"
git update-ref HEAD "$base"
git read-tree --reset "$tree"
[ ! -e "$work/hooks" ] || chmod -R u+x "$work/hooks"
if [ ! -e "$hooks" ]; then
    mkdir -p "$(dirname "$hooks")"
    cp -R "$work/hooks" "$hooks"
    trap 'rm -rf "$hooks"' EXIT
fi
git -c core.hooksPath="$hooks" commit --quiet --allow-empty --file "$work/message"
git log -1 --format=%B > "$work/message"
"""


@frozen
class Hooks:
    folder: Path
    """In the user's checkout or git directory."""
    in_worktree: Path | None
    """Where they are among the project's files, if they are."""

    @staticmethod
    def of(worktree: Worktree) -> "Hooks":
        """Blocks."""
        git = worktree.checkout()
        configured = git.users_setting("--type=path", "core.hooksPath")
        folder = git.folder / configured if configured else git.common_directory() / "hooks"
        is_inside = folder.is_relative_to(git.folder) and ".." not in folder.parts
        relative = folder.relative_to(git.folder) if configured and is_inside else None
        return Hooks(folder, None if relative and ".git" in relative.parts else relative)

    def among(self, *names: str) -> list[str]:
        return [name for name in names if os.access(self.folder / name, os.X_OK)]

    def has_own(self, name: str) -> bool:
        """Whether there is such a hook, other than the one that Git LFS installs."""
        return bool(self.among(name)) and b"git lfs " not in (self.folder / name).read_bytes()

    def files(self) -> dict[str, bytes]:
        """With what lies beside them, which they may read."""
        found = {}
        for file in islice(self.folder.rglob("*"), _MOST_FILES):
            if holds_secrets(file):
                continue
            with suppress(OSError):
                if file.is_file() and file.suffix != ".sample" and file.stat().st_size < _LARGEST:
                    found[str(file.relative_to(self.folder))] = file.read_bytes()
        return found


@frozen
class CommitHooks:
    sandboxes: Sandboxes
    shell: Shell
    timing: Timing

    async def run(
        self, place: Workplace, hooks: Hooks, base: str, tree: str, message: str, progress: Progress
    ) -> tuple[ShellResult, str]:
        """Returns the message too, as they left it. Only for a place that a sandbox covers."""
        is_there = hooks.in_worktree and (place.directory / hooks.in_worktree).exists()
        lent = {} if is_there else await asyncio.to_thread(hooks.files)
        files = {f"hooks/{name}": data for name, data in lent.items()}
        files["message"] = message.replace("\0", "").encode(errors="replace")
        with ConfinedShell(self.sandboxes.of(place), self.shell, progress) as confined:
            async with confined.lease() as running:
                sandbox, work = running.sandbox, running.sandbox.temporary / "hydra-commit"
                await sandbox.call(("rm", "-rf", str(work)))
                for name, data in files.items():
                    await sandbox.write(work / name, data)
                where = place.directory / (hooks.in_worktree or work / "hooks")
                values = {"work": work, "hooks": where, "base": base, "tree": tree}
                values |= {"branch": place.in_git().branch, "top": sandbox.policy.directory}
                line = " ".join(f"{k}={shlex.quote(str(v))}" for k, v in values.items()) + _SCRIPT
                result = await confined.run_to_end(line, self.timing.check)
                left = await sandbox.call(("head", "-c", "65536", str(work / "message")))
        return result.shell, self.shell.redactor.clean(text_of(left.output)).strip() or message
