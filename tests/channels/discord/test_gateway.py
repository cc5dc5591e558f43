"""Direct messages through the whole gateway."""

import pytest

from tests.rig.model import Reply
from tests.support.bot import pairing_code
from tests.support.discord import DiscordPlatform
from tests.support.waits import eventually


@pytest.fixture
async def discord():
    async with DiscordPlatform() as platform:
        yield platform


@pytest.fixture
async def bot(discord, unstarted):
    unstarted.env |= discord.env | {"HYDRA_OWNER_IDS": "discord:1001"}
    unstarted.make_channels = lambda settings: {
        "discord": discord.make_channel(settings, paced=False)
    }
    await unstarted.start()
    await eventually(discord.is_connected)
    return unstarted


def texts(discord, person):
    shown = discord.shown(discord.direct(person))
    return [seen.text for seen in shown if "Stop" not in seen.buttons]


async def sees(discord, person, words):
    await eventually(lambda: any(words in text for text in texts(discord, person)))
    return next(text for text in texts(discord, person) if words in text)


async def test_a_stranger_is_paired_by_a_slash_command(bot, discord):
    discord.say(2002, discord.direct(2002), "hello")
    code = pairing_code(await sees(discord, 2002, "code is"))
    discord.world.slash(1001, discord.world.direct(1001), "approve", f"discord {code}")
    await sees(discord, 2002, "You are in")
    await bot.restart()

    discord.say(2002, discord.direct(2002), "how are you?")

    await sees(discord, 2002, "re: how are you?")
    assert not any("re: hello" in text for text in texts(discord, 2002))
    assert "help" in [command["name"] for command in discord.commands]
    assert not discord.refusals


@pytest.mark.slow
async def test_a_long_answer_arrives_once_despite_a_lost_response(bot, discord, model):
    words = [f"w_{number}" for number in range(900)]
    model.script = lambda request: Reply(" ".join(words) + " @everyone")
    discord.answers_to_lose = 1
    discord.say(1001, discord.direct(1001), "hello")

    await sees(discord, 1001, "@everyone")

    assert [w for w in " ".join(texts(discord, 1001)).split() if w.startswith("w_")] == words
    assert not discord.refusals and not discord.pings


async def test_what_was_written_during_an_outage_is_answered(bot, discord):
    discord.say(1001, discord.direct(1001), "hello")
    await sees(discord, 1001, "re: hello")
    await discord.unplug()
    discord.say(1001, discord.direct(1001), "still there?")
    await eventually(lambda: "cannot be reached" in bot.log)
    await discord.listen()

    await sees(discord, 1001, "re: still there?")
    assert sum("re: hello" in text for text in texts(discord, 1001)) == 1
    assert discord.token not in bot.log
