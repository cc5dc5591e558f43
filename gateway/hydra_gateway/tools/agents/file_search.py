"""The agent's glob and grep: ripgrep, run inside the sandbox."""

import asyncio
import os
import re
from pathlib import Path

from hydra_gateway.tools.agents.sandbox_files import SandboxFiles, is_folder
from hydra_gateway.tools.agents.toolbox import ToolFailed
from hydra_gateway.tools.workspace.env_files import SECRET_FILE

_MOST_RESULTS, _MOST_BYTES, _SECONDS = 100, 2**19, 60
_NO_RIPGREP = 127
# `head` ends a search that has found enough.
_SCRIPT = (
    f'command -v rg >/dev/null || exit {_NO_RIPGREP}; cd "$1" && shift && '
    f'rg --no-config --no-messages --null "$@" --glob=!.git . | head -c {_MOST_BYTES}'
)
_LINES = ("--hidden", "--line-number", "--no-heading", "--max-columns=300", "--max-columns-preview")
_MATCH = re.compile(rb"^\./([^\0\n]*)\0(\d+):(.*)\n", re.MULTILINE)
_MORE = "\n(There are more. Narrow the pattern or the path.)"


async def glob(files: SandboxFiles, pattern: str, path: str) -> str:
    if pattern.startswith("/"):
        path = re.split(r"[*?\[{]", pattern)[0].rpartition("/")[0] + "/"
        pattern = pattern[len(path) - 1 :]
    folder = await files.real(files.absolute(path))
    async with files.open(folder, os.O_DIRECTORY):
        output = await _ripgrep(files, folder, "--files", _glob_option(pattern))
    found = sorted(output.split(b"\0")[:-1])
    lines = [str(folder / os.fsdecode(name)) for name in found[:_MOST_RESULTS]]
    return "\n".join(lines + [_MORE] * (len(found) > len(lines))) or "No files match."


async def grep(files: SandboxFiles, pattern: str, path: str, include: str) -> str:
    folder = await files.real(files.absolute(path))
    options = [_glob_option(include)] if include else []
    async with files.open(folder) as descriptor:
        if not is_folder(descriptor):
            if SECRET_FILE.search(folder.name):
                raise ToolFailed(f"{folder} may hold secrets, so it is not searched. Use read.")
            # Picked from its folder: ripgrep would follow a link that it was given by name.
            options = ["--max-depth=1", "--glob=/" + re.sub(r"\W", r"\\\g<0>", folder.name)]
            folder = folder.parent
    output = await _ripgrep(files, folder, *_LINES, *options, f"--regexp={pattern}")
    found = [
        each for each in _MATCH.findall(output) if not SECRET_FILE.search(os.fsdecode(each[0]))
    ]
    lines, previous = [], None
    for name, number, text in sorted(found, key=lambda each: each[0])[:_MOST_RESULTS]:
        if name != previous:
            lines.append(f"\n{folder / os.fsdecode(previous := name)}:")
        lines.append(f"  Line {int(number)}: {text.decode(errors='replace').rstrip()}")
    more = len(found) > _MOST_RESULTS or len(output) == _MOST_BYTES
    return "\n".join(lines + [_MORE] * more).lstrip() or "No lines match."


def _glob_option(pattern: str) -> str:
    return "--glob=" + re.sub(r"^\./", "/", pattern)


async def _ripgrep(files: SandboxFiles, folder: Path, *options: str) -> bytes:
    try:
        async with asyncio.timeout(_SECONDS):
            command = ("/bin/sh", "-c", _SCRIPT, "sh", str(folder), *options)
            done = await files.sandbox.call(command, most=_MOST_BYTES)
    except TimeoutError:
        raise ToolFailed(f"The search took over {_SECONDS} seconds. Narrow the path.") from None
    except OSError as error:
        raise ToolFailed(f"The search did not start: {error.strerror}.") from None
    if done.status == _NO_RIPGREP:
        raise ToolFailed(
            "This tool needs ripgrep: tell the user to install it (apt or brew install ripgrep). "
            "Until then, run git grep, git ls-files or find with the bash tool."
        )
    if done.complaint and not done.output:
        raise ToolFailed(f"The search failed: {done.complaint}")
    return done.output
