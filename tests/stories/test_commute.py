"""The commute: one Telegram topic, a voice note, the real OpenCode, and a pull request."""

import pytest

from tests.rig.github import GitHub
from tests.rig.model import Reply
from tests.support.coding import (
    bash,
    edit,
    git,
    give_opencode,
    last_prompt,
    make_repository,
    steps,
    write,
)
from tests.support.platform import Upload
from tests.support.pull_requests import open_pr
from tests.support.sandbox import web_server
from tests.support.transcription import Transcription
from tests.support.waits import eventually

SPOKEN = "checkout crashes on an expired coupon, fix it"
INSTALL = "pip install freezegun"
PLANS = {
    "fix it": (edit("app.py", "1", "2"), Reply("Now the migrations", hang_after=3)),
    "migrations": (bash(INSTALL), write("test_coupon.py", "frozen = True\n"), "Fixed."),
    "changelog line": (
        write("CHANGELOG", "fixed\n"),
        edit("app.py", "2", "3"),
        "Changelog updated.",
    ),
    "open a PR": ("It is open already.",),
}


def script(request):
    if "bash" not in request.tools:
        return Reply("Unprocessable.")
    asked = str([m for m in request.body["messages"] if m["role"] == "user"][-1]["content"])
    return steps(*PLANS[max(PLANS, key=asked.rfind)])(request)


@pytest.fixture
def package_server():
    with web_server("127.0.0.2") as port:
        yield f"127.0.0.2:{port}"


@pytest.fixture
async def hydra(stage, package_server):
    shop = make_repository(stage.root / "projects" / "shop", {"app.py": "price = 1\n"})
    make_repository(stage.root / "projects" / "blog", {"post.md": "hello\n"})
    give_opencode(stage)
    (pip := stage.root / "bin" / "pip").parent.mkdir()
    pip.write_text(f'#!/bin/sh\ncurl -f {package_server} && echo "$2" >> requirements.txt\n')
    pip.chmod(0o700)
    stage.env["PATH"] = f"{pip.parent}:{stage.env['PATH']}"
    async with Transcription() as voice, GitHub(stage.root / "github") as stage.github:
        git(stage.root, "clone", "--quiet", "--bare", shop, stage.github.bare)
        git(shop, "remote", "add", "origin", stage.github.clone_url)
        stage.env |= voice.env | {"HYDRA_WORKDIR": str(shop.parent)}
        stage.env |= {"GITHUB_TOKEN": stage.github.token, "GITHUB_API_URL": stage.github.url}
        yield await stage.start()


@pytest.mark.parametrize("stage", ["telegram"], indirect=True)
async def test_the_commute(hydra, model, package_server):
    telegram, model.script = hydra.platform, script
    owner = hydra.owner.at(telegram.new_topic(telegram.new_group()))
    await owner.says("/enable all", "need not mention me")
    await owner.says("/project shop", "shop")
    await owner.says("/check echo 212 passed", "212 passed")

    def showing(words):
        return [each for each in owner.messages if words in each.text]

    model.gate.clear()  # What it heard and where it works are shown before the model has a word.
    before = len(owner.messages)
    owner.send("", uploads=[Upload("v.ogg", "audio/ogg", SPOKEN.encode())])
    await owner.sees("shop · checkout-crashes-expired-coupon. Working")
    (progress,) = owner.messages[before:]
    assert f"Heard: “{SPOKEN}”" in progress.text
    assert (progress.silent, list(progress.buttons)) == (True, ["Stop"])
    model.gate.set()
    await owner.sees("Now the mig")
    assert [each.id for each in owner.messages[before:]] == [progress.id]
    assert SPOKEN in last_prompt(model)
    await owner.says("/undo", "still at work")

    owner.send("/steer don't touch the migrations")
    permission = await owner.card("Allow here")
    assert last_prompt(model).endswith("don't touch the migrations")
    assert (hydra.worktree / "app.py").read_text() == "price = 2\n"
    assert package_server in permission.text
    assert not permission.silent
    assert "Deny" in permission.buttons

    await owner.says("/fast what is HTTP 422 again?", "Unprocessable.")
    owner.send("also add a changelog line")
    queued = await owner.card("Send now")
    assert "number 1" in queued.text
    assert queued.labels == ["Send now", "Start alongside", "Remove"]

    hydra.skew = 40 * 60
    model.gate.clear()
    await owner.taps("Allow here", "→ Allow here")
    telegram.server.fail_next(status=429, method="sendMessage", retry_after=1)
    model.gate.set()
    await eventually(lambda: len(showing("Done.")) == 2)
    fixed, logged = showing("Done.")
    assert any(call.status == 429 for call in telegram.server.calls)
    for words in ("2 files, +2 -0", "Hydra ran", "212 passed", "$0."):
        assert words in fixed.text
    for card in (fixed, logged):
        assert not card.silent
        assert {"Diff", "Undo", "Open PR"} <= set(card.buttons)
    assert len(showing("Fixed.")) == len(showing("Changelog updated.")) == 1
    assert (hydra.worktree / "requirements.txt").read_text() == "freezegun\n"

    await owner.taps("Undo", "Rolled back 2 files")
    assert not (hydra.worktree / "CHANGELOG").exists()
    assert (hydra.worktree / "app.py").read_text() == "price = 2\n"

    await owner.says("/diff", "3 files")
    files = {name: data for each in owner.messages for name, data in each.files.items()}
    patch = files["hydra-checkout-crashes-expired-coupon.patch"].decode()
    for line in ("+price = 2", "+freezegun", "+frozen = True"):
        assert line in patch

    assert "https://github.example/acme/shop/pull/1" in await open_pr(owner)
    await owner.says("open a PR", "It is open already.")
    assert "rolled back your last changes" in last_prompt(model)

    ((session,),) = hydra.query("SELECT agent_session FROM sessions")
    line = await owner.says("/terminal", "--session")
    assert f"cd {hydra.worktree}" in line
    assert f"opencode --session {session}" in line
    assert hydra.log.count("is running as process") == 1
