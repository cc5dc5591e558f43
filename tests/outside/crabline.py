"""Telegram against OpenClaw's stand-in, as a second opinion on ours. See CONTRIBUTING.md."""

import asyncio
import json
import os

import httpx
import pytest

from hydra_channels.markdown import render
from hydra_channels.protocol import Button, File, Outgoing, Refused
from hydra_channels.styled import Styled
from hydra_channels.telegram.channel import TelegramChannel
from tests.rig.model import Reply
from tests.support.pictures import picture
from tests.support.waits import eventually

STYLED = (
    "😀 **bold** *italic* ~~gone~~ `code` [link](https://example.com)\n\n> quote\n\n```py\nx\n```"
)


class Crabline:
    def __init__(self, manifest, recorder):
        self.token, self.url = manifest["botToken"], manifest["endpoints"]["apiRoot"]
        self._manifest, self._recorder = manifest, recorder

    async def say(self, text, chat=1001, **more):
        async with httpx.AsyncClient(trust_env=False) as client:
            response = await client.post(
                self._manifest["endpoints"]["adminInboundUrl"],
                headers={"X-Crabline-Admin-Token": self._manifest["adminToken"]},
                json={"chatId": chat, "fromId": 1001, "text": text, **more},
            )
        response.raise_for_status()

    @property
    def writes(self):
        lines = self._recorder.read_text().split("\n")[:-1] if self._recorder.exists() else []
        methods = ("/sendMessage", "/editMessageText")
        return [call for call in map(json.loads, lines) if call["path"].endswith(methods)]

    async def shows(self, words):
        await eventually(
            lambda: any(words in w["body"]["text"] for w in self.writes), lambda: words
        )


@pytest.fixture
async def crabline(tmp_path):
    ready, recorder = tmp_path / "ready.json", tmp_path / "calls.jsonl"
    command = ("serve", "telegram", "--ready-file", ready, "--recorder", recorder)
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    server = await asyncio.create_subprocess_exec(
        os.environ["CRABLINE"], *command, env=environment, cwd=tmp_path
    )
    try:
        await eventually(ready.exists)
        yield Crabline(json.loads(ready.read_text()), recorder)
    finally:
        server.terminate()
        await server.wait()


async def test_the_installed_hydra_holds_a_conversation(crabline, unstarted, model):
    unstarted.env |= {"TELEGRAM_BOT_TOKEN": crabline.token, "TELEGRAM_API_URL": crabline.url}
    await crabline.say("/fast sent before the start")
    bot = await unstarted.spawn()
    await crabline.shows("re: sent before the start")
    status, printed = await bot.run("doctor")
    assert (status, "@crabline_bot" in printed) == (0, True), printed

    await crabline.say("/enable", -1001234, chatType="supergroup")
    await crabline.say("/fast@crabline_bot in a group", -1001234, chatType="supergroup")
    await crabline.shows("re: in a group")

    model.tokens_per_second = 500
    model.script = lambda request: Reply(f"{STYLED}\n\n{'😀 **word** ' * 700}the end")
    await crabline.say("/fast tell me a story")
    await crabline.shows("the end")

    await bot.stop()
    model.script = lambda request: Reply("back again")
    await bot.spawn()
    await crabline.say("hello")
    await crabline.shows("back again")
    assert len(model.requests) == 5  # One was the doctor's, and none was repeated.
    assert any(call["path"].endswith("/editMessageText") for call in crabline.writes)
    assert all(call["accepted"] for call in crabline.writes)
    assert "WARNING" not in bot.log


async def test_each_call_of_the_adapter(crabline):
    channel = TelegramChannel(crabline.token, crabline.url)
    await crabline.say("hello")
    try:
        sent = await channel.send("1001", Outgoing(render(STYLED), (Button("Stop", "/stop"),)))
        await channel.edit("1001", sent, Outgoing(Styled("😀" * 2048)))
        await channel.show_typing("1001")
        await channel.delete("1001", sent)
        for file in (File("a.txt", b"text"), File("a.jpg", picture(), is_picture=True)):
            await channel.send("1001", Outgoing(Styled(""), file=file))
        with pytest.raises(Refused, match="too long"):
            await channel.send("1001", Outgoing(Styled("x" * 4097)))
    finally:
        await channel.close()
