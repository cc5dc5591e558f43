"""Groups, on every platform, and Discord's roles."""

import pytest

from hydra_gateway.base.timing import HOUR
from tests.rig.discord_rules import ApiError
from tests.rig.model import Reply
from tests.support.pictures import picture
from tests.support.platform import Upload
from tests.support.schedules import Clock
from tests.support.stage import on_telegram
from tests.support.waits import eventually


async def all_read(stage):
    """A platform delivers in order, so an answered message means that earlier ones were seen."""
    await stage.owner.says("/status", "Your role")
    await stage.settled()


async def test_a_group_is_silent_until_an_owner_enables_it(stage, model):
    await stage.start()
    await stage.admit(stage.friend)
    group = stage.platform.new_group()
    owner, friend, stranger = (p.at(group) for p in (stage.owner, stage.friend, stage.stranger))

    friend.send("hello", mention=True)
    friend.send("/enable", mention=True)
    await all_read(stage)
    assert friend.transcript == []

    owner.send("hi there", mention=True)
    card = await owner.card("Enable here")
    stage.platform.press(friend.number, owner.watching, card, card.buttons["Enable here"])
    await all_read(stage)
    assert model.requests == []
    assert await owner.taps("Enable here", "re:") == "re: hi there"

    await stage.restart()
    assert await friend.says("hello", "re:", mention=True) == "re: hello"
    assert (await friend.replies("thanks", "re:")).endswith("thanks")
    calls = len(model.requests)
    friend.send("just talking among ourselves")
    stranger.send("let me in", mention=True)
    await owner.says("/disable", "Disabled", mention=True)
    friend.send("anyone?", mention=True)
    await all_read(stage)
    assert len(model.requests) == calls
    assert not any("code" in text for text in stranger.transcript + stage.stranger.transcript)


async def test_codes_and_other_conversations_never_show_in_a_group(stage):
    await stage.start()
    owner = stage.owner.at(stage.platform.new_group())
    await owner.says("/enable", "Enabled", mention=True)

    for name in ("link", "pending", "inbox", "worktrees"):
        await owner.says(f"/{name}", f"{name} to me in a direct message", mention=True)


async def test_a_member_cannot_stop_or_clear_someone_elses_turn(stage, model):
    await stage.start()
    await stage.admit(stage.friend)
    owner = stage.owner.at(stage.platform.new_group())
    await owner.says("/enable", "Enabled", mention=True)
    model.script = lambda request: Reply("Once upon a time", hang_after=1)
    owner.send("tell me a story", mention=True)
    await owner.card("Stop")

    friend = stage.friend.at(owner.watching)
    await friend.taps("Stop", "already ended")
    await friend.says("/new", "only an owner", mention=True)
    assert not model.requests[0].abandoned
    await owner.taps("Stop", "Stopped.")
    model.script = lambda request: Reply("Hello.")
    await owner.at(owner.watching).says("hi", "Hello.", mention=True)
    await friend.says("/new", "Others have work here", mention=True)


@pytest.mark.parametrize("stage", ["telegram"], indirect=True)
async def test_topics_are_separate_conversations_and_reply_chains_are_not(stage, model):
    await stage.start()
    group = stage.platform.new_group()
    await stage.owner.at(group).says("/enable", "Enabled")
    seven, eight = (stage.owner.at(stage.platform.new_topic(group)) for _ in range(2))

    await seven.says("/fast tea", "re: tea")
    await eight.says("/fast coffee", "re: coffee")
    assert "tea" not in model.requests[-1].text.split()
    await seven.replies("thanks", "thanks")
    assert "tea" in model.requests[-1].text.split()


@pytest.mark.parametrize("stage", ["telegram"], indirect=True)
@pytest.mark.parametrize("announce", [True, False])
async def test_a_group_that_migrates_keeps_its_access_history_and_reply(stage, model, announce):
    await stage.start()
    old, new = stage.owner.at(-500), stage.owner.at(-100500)
    await old.says("/enable", "Enabled")
    model.gate.clear()
    old.send("/fast tea")
    await eventually(lambda: model.requests)

    stage.platform.chats.migrate(-500, -100500, announce=announce)
    model.gate.set()

    await new.sees("re: tea")
    await stage.restart()
    await new.says("/fast more", "re: more")
    assert "re: tea" in model.requests[-1].text


@pytest.mark.parametrize("stage", ["discord"], indirect=True)
async def test_a_discord_role_counts_only_in_its_own_server(stage, model):
    world = stage.platform.world
    ours, theirs = world.new_guild(), world.new_guild()
    world.new_role(ours, "Admin", 2002)
    world.new_role(theirs, "Admin", 2002, 3003)
    here, there = world.new_channel(ours).id, world.new_channel(theirs).id
    stage.env |= {"DISCORD_GUILD_ID": str(ours.id), "DISCORD_ALLOWED_ROLES": "Admin"}
    await stage.start()
    await stage.owner.at(there).says("/enable", "Enabled", mention=True)

    assert "Your role: member" in await stage.friend.at(here).says("/status", mention=True)
    assert await stage.friend.says("hi") == "re: hi"
    stage.friend.at(there).send("hi", mention=True)
    stage.stranger.at(there).send("hi", mention=True)
    assert "pairing code" in await stage.stranger.says("hi")

    await stage.owner.says("/revoke discord 2002", "no longer")
    stage.friend.at(here).send("hi", mention=True)
    await all_read(stage)
    assert len(model.requests) == 1


@on_telegram
async def test_a_topic_that_needs_no_mention_still_admits_no_stranger(stage, model):
    await stage.start()
    telegram, group = stage.platform, stage.platform.new_group()
    owner, elsewhere = (stage.owner.at(telegram.new_topic(group)) for _ in range(2))
    await stage.owner.at(group).says("/enable all", "in a topic")
    await owner.says("/enable all", "need not mention me")
    await stage.restart()

    photo = [Upload("p.jpg", "image/jpeg", picture())]
    for mention in (True, False):
        stage.stranger.at(owner.where).send("look", mention=mention, uploads=photo)
    elsewhere.send("among ourselves")
    owner.send("/roll 2d6")
    await owner.says("hello", "re: hello")
    await owner.says("/enable", "who mention me")
    owner.send("among ourselves again")
    await owner.says("/status", "Your role")

    assert (len(model.requests), telegram.server.calls_to("getFile")) == (1, [])
    assert stage.stranger.transcript == []
    assert not any("code" in text for text in owner.transcript)


@pytest.mark.parametrize("stage", ["discord"], indirect=True)
async def test_a_role_outlasts_an_outage_of_its_discord_server(stage):
    discord = stage.platform
    guild = discord.world.new_guild()
    newcomer, former = stage.person(4004), stage.person(5005)
    discord.world.new_role(guild, "Team", 2002, 4004, 5005)
    stage.env |= {"DISCORD_GUILD_ID": str(guild.id), "DISCORD_ALLOWED_ROLES": "Team"}
    await stage.start()
    for person in (stage.friend, former):
        await person.says("hi", "re: hi")
    await stage.restart()
    await stage.owner.says("hi", "re: hi")
    del guild.members[5005]
    discord.socket.dispatch("GUILD_DELETE", {"id": str(guild.id), "unavailable": True})

    await newcomer.says("HTTP still knows me", "re: HTTP")
    await former.says("and me", "code is")
    for _ in range(2):
        discord.fail_next(("member",), ApiError(404, 10004, "Unknown Guild"))
    await stage.friend.says("nobody knows", "re: nobody knows")
    await stage.stranger.says("let me in", "code is")


@pytest.mark.parametrize("stage", ["discord"], indirect=True)
@pytest.mark.parametrize("loss", ["role", "server", "setting"])
async def test_a_task_stops_with_its_authors_discord_role_though_they_never_write(stage, loss):
    guild = stage.platform.world.new_guild()
    stage.platform.world.new_role(guild, "Team", 2002, 4004)
    stage.platform.world.new_role(guild, "Leads", 4004)
    stage.env |= {"DISCORD_GUILD_ID": str(guild.id), "DISCORD_ALLOWED_ROLES": "Team"}
    clock, stays = Clock(stage), stage.person(4004)
    await stage.start()
    for person in (stays, stage.friend):
        await person.says("/schedule @hourly hello")
    if loss == "role":
        guild.members[2002] = []
    elif loss == "server":
        del guild.members[2002]
    else:
        stage.env["DISCORD_ALLOWED_ROLES"] = "Leads"
    await stage.restart()

    await eventually(lambda: stage.query("SELECT sender FROM vouches") == [("discord:4004",)])
    await clock.passes(HOUR)
    await stays.sees("re: hello")
    assert len(stage.model.requests) == 1


@pytest.mark.parametrize("stage", ["discord"], indirect=True)
async def test_a_message_from_a_server_that_the_bot_has_left_is_not_a_direct_one(stage):
    discord = stage.platform
    general = discord.world.channels[discord.new_group()]
    await stage.start()
    await stage.owner.says("hi", "re: hi")
    discord.socket.dispatch("GUILD_DELETE", {"id": str(general.guild.id)})

    stage.owner.at(general.id).send("in public")
    await stage.owner.says("in private", "re: in private")

    assert (stage.owner.transcript, discord.shown(general.id)) == (["re: hi", "re: in private"], [])
