"""A Listener for testing an adapter by itself."""

import asyncio
import contextlib
import json

from hydra_channels.protocol import MenuEntry
from hydra_gateway.base.settings import load_settings
from tests.support.waits import eventually


class Recorder:
    """Keeps what an adapter passes on. It outlives a connection, as the store does."""

    def __init__(self, commands=("help", "copilot-login")):
        self.menu = [MenuEntry(name, "A command") for name in commands]
        self.messages, self.moves, self.advice, self.facts = [], [], [], {}
        self.commits = self.connections = 0
        self.faults = 0  # How many of the next messages find the disk full.
        self.disk = asyncio.Event()  # Cleared, it holds up each sync.
        self.disk.set()
        self.strangers, self.deletions = set(), []

    @property
    def texts(self):
        return [message.text for message in self.messages]

    @property
    def distinct(self):
        """The messages that the gateway would act on, which takes each id once."""
        first = {}
        for message in self.messages:
            first.setdefault(message.id, message)
        return list(first.values())

    @property
    def distinct_texts(self):
        return [message.text for message in self.distinct]

    async def hears(self, text):
        await eventually(lambda: text in self.texts, lambda: self.texts)
        return self.messages[self.texts.index(text)]

    def receive(self, message):
        if self.faults:
            self.faults -= 1
            raise OSError("the disk is full")
        self.messages.append(message)

    def deleted(self, message_id):
        self.deletions.append(message_id)

    def unfinished(self):
        return ()

    async def stored(self):
        await self.disk.wait()

    def caught_up(self):
        pass

    def takes_part_in(self, conversation):
        taken = (each for each in self.messages if each.sender not in self.strangers)
        return any(each.conversation == conversation for each in taken)

    def vouched(self):
        return ()

    def moved(self, old, new):
        self.moves.append((old, new))

    def notify_owners(self, advice):
        self.advice.append(advice)

    def recall(self, name):
        return json.loads(self.facts.get(name, "null"))

    def remember(self, name, value):
        self.commits += 1
        self.facts[name] = json.dumps(value)

    def connected(self):
        self.connections += 1


@contextlib.asynccontextmanager
async def recording(stage):
    """The stage's channel with a Recorder in place of the gateway."""
    channel, heard = stage.platform.make_channel(load_settings(stage.env), paced=False), Recorder()
    listening = asyncio.create_task(channel.listen(heard))
    try:
        await eventually(stage.platform.is_connected)
        yield channel, heard
    finally:
        listening.cancel()
        await asyncio.gather(listening, return_exceptions=True)
        await channel.close()
