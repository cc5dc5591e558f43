"""/help, the menu and the page of commands."""

from tests.support import command_page


async def test_help_is_short_and_the_menu_is_set(bot):
    short = await bot.owner.says("/Help")
    await bot.owner.says("/help all")
    await bot.settled()  # It takes more than one message.
    everything = "\n".join(bot.owner.transcript[1:])
    assert "/stop" in short
    assert all(f"/{name}" in short for name in ("check", "merge", "pr", "sessions", "get"))
    (about_hydra,) = (line for line in short.splitlines() if line.startswith("Hydra itself"))
    assert not {"/clone", "/sync", "/watch", "/worktrees"} & set(about_hydra.split())
    assert "/revoke <channel>" not in short
    assert "/revoke <channel> <userId>" in everything
    assert "queued messages" in await bot.owner.says("/help /STOP")
    assert await bot.owner.says("/help@Hydra_Test_Bot") == short
    assert await bot.owner.says("/start") == short
    menu = {entry["command"] for entry in bot.telegram.commands}
    assert {"help", "stop", "merge"} <= menu
    assert len(menu) <= 14


def test_the_commands_page_is_up_to_date():
    assert command_page.PAGE.read_text() == command_page.render()
