"""Every command, by role, place and channel: typed, pressed and scheduled.

A button is a command line, so pressing each line here covers every button, including those that
the sender was never shown. The rights come from the roles' description, not from the declarations.

Every refusal is tried on every channel, typed on some and pressed on the others. What is allowed
costs more, and is tried on one. TEST_WHOLE_MATRIX=1 tries everything in both ways everywhere.
"""

import os
import re
from contextlib import closing
from functools import partial

import pytest

from hydra_gateway.commands import COMMANDS
from hydra_gateway.features.desktop.runner import DesktopRunner
from tests.rig.model import Reply
from tests.support.stage import PLATFORMS
from tests.support.watching import Watch

WHOLE = bool(os.environ.get("TEST_WHOLE_MATRIX"))
_AT_ONCE = 50
ROLES = ("stranger", "guest", "member", "owner")
RIGHTS = {
    # Chat and vision, with their own history, notes, questions, spending and linked accounts.
    # Someone who was once a member may still have tasks to see and remove.
    "guest": """
        help; start; status; fast hello; steer hello; stop; stop 1; queue; queue now 1;
        queue remove 1; new; ok; ok 900 yes; no 900; revise otherwise; inbox; remember a note;
        memory; memory drop 1; search note; forget; budget; usage; vision-usage; link; unlink;
        handoff slack; tasks; unschedule 900""",
    # Their own tasks, and the agent in a worktree. Shell, checks and pushes go to an owner.
    "member": """
        schedule in 9 hours hello; task 900 run; task 900 pause; timezone Berlin; code edit it;
        shell test it; project; project shop; agent; sessions; sessions 1; diff; diff 1;
        get app.py; rollback; rollback 1 1; undo; redo 1; repair 1; second is it right;
        verify 1 1; pr 1 1; push; quiet; verbose; sandbox; sandbox stop 1 1; commands; compact;
        flags fix 1 1; plan it; preview""",
    # Access, the desktop, shell commands, merging, budgets, accounts and workflows.
    "owner": """
        approve telegram 3003; revoke telegram 9009; pending; enable; enable all; disable; restart;
        computer screenshot; check true; project setup true; project share; project unshare;
        permissions; permissions revoke 1; merge 1 1; worktrees clean; terminal; budget 500;
        budget guests off; model m2; copilot-login now; copilot-logout; copilot-model;
        copilot-status; map; guard; build quick it; loop auto it; draft it; preflight; stats;
        review; review history; review again 1; fix 1 of 1; mission it; squads; squad add mine;
        campaigns; campaign shop note it; runs; run 1; run 1 replay; run 1 resume;
        run 1 grant true; cancel 1; notes rule it; backlog promote 1; recipe run it; recipes;
        retro; sandbox off; sandbox on; sandbox read /srv; sandbox write /srv; sandbox port 5432;
        sandbox host example.invalid; sandbox mend 1 1; sandbox check 1 1; clone example.invalid;
        flags; pr merge; preview off; copy; setup; sync; take shop 1; watch off""",
}
# They show or take what a group must not see: codes, and other conversations' affairs.
DIRECT_ONLY = {
    *("approve", "pending", "link", "unlink", "inbox", "permissions", "worktrees"),
    *("copilot-login", "campaigns", "campaign"),
}
IN_A_CLOSED_GROUP = {"enable", "disable", "ok", "no"}
NEEDS = {f"/{line.strip()}": role for role, lines in RIGHTS.items() for line in lines.split(";")}
REFUSAL = re.compile(r"and you are a|Only an owner sets|to me in a direct message")


def name_of(line):
    return line.split()[0][1:]


def may(role, line, *, direct):
    is_high_enough = ROLES.index(role) >= ROLES.index(NEEDS[line])
    return is_high_enough and (direct or name_of(line) not in DIRECT_ONLY)


def test_every_command_has_its_rights_in_the_table():
    assert set(map(name_of, NEEDS)) == set(COMMANDS)


class Cell:
    """One person in one place, who types or presses."""

    def __init__(self, person, where, watch):
        self.number, self.platform, self.where = person.number, person.platform, where
        self.watch, self.direct = watch, where == person.where
        self.card = self.platform.shown(where)[0]

    def type(self, line):
        self.platform.say(self.number, self.where, line, mention=not self.direct)

    def press(self, line):
        self.platform.press(self.number, self.where, self.card, line)

    def share_of(self, lines, one_in):
        """The six pairs of a channel and a way take each line in turn."""
        first = 2 * list(PLATFORMS).index(self.platform.name)
        return [
            partial(send, line)
            for index, line in enumerate(lines, self.number // 1000 + self.direct)
            for pair, send in enumerate((self.type, self.press), first)
            if WHOLE or (index + pair + (pair // 2 if one_in == 2 else 0)) % one_in == 0
        ]

    async def does_nothing(self, lines, *but):
        sends = self.share_of(lines, one_in=2)
        for at in range(0, len(sends), _AT_ONCE):
            async with self.watch.refusing(len(batch := sends[at : at + _AT_ONCE]), *but):
                for send in batch:
                    send()
        return len(sends)

    async def is_ignored(self, lines):
        posts = self.watch.posts
        await self.does_nothing(lines)
        assert self.watch.posts == posts

    async def is_judged(self, role):
        refused = [line for line in NEEDS if not may(role, line, direct=self.direct)]
        refusals = self.refusals() + await self.does_nothing(refused)
        assert self.refusals() == refusals

        allowed = [line for line in NEEDS if line not in (*refused, "/disable")]
        for send in self.share_of(allowed, one_in=6):
            posts = self.watch.posts
            async with self.watch.taking_in(1):
                send()
            assert self.watch.posts > posts, send
            assert self.refusals() == refusals, send

    def refusals(self):
        return sum(bool(REFUSAL.search(seen.text)) for seen in self.platform.shown(self.where))


@pytest.mark.slow
async def test_every_command_by_role_and_place(stage):
    # With no agent, project or desktop, what is allowed ends at once in a notice.
    stage.env["HYDRA_AGENT"] = str(stage.root / "no-agent")
    stage.model.script = lambda request: Reply("Hello.")  # An echo would quote a thread's refusals.
    await stage.start()
    stage.parts[DesktopRunner].platform = "none"
    people = dict(zip(ROLES, map(stage.person, (3003, 4004, 2002, 1001)), strict=True))
    await people["stranger"].says("hello", "code is")
    for role in ("guest", "member"):
        await stage.admit(people[role], role)

    async def new_group(first_words, answer):
        owner = stage.owner.at(stage.platform.new_group())
        await owner.says(first_words, answer, mention=True)
        return owner.watching

    with closing(Watch(stage)) as watch:
        closed = await new_group("hello", "not enabled")
        for role, person in people.items():
            cell = Cell(person, closed, watch)
            if role == "owner":  # It is kept with the question whether to enable the group.
                held = [line for line in NEEDS if name_of(line) not in IN_A_CLOSED_GROUP]
                await cell.does_nothing(held, "decisions")
            else:
                await cell.is_ignored([*NEEDS, "hello"])

        for role, person in people.items():
            group = await new_group("/enable", "Enabled")
            for where in (group, person.where):
                cell = Cell(person, where, watch)
                await (cell.is_ignored(NEEDS) if role == "stranger" else cell.is_judged(role))

        async with watch.taking_in(1):
            Cell(stage.owner, group, watch).press("/disable")
        await Cell(people["member"], group, watch).is_ignored(["/help", "hello"])

    assert "Traceback" not in stage.log


async def test_a_task_is_no_way_round_the_table(bot):
    await bot.admit(bot.friend)
    beyond = [line for line, role in NEEDS.items() if role == "owner"]
    with closing(Watch(bot)) as watch:
        async with watch.refusing(len(beyond)):
            for line in beyond:
                bot.friend.send(f"/schedule in 1 minute {line}")


async def test_an_alias_is_a_command_wherever_its_name_is(stage):
    await stage.start()
    await stage.admit(stage.friend, "guest")
    owner = stage.owner.at(stage.platform.new_group())
    await owner.says("/enable", "Enabled", mention=True)
    for guest in (stage.friend, stage.friend.at(owner.where)):
        await guest.says("/push", "pr is for members")
