"""Formatting an edited file and asking language servers for its errors, in the sandbox.

Nothing is installed or downloaded.
"""

import asyncio
import os
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from hydra_channels.frozen import frozen
from hydra_gateway.tools.agents.language_server import FAILURES, LanguageServer, TsServer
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


@frozen
class _Program:
    endings: str
    sign: str
    """A shell test of whether the project uses it."""
    line: str

    @property
    def name(self) -> str:
        return self.line.split()[0]

    def command(self, path: Path, instead: str = "") -> tuple[str, ...]:
        has_it = f"{{ command -v {self.name} && {{ {self.sign}; }}; }} </dev/null >/dev/null"
        script = f"{_PRELUDE}{has_it} || exit {_ABSENT}\nexec {instead or self.line}"
        return "/bin/sh", "-c", script, "sh", str(path)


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
_PYRIGHT = "near pyrightconfig.json || near pyproject.toml || true"
_TYPESCRIPT = "near tsconfig.json"
_HAS_LSP = "tsc --version | grep -qv '^Version [1-6][.]'"
# Every one that fits is started, in the folder where its sign leaves the shell.
_SERVERS = (
    _Program("py pyi", _RUFF, "ruff server"),
    _Program("py pyi", _PYRIGHT, "pyright-langserver --stdio"),
    _Program("py pyi", f"! command -v pyright-langserver && {{ {_PYRIGHT}; }}", "pylsp"),
    _Program(
        "ts tsx mts cts",
        f"{_TYPESCRIPT} && ! {_HAS_LSP}",
        "tsserver --disableAutomaticTypingAcquisition",
    ),
    _Program("ts tsx mts cts", f"{_TYPESCRIPT} && {_HAS_LSP}", "tsc --lsp --stdio"),
    _Program("go", "near go.mod", "gopls"),
)
_NAMES = " ".join({each.name: None for each in (*_FORMATTERS, *_SERVERS)})
_WHICH = f"{_PRELUDE}for name in {_NAMES}; do command -v $name >/dev/null && echo $name; done"
_UNSEEN = ("json", "toml", "cfg", "mod", "work", "js", "jsx", "mjs", "cjs")
"""Files that bear on a server's answers, and that it is not told of."""


@dataclass
class AfterEdit:
    """For one turn, at whose end its servers are to be stopped.

    A program that is too slow is not run again in it.
    """

    formats: bool = True
    checks: bool = True
    _slow: set[_Program] = field(default_factory=set, init=False)
    _late: set[_Program] = field(default_factory=set, init=False)
    _installed: dict[Path, list[str]] = field(default_factory=dict, init=False)
    _roots: dict[tuple[_Program, Path], Path | None] = field(default_factory=dict, init=False)
    _servers: dict[tuple[_Program, Path], LanguageServer] = field(default_factory=dict, init=False)
    _cleanup: AsyncExitStack = field(default_factory=AsyncExitStack, init=False)
    _asking: asyncio.Lock = field(default_factory=asyncio.Lock, init=False)

    async def look_for_programs(self, sandbox: Sandbox, path: Path) -> None:
        """Ahead of need. It runs nothing of the project's, so a change need not be allowed yet."""
        wanted = _FORMATTERS * self.formats + _SERVERS * self.checks
        await self._fitting(wanted, sandbox, path)

    async def formatted(self, sandbox: Sandbox, change: Change) -> tuple[Change, str]:
        """The change, and a note for the model if it now differs.

        A file that was not formatted before is left, or the diff would be of every line.
        """
        if not (self.formats and change.after):
            return change, ""
        for program in await self._fitting(_FORMATTERS, sandbox, change.path):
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

    async def errors(self, sandbox: Sandbox, changes: Sequence[Change]) -> list[str]:
        """Notes for the model about changes that have been saved."""
        # One that starts afresh finds them all on the disk, and so never sees half a patch.
        if len(changes) > 1 or changes[0].path.suffix[1:] in _UNSEEN:
            await self.stop_servers()
        notes: list[str] = []
        async with self._asking:
            for change in changes[:_MOST_FILES] if self.checks else ():
                fitting = await self._fitting(_SERVERS, sandbox, change.path)
                notes += await asyncio.gather(*(self._ask(sandbox, p, change) for p in fitting))
        return [note for note in notes if note]

    async def stop_servers(self) -> None:
        """For when files have changed behind their backs. The next edit starts them again."""
        async with self._asking:
            self._installed.clear()
            self._roots.clear()
            self._servers.clear()
            await self._cleanup.aclose()

    async def _ask(self, sandbox: Sandbox, program: _Program, change: Change) -> str:
        path, name = change.path, program.name.removesuffix("-langserver")
        if not (server := await self._server(sandbox, program, path)):
            return ""
        try:
            async with asyncio.timeout(_SECONDS):
                await server.ready()
                text = None if change.after is None else change.after.decode("utf-8-sig", "replace")
                server.tell(path, text)
                found = [] if text is None else await server.errors(path)
        except TimeoutError:  # The first time, it may only be loading the project.
            (self._slow if program in self._late else self._late).add(program)
            return f"{name} did not answer in time, so it has not checked {path.name}."
        except FAILURES:
            self._slow.add(program)
            return f"{name} failed, so it checks nothing more in this turn."
        lines = [f"{path.name}:{line}:{at}: {said[:300]}" for line, at, said in found[:_MOST_LINES]]
        more = [f"and {len(found) - _MOST_LINES} more"] * (len(found) > _MOST_LINES)
        return "\n".join((f"{name} reports:", *lines, *more)) if lines else ""

    async def _server(
        self, sandbox: Sandbox, program: _Program, path: Path
    ) -> LanguageServer | None:
        if (program, path.parent) not in self._roots:
            done = await self._run(sandbox, program, path, line="pwd")
            root = Path(os.fsdecode(done.output).removesuffix("\n")) if done else None
            self._roots[program, path.parent] = root if root in path.parents else None
        if not (root := self._roots[program, path.parent]):
            return None
        if (program, root) not in self._servers:
            server = (TsServer if program.name == "tsserver" else LanguageServer)(root)
            await server.start(sandbox, program.command(path), self._cleanup)
            self._servers[program, root] = server
        return self._servers[program, root]

    async def _fitting(
        self, programs: Sequence[_Program], sandbox: Sandbox, path: Path
    ) -> list[_Program]:
        """Those for such a file that are installed, which one shell finds out for all."""
        found = [
            p for p in programs if path.suffix[1:] in p.endings.split() and p not in self._slow
        ]
        if not found or not path.is_relative_to(sandbox.policy.directory):
            return []
        if (installed := self._installed.get(path.parent)) is None:
            done = await sandbox.call(("/bin/sh", "-c", _WHICH, "sh", str(path)))
            installed = self._installed[path.parent] = os.fsdecode(done.output).split()
        return [each for each in found if each.name in installed]

    async def _run(
        self, sandbox: Sandbox, program: _Program, path: Path, given: bytes = b"", line: str = ""
    ) -> Completed | None:
        """None if the project or the machine lacks it."""
        try:
            async with asyncio.timeout(_SECONDS):
                done = await sandbox.call(program.command(path, line), given)
        except TimeoutError:
            self._slow.add(program)
            return None
        return None if done.status == _ABSENT else done
