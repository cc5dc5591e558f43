import re

import pytest

from hydra_gateway.base.identity import Role
from hydra_gateway.commands.declaration import commands_for
from hydra_gateway.core.access import pairing
from hydra_gateway.core.access.pairing import Pairing
from tests.rig.loopback import until
from tests.rig.model import Reply
from tests.support.bot import STORED_UNREAD, pairing_code


async def test_a_stranger_gets_one_code_and_reaches_nothing(bot, model):
    for number in range(30):
        bot.stranger.send(f"/code rm -rf {number}")
    bot.telegram.chats.send_photo(3003, b"picture")
    await bot.settled()

    (greeting,) = bot.stranger.transcript
    code = pairing_code(greeting)
    assert re.fullmatch("[A-HJKMNP-Z2-9]{8}", code)
    assert f"/approve telegram {code}" in greeting
    assert "3003" in greeting
    (card,) = bot.owner.messages
    assert card.labels == ["Guest", "Member", "Deny"]
    assert model.requests == []
    assert bot.telegram.calls_to("getFile") == []


async def test_approval_as_a_phone_types_it_survives_a_restart(bot):
    code = pairing_code(await bot.stranger.says("hello"))
    assert code in await bot.owner.says("/pending Telegram", expecting="left")
    await bot.restart()

    await bot.owner.says(f"/Approve Telegram “{code.lower()}”", expecting="is now a member")
    await bot.stranger.sees("You are in")
    await bot.owner.sees("→ Member")
    await bot.restart()

    assert await bot.stranger.says("hi") == "re: hi"
    assert await bot.owner.says("/pending") == "Nobody is waiting."


async def test_a_code_and_its_card_expire_after_an_hour(bot):
    code = pairing_code(await bot.stranger.says("hello"))
    bot.skew = 3601

    await bot.owner.taps("Member", expecting="expired")
    assert "Nobody" in await bot.owner.says(f"/approve telegram {code}")
    assert pairing_code(await bot.stranger.says("hello")) != code


async def test_a_denied_stranger_stays_out_and_cannot_ask_again_at_once(bot):
    code = pairing_code(await bot.stranger.says("hello"))
    await bot.owner.taps("Deny", expecting="→ Deny")
    bot.stranger.send("please")
    await bot.settled()

    assert len(bot.stranger.transcript) == 1
    assert "Nobody" in await bot.owner.says(f"/approve telegram {code}")


async def test_a_bare_ok_never_lets_a_stranger_in(bot):
    await bot.stranger.says("hello")
    await bot.settled()
    assert "by its number" in await bot.owner.says("/ok")
    assert "3003" in await bot.owner.says("/pending")


async def test_a_strangers_name_stays_text(bot):
    name = "`[x](https://evil.example)` **owner**"
    bot.stranger.send("hi", **{"from": {"id": 3003, "is_bot": False, "first_name": name}})

    card = await bot.owner.card("Member", showing=name)
    assert {entity["type"] for entity in card.raw["entities"]} == {"code"}


@pytest.mark.slow
async def test_a_flood_neither_buries_the_owner_nor_shuts_out_a_newcomer(bot):
    for user in range(10_000, 10_050 + pairing.MOST_PENDING):
        bot.telegram.chats.say(user, "spam")
    assert await until(lambda: not (bot.telegram.chats.pending or bot.query(STORED_UNREAD)), 180)
    code = pairing_code(await bot.stranger.says("hello"))

    assert len(bot.parts[Pairing].pending()) == pairing.MOST_PENDING
    assert len(bot.owner.transcript) == pairing.CARDS_PER_HOUR + 1
    assert "who asked earlier" in await bot.owner.says("/pending")
    assert "is now a guest" in await bot.owner.says(f"/approve telegram {code} guest")


@pytest.mark.slow
async def test_each_command_is_refused_below_its_role(bot):
    for person, role in ((bot.friend, Role.MEMBER), (bot.stranger, Role.GUEST)):
        await bot.admit(person, role.word)
        for command in commands_for(Role.OWNER):
            if command.role > role:
                assert f"you are a {role.word}" in await person.says(f"/{command.name} x")


async def test_a_guests_coding_request_is_only_chat(bot, model):
    await bot.admit(bot.friend, "guest")
    assert await bot.friend.says("fix the failing tests") == "re: fix the failing tests"
    assert model.requests[-1].tools == ["remember"]


async def test_revoking_stops_the_stream_and_the_queue_for_good(bot, model):
    await bot.admit(bot.friend)
    model.script = lambda request: Reply("a long answer", hang_after=1)
    bot.friend.send("first")
    bot.friend.send("second")
    await bot.friend.card("Stop")

    await bot.owner.says("/revoke telegram 2002", expecting="no longer")
    assert await until(lambda: model.requests[0].abandoned, 5)
    await bot.restart()

    assert "pairing code" in await bot.friend.says("third", expecting="pairing code")
    assert len(model.requests) == 1
    await bot.owner.says("/revoke telegram 1001", expecting="That is an owner")


async def test_with_no_owner_the_first_message_says_how_to_become_one(unstarted):
    del unstarted.env["HYDRA_OWNER_IDS"]
    bot = await unstarted.start()
    assert "HYDRA_OWNER_IDS=telegram:1001" in await bot.owner.says("hi")
