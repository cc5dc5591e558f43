"""What people write stays text: in git's arguments, searches, file names and mentions.

For osascript, see tests/computer_use/test_backends.py.
"""

from contextlib import closing

import pytest

from tests.support.bot import ask
from tests.support.coding import git, steps, write
from tests.support.platform import Upload
from tests.support.stage import on_telegram
from tests.support.watching import Watch, programs_started
from tests.support.workflows import give_shop

PINGS = "@everyone @here @channel <@2002> <@U2002> <@&7> <!channel> <!here> @someone_else"
TAKING_WORDS = (
    *("/map {}", "/guard {}", "/get {}", "/review branch {}", "/review {} app.py", "/project {}"),
    *("/notes add {}", "/notes {}", "/remember {}", "/search {}", "/recipe save {} go"),
    *("/recipe run {}", "/squads add {}", "/mission campaign {}: go", "/campaigns {} note x"),
    *("/run {}", "/preflight {}", "/sessions terminal {}"),
)


@pytest.mark.slow
@on_telegram
async def test_words_are_never_options_queries_or_paths(stage, model):
    bot = await give_shop(stage).start()
    owner, mark = bot.owner, bot.root / "marked"
    odd = (f"--output={mark}", f'$(>{mark})`>{mark}`"*)OR(', "../../marked", ":(top)main@{1}")
    model.script = steps(write("--force", "x"), "Written")
    with programs_started() as started, closing(Watch(bot)) as watch:
        await owner.says(f"/code {' '.join(odd)}", "Done")
        await owner.says("/merge", "Merged")
        model.script = steps("Not JSON")
        for words in odd:
            async with watch.taking_in(len(TAKING_WORDS)):
                for line in TAKING_WORDS:
                    owner.send(line.format(words))
            async with watch.taking_in(1):
                owner.send("/fast read it", uploads=[Upload(words, "text/plain", b"text")])

    assert "Traceback" not in bot.log
    assert git(bot.shop, "log", "-1", "--format=%s").startswith("--output=")
    assert (bot.shop / "--force").exists()
    for program in started:
        assert not set(odd) & set(program.arguments), program.arguments
    made = {path.parent for path in bot.root.rglob("*marked*")}
    assert all(path.is_relative_to(bot.home) and path != bot.home for path in made), made
    assert not (bot.root.parent / "marked").exists()


async def test_words_that_hydra_repeats_ping_nobody(stage):
    bot = await give_shop(stage).start()
    group = bot.owner.at(bot.platform.new_group())
    await group.says("/enable", "Enabled", mention=True)
    group = bot.owner.at(group.watching)
    for keeping, listing in (
        ("/notes rule", "/notes"),
        ("/backlog add", "/backlog"),
        ("/recipe save mine", "/recipe"),
        ("/remember", "/memory"),
        ("/schedule in 9 hours:", "/tasks"),
    ):
        await group.says(f"{keeping} {PINGS}", mention=True)
        await group.says(listing, "someone_else", mention=True)
    status = await group.says("/status", "This conversation", mention=True)
    await ask(bot, "send", to=status.rpartition(": ")[2], text=PINGS)
    await group.sees("From a script")

    assert bot.platform.pings == []
