"""What a role's own commands cannot reach: others' things, old buttons, and work after a revoke."""

from contextlib import closing
from dataclasses import replace

import pytest

from hydra_gateway.features.coding.pull_requests.watches import PullWatches
from hydra_gateway.tools.forges.hosts import Forges
from tests.rig.github import GitHub, check_run
from tests.rig.model import Reply
from tests.support.builds import build_parts
from tests.support.coding import bash, git, make_repository, steps, write
from tests.support.reviews import council
from tests.support.stage import link, on_telegram
from tests.support.waits import eventually
from tests.support.watching import Watch
from tests.support.workflows import answer, cast, give_shop, prompts

PRIVATE = "marzipan"
GUESSES = (
    *("/task 1", "/task 1 run", "/task 1 pause", "/task 1 grant true", "/unschedule 1"),
    *("/memory drop 1", f"/search {PRIVATE}", "/sessions 1", "/diff 1", "/rollback 1 1"),
    *("/redo 1", "/repair 1", "/verify 1 1", "/pr 1 1", "/merge 1 1", "/review 1"),
    *("/run 1", "/run 2 replay", "/run 2 trace", "/run 2 resume", "/run 2 grant true"),
    *("/run 2 budget 1", "/cancel 2", "/retro 1", "/review history 1", "/review again 1"),
    *("/fix 1 of 1", "/status", "/queue", "/tasks", "/memory", "/sessions", "/runs", "/inbox"),
)


def shown_to(person):
    return repr([(each.text, each.buttons, each.files) for each in person.messages])


async def in_a_group(owner):
    owner = owner.at(owner.platform.new_group())
    await owner.says("/enable", "Enabled")
    return owner


async def try_all(bot, person, lines):
    """As buttons that they were never shown."""
    card = person.messages[0]
    with closing(Watch(bot)) as watch:
        async with watch.taking_in(len(lines)):
            for line in lines:
                person.platform.press(person.number, person.where, card, line)


@pytest.mark.slow
@on_telegram
async def test_guessed_ids_reach_nothing_of_an_owners_direct_conversation(stage, model):
    stage.timing = replace(stage.timing, decision_hold=0)
    bot = await give_shop(stage).start()
    owner, member = bot.owner, bot.friend
    await bot.admit(member)
    await owner.says("/project share", "open")
    await owner.says(f"/schedule in 9 hours {PRIVATE}", "Scheduled task 1")
    await owner.says(f"/remember {PRIVATE}", "Noted")
    await owner.says(f"/backlog add {PRIVATE}", "item 1")
    model.script = steps(write("plans.txt", PRIVATE), PRIVATE)
    await owner.says(f"/code write up our old plans: {PRIVATE}", "Done")
    theirs, model.script = bot.worktree, council()
    owner.send("/review")
    await owner.taps("Start", "Mind the price")
    group, model.script = await in_a_group(owner), steps(write("ours.txt", "x"), "Written")
    await group.says("/code write ours", "Done")
    (bot.worktree / "link.txt").symlink_to(theirs / "plans.txt")
    files = (theirs / "plans.txt", f"../{theirs.name}/plans.txt", "link.txt", "../../hydra.db")
    model.script = cast(build_parts())
    owner.send(f"/build {PRIVATE}")
    await owner.card("Approve")
    model.script = steps(bash(f"echo {PRIVATE}"), "Ran")
    owner.send(f"/code run {PRIVATE}")
    await owner.card("Allow once")
    await eventually(lambda: bot.query("SELECT 1 FROM turns WHERE state = 'waiting'"))
    owner.send(f"/code then {PRIVATE}")
    await owner.card("Send now")

    def of_the_owner():
        here = "conversation = 'telegram:1001'"
        whole = ("tasks", "notes", "entries", "decisions", "checkpoints", "rules")
        own = (f"{table} WHERE {here}" for table in ("turns", "sessions", "runs"))
        return [bot.query(f"SELECT * FROM {rows}") for rows in (*whole, *own)]

    before, calls = of_the_owner(), len(model.requests)
    turns = bot.query("SELECT id FROM turns WHERE state IN ('running', 'waiting', 'queued')")
    verbs = ("stop", "queue now", "queue remove")
    guesses = [*GUESSES, *(f"/{verb} {turn}" for (turn,) in turns for verb in verbs)]
    questions = [f"/{word} {n}" for n in range(1, 5) for word in ("ok", "no")]
    notebook = ("/backlog", "/backlog drop 1", "/backlog promote 1", "/notes drop 1")

    await try_all(bot, member, [*guesses, *questions, *notebook, "/revise no"])
    in_group = member.at(group.where)
    for file in files:
        await in_group.says(f"/get {file}", "outside the worktree")
    await try_all(bot, in_group, [*guesses, *questions, "/rollback 2 1", "/rollback 2 2"])
    await try_all(bot, group, guesses)

    assert (of_the_owner(), len(model.requests)) == (before, calls)
    assert (theirs / "plans.txt").exists() and git(bot.shop, "status", "--porcelain") == ""
    for reader in (member, group):
        told = [seen for seen in reader.messages if "Nothing here matches" not in seen.text]
        assert not [seen for seen in told if PRIVATE in repr(seen)]


@pytest.mark.slow
@on_telegram
async def test_every_button_that_was_shown_does_nothing_a_second_time(stage, model):
    bot = await give_shop(stage).start()
    owner, pressed = bot.owner, []

    async def taps(label, expecting):
        pressed.append((await owner.card(label)).buttons[label])
        await owner.taps(label, expecting)

    bot.stranger.send("hello")
    await taps("Guest", "→ Guest")
    await owner.says("/revoke telegram 3003", "no longer")
    model.script = steps(bash("echo ran >> log"), "Ran")
    owner.send("/code go")
    pressed.append((await owner.card("Stop")).buttons["Stop"])
    await taps("Allow once", "Done")
    await taps("Undo", "Rolled back")
    await owner.says("/schedule in 9 hours one", "Scheduled")
    await taps("Remove", "Removed")
    await owner.says("/remember one", "Noted")
    owner.send("/memory")
    await taps("Drop 1", "Dropped")
    await owner.says("/backlog add raise the price", "Added")
    model.script = cast(build_parts())
    owner.send("/backlog")
    await taps("Build 1", "the spec?")
    await taps("Approve", "Plan A")

    # Newer things of each kind, which must not take the old ones' places.
    for line in ("/schedule in 9 hours two", "/remember two", "/backlog add two"):
        await owner.says(line)
    model.script = steps(write("two.txt", "2"), "Written")
    await owner.says("/code two", "Done")
    await bot.restart()
    with closing(Watch(bot)) as watch:
        kinds = ("members", "tasks", "notes", "entries", "decisions", "runs", "checkpoints")
        before, calls = [watch.stored()[kind] for kind in kinds], len(model.requests)
        async with watch.taking_in(len(pressed)):
            for data in pressed:
                bot.platform.press(owner.number, owner.where, owner.messages[0], data)
        assert ([watch.stored()[kind] for kind in kinds], len(model.requests)) == (before, calls)
    assert (bot.worktree / "two.txt").exists()


@pytest.mark.slow
@on_telegram
@pytest.mark.parametrize("line", ["/revoke telegram 2002", "/approve telegram 2002 guest"])
async def test_losing_a_role_ends_the_work_that_needed_it(stage, model, line):
    stage.env["HYDRA_SANDBOX"] = "off"  # So that a member's check waits for an owner.
    bot = await give_shop(stage).start()
    owner, member = bot.owner, bot.friend
    await bot.admit(member)
    await owner.says("/project share", "open")
    group, model.script = await in_a_group(owner), steps(write("ours.txt", "x"), "Written")
    await group.says("/code write ours", "Done")
    await owner.says("/check touch ran")
    member.at(group.where).send("/verify")
    card = await owner.card("Run check")
    model.script = lambda request: Reply("a long answer", hang_after=1)
    member.send("/fast go on")
    await member.card("Stop")

    await owner.says(line)
    await eventually(lambda: model.requests[-1].abandoned)
    bot.platform.press(owner.number, owner.where, card, card.buttons["Run check"])

    await owner.sees("already been settled")
    assert not (bot.worktree / "ran").exists()


@pytest.mark.slow
@on_telegram
async def test_a_run_leaves_a_former_owner_and_takes_none_of_their_grants(stage, model):
    give_shop(stage).env["HYDRA_OWNER_IDS"] = "telegram:1001,telegram:2002"
    bot = await stage.start()
    former, model.script = bot.friend, cast(build_parts())
    former.send("/build raise the price\n/run grant touch ran")
    gate = await former.card("Approve")
    model.gate.clear()
    calls = len(model.requests)
    former.send("/build research why")
    await eventually(lambda: len(model.requests) > calls)

    bot.env["HYDRA_OWNER_IDS"] = "telegram:1001"
    await bot.restart()
    model.gate.set()
    await bot.owner.says("/run 2", "Failed")
    with closing(Watch(bot)) as watch:
        async with watch.refusing(1):
            bot.platform.press(former.number, former.where, gate, gate.buttons["Approve"])
    assert len(model.requests) == calls + 1

    seen = len(former.messages)
    bot.owner.send("/inbox")
    await bot.owner.taps("Approve")
    await eventually(lambda: "Plan A" in shown_to(bot.owner) + shown_to(former))
    assert len(former.messages) == seen
    assert "unasked" not in await bot.owner.says("/run 1", "Waiting")


@pytest.mark.slow
@on_telegram
async def test_a_run_says_nothing_more_in_a_group_that_was_disabled(stage, model):
    bot, model.script = await give_shop(stage).start(), cast(build_parts())
    group = await in_a_group(bot.owner)
    for _ in range(2):
        await group.says("/build raise the price", "the spec?")
    await group.says("/disable", "Disabled")
    seen = len(group.messages)

    bot.owner.send("/inbox")
    await bot.owner.sees("Waiting for you: 2")
    await bot.owner.says("/no 1", "→ Cancel")
    await bot.owner.taps("Approve")
    await eventually(lambda: "Plan A" in shown_to(bot.owner) + shown_to(group))
    assert len(group.messages) == seen


@pytest.mark.slow
@on_telegram
async def test_only_a_persons_own_words_revise_and_never_become_a_runs_turn(stage, model):
    bot, owner = await give_shop(stage).start(), stage.owner
    writer = [bash("touch wrong"), answer(summary="Did without")]
    script = cast(build_parts() | {"build-implementer": writer})
    model.script = lambda r: script(r) if "Your role" in r.text else Reply("Good day")
    await owner.says("/schedule in 9 hours say hello", "Scheduled")
    await owner.says("/check true")
    owner.send("/build quick raise the price")
    await owner.taps("Revise", "your next message")

    await owner.says("/task 1 run", "Good day")

    await owner.taps("Approve")
    await owner.card("Deny")
    await owner.says("/revise use the file tools", "→ Deny")
    await owner.sees("It is built.")
    assert "Traceback" not in bot.log
    assert not (bot.worktree / "wrong").exists()


@pytest.mark.slow
async def test_a_link_gives_no_say_over_a_higher_roles_work(everywhere, model):
    bot = await give_shop(everywhere).start()
    owner, member = bot.owner, bot.friend.on("discord")
    await bot.admit(member)
    await link(owner, member)
    await owner.says("/project share", "open")
    model.script = steps(write("plans.txt", "x"), "Written")
    await owner.says("/code write it", "Done")
    await member.says("/rollback", "only an owner")

    model.script = steps(bash("touch ran"), "Ran")
    owner.send("/code run it")
    card = await owner.card("Allow once")
    await member.says(card.buttons["Allow once"], "not yours")
    await member.says("/steer do something else", "someone else's turn")
    await member.says("/stop", "Nothing is running")
    await member.says("/new", "only an owner")
    await member.says("/inbox", "Nothing is waiting")
    assert "touch ran" not in shown_to(member)
    await owner.taps("Allow once", "Done")

    # A note at a command's question is an ordinary message.
    (bot.worktree / "by-hand.txt").write_text("x")
    model.script = steps("As you wish")
    owner.send("/rollback")
    await owner.card("Undo all")
    await owner.says("/revise keep them", "As you wish")


async def test_ci_is_not_reported_to_someone_who_has_lost_access(unstarted):
    async with GitHub(unstarted.root / "github") as github:
        unstarted.env |= {"GITHUB_TOKEN": github.token, "GITHUB_API_URL": github.url}
        unstarted.timing = replace(unstarted.timing, ci_poll=0.02)
        bot = await unstarted.start()
        await bot.admit(bot.friend)
        make_repository(github.bare, {"app.py": ""})
        forge, head = bot.parts[Forges].named("GitHub", "acme/shop"), github.tip("main")
        for number, address in enumerate(("telegram:2002", "telegram:1001"), 1):
            github.open_pull(number, "main", "A change", "")
            bot.parts[PullWatches].add(address, forge, number, head)
        await bot.owner.says("/revoke telegram 2002", "no longer")
        github.check_runs[head] = [check_run("tests", "failure")]
        await eventually(lambda: len(bot.query("SELECT 1 FROM watches WHERE open")) == 1)
        await bot.owner.sees("CI failed")
        await bot.settled()
    assert "CI" not in bot.friend.everything_shown


@pytest.mark.slow
@on_telegram
async def test_a_lesson_is_shown_whole_before_it_steers_a_later_run(stage, model):
    bot, lesson = await give_shop(stage).start(), "The price is kept in cents. " * 8 + "Also this."
    verifier = answer(outcome="pass", summary="Fine", lessons=[lesson])
    model.script = cast(build_parts() | {"verifier": verifier})
    await bot.owner.says("/check true")
    bot.owner.send("/build quick raise the price")
    await bot.owner.taps("Approve")
    assert lesson in (await bot.owner.card("Merge")).text
    await bot.owner.says("/build quick lower the price", "Plan A")
    assert lesson in prompts(model)[-1].text


async def test_revoking_ends_a_task_a_stream_and_a_queue_together(unstarted, model):
    unstarted.timing = replace(unstarted.timing, task_wake=0.02)
    bot = await unstarted.start()
    await bot.admit(bot.friend)
    await bot.friend.says("/schedule every 1 minute hello", expecting="Scheduled")
    model.script = lambda request: Reply("a long answer", hang_after=1)
    bot.friend.send("first")
    await bot.friend.card("Stop")
    bot.friend.send("second")
    await bot.friend.card("Send now")

    await bot.owner.says("/revoke telegram 2002", expecting="no longer")

    await eventually(lambda: model.requests[0].abandoned)
    bot.skew = 300
    await bot.restart()
    assert "Next task" not in await bot.owner.says("/status", expecting="Turns running: 0")
    assert len(model.requests) == 1
