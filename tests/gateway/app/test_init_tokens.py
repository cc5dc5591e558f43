"""The step of `hydra-bot init` that sets up pull requests."""

import asyncio
from dataclasses import fields

import pytest

from hydra_gateway.app.init.dialogue import Answers, Dialogue, SetupError
from hydra_gateway.app.init.forges import choose_tokens
from hydra_gateway.app.init.pending_settings import PendingSettings
from tests.support.coding import require
from tests.support.service import program


@pytest.fixture
def set_up(unstarted, monkeypatch):
    async def run(*typed, flag=None):
        lines = iter(typed)
        for name in ("builtins.input", "getpass.getpass"):
            monkeypatch.setattr(name, lambda prompt: next(lines))
        kept = ("HOME", "HYDRA_HOME", "HYDRA_WORKDIR", "GITHUB_API_URL")
        given = {name: value for name, value in unstarted.env.items() if name in kept}
        (folder := unstarted.root / "bin").mkdir(exist_ok=True)
        if not (folder / "git").exists():
            (folder / "git").symlink_to(require("git"))
        pending = PendingSettings(given | {"PATH": str(folder)}, None)
        answers = Answers(**dict.fromkeys(f.name for f in fields(Answers)) | {"github_token": flag})
        await asyncio.to_thread(choose_tokens, pending, answers, Dialogue(attended=bool(typed)))
        assert next(lines, None) is None
        return pending.settings

    return run


async def test_the_token_of_gh_is_offered_and_never_taken_unasked(
    unstarted, github, set_up, capsys
):
    with pytest.raises(SetupError, match="gh auth login"):
        await set_up(flag="gh")
    program(unstarted.root / "bin/gh", f'#!/bin/sh\n[ "$4" = 127.0.0.1 ] && echo {github.token}\n')
    github.scopes = "repo, read:org"

    assert not (await set_up()).github_token
    assert not (await set_up("n", "")).github_token
    assert (await set_up("")).github_token == (await set_up(flag="gh")).github_token == github.token

    printed = capsys.readouterr().out
    assert "as octocat" in printed and "gh auth refresh -s workflow" in printed
    assert github.token not in printed


@pytest.mark.slow
async def test_a_project_on_a_gitea_gets_its_address_and_a_token_that_works(gitea, set_up, capsys):
    settings = await set_up("y", "", "0" * 40, gitea.token)

    assert (settings.gitea_url, settings.gitea_token) == (gitea.url, gitea.token)
    assert "Gitea does not accept that token" in capsys.readouterr().out
