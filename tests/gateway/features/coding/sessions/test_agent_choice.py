"""Two real agents, OpenCode and the Copilot CLI, against the scripted model."""

from dataclasses import replace

import pytest

from hydra_gateway.base.settings import load_settings
from hydra_gateway.tools.agents.presets import presets
from tests.rig.model import Reply
from tests.support.coding import bash, edit, git, give_copilot, last_prompt, steps, write
from tests.support.waits import eventually


def is_second(request):
    return request.body["model"] == "second-model"


@pytest.fixture
async def both(unstarted, shop):
    give_copilot(unstarted)
    unstarted.timing = replace(unstarted.timing, agent_probe=0.2)
    return await unstarted.start()


async def test_switching_keeps_the_worktree_and_an_early_constraint(both, model):
    owner = both.owner
    model.script = steps(edit("app.py", "1", "2"), "finished")
    await owner.says("/code raise the price, and never touch the migrations", expecting="Done.")
    model.script = steps("filler " * 550)
    for number in range(6):  # Enough to push the first message out of the recent history.
        await owner.says(f"/fast {number}")

    await owner.says("/agent")
    assert owner.messages[-1].labels == ["OpenCode", "Copilot CLI"]
    await owner.taps("Copilot CLI", expecting="next coding turn")
    model.script = steps(bash("cp app.py copy.py", description="Copy"), "copied")
    owner.send("/code now copy it")
    await owner.card("Allow once", showing="cp app.py copy.py")
    await owner.taps("Allow once", expecting="Done. 1 file")

    assert is_second(model.requests[-1])
    assert "never touch the migrations" in model.requests[-1].text
    assert (both.worktree / "copy.py").read_text() == "price = 2\n"

    await both.restart()
    model.script = steps("still here")
    await owner.says("/code go on", expecting="still here")
    assert "cp app.py copy.py" in str(model.requests[-1].body)


async def test_a_spent_quota_offers_another_agent_and_switches_only_when_asked(both, model):
    def script(request):
        if is_second(request):
            return Reply("taken over")
        return Reply("Usage limit reached", status=429, headers={"Retry-After": "7200"})

    model.script = script
    both.owner.send("/code migrate the client")
    card = await both.owner.card("Wait", showing="Usage limit reached")
    assert card.labels == ["Wait", "Continue with Copilot CLI", "Stop"]
    assert not any(map(is_second, model.requests))

    await both.owner.taps("Continue with Copilot CLI", expecting="taken over")
    assert "migrate the client" in model.requests[-1].text


async def test_a_second_opinion_sees_the_work_and_cannot_change_it(both, model):
    model.script = steps(edit("app.py", "1", "2"), "finished")
    await both.owner.says("/code raise the price", expecting="Done.")
    model.script = steps(bash(f"touch {both.worktree}/touched", description="x"), "Looks right.")

    await both.owner.says("/second is it right?", expecting="opinion of Copilot CLI")

    for words in ("+price = 2", "raise the price", "is it right?"):
        assert words in model.requests[-1].text
    assert git(both.worktree, "status", "--short") == "M app.py"
    await eventually(lambda: not list((both.home / "run/copies").iterdir()))


async def test_a_member_is_offered_only_agents_that_can_hold_their_limits(both):
    await both.admit(both.friend)
    await both.friend.says("/agent")
    assert both.friend.messages[-1].labels == ["OpenCode"]
    assert "only to owners" in await both.friend.says("/agent copilot")
    assert "npm install -g @google/gemini-cli" in await both.owner.says(
        "/agent Gemini", "not installed"
    )


async def test_the_model_is_chosen_by_button(coder, model):
    assert "In use: fake/m1" in await coder.owner.says("/model")
    await coder.owner.taps("fake/m2", expecting="from the next turn")
    model.script = steps(write("x", "x\n"), "finished")

    await coder.owner.says("/code go", expecting="Done.")
    assert model.requests[-1].body["model"] == "m2"

    model.script = steps(write("y", "y\n"), "Fine.")
    await coder.owner.says("/second ok?", expecting="in a fresh session")
    assert sorted(model.requests[-1].tools) == ["glob", "grep", "read"]


async def test_a_session_goes_from_the_desk_to_the_phone_and_back(coder, shop, model):
    model.script = steps("Noted.")
    at_the_desk = f"cd {shop} && opencode run --title Desk 'the codeword is teal'"
    assert (await coder.run("-c", at_the_desk, executable="sh"))[0] == 0
    (shop / "half-done.py").write_text("half\n")

    await coder.owner.says("/sessions", expecting="Desk (begun in a terminal)")
    await coder.owner.taps("Desk", expecting="Continuing your terminal session")
    await coder.owner.says("/code from the phone", expecting="Noted.")
    assert "the codeword is teal" in last_prompt(model)
    assert (coder.worktree / "half-done.py").exists()
    assert git(shop, "status", "--short") == "?? half-done.py"

    line = await coder.owner.says("/terminal", expecting="--session")
    await coder.stop()
    unattended = line.replace(" --session", " run 'back at the desk' --session")
    status, output = await coder.run("-c", unattended, executable="sh")
    assert (status, "Noted." in output) == (0, True), output
    assert "from the phone" in model.requests[-1].text


@pytest.mark.parametrize(
    ("setting", "name", "command"),
    [
        ("Claude", "claude", ("claude-agent-acp",)),
        ("/opt/bin/gemini", "gemini", ("/opt/bin/gemini", "--acp")),
        ("my-agent --acp 'a b'", "custom", ("my-agent", "--acp", "a b")),
    ],
)
def test_the_agent_setting_names_a_preset_or_any_command(tmp_path, setting, name, command):
    first = presets(load_settings({"HYDRA_HOME": str(tmp_path), "HYDRA_AGENT": setting}))[0]
    assert (first.name, first.command) == (name, command)
