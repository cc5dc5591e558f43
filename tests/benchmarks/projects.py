"""The two projects that features are timed in, each with a Hydra of its own and a GitHub."""

import contextlib
import itertools
import shutil
import sysconfig
from pathlib import Path

from tests.benchmarks.harness import Terminal, watched
from tests.benchmarks.seats import Desk, Phone
from tests.rig.github import GitHub
from tests.rig.model import Reply
from tests.support.coding import commit, git
from tests.support.desktop.x11 import give_desktop

LIBRARIES = ("aiohttp", "discord", "openai", "pygments", "slack_sdk", "sqlalchemy", "telegram")
CHANGED_FILES = 40
_SEATS = ("telegram", "discord", "slack", "terminal")


class Project:
    def __init__(self, stage, github, source):
        """`source` fills a folder. With none, the project is a few lines long."""
        self.stage, self.github, self.is_large = stage, github, bool(source)
        self.folder, self._edits = stage.root / "projects" / "shop", itertools.count(1)
        self.folder.mkdir(parents=True)
        if source:
            source(self.folder)
        git(self.folder, "init", "--quiet", "--initial-branch=main")
        small = {f"{name}.py": "# In cents, and the tax is extra.\nprice = 1\n" for name in _SEATS}
        commit(self.folder, small | {"app.py": "price = 1\n", "index.html": "<h1>Shop</h1>"})
        git(stage.root, "clone", "--quiet", "--bare", self.folder, github.bare)
        git(self.folder, "remote", "add", "origin", github.clone_url)
        self.names = git(self.folder, "ls-files", "-z").strip("\0").split("\0")
        self._texts = dict(self._prose()) if source else small
        stage.env |= github.settings | {"HYDRA_WORKDIR": str(self.folder.parent)}

    def files_of(self, seat):
        """Those that the agent changes. No two seats share one, so that all their work merges."""
        return list(self._texts)[_SEATS.index(seat.name) :: len(_SEATS)][:CHANGED_FILES]

    def change(self, seat):
        """The model's calls that reword comments, differently each time."""
        word = f" the ({next(self._edits)}) "
        texts = {name: self._texts[name].replace(" the ", word) for name in self.files_of(seat)}
        calls = [("write", {"filePath": name, "content": text}) for name, text in texts.items()]
        return Reply(tool_calls=calls)

    def _prose(self):
        for name in self.names:
            with contextlib.suppress(UnicodeDecodeError, OSError):
                text = (self.folder / name).read_text()
                if 10 <= text.count(" the ") <= 100 and not name.startswith("."):
                    yield name, text


def libraries(folder):
    for name in LIBRARIES:
        installed = Path(sysconfig.get_path("purelib"), name)
        shutil.copytree(installed, folder / name, ignore=shutil.ignore_patterns("*.pyc", "*.so"))


def files_of(repository, folder):
    git(folder, "clone", "--quiet", "--no-local", "--depth=1", Path(repository).resolve(), ".")
    shutil.rmtree(folder / ".git")


@contextlib.asynccontextmanager
async def seats_in(source, x11, server):
    async with watched() as stage, GitHub(stage.root / "github") as github:
        project = Project(give_desktop(stage, x11) if x11 else stage, github, source)
        project.x11, project.server = x11, server
        await stage.spawn()
        async with Terminal(stage) as terminal:
            desk = Desk(project, terminal)
            await desk.says("/check true", "true")
            yield [*(Phone(project, name) for name in stage.platforms), desk]
