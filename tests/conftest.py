import contextlib
import gc
from dataclasses import replace

import psutil
import pytest
from hypothesis import HealthCheck, settings

from tests.rig.gitea import Gitea
from tests.rig.github import GitHub
from tests.rig.model import Model, Reply, content_of
from tests.rig.telegram import Telegram
from tests.support.bot import Bot
from tests.support.coding import git, give_opencode, make_repository
from tests.support.workflows import give_quick_agent

pytest_plugins = [
    "tests.support.gitea_server",
    "tests.support.stage",
    "tests.support.desktop.x11",
    "tests.support.desktop.mac",
]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # Or every full collection would walk all that has been imported.


@pytest.fixture
async def model():
    async with Model() as model:
        model.script = lambda request: Reply(f"re: {content_of(request.body['messages'][-1])}")
        yield model


@pytest.fixture
async def telegram():
    async with Telegram() as telegram:
        yield telegram


@pytest.fixture
async def unstarted(tmp_path, telegram, model):
    bot = Bot(tmp_path.resolve(), telegram, model)
    yield bot
    await bot.stop()
    for process in bot.children():
        with contextlib.suppress(psutil.Error):
            process.kill()


@pytest.fixture
async def bot(unstarted):
    return await unstarted.start()


@pytest.fixture
def no_sandbox(unstarted):
    """As on a machine that cannot have one: every command asks."""
    unstarted.env["HYDRA_SANDBOX"] = "off"


@pytest.fixture
def repository(unstarted):
    files = {"app.py": "price = 1\n", "AGENTS.md": "Prices are in whole cents.\n"}
    repository = make_repository(unstarted.root / "projects" / "shop", files)
    unstarted.env["HYDRA_WORKDIR"] = str(repository)
    return repository


@pytest.fixture
def shop(unstarted, repository):
    """A repository, which the bot is set to work on with the real OpenCode."""
    give_opencode(unstarted)
    return repository


@pytest.fixture
def quick_shop(unstarted, repository):
    """The same with the quick agent."""
    give_quick_agent(unstarted)
    return repository


@pytest.fixture
def plain_folder(unstarted):
    """The same without git, so that the agent works in the folder itself."""
    folder = unstarted.root / "notes"
    folder.mkdir()
    (folder / "app.py").write_text("price = 1\n")
    unstarted.env["HYDRA_WORKDIR"] = str(folder)
    give_opencode(unstarted)
    return folder


@pytest.fixture
async def coder(unstarted, shop):
    return await unstarted.start()


@pytest.fixture
async def quick_coder(unstarted, quick_shop):
    return await unstarted.start()


@pytest.fixture
async def github(unstarted, repository):
    """A loopback GitHub, which is the repository's `origin`."""
    async with GitHub(unstarted.root / "github") as github:
        git(unstarted.root, "clone", "--quiet", "--bare", repository, github.bare)
        git(repository, "remote", "add", "origin", github.clone_url)
        unstarted.env |= github.settings
        unstarted.timing = replace(unstarted.timing, ci_poll=0.05)
        yield github


@pytest.fixture
async def gitea(unstarted, repository, gitea_server):
    """A repository on a real Gitea, which is the repository's `origin`."""
    async with Gitea(gitea_server) as gitea:
        gitea.push(repository, "main")
        git(repository, "remote", "add", "origin", gitea.clone_url)
        unstarted.env |= gitea.settings
        unstarted.timing = replace(unstarted.timing, ci_poll=0.1)
        yield gitea


@pytest.fixture(params=["github", pytest.param("gitea", marks=pytest.mark.slow)])
def site(request):
    """Each of those two in turn."""
    return request.getfixturevalue(request.param)
