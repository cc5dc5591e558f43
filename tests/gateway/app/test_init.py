"""`hydra-bot init`: in a real terminal, from a script, and the file that it writes."""

import asyncio
import json
import re
import shlex
import subprocess
import sys
from dataclasses import fields, replace
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import given, settings
from hypothesis import strategies as st

from hydra_gateway.app.init.coding import try_sandbox
from hydra_gateway.app.init.dialogue import Answers, Dialogue, SetupError
from hydra_gateway.app.init.pending_settings import PendingSettings
from hydra_gateway.app.init.wizard import set_up
from hydra_gateway.base.settings import SettingsError, load_settings
from hydra_gateway.base.settings.writer import save_settings
from tests.rig.model import MODEL
from tests.support.bot import EXECUTABLE
from tests.support.coding import require
from tests.support.discord import DiscordPlatform
from tests.support.service import Machine, program
from tests.support.slack import SlackPlatform
from tests.support.waits import PATIENCE, eventually

CODE = re.compile(r"^    ([A-Z2-9]{8})$", re.MULTILINE)
NO_FLAGS = Answers(
    **dict.fromkeys(each.name for each in fields(Answers))
    | {"tokens": (None, None), "claim": False, "claim_seconds": PATIENCE}
)


@pytest.fixture
async def new(unstarted):
    """A machine where nothing is set but the addresses of the stand-ins."""
    kept = ("HOME", "LANG", "HYDRA_HOME", "TELEGRAM_API_URL")
    unstarted.env = {name: unstarted.env[name] for name in kept}
    unstarted.env["HYDRA_KEEP_AWAKE"] = "false"
    yield (machine := Machine(unstarted, "launchd"))
    await machine.shut_down()


def run_script(bot, env_file=None, **flags):
    def run():
        draft = PendingSettings(bot.env, env_file)
        set_up(draft, replace(NO_FLAGS, **flags), Dialogue(attended=False), lambda settings: None)

    return asyncio.create_task(asyncio.to_thread(run))


@pytest.mark.slow
async def test_in_a_real_terminal_from_nothing_to_a_running_service(new, model):
    bot, token = new.bot, new.bot.telegram.token
    tmux = [require("tmux"), "-S", bot.root / "tmux", "-f", "/dev/null"]
    for name in ("gemini", "codex-acp", "ollama"):
        program(new.brew / name, "#!/bin/sh\n")
    bot.env["OLLAMA_HOST"] = model.base_url.removeprefix("http://").removesuffix("/v1")
    (projects := Path(bot.env["HOME"], "my projects")).mkdir()

    def control(*arguments):
        return subprocess.run(
            [*tmux, *arguments], env=bot.env, capture_output=True, text=True
        ).stdout

    def screen():
        return control("capture-pane", "-p", "-J", "-S", "-")

    async def answer(last_line, typed=None):
        def is_asked():
            return last_line in screen().rstrip().rpartition("\n")[2]

        await eventually(is_asked, screen)
        if typed is not None:
            shown = screen()
            control("send-keys", "-l", f"{typed}\r")
            await eventually(lambda: screen().rstrip() != shown.rstrip())

    command = f"{shlex.quote(EXECUTABLE)} init; echo left $?; read line"
    await asyncio.to_thread(control, "new-session", "-d", "/bin/sh", "-c", command)
    try:
        await answer("Number [1]", "")
        await answer("Bot token (hidden)", "not a token")
        await answer("Bot token (hidden)", "1:mistyped-token")
        await answer("Bot token (hidden)", f"“{token}”")
        await answer("Waiting...")
        code = CODE.search(screen())[1]
        assert f"?start={code}" in screen()
        assert "being set up" in await bot.stranger.says("AAAABBBB")
        assert "You own this bot" in await bot.owner.says(f"/start {code}")
        await answer("Number [1]", "2")
        await answer("The folder", "~/nowhere")
        await answer("The folder", str(projects).replace(" ", "\\ "))
        await answer("Number [1]", "2")
        await answer("The server's address", "")
        await answer("API key", model.api_key)
        await answer("Keep Hydra running", "")
        await answer("left 0")
        shown = screen()
    finally:
        control("kill-server")

    assert "should look like 123456:ABC-def" in shown
    assert "Gemini CLI sends your requests, and the code it reads, to Google" in shown
    assert f"go to {MODEL} at 127.0.0.1" in shown
    assert not any(secret in shown for secret in (token, model.api_key, "mistyped", "not a token"))
    saved = load_settings(bot.env)
    assert (saved.owners, saved.workdir) == ({"telegram:1001"}, projects)
    assert (saved.agent, saved.problems) == (("gemini",), ())
    assert await bot.owner.says("hello") == "re: hello"
    assert "code is" in await bot.stranger.says(code)
    assert len(model.requests) == 1


@pytest.mark.slow
async def test_a_script_answers_everything_and_what_was_in_the_file_stays(new, model):
    bot, file = new.bot, new.bot.home / ".env"
    bot.home.mkdir()
    before = "\ufeffTELEGRAM_BOT_TOKEN=\r\n# mine\r\nHYDRA_OWNER_IDS=discord:7   # me\r\nX=ab#cd=ef"
    file.write_bytes(before.encode())
    flags = f"--token - --owner 1001 --chat-url {model.base_url} --chat-model m --chat-key -"

    status, output = await bot.run(
        "init", *flags.split(), "--workdir", "home", "--no-service",
        typed=f"{bot.telegram.token}\n{model.api_key}\n", cwd=bot.root,
    )  # fmt: skip

    assert status == 0, output
    assert "OpenCode is not installed" in output
    assert file.read_bytes().decode().split("\r\n") == [
        f"\ufeffTELEGRAM_BOT_TOKEN={bot.telegram.token}",
        "# mine",
        "HYDRA_OWNER_IDS=discord:7,telegram:1001   # me",
        "X=ab#cd=ef",
        f"HYDRA_WORKDIR={bot.root / 'home'}",
        f"HYDRA_CHAT_BASE_URL={model.base_url}",
        f"HYDRA_CHAT_API_KEY={model.api_key}",
        "HYDRA_CHAT_MODEL=m",
        "",
    ]
    assert file.stat().st_mode & 0o777 == 0o600
    assert not new.file.exists()

    written = file.read_bytes()
    await run_script(bot)
    assert file.read_bytes() == written
    with pytest.raises(SetupError, match="key for another server"):
        await run_script(bot, chat_url="http://127.0.0.1:1/v1", chat_model="m")
    await run_script(bot, chat="copilot")
    assert load_settings(bot.env).use_copilot


@pytest.mark.parametrize("kind", [DiscordPlatform, SlackPlatform])
async def test_another_platform_is_claimed_in_a_direct_message_only(new, kind, capsys):
    bot, printed = new.bot, []
    async with kind() as platform:
        tokens = [value for name, value in platform.env.items() if name.endswith("_TOKEN")]
        bot.env |= {name: value for name, value in platform.env.items() if name.endswith("_URL")}
        group = platform.new_group()
        platform.commands = [{"name": "help"}]  # Discord's, from an earlier run.
        script = run_script(bot, platform=platform.name, tokens=(*tokens, None)[:2])

        def code():
            printed.append(capsys.readouterr().out)
            return CODE.search("".join(printed))

        await eventually(lambda: code() or script.done())
        platform.say(3003, group, code()[1], mention=True)
        platform.say(1001, platform.direct(1001), code()[1].lower())
        await script

        assert load_settings(bot.env).owners == {f"{platform.name}:{platform.user_id(1001)}"}
        assert platform.commands == [{"name": "help"}]
        assert "You own this bot" in platform.shown(platform.direct(1001))[0].text
        assert not any(secret in "".join(printed) for secret in platform.secrets)
        assert ("as in !help" in "".join(printed) + capsys.readouterr().out) is (
            kind is SlackPlatform
        )
        assert kind is SlackPlatform or "oauth2/authorize?client_id=" in "".join(printed)


@pytest.mark.slow
async def test_slack_gets_its_manifest_before_its_tokens_are_needed(new):
    status, output = await new.bot.run("init", "--platform", "slack")

    manifest, _ = json.JSONDecoder().raw_decode(output)
    assert manifest["settings"]["socket_mode_enabled"]
    assert status == 1
    assert "Pass --token" in output
    assert not new.bot.home.exists()


async def test_a_bot_that_hydra_listens_to_cannot_be_claimed(bot):
    await bot.owner.says("hi")
    with pytest.raises(SetupError, match="Hydra is running"):
        await run_script(bot, claim=True, claim_seconds=0.1)


async def test_a_script_is_told_what_went_wrong(new):
    bot, tokens = new.bot, (new.bot.telegram.token, None)

    with pytest.raises(SetupError, match="TELEGRAM_BOT_TOKEN") as refused:
        await run_script(bot, tokens=("1:wrong-but-secret", None))
    assert "wrong-but-secret" not in str(refused.value)
    with pytest.raises(SetupError, match="A user name will not do"):
        await run_script(bot, tokens=tokens, owner="@me")
    assert not bot.home.exists()

    with pytest.raises(SetupError, match="Nobody sent the code"):
        await run_script(bot, tokens=tokens, claim_seconds=0.1)
    assert load_settings(bot.env).telegram_token == tokens[0]
    with FileLock(bot.home / "hydra.lock"), pytest.raises(SetupError, match="Hydra is running"):
        await run_script(bot)

    (first := bot.root / "first.env").write_text("HYDRA_OWNER_IDS=5\n")
    with pytest.raises(SetupError, match=r"HYDRA_OWNER_IDS is also set in .*first\.env"):
        await run_script(bot, first, owner="1001")

    (bot.home / ".env").write_text("HYDRA_OWNER_IDS=5\n", encoding="utf-16")
    with pytest.raises(SettingsError, match="UTF-16"):
        await run_script(bot, tokens=tokens, owner="1001")
    assert (bot.home / ".env").read_text("utf-16") == "HYDRA_OWNER_IDS=5\n"


@settings(max_examples=60)
@given(
    old=st.sampled_from(["", "A=", "A= # c", "export A = 'x\ny'#c", 'A="x\\"" # c', "A=a b\nA=#c"]),
    value=st.text("ab #'\"\\$=\n\ré", min_size=1).filter(str.strip),
)
def test_any_value_is_read_back_as_it_was_saved(tmp_path, old, value):
    (file := tmp_path / "saved").write_text(f"B=1 # b\n\n{old}\nC='3'\n")

    save_settings(file, {"A": value})

    environment = {"HOME": str(tmp_path)}
    assert load_settings(environment, file).variables == {
        **environment,
        "A": value,
        "B": "1",
        "C": "3",
    }
    assert file.read_text().startswith("B=1 # b\n\n")


def test_a_link_stays_a_link_and_an_open_quote_swallows_nothing(tmp_path):
    (real := tmp_path / "dotfiles").write_text('A="never closed\n')
    (link := tmp_path / ".env").symlink_to(real)

    with pytest.raises(SettingsError, match="never closed"):
        save_settings(link, {"B": "1", "C": "two words"})
    save_settings(link, {"B": "1"})

    assert link.is_symlink()
    assert real.read_text() == 'A="never closed\nB=1\n'


@pytest.mark.skipif(sys.platform != "linux", reason="macOS has its sandbox built in")
def test_it_says_how_to_get_bubblewrap(tmp_path, capsys):
    settings = load_settings({"HOME": str(tmp_path), "PATH": str(tmp_path)})
    try_sandbox(settings, Dialogue(attended=False))
    assert "sudo apt install bubblewrap" in capsys.readouterr().out
