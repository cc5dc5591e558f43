"""Copilot: the real SDK, CLI and OpenCode, against a stand-in for GitHub."""

import asyncio
import io
import json
import os
import ssl
import stat
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from aiohttp import web
from PIL import Image

from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import load_settings
from hydra_gateway.features.chat.copilot.credentials import Credentials
from hydra_gateway.features.chat.copilot.device_flow import DeviceFlow
from hydra_gateway.features.chat.copilot.login import LoginError, site_of
from hydra_gateway.features.chat.copilot.sign_in import SignIn
from hydra_gateway.features.chat.provider import ChatError, Remedy
from tests.rig.github_login import GitHubLogin
from tests.rig.loopback import until
from tests.rig.model import Reply
from tests.support.certificates import self_signed
from tests.support.coding import give_opencode, require, require_agent

CLI = Path(sys.prefix) / "second-agent" / "node_modules" / ".bin"
HOURS_8 = 8 * 3600


@pytest.fixture
async def github(unstarted):
    async with GitHubLogin() as github:
        github.script = lambda request: Reply("From Copilot, in several pieces.")
        unstarted.env |= {"GITHUB_API_URL": github.url, "HYDRA_GITHUB_CLIENT_ID": "our-own-app"}
        yield github


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    """The CLI unpacks itself into its cache, which takes seconds."""
    return str(tmp_path_factory.mktemp("copilot-cache"))


@pytest.fixture
def runtime(unstarted, github, unpacked):
    """The runtime's own variable points it at the stand-in, which as its proxy lets nothing out."""
    require_agent("copilot", CLI)
    unstarted.env |= {
        "PATH": os.pathsep.join((str(CLI), str(require("node").parent), os.defpath)),
        "XDG_CACHE_HOME": unpacked,
        "COPILOT_DEBUG_GITHUB_API_URL": github.url,
        "HYDRA_AGENT_ENV": "COPILOT_DEBUG_GITHUB_API_URL,GH_TOKEN",
        "GH_TOKEN": "ghp_for_pull_requests_only",
        "GITHUB_TOKEN": "ghp_for_pull_requests_only",
        "HTTPS_PROXY": github.url,
    }


@pytest.fixture
def flow(unstarted, github):
    return DeviceFlow(load_settings(unstarted.env), unstarted.timing)


@pytest.fixture
async def credentials(unstarted, github, flow):
    unstarted.home.mkdir(exist_ok=True)
    credentials = Credentials(load_settings(unstarted.env), flow, Redactor(), unstarted.timing)
    github.answers, github.token_lifetime = ["grant"], HOURS_8
    credentials.keep(await flow.log_in(lambda code: None))
    return credentials


async def log_in(bot, github):
    bot.owner.send("/copilot-login")
    assert "/login/device" in await bot.owner.gets(github.user_code)
    github.answers = ["grant"]
    return await bot.owner.gets("Logged in to Copilot as octocat")


def files_holding(text, folder):
    return [p for p in folder.rglob("*") if p.is_file() and text.encode() in p.read_bytes()]


def photo():
    Image.new("RGB", (40, 30), "red").save(data := io.BytesIO(), "JPEG")
    return data.getvalue()


@pytest.mark.parametrize(
    ("api", "site"),
    [
        ("https://api.github.com", "https://github.com"),
        ("https://api.acme.ghe.com", "https://acme.ghe.com"),
        ("https://git.example:8443/api/v3", "https://git.example:8443"),
    ],
)
def test_the_site_follows_from_the_api(unstarted, api, site):
    assert site_of(load_settings(unstarted.env | {"GITHUB_API_URL": api})) == site


async def test_polling_outlasts_a_slow_down_and_an_outage(flow, github):
    github.answers = ["authorization_pending", "slow_down", "outage", "grant"]
    login = await flow.log_in(lambda code: None)
    assert [login.token] == github.issued
    assert github.codes == [{"client_id": "our-own-app", "scope": "read:user"}]


@pytest.mark.parametrize(
    ("answer", "words"),
    [("access_denied", "denied"), ("expired_token", "expired"), ("novel_error", "novel_error")],
)
async def test_a_refusal_ends_the_polling(flow, github, answer, words):
    github.answers = [answer]
    with pytest.raises(LoginError, match=words):
        await flow.log_in(lambda code: None)
    assert github.polls == 1


async def test_a_code_expires_by_the_clock_too(unstarted, flow, github):
    login = asyncio.create_task(flow.log_in(lambda code: None))
    assert await until(lambda: github.polls, 10)
    unstarted.skew += github.code_lifetime
    with pytest.raises(LoginError, match="expired"):
        await login


async def test_three_refusals_at_once_make_one_renewal(credentials, github):
    refused = credentials.current
    renewed = await asyncio.gather(*(credentials.instead_of(refused) for _ in range(3)))
    renewed.append(await credentials.instead_of(refused))
    assert ({each.token for each in renewed}, github.renewals) == ({github.issued[1]}, 1)


async def test_an_outage_is_waited_out_but_a_dead_login_is_not(unstarted, credentials, github):
    await github.unplug()
    unstarted.skew += HOURS_8 - 60
    assert (await credentials.fresh()).token == github.issued[0]
    unstarted.skew += 60
    with pytest.raises(ChatError) as outage:
        await credentials.fresh()
    assert outage.value.remedy is Remedy.WAIT

    await github.listen()
    github.refresh_tokens.clear()
    with pytest.raises(ChatError) as dead:
        await credentials.fresh()
    assert "/copilot-login" in dead.value.advice


async def test_a_renewal_does_not_undo_a_logout(unstarted, credentials):
    renewing = asyncio.create_task(credentials.instead_of(credentials.current))
    await asyncio.sleep(0)
    credentials.forget()
    with pytest.raises(ChatError, match="not logged in"):
        await renewing
    assert not list((unstarted.home / "copilot").iterdir())


@pytest.mark.slow
async def test_what_the_start_script_is_told_to_install(unstarted, credentials):
    async def needs():
        extras, _, folder = (await unstarted.run("needs"))[1].split("\n")[:3]
        return "copilot" in extras, folder

    del unstarted.env["HYDRA_GITHUB_CLIENT_ID"]
    assert await needs() == (True, str(unstarted.home / "agent"))
    credentials.forget()
    assert await needs() == (False, "")


async def test_before_a_login(unstarted, github):
    unstarted.env["HYDRA_USE_COPILOT"] = "true"
    bot = await unstarted.start()
    assert "/copilot_login" in await bot.owner.says("hello")
    assert "not logged in" in await bot.owner.says("/copilot-status")
    await bot.admit(bot.friend)
    assert "for owners" in await bot.friend.says("/copilot-login")

    github.code_error = "device_flow_disabled"
    assert "Enable Device Flow" in await bot.owner.says("/copilot-login")
    github.code_error = ""
    await bot.owner.says("/copilot-login", expecting=github.user_code)
    await bot.owner.says("/copilot-login", expecting="already waiting")
    github.answers = ["access_denied"]
    await bot.owner.gets("denied")
    assert not bot.children()


@pytest.mark.usefixtures("runtime")
async def test_from_login_to_logout(unstarted, github):
    github.token_lifetime = HOURS_8
    bot = await unstarted.start()
    await bot.admit(bot.friend)
    assert "Model: auto" in await log_in(bot, github)
    token, stored = github.issued[0], bot.home / "copilot" / "login.json"
    assert stat.S_IMODE(stored.stat().st_mode) == 0o600

    assert "From Copilot, in several pieces." in await bot.owner.says("I like quinces")
    assert files_holding(token, bot.home) == [stored]
    github.script = lambda request: Reply(f"Red, and {token}")
    bot.owner.mark_read()
    bot.telegram.chats.send_photo(bot.owner.number, photo(), "what colour is this?")
    assert "Red, and [secret]" in await bot.owner.gets("Red")
    asked = github.requests[-1]
    assert "quinces" in asked.text
    assert "data:image/" in json.dumps(asked.body)
    assert (asked.tools, asked.body["stream"]) == ([], True)
    assert len(bot.query("SELECT 1 FROM turns WHERE tokens_in > 0 AND tokens_out > 0")) == 2
    assert "re: hello" in await bot.friend.says("hello")

    assert bot.children()
    for process in bot.children():
        exposed = " ".join((*process.cmdline(), *process.environ().values()))
        assert token not in exposed
        assert bot.env["GITHUB_TOKEN"] not in exposed
    assert not files_holding("quinces", bot.home / "copilot")
    assert github.user_code not in bot.log

    await bot.restart()
    status = await bot.owner.says("/copilot-status")
    assert all(word in status for word in ("octocat", "renewed automatically", "auto"))
    assert "Logged out" in await bot.owner.says("/copilot-logout")
    assert not (stored.exists() or bot.children())
    assert "re: hello" in await bot.owner.says("hello")


@pytest.mark.usefixtures("runtime", "credentials")
async def test_renewal_quota_and_a_missing_model(unstarted, github):
    unstarted.env["HYDRA_COPILOT_MODEL"] = "claude-opus-4.6"
    unstarted.env["HYDRA_OWNER_IDS"] = "1001,2002,3003"
    bot = await unstarted.start()
    await bot.owner.says("hello", expecting="needs another model")
    card = await bot.owner.card("claude-haiku-4.5", showing="does not have claude-opus-4.6")
    assert "claude-sonnet-4.6" in card.labels
    await bot.owner.taps("claude-haiku-4.5", expecting="from the next message")

    bot.skew += HOURS_8
    await bot.owner.says("hello after a long sleep", expecting="From Copilot")
    assert github.bearers == [github.issued[1]]
    assert github.requests[-1].body["model"] == "claude-haiku-4.5"

    github.valid.clear()
    owners = (bot.owner, bot.friend, bot.stranger)
    await asyncio.gather(*(each.says("hello", expecting="From Copilot") for each in owners))
    assert (github.bearers.count(github.issued[2]), github.renewals) == (3, 2)

    github.refuses_chat, github.bearers = True, []
    await bot.owner.says("hello again", expecting="/copilot_login")
    assert (github.bearers, github.renewals) == (github.issued[2:4], 3)

    github.refuses_chat = False
    for status, reason in ((402, "quota_exceeded"), (429, "user_weekly_rate_limited")):
        refusal = Reply(reason, status=status)
        github.script = lambda request, refusal=refusal: refusal
        github.requests.clear()
        assert "quota is used up" in await bot.owner.says("hello", expecting=reason)
        assert (len(github.requests), bot.model.requests) == (1, [])


@pytest.mark.usefixtures("runtime")
async def test_the_cli_logs_in_when_there_is_no_client_id(unstarted, github):
    del unstarted.env["HYDRA_GITHUB_CLIENT_ID"]
    github.interval = 1
    unstarted.timing = replace(unstarted.timing, agent_idle=1)
    bot = await unstarted.start()
    await bot.owner.says("/copilot-login", expecting=github.user_code)
    await bot.owner.taps("Stop")
    assert await until(lambda: not (bot.children() or bot.parts[SignIn].waiting), 20)

    await log_in(bot, github)
    await bot.owner.says("hello", expecting="From Copilot")
    assert await until(lambda: not bot.children(), 20), "the idle runtime was not stopped"
    assert files_holding(github.issued[0], bot.home) == [bot.home / "copilot" / "login.json"]
    assert github.user_code not in bot.log


@pytest.mark.usefixtures("runtime")
async def test_the_runtime_is_replaced_when_it_dies_and_dies_with_hydra(unstarted, github):
    unstarted.env["COPILOT_GITHUB_TOKEN"] = github.issue()["access_token"]
    unstarted.env["HYDRA_USE_COPILOT"] = "true"
    bot = await unstarted.spawn()
    assert "octocat" in await bot.owner.says("/copilot-status")
    for process in bot.children():
        process.kill()
    await bot.owner.says("hello", expecting="From Copilot")
    assert bot.children()
    await bot.kill()
    assert await until(lambda: not bot.children(), 20)


@pytest.mark.usefixtures("runtime")
async def test_a_free_plan_works_at_the_first_try(unstarted, github):
    del unstarted.env["HYDRA_GITHUB_CLIENT_ID"]
    github.interval, github.has_only_auto = 1, True
    script = unstarted.root / "start.sh"  # It links to the CLI where the real one would fetch it.
    script.write_text(f'#!/bin/sh\nmkdir -p "$3" && ln -s "{CLI.parent}" "$3"\n')
    script.chmod(0o700)
    unstarted.env["HYDRA_START_SCRIPT"] = str(script)
    unstarted.env["PATH"] = unstarted.env["PATH"].partition(os.pathsep)[2]
    bot = await unstarted.start()

    assert (await log_in(bot, github)).endswith("Model: auto")
    await bot.owner.says("hello", expecting="From Copilot")

    github.script = lambda request: Reply("Half of", finish_reason="content_filter")
    assert "filter" in await bot.owner.says("hello")

    github.refuses_auto = True
    await bot.restart()
    await bot.owner.says("hello", expecting="See your plan")


@pytest.fixture
async def secure_site(unstarted, github):
    """OpenCode logs in over HTTPS only."""
    certificate, key = await asyncio.to_thread(self_signed, unstarted.root)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    runner = web.AppRunner(github.app, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start()
    unstarted.env |= {
        "GITHUB_API_URL": f"https://127.0.0.1:{runner.addresses[0][1]}",
        "NODE_EXTRA_CA_CERTS": str(certificate),
        "HTTPS_PROXY": github.url,
    }
    yield
    await runner.cleanup()


@pytest.mark.usefixtures("secure_site")
async def test_opencode_logs_in_when_nothing_else_is_there(unstarted, github):
    del unstarted.env["HYDRA_GITHUB_CLIENT_ID"]
    provider = {"github-copilot": {"options": {"baseURL": github.url}}}
    give_opencode(unstarted, provider=provider, enabled_providers=["github-copilot"], model=None)
    github.answers = ["grant"]
    bot = await unstarted.start()
    await bot.owner.says("/copilot-login", expecting="Logged in to Copilot")
    await bot.owner.sees(github.user_code)

    await bot.owner.says("hello", expecting="From Copilot")
    assert (github.bearers, github.requests[-1].tools) == (github.issued, [])
    token = github.issued[0]
    assert {stat.S_IMODE(p.stat().st_mode) for p in files_holding(token, bot.home)} == {0o600}
    assert not files_holding(token, Path(bot.env["HOME"]))

    github.refuses_chat = True
    await bot.owner.says("hello", expecting="/copilot_login")
    github.refuses_chat, github.has_only_auto = False, True
    await bot.restart()
    await bot.owner.says("hello", expecting="have only Auto")
    await bot.owner.says("/copilot-logout", expecting="Logged out")
    assert not files_holding(token, bot.home)
