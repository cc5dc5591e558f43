"""The packages that are measured on, each fetched once and made into a repository.

None of their code is run. `tuning` ones are for finding faults, and `held-out` ones for figures:
one that a fix was made for has to move to the first list.
"""

import argparse
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.support.coding import commit, git

CACHE = Path(tempfile.gettempdir()) / "hydra-analysis-benchmark"
TOOLS = ("dependency-cruiser@17.4.3", "typescript@5.9.3")


class Package(NamedTuple):
    name: str
    version: str
    source: str = ""
    """For one from npm, the folder with its code."""

    def __str__(self):
        return f"{self.name} {self.version}"


SETS = {
    "tuning": (
        Package("flask", "3.1.3"),
        Package("requests", "2.34.2"),
        Package("rich", "15.0.0"),
        Package("sphinx", "9.0.4"),
        Package("axios", "1.23.0", "lib"),
        Package("fastify", "5.12.10", "lib"),
        Package("mobx", "7.1.8", "src"),
    ),
    "held-out": (
        Package("celery", "5.7.0"),
        Package("django", "5.2.20"),
        Package("httpx", "0.29.0"),
        Package("pylint", "4.2.1"),
        Package("scrapy", "2.20.0"),
        Package("@tanstack/query-core", "5.109.0", "src"),
        Package("eslint", "10.17.0", "lib"),
        Package("rxjs", "7.8.2", "src"),
        Package("webpack", "5.114.5", "lib"),
    ),
}


def chosen():
    parser = argparse.ArgumentParser()
    parser.add_argument("set", choices=SETS, nargs="?", default="held-out")
    return SETS[parser.parse_args().set]


def run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def node_tools():
    if not (modules := CACHE / "tools" / "node_modules").exists():
        run("npm", "install", "--ignore-scripts", "--prefix", modules.parent, *TOOLS)
    return modules


def repository(package):
    folder = CACHE / "packages" / f"{package.name.replace('/', '-')}-{package.version}"
    if not (folder / ".git").exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            (_from_npm if package.source else _from_pypi)(package, Path(scratch), folder)
        git(folder, "init", "--quiet")
        commit(folder, {".env.example": "LISTED=\n"})
    git(folder, "reset", "--quiet", "--hard")
    git(folder, "clean", "--quiet", "-fd")
    return folder


def _from_pypi(package, scratch, folder):
    options = ("--no-deps", "--no-compile", "--only-binary", ":all:", "--target", scratch)
    run("python3", "-m", "pip", "install", *options, f"{package.name}=={package.version}")
    shutil.copytree(scratch / package.name, folder / package.name, dirs_exist_ok=True)
    metadata = next(scratch.glob("*.dist-info/METADATA")).read_text().splitlines()
    needs = [line.partition(": ")[2] for line in metadata if line.startswith("Requires-Dist: ")]
    (folder / "requirements.txt").write_text("".join(f"{each}\n" for each in needs))


def _from_npm(package, scratch, folder):
    run("npm", "pack", "--ignore-scripts", f"{package.name}@{package.version}", cwd=scratch)
    with tarfile.open(next(scratch.glob("*.tgz"))) as archive:
        archive.extractall(scratch, filter="data")
    shutil.copytree(
        scratch / "package" / package.source, folder / package.source, dirs_exist_ok=True
    )
    shutil.copy(scratch / "package" / "package.json", folder)
