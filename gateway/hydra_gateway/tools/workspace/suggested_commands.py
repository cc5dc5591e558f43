"""A project's setup and check, guessed from its files and from the programs that are installed."""

import json
import os
import re
import shutil
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hydra_channels.frozen import frozen
from hydra_gateway.base.settings import Settings
from hydra_gateway.tools.workspace.projects import Project

_NODE_SETUPS = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
    "bun.lock": "bun install --frozen-lockfile",
    "bun.lockb": "bun install --frozen-lockfile",
    "package-lock.json": "npm ci",
}
# A file, the program that it needs, the setup and the check.
_BY_FILE = (
    ("Cargo.toml", "cargo", "", "cargo test"),
    ("go.mod", "go", "", "go test ./..."),
    ("gradlew", "java", "", "./gradlew test"),
    ("pom.xml", "mvn", "", "mvn test"),
    ("Package.swift", "swift", "", "swift test"),
    ("mix.exs", "mix", "mix deps.get", "mix test"),
    (".rspec", "bundle", "bundle install", "bundle exec rspec"),
)
_TEST_EXTRAS = ("test", "tests", "testing", "dev")
_REQUIREMENTS = (
    "requirements.txt", "requirements-dev.txt", "requirements_dev.txt", "requirements-test.txt",
    "requirements/dev.txt", "requirements/test.txt", "requirements/tests.txt",
)  # fmt: skip
_VENV_PYTHON = ".venv/bin/python"


class Commands(NamedTuple):
    setup: str = ""
    check: str = ""
    """It may work only after that setup."""


def suggested_commands(project: Project, settings: Settings) -> Commands:
    found = list(_Guesser(project.path, settings.variables.get("PATH", os.defpath)).guesses())
    setups = " && ".join(each.setup for each in found if each.setup)
    return Commands(setups, next((each.check for each in found if each.check), ""))


def suggested_check(project: Project, settings: Settings) -> str | None:
    """One that can run with the setup that the project has now."""
    return runnable_check(suggested_commands(project, settings).check, project, settings)


def runnable_check(check: str, project: Project, settings: Settings) -> str | None:
    """A guessed check, or its stand-in if it needs a `.venv` that the project's setup lacks."""
    guesser = _Guesser(project.path, settings.variables.get("PATH", os.defpath))
    if check.startswith(_VENV_PYTHON) and ".venv" not in project.setup:
        return "pytest" if check.endswith("pytest") and guesser.has("pytest") else None
    return check or None


@frozen
class _Guesser:
    folder: Path
    search_path: str

    def has(self, program: str) -> bool:
        return bool(shutil.which(program, path=self.search_path))

    def guesses(self) -> Iterator[Commands]:
        """The one whose check is likeliest comes first."""
        target = re.search(r"^(test|check):", self._text("Makefile"), re.MULTILINE)
        python = self._python()
        # A Makefile would call tools that only an activated environment has.
        needed = ["make", *(program for name, program, *_ in _BY_FILE if self._holds(name))]
        if target and all(map(self.has, needed)) and not python.setup:
            yield Commands(check=f"make {target[1]}")
        yield self._node()
        yield python
        for name, program, *commands in _BY_FILE:
            if self._holds(name) and self.has(program):
                yield Commands(*commands)

    def _node(self) -> Commands:
        try:
            package = dict(json.loads(self._text("package.json")))
            test = str(dict(package.get("scripts") or {}).get("test", ""))
        except (ValueError, TypeError):
            return Commands()
        locked = (line for name, line in _NODE_SETUPS.items() if self._holds(name))
        setup = next(locked, "npm install --no-package-lock")
        if not self.has(program := setup.split()[0]):
            return Commands()
        needs = any(package.get(key) for key in ("dependencies", "devDependencies", "workspaces"))
        check = "bun run test" if program == "bun" else f"{program} test"
        return Commands(setup * needs, check * bool(test and "no test specified" not in test))

    def _python(self) -> Commands:
        try:
            declared = tomllib.loads(self._text("pyproject.toml"))
        except ValueError:
            declared = {}
        patterns = (
            "test_*.py",
            "conftest.py",
            "pytest.ini",
            "test*/*.py",
            "*/test*/test_*.py",
            "test*/*/test_*.py",
        )
        has_tests = any(any(self.folder.glob(pattern)) for pattern in patterns)
        is_django = self._holds("manage.py") and "pytest" not in self._python_files()
        tests = "manage.py test" if is_django else "-m pytest" * has_tests
        table = declared.get("project")
        extra = _test_group(isinstance(table, dict) and table.get("optional-dependencies"))
        in_setup_cfg = self._text("setup.cfg").partition("[options.extras_require]")[2]
        extra = extra or _test_group(dict.fromkeys(re.findall(r"^(\w+) ?=", in_setup_cfg, re.M)))
        group = _test_group(declared.get("dependency-groups"))
        if self._holds("uv.lock") and self.has("uv"):
            options = f" --extra {extra}" * bool(extra)
            options += f" --group {group}" * (group not in ("", "dev"))
            check = f"uv run{options} python {tests}".replace("python -m ", "")
            return Commands(f"uv sync --frozen{options}", check * bool(tests))
        wanted = [f"-r {name}" for name in _REQUIREMENTS if self._holds(name)]
        if "project" in declared or "build-system" in declared or self._holds("setup.py"):
            wanted.append(f"-e '.[{extra}]'" if extra else "-e .")
        if not wanted or not (self.has("uv") or self.has("python3")):
            return Commands(check="pytest" * (has_tests and self.has("pytest")))
        wanted += [f"--group {group}"] * bool(group) + ["pytest"] * tests.endswith("pytest")
        if self.has("uv"):
            steps = ["uv venv --allow-existing", "uv pip install"]
        elif self._holds("poetry.lock") and self.has("poetry"):
            # Poetry uses a `.venv` that is there, and the sandbox would not see one elsewhere.
            steps, wanted = ["python3 -m venv .venv", "poetry install"], []
        else:
            newer_pip = [".venv/bin/pip install -U pip"] * bool(group)
            steps = ["python3 -m venv .venv", *newer_pip, ".venv/bin/pip install"]
        if steps[0].startswith("python3") and "venv" not in self._text(".gitignore"):
            steps.insert(1, "echo '*' > .venv/.gitignore")
        setup = " ".join((" && ".join(steps), *wanted))
        return Commands(setup, f"{_VENV_PYTHON} {tests}" * bool(tests))

    def _python_files(self) -> str:
        return "".join(map(self._text, ("pyproject.toml", "setup.cfg", *_REQUIREMENTS)))

    def _holds(self, name: str) -> bool:
        return (self.folder / name).is_file()

    def _text(self, name: str) -> str:
        try:
            return (self.folder / name).read_text(errors="replace") if self._holds(name) else ""
        except OSError:
            return ""


def _test_group(groups: object) -> str:
    return next((name for name in _TEST_EXTRAS if isinstance(groups, dict) and name in groups), "")
