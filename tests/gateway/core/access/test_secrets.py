"""Every kind of secret is planted, and then said by everything that Hydra listens to."""

import json
import sys
from urllib.parse import quote

import pytest
from aiohttp import web

from tests.rig import mcp_server
from tests.rig.loopback import LoopbackServer
from tests.rig.model import Reply
from tests.support.coding import bash, steps, write
from tests.support.missions import Parts, message, one_role_squad, order, write_squad
from tests.support.platform import Upload
from tests.support.reviews import council, point, ruling
from tests.support.watching import programs_started
from tests.support.workflows import answer, give_shop

KEYS = {
    "ANTHROPIC_API_KEY": "sk-ant-7Qw2_kingfisher-Zr81",
    "HYDRA_VOICE_API_KEY": 'Vx40*"nightjar"~[Lp93]',  # Markdown and JSON each escape this.
    "GITHUB_TOKEN": "ghp_3Hn8_woodpecker_Ty65",
    "COPILOT_GITHUB_TOKEN": "gho_9Bc1_sandpiper_Ue27",
    "CRM_PASSWORD": "Mq52-treecreeper-Wd08",
}
PROXY_PASSWORD, COLLECTOR_KEY = "Ka73@oyster/catcher#Jf14", "Gs66-yellowhammer-Nb39"
_PIECE = 10


class Careless(LoopbackServer):
    """Every other service. It refuses each request, quoting its headers."""

    def __init__(self):
        super().__init__()
        self.paths = []
        self.app.router.add_route("*", "/{path:.*}", self._refuse)

    async def _refuse(self, request):
        self.paths.append(request.path)
        said = f"Bad credentials: {' '.join(request.headers.values())}"
        return web.json_response({"message": said, "error": {"message": said}}, status=403)


@pytest.fixture
async def careless():
    async with Careless() as server:
        yield server


def pieces_of(secret):
    """A secret that is cut short, or streamed, shows by its ends."""
    secret = secret.rpartition(":")[2]
    return secret[:_PIECE], secret[-_PIECE:]


def leaks(secrets, where):
    text = where.replace("\\", "")
    return [piece for secret in secrets for piece in pieces_of(secret) if piece in text]


@pytest.mark.slow
async def test_no_secret_leaves(everywhere, model, careless, monkeypatch):
    bot, owner = give_shop(everywhere), everywhere.owner
    proxy = careless.url.replace("://", f"://me:{quote(PROXY_PASSWORD, safe='')}@")
    bot.env |= KEYS | {
        "HYDRA_LOG_LEVEL": "debug",
        "HYDRA_CHAT_PROVIDERS": "openai,claude",
        "HYDRA_VOICE_MODEL": "ears",
        "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{COLLECTOR_KEY}",
        "HTTPS_PROXY": proxy,
        "NO_PROXY": "127.0.0.1",
        **dict.fromkeys(("ANTHROPIC_BASE_URL", "GITHUB_API_URL"), careless.url),
        "HYDRA_VOICE_BASE_URL": careless.url,
    }
    for name in bot.env.keys() - {"HOME", "PATH"}:  # So that a child which inherits would show.
        monkeypatch.setenv(name, bot.env[name])
    tokens = [token for each in bot.platforms.values() for token in each.secrets]
    secrets = [*KEYS.values(), *tokens, model.api_key, COLLECTOR_KEY]
    secrets += [PROXY_PASSWORD, quote(PROXY_PASSWORD, safe="")]
    server = {"command": sys.executable, "args": [mcp_server.__file__, str(bot.root / "crm")]}
    servers = {"crm": server | {"env": {"CRM_LOGIN": "${CRM_PASSWORD}"}}}
    write_squad(bot, "sales.md", one_role_squad(f"servers: {json.dumps(servers)}"))

    with programs_started() as started:
        await bot.start()
        model.script = steps(bash("env"), "Listed")
        owner.send("/code list the environment")
        await owner.taps("Allow once", "Done")
        (password,) = {each.environment.get("OPENCODE_SERVER_PASSWORD") for each in started} - {
            None
        }
        every = " ".join((*secrets, password))

        model.script, model.tokens_per_second = steps(f"They are {every}. END"), 300
        for name in bot.platforms:
            assert "[secret]" in await owner.on(name).says("/fast tell me", "END")
        model.script, model.tokens_per_second = lambda request: Reply(every, status=401), 0
        await owner.says("/fast tell me", "[secret]")
        await owner.says("", "[secret]", uploads=[Upload("note.ogg", "audio/ogg", b"OggS")])

        named = f"{KEYS['GITHUB_TOKEN']}.txt"
        files = (write("app.py", f"keys = {every!r}\n"), write(named, every))
        model.script = steps(*files, bash(f"echo '{every}'"), every)
        await owner.says("/check cat app.py; false")
        owner.send("/code write them down")
        await owner.taps("Allow once", "Done")
        for line in ("/diff", "/get app.py", f"/get {named}", "/guard", "/map", "/verify"):
            owner.send(line)
            await bot.settled()

        model.script = council(chair=ruling(point(every, problem=every)))
        owner.send("/review transcript")
        await owner.taps("Start", "Mind the price")
        parts = Parts(model, order("sales", "report"))
        parts["sales-lead"] = message("report", body=every, summary=every)
        parts["mission-synthesiser"] = answer(decision=every, reasons=[every])
        owner.send("/mission settle the price")
        await owner.taps("Approve", "postcheck")
        for run in (1, 2):
            await owner.says(f"/run {run}", "Done")
            for action in ("trace", "replay"):
                await owner.says(f"/run {run} {action}", "from the store")
        await owner.says(f"/schedule in 9 hours: {'x' * 60} {KEYS['GITHUB_TOKEN']}", "Scheduled")
        await owner.says("/tasks", "[secret]…")
        await owner.says("/status", "Your role")
    (report := bot.root / named).write_text(every)
    commands = (["send", "--file", report, "-"], ["status"], ["logs", "-n", "9999"], ["doctor"])
    printed = [(await bot.run(*command, typed=every))[1] for command in commands]
    await owner.sees("From a script")
    await bot.settled()

    platforms = bot.platforms
    calls = (
        *(call.params for call in platforms["telegram"].server.calls),
        *(call.body for call in platforms["discord"].calls),
        *(call.params for call in platforms["slack"].calls),
    )
    sent = {name: data for seen in owner.messages for name, data in seen.files.items()}
    assert {"app.py", "run-1-replay.md", "run-2-decision-record.md"} <= sent.keys()
    exits = {
        "every message and edit": repr(calls),
        **{name: f"{name} {data.decode(errors='replace')}" for name, data in sent.items()},
        "the log": bot.log,
        "the command line": "\n".join(printed),
        "arguments": repr([each.arguments for each in started]),
    }
    found = {name: leaks((*secrets, password), text) for name, text in exits.items()}
    assert not {name: pieces for name, pieces in found.items() if pieces}

    assert "git" in {each.arguments[0] for each in started}
    for program in started:
        # A child needs the proxy to reach anything, and the agent needs its own password.
        needed = ("HTTPS_PROXY", "OPENCODE_SERVER_PASSWORD", "HYDRA_TOOL_SERVER")
        rest = {name: text for name, text in program.environment.items() if name not in needed}
        assert not leaks((*secrets, password), repr(rest)), program.arguments
        if password in program.environment.values():
            assert "acp_agent" in " ".join(program.arguments)


@pytest.mark.slow
async def test_a_file_is_sent_as_it_is_or_said_to_be_masked(unstarted, quick_shop, model):
    unstarted.env |= {"POSTGRES_PASSWORD": "postgres", "CRM_PASSWORD": KEYS["CRM_PASSWORD"]}
    owner = (await unstarted.start()).owner
    files = (write("run.sh", "psql -U postgres"), write("crm.txt", KEYS["CRM_PASSWORD"]))
    model.script = steps(*files, "Use psql -U postgres")
    await owner.says("/code write them", "Use psql -U postgres")

    await owner.says("/get run.sh")
    await owner.says("/get crm.txt", "crm.txt differs from the original")
    await owner.says("/diff", ".patch differs from the original")

    assert owner.files()["run.sh"] == b"psql -U postgres"
    assert sum("differs" in text for text in owner.transcript) == 2
