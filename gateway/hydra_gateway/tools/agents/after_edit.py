"""Formatting an edited file and looking for errors in it, with the project's tools, in the sandbox.

Command-line checkers stand in for language servers. Nothing is installed or downloaded.
"""

import asyncio
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from hydra_gateway.tools.agents.sandbox_files import Change
from hydra_gateway.tools.sandbox.sandbox import Completed, Sandbox

_SECONDS, _MOST_FILES, _MOST_LINES, _ABSENT = 10, 10, 15, 99
# `near NAME [TEXT]` enters the nearest folder above the file that has such a file, with that text.
_PRELUDE = """
file=$1 top=$PWD dir=${1%/*} own=
unset HTTP_PROXY HTTPS_PROXY http_proxy https_proxy
while [ ${#dir} -ge ${#top} ]; do
    own=$own$dir/node_modules/.bin:$dir/.venv/bin: dir=${dir%/*}
done
export PATH="$own$PATH" GOPROXY=off NO_COLOR=1
near() {
    dir=${file%/*}
    while [ ${#dir} -ge ${#top} ]; do
        for each in "$dir"/$1; do
            [ -f "$each" ] && { [ -z "$2" ] || grep -qF "$2" "$each"; } && cd "$dir" && return
        done
        dir=${dir%/*}
    done
    return 1
}
"""


@dataclass(frozen=True)
class _Program:
    endings: str
    sign: str
    """A shell test of whether the project uses it."""
    line: str

    @property
    def name(self) -> str:
        return self.line.split()[0]


_RUFF = "near ruff.toml || near .ruff.toml || near pyproject.toml tool.ruff"
_SCRIPTS = "js jsx mjs cjs ts tsx mts cts"
_PRETTIER = "near '.prettierrc*' || near 'prettier.config.*' || near package.json '\"prettier\"'"
# Each reads the text, and writes it formatted. The first that the project uses is taken.
_FORMATTERS = (
    _Program("py pyi", "near pyproject.toml tool.black", 'black -q --stdin-filename "$file" -'),
    _Program("py pyi", _RUFF, 'ruff format --no-cache --force-exclude --stdin-filename "$file"'),
    _Program(
        f"{_SCRIPTS} json css", "near 'biome.json*'", 'biome format --stdin-file-path="$file"'
    ),
    _Program(
        f"{_SCRIPTS} json css scss less html vue md yml yaml",
        _PRETTIER,
        'prettier --stdin-filepath "$file"',
    ),
    _Program("go", "near go.mod", "gofmt"),
    _Program("rs", "near Cargo.toml", "rustfmt --edition 2021"),
    _Program("c h cc cpp hpp", "near .clang-format", 'clang-format --assume-filename="$file"'),
)
_CHECKERS = (
    _Program(
        "py pyi",
        _RUFF,
        'ruff check --no-cache --no-fix --force-exclude --output-format concise "$file"',
    ),
    _Program(
        "py pyi",
        "near pyrightconfig.json || near pyproject.toml tool.pyright",
        'pyright --level error "$file"',
    ),
    _Program(
        "ts tsx mts cts",
        "near tsconfig.app.json || near tsconfig.json",
        'tsc -p "$each" --noEmit --pretty false --incremental --tsBuildInfoFile "$TMPDIR/tsc.json"',
    ),
    _Program("go", "near go.mod", 'go vet "${file%/*}"'),
    _Program("sh bash", "true", 'shellcheck --format gcc --severity warning "$file"'),
)


@dataclass(frozen=True)
class AfterEdit:
    """For one turn. A program that is too slow once is not run again in it."""

    formats: bool = True
    checks: bool = True
    _slow: set[_Program] = field(default_factory=set, init=False)

    async def formatted(self, sandbox: Sandbox, change: Change) -> tuple[Change, str]:
        """The change, and a note for the model if it now differs.

        A file that was not formatted before is left, or the diff would be of every line.
        """
        if not (self.formats and change.after):
            return change, ""
        for program in self._fitting(_FORMATTERS, sandbox, change.path):
            if not (done := await self._run(sandbox, program, change.path, change.after)):
                continue
            if done.status or done.output in (b"", change.after):
                break
            if change.before:
                was = await self._run(sandbox, program, change.path, change.before)
                if not was or was.output != change.before:
                    break
            note = (
                f"{program.name} reformatted {change.path.name}. Read it before you edit it again."
            )
            return replace(change, after=done.output), note
        return change, ""

    async def errors(self, sandbox: Sandbox, paths: Sequence[Path]) -> list[str]:
        notes = []
        for path in paths[:_MOST_FILES] if self.checks else ():
            about_it = re.compile(rf"(^|[/ ]){re.escape(path.name)}[:(]\d")
            for program in self._fitting(_CHECKERS, sandbox, path):
                done = await self._run(sandbox, program, path, streams="2>&1")
                said = done.output.decode(errors="replace").splitlines() if done else ()
                if found := [line.strip()[:300] for line in said if about_it.search(line)]:
                    notes.append("\n".join((f"{program.name} reports:", *found[:_MOST_LINES])))
                elif program in self._slow:
                    notes.append(f"{program.name} is too slow to run after each edit.")
        return notes

    def _fitting(
        self, programs: Sequence[_Program], sandbox: Sandbox, path: Path
    ) -> Iterator[_Program]:
        for each in programs if path.is_relative_to(sandbox.policy.directory) else ():
            if path.suffix[1:] in each.endings.split() and each not in self._slow:
                yield each

    async def _run(
        self, sandbox: Sandbox, program: _Program, path: Path, given: bytes = b"", streams: str = ""
    ) -> Completed | None:
        """None if the project or the machine lacks it."""
        has_it = f"command -v {program.name} >/dev/null && {{ {program.sign}; }} || exit {_ABSENT}"
        script = f"{_PRELUDE}{has_it}\nexec {program.line} {streams}"
        try:
            async with asyncio.timeout(_SECONDS):
                done = await sandbox.call(("/bin/sh", "-c", script, "sh", str(path)), given)
        except TimeoutError:
            self._slow.add(program)
            return None
        return None if done.status == _ABSENT else done
