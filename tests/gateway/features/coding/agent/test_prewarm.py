"""When the agent is started ahead of need, and when it is not."""

from dataclasses import replace

import pytest

from hydra_gateway.base.timing import HOUR
from hydra_gateway.tools.agents.pool import Agents
from tests.support.coding import bash, make_repository, steps, write
from tests.support.transcription import Transcription
from tests.support.waits import eventually


def is_started(bot):
    return bot.parts[Agents].default.running


def starts(bot):
    return bot.log.count("is running as process")


async def test_the_agent_starts_while_a_question_waits_and_serves_the_turn(unstarted, shop, model):
    make_repository(shop.parent / "blog", {"post.md": "hello\n"})
    unstarted.env["HYDRA_WORKDIR"] = str(shop.parent)
    bot = await unstarted.start()
    model.script = steps("finished")

    bot.owner.send("/code fix the typo")
    await bot.owner.card("blog")
    await eventually(lambda: starts(bot))
    assert model.requests == []

    await bot.owner.taps("blog", expecting="finished")
    assert starts(bot) == 1


@pytest.mark.slow
async def test_someone_who_comes_back_to_coding_finds_it_started(unstarted, quick_shop, model):
    async with Transcription() as voice:
        unstarted.env |= voice.env
        bot = await unstarted.start()
        owner = bot.owner
        model.script = steps(write("new", "x\n"), bash("touch more"), "finished")
        owner.send("/code go")
        await owner.card("Allow once")

        for sign, answer in (
            ("/inbox", "Waiting for you"),
            ("/diff", "1 file"),
            ("/project shop", ""),
        ):
            await bot.restart()
            assert not is_started(bot)
            await owner.says(sign, expecting=answer)
            assert is_started(bot), sign

        await owner.says("/stop")
        await bot.restart()
        voice.answers.append(None)
        owner.platform.chats.send_voice(owner.number, b"and the tests")
        await eventually(lambda: voice.models)
        assert is_started(bot)


async def test_chatting_starts_nothing(unstarted, quick_shop):
    async with Transcription() as voice:
        unstarted.env |= voice.env
        bot = await unstarted.start()
        await bot.owner.says("hi")
        bot.telegram.chats.send_voice(bot.owner.number, b"thanks")
        await bot.owner.sees("re: thanks")
        for command in ("/inbox", "/diff", "/project"):
            await bot.owner.says(command)
        assert not is_started(bot)


async def test_a_member_with_no_open_project_starts_nothing(coder):
    await coder.admit(coder.friend)
    assert "No project is open" in await coder.friend.says("/code go")
    assert not is_started(coder)


async def test_an_agent_that_nobody_came_for_is_soon_stopped(unstarted, quick_shop):
    unstarted.timing = replace(unstarted.timing, agent_unclaimed=0.05)
    bot = await unstarted.start()
    await bot.owner.says("/project shop")

    await eventually(lambda: starts(bot) and not bot.children())
    assert not is_started(bot)


@pytest.mark.slow
async def test_the_agent_is_kept_started_for_hours_after_coding(unstarted, quick_shop, model):
    del unstarted.env["HYDRA_AGENT_READY_HOURS"]
    unstarted.timing = replace(unstarted.timing, agent_idle=0.3)
    bot = await unstarted.start()
    await bot.owner.says("hi")
    await bot.restart()
    await bot.owner.says("/worktrees")
    assert not starts(bot)

    model.script = steps("finished")
    await bot.owner.says("/code look", expecting="finished")
    await eventually(lambda: starts(bot) > 2)
    bot.skew = 11 * HOUR
    await bot.restart()
    await eventually(lambda: is_started(bot))

    bot.skew = 13 * HOUR
    await eventually(lambda: not is_started(bot) and not bot.children())
    await bot.restart()
    await bot.owner.says("/worktrees")
    assert not is_started(bot)


async def test_a_start_that_fails_ahead_is_reported_by_the_turn_that_needs_it(
    unstarted, repository
):
    unstarted.env["HYDRA_AGENT"] = "sh -c 'echo no licence >&2'"
    bot = await unstarted.start()
    await bot.owner.says("/project shop")
    await eventually(lambda: not is_started(bot))
    assert "licence" not in bot.owner.everything_shown

    assert "no licence" in await bot.owner.says("/code fix it")
