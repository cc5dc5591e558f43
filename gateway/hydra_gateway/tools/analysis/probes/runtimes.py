"""Which interpreters, compilers and package tools are installed."""

import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterator
from pathlib import Path

from hydra_gateway.tools.analysis.reports import Probe, Subject
from hydra_gateway.tools.analysis.sources import Files, read_text

ENVIRONMENTS = (".venv", "venv")
_SECONDS = 10
_VERSION = re.compile(r"(?<!\d)\d+(?:\.\d+)+|(?<=\")\d+")
_WHOLE_FILE = r"\A\s*([\w./-]{1,30})\s*\Z"
# The program, how to ask for its version, and where a project says which one it wants.
_RUNTIMES = {
    "python": (
        "python3",
        "--version",
        {
            "pyproject.toml": r"""(?m)^(?:requires-)?python\s*=\s*["']([^"']+)""",
            "setup.py": r"""python_requires\s*=\s*["']([^"']+)""",
            ".python-version": _WHOLE_FILE,
        },
    ),
    "node": (
        "node",
        "--version",
        {
            "package.json": r'"engines"\s*:\s*\{[^}]*"node"\s*:\s*"([^"]+)',
            ".nvmrc": _WHOLE_FILE,
            ".node-version": _WHOLE_FILE,
        },
    ),
    "go": ("go", "version", {"go.mod": r"(?m)^go (\S+)"}),
    "jvm": (
        "java",
        "-version",
        {
            "pom.xml": r"<(?:java\.version|maven\.compiler\.(?:release|source))>([\d.]+)",
            **dict.fromkeys(
                ("build.gradle", "build.gradle.kts"),
                r"(?:Version\.of\(|Toolchain\(|VERSION_)(\d\w*)",
            ),
        },
    ),
    "ruby": (
        "ruby",
        "--version",
        {"Gemfile": r"""(?m)^ruby ["']([^"']+)""", ".ruby-version": _WHOLE_FILE},
    ),
    "rust": (
        "rustc",
        "--version",
        {
            "Cargo.toml": r'rust-version\s*=\s*"([^"]+)',
            "rust-toolchain.toml": r'channel\s*=\s*"([^"]+)',
        },
    ),
}
_TOOLS = {
    "package-lock.json": "npm", "pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun",
    "uv.lock": "uv", "poetry.lock": "poetry", "Gemfile": "bundle", "Cargo.toml": "cargo",
    "pom.xml": "mvn", "Makefile": "make", "Dockerfile": "docker",
}  # fmt: skip


def runtimes(files: Files, families: Collection[str]) -> Iterator[Probe]:
    for family in sorted(families):
        program, option, sources = _RUNTIMES[family]
        asked = ((re.search(pattern, files.text(path)), path) for path, pattern in sources.items())
        wanted = ", ".join(f"{found[1][:40]} in {path}" for found, path in asked if found)
        if family == "python" and (own := _own_python(files.folder)):
            yield Probe(Subject.RUNTIME, program, wanted, own, True)
        elif not _installed(program, files.folder):
            yield Probe(Subject.RUNTIME, program, wanted, "not on the PATH", False)
        elif version := _VERSION.search(output_of(files.folder, program, option)):
            yield Probe(Subject.RUNTIME, program, wanted, version[0], True)
        else:
            yield Probe(Subject.RUNTIME, program, wanted, "there, but gave no version", None)
    for path, tool in _TOOLS.items():
        if path in files.blobs:  # Not started, since some of these download themselves.
            is_there = bool(_installed(tool, files.folder))
            found = "on the PATH" if is_there else "not on the PATH"
            yield Probe(Subject.RUNTIME, tool, f"for {path}", found, is_there)


def output_of(project: Path, program: str, *arguments: str) -> str:
    """A program's output.

    It is run outside the project, where a version manager cannot be pointed at the project's files.
    """
    if not (found := _installed(program, project)):
        return ""
    try:
        done = subprocess.run(
            (found, *arguments),
            cwd="/",
            env={
                **os.environ,
                "PATH": _path(project),
                "GOTOOLCHAIN": "local",
                "RUSTUP_AUTO_INSTALL": "0",
            },
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else (done.stdout or done.stderr).decode(errors="replace")


def _path(project: Path) -> str:
    folders = (each for each in map(Path, os.get_exec_path()) if each.is_absolute())
    return os.pathsep.join(str(f) for f in folders if not f.resolve().is_relative_to(project))


def _installed(program: str, project: Path) -> str | None:
    found = shutil.which(program, path=_path(project))
    return found if found and not Path(found).resolve().is_relative_to(project) else None


def _own_python(project: Path) -> str | None:
    for name in ENVIRONMENTS:
        if found := re.search(
            r"(?m)^version\w* = ([\d.]*\d)", read_text(project, f"{name}/pyvenv.cfg")
        ):
            return f"{found[1]} in {name}"
    return None
