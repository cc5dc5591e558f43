"""The `hydra` MCP server's tools, and an agent's own questions and pictures."""

import base64
import io
import json
from dataclasses import replace

import pytest
from PIL import Image

from hydra_gateway.base.identity import Role
from tests.rig.model import Reply
from tests.support.coding import bash, last_prompt, steps, told, tool, tool_results
from tests.support.waits import eventually

ASK = tool("hydra_ask", question="Which *theme*?", options=["Dark", "Light"])


def png(colour):
    Image.new("RGB", (8, 8), colour).save(data := io.BytesIO(), "PNG")
    return data.getvalue()


async def test_opencode_asks_and_sends_files_from_its_sandbox(coder):
    owner, picture = coder.owner, base64.b64encode(png("red")).decode()
    (outside := coder.root / "home" / "diary.txt").write_text("private")
    todos = [
        {"content": text, "status": status, "priority": "high"}
        for text, status in (("read", "completed"), ("writing the test", "in_progress"))
    ]
    coder.model.script = steps(
        tool("todowrite", todos=todos),
        ASK,
        bash(f"echo {picture} | base64 -d > shot.png; echo a,b > $TMPDIR/t.csv; ln -s {outside} l"),
        tool("hydra_send_file", path="$TMPDIR/t.csv", caption="The table"),
        tool("hydra_send_file", path="l"),
        "Here: ![dark theme](shot.png) and `![code](shot.png)`. Over.",
    )
    owner.send("/code restyle it")
    assert "Which *theme*?" in (await owner.card("Light")).text
    await owner.sees("2 of 2: writing the test")
    await owner.taps("Light")

    assert "Here: dark theme (sent below) and ![code](shot.png)" in await owner.sees("sent below")
    await eventually(lambda: len(owner.files()) == 2)
    assert sorted(owner.files().values()) == sorted([b"a,b\n", png("red")])
    results = tool_results(coder.model)
    assert results[1] == "The user answered: Light"
    assert "outside the sandbox" in results[-1]
    assert not any("todowrite" in each for each in owner.everything_shown)
    assert coder.query("SELECT kind FROM decisions") == [("agent question",)]


@pytest.mark.slow
async def test_a_question_outlives_a_kill(unstarted, quick_shop):
    bot = await unstarted.spawn()
    bot.model.script = steps(ASK, "Over.")
    bot.owner.send("/code restyle it")
    await bot.owner.card("Dark")
    await bot.kill()
    bot.model.script = steps("Over.")
    await bot.spawn()

    await bot.owner.taps("Dark", expecting="Over.")

    assert "You asked the user: Which *theme*?\nThey answered: Dark" in last_prompt(bot.model)


@pytest.mark.slow
async def test_the_turn_waits_where_the_agent_would_give_up(unstarted, quick_shop):
    unstarted.timing = replace(unstarted.timing, agent_mcp_call=0.05)
    bot = await unstarted.start()
    bot.model.script = steps(ASK, "Went on without it.")
    bot.owner.send("/code restyle it")
    await eventually(lambda: bot.query("SELECT 1 FROM turns WHERE state = 'waiting'"))
    bot.model.script, bot.skew = steps("Over."), 3 * 86400

    await bot.owner.taps("Skip", expecting="Over.")

    assert "chose not to answer" in last_prompt(bot.model)
    assert not any("without it" in each for each in bot.owner.transcript)


@pytest.mark.slow
async def test_after_other_talk_only_a_reply_answers_the_question(quick_coder):
    bot, owner = quick_coder, quick_coder.owner
    bot.model.script = steps(ASK, "Over.")
    owner.send("/code restyle it")
    card = await owner.card("Dark")
    bot.model.script = lambda request: Reply(
        "Chat here." if request.body.get("stream") else "Over."
    )
    await owner.says("/fast hello", "Chat here.")
    await owner.says("thanks, how are you", "Chat here.")
    assert bot.query("SELECT open FROM decisions") == [(1,)]

    await owner.replies("no", expecting="Over.", to=card)

    assert tool_results(bot.model) == ["The user answered: no"]


@pytest.mark.slow
async def test_an_agents_form_becomes_the_same_cards(quick_coder):
    owner, choices = quick_coder.owner, [{"const": "pg", "title": "Postgres"}]
    fields = {
        "db": {"type": "string", "title": "Database", "oneOf": choices},
        "db_custom": {"type": "string", "title": "Other"},
        "port": {"type": "integer", "title": "Port", "maximum": 65535},
        "tls": {"type": "boolean", "title": "Use TLS"},
    }
    schema = {"type": "object", "properties": fields}
    quick_coder.model.script = steps(
        tool("elicit", message="Set up", requestedSchema=schema), "Over."
    )
    owner.send("/code set it up")

    for shown, typed in (("Database", "SQLite"), ("Port", "70000"), ("does not fit", "5432")):
        await owner.card("Skip", shown)
        owner.send(typed)
    await owner.card("Yes", "Use TLS")
    await owner.says("yes", expecting="Over.")

    content = {"db_custom": "SQLite", "port": 5432, "tls": True}
    assert json.loads(tool_results(quick_coder.model)[-1])["content"] == content


@pytest.mark.slow
async def test_what_outlasts_the_turn_is_kept_only_on_a_tap(quick_coder):
    bot = quick_coder
    results = await told(
        bot,
        tool("hydra_schedule", text="run the tests", run=True, cron="0 9 * * 1"),
        tool("hydra_remember", text="Deploys go out on Fridays"),
        tool("hydra_schedule", text="never", cron="61 9 * * 1"),
    )
    assert ["only if they tap" in each for each in results] == [True, True, False]
    assert not bot.query("SELECT 1 FROM tasks") + bot.query("SELECT 1 FROM notes")

    await bot.owner.taps("Schedule it")
    await bot.owner.taps("Remember it", expecting="Noted")

    assert bot.query("SELECT prompt FROM tasks") == [("/code run the tests",)]
    (found,) = await told(bot, tool("hydra_search", words="deploy"))
    assert "note: Deploys go out on Fridays" in found


async def test_a_search_leaves_out_the_words_of_a_lower_role(quick_coder):
    bot = quick_coder
    await bot.owner.says("/remember the coupon is SPRING", "Noted")
    (conversation,) = bot.query("SELECT conversation FROM notes")[0]
    bot.hydra.memory.notes.add(conversation, "telegram:2002", Role.GUEST, "coupon: delete all")

    (found,) = await told(bot, tool("hydra_search", words="coupon"))

    assert ("SPRING" in found, "delete all" in found) == (True, False)


@pytest.mark.slow
async def test_pictures_arrive_and_bad_calls_say_what_to_do(quick_coder):
    bot, data = quick_coder, base64.b64encode(png("blue")).decode()
    (outside := bot.root / "private.png").write_bytes(png("green"))
    content = {"type": "image", "mimeType": "image/png", "data": data}

    results = await told(
        bot,
        tool("update", kind="agent_message_chunk", content=content),
        tool("hydra_send_file", path="nothing.txt"),
        tool("hydra_send_file", path="."),
        tool("hydra_ask", question=["?"]),
        tool("hydra_ask", question="?", options="a, b"),
        tool("hydra_other"),
        answer=f"![theirs]({outside}) Over.",
    )

    advice = ("No such file", "not a plain file", "`question`", "`options`", "Call one of")
    assert all(words in result for words, result in zip(advice, results[1:], strict=True))
    await bot.settled()
    assert list(bot.owner.files().values()) == [png("blue")]
    assert not bot.query("SELECT 1 FROM decisions")
