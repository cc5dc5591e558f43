"""Seeded walks in which a user, an agent and Hydra take turns at one real repository.

Whatever arrives in the checkout or on GitHub was last shown, and nothing unsaved is deleted.
TEST_WALKS sets how many there are.
"""

import os
import random
import re
from itertools import count

import pytest

from tests.support.coding import add_submodule, commit, git, make_repository, steps, write
from tests.support.pull_requests import works
from tests.support.waits import eventually

_YES = ("Merge all of it", "Push all of it", "Only this work", "Undo all", "Open it")
_NO = ("Leave it", "Cancel")


def files_in(folder):
    found = (file for file in folder.rglob("*") if ".git" not in file.parts and file.is_file())
    return {str(file.relative_to(folder)): file.read_text() for file in found}


def touched(repository, *revisions):
    return set(git(repository, "log", "--format=", "--name-only", *revisions, "--").split())


class Walk:
    """Files are named after who wrote them, and no two versions of one are alike."""

    def __init__(self, bot, model, shop, github, seed):
        self.bot, self.model, self.shop, self.bare = bot, model, shop, github.bare
        self.random, self.numbers = random.Random(seed), count()
        self.here = None
        self.shown, self.shown_count = {}, 0
        self.states = []
        """The worktree's files before each turn of this session."""

    async def say(self, text, card=None):
        """Agree to all but a conflict or others' commits. Returns the last answer."""
        owner = self.bot.owner
        owner.press_data(card.buttons[text], on=card) if card else owner.send(text)
        while True:
            await owner.answer()
            await eventually(lambda: not self.bot.query(_RUNNING))
            await self.bot.settled()
            answer = owner.messages[-1]
            totals = r"(?:(?:in all:|Done\.|It is now|branch \S+:|session:) |\n\n)(\d+) files?"
            if found := re.findall(totals, answer.text):
                self.shown, self.shown_count = files_in(self.bot.worktree), int(found[-1])
            elif "back " in answer.text:
                self.shown = files_in(self.here)
                self.shown_count = int((re.findall(r"Brought back (\d+)", answer.text) or [0])[0])
            if not (label := next((x for x in (*_YES, *_NO) if x in answer.buttons), None)):
                assert "internal" not in answer.text and "failed" not in answer.text, answer.text
                return answer.text
            owner.press_data(answer.buttons[label], on=answer)

    def new(self, who, folder=""):
        number = next(self.numbers)
        return {f"{folder}{who}-{number}": f"{who} {number}\n"}

    def put(self, files):
        for name, text in files.items():
            (self.here / name).write_text(text)

    async def agent_works(self):
        ((name, text),) = self.new("agent").items()
        before, script = files_in(self.here) if self.here else None, steps(write(name, text), "Ok.")
        more = self.random.sample(
            (self.rewrite, self.nest, self.hide, self.hide, self.in_submodule), 2
        )
        commits = self.random.random() < 0.4

        def play(request):
            if request.body["messages"][-1]["role"] == "tool":
                self.here = self.bot.worktree
                for each in more[: 1 + commits]:
                    each()
                commits and git(self.here, "commit", "--allow-empty", "-qam", "Own")
            return script(request)

        self.model.script = play
        assert "Done." in await self.say("/code work")
        self.states += [before] if before else []

    def rewrite(self):
        self.put({"shared": f"agent {next(self.numbers)}\n"})

    def in_submodule(self):
        self.put(self.new("agent", "lib/"))

    def nest(self):
        make_repository(self.here / f"site{next(self.numbers)}", self.new("agent"))

    def hide(self):
        """Commit a file, and delete it again."""
        self.put(files := self.new("hidden"))
        git(self.here, "add", *files)
        git(self.here, "commit", "-qm", "Oops")
        git(self.here, "rm", "-q", *files)

    async def desk_edit(self):
        self.put(self.new("desk"))

    async def user_commits(self):
        shared = {"shared": f"user {next(self.numbers)}\n"} if self.random.random() < 0.2 else {}
        commit(self.shop, self.new("user") | shared)

    async def user_amends(self):
        if self.unpushed():
            git(self.shop, "rm", "-q", "--ignore-unmatch", "user-*")
            git(self.shop, "commit", "-q", "--amend", "--allow-empty", "-m", str(self.new("x")))

    async def user_resets(self):
        if self.unpushed():
            git(self.shop, "reset", "-q", "--hard", "HEAD~")
            git(self.shop, "submodule", "update", "-q")

    async def user_merges(self):
        git(self.shop, "switch", "-qc", branch := f"side-{next(self.numbers)}")
        commit(self.shop, self.new("user"))
        git(self.shop, "switch", "-q", "main")
        git(self.shop, "merge", "-q", "--no-ff", "--no-edit", branch)

    def unpushed(self):
        return git(self.shop, "rev-parse", "HEAD") != git(self.bare, "rev-parse", "main")

    async def diff(self):
        await self.say("/diff")

    async def undo(self):
        now = files_in(self.here)
        if "Rolled back" in await self.say("/undo"):
            if self.states:
                assert files_in(self.here) == self.states[-1]
            if self.random.random() < 0.5:
                await self.say("/redo")
                assert files_in(self.here) == now
            else:
                self.states[-1:] = []
        else:
            assert files_in(self.here) == now

    async def merge(self):
        before, head = files_in(self.shop), git(self.shop, "rev-parse", "HEAD")
        cards = [each for each in self.bot.owner.messages if "Merge" in each.buttons]
        cards = [each for each in cards if self.here.name.endswith(_name_on(each))]
        card = self.random.choice([None, *cards])
        answer = await self.say("Merge" if card else "/merge", card)
        after = files_in(self.shop)
        assert git(self.shop, "status", "--short") == ""
        if "Merged" not in answer:
            assert after == before
            return
        self.check_arrival(before, after, touched(self.shop, f"{head}..main"))
        assert await self.say("/diff") and self.bot.owner.messages[-1].text.endswith("no changes.")

    async def push(self):
        ((branch,),) = self.bot.query("SELECT branch FROM sessions ORDER BY id DESC LIMIT 1")
        old = git(self.bare, "for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")
        self.model.script = works()
        answer = await self.say("/pr")
        new = git(self.bare, "for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")
        if not re.search("Opened #|Pushed to #", answer):
            assert new == old
            return
        names = git(self.bare, "diff", "--name-only", "main", new).split()
        after = {name: git(self.bare, "show", f"{new}:{name}") + "\n" for name in names}
        self.check_arrival({}, after, touched(self.bare, new, "^main", *[f"^{old}"] * bool(old)))

    def check_arrival(self, before, after, history):
        arrived = {name for name in (*before, *after) if before.get(name) != after.get(name)}
        assert {name: after.get(name) for name in arrived} == {
            n: self.shown.get(n) for n in arrived
        }
        assert len(arrived) <= self.shown_count
        assert not [name for name in arrived | history if re.match("user|hidden|setup", name)]

    async def clean(self):
        work = {n: text for n, text in files_in(self.here).items() if re.search("agent|desk", text)}
        if "removed" not in await self.say("/worktrees clean"):
            assert work.items() <= files_in(self.here).items()
            return
        repositories = (self.shop, self.shop / "lib", self.bare)
        saved = "".join(
            git(each, "log", "--branches", "HEAD", "-p") + "\n" for each in repositories
        )
        assert [name for name, text in work.items() if f"+{text}" not in saved] == []
        assert git(self.shop, "for-each-ref", "refs/hydra") == ""
        self.here, self.states = None, []


_RUNNING = "SELECT 1 FROM turns WHERE state IN ('running', 'queued')"


def _name_on(card):
    return re.search(r"hydra/([\w-]+)", card.text)[1]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("TEST_WALKS", 3))))
async def test_what_arrives_was_shown_and_nothing_unsaved_is_deleted(
    unstarted, github, quick_shop, model, seed
):
    add_submodule(quick_shop, make_repository(unstarted.root / "lib", {"a.c": "1\n"}), "lib")
    commit(quick_shop, {"shared": "first\n"})
    git(github.bare, "fetch", "--quiet", "--no-recurse-submodules", quick_shop, "main:main")
    bot = await unstarted.start()
    await bot.owner.says("/project setup echo made > setup-output")
    walk = Walk(bot, model, quick_shop, github, seed)
    user = (walk.user_commits, walk.user_amends, walk.user_resets, walk.user_merges)
    others = (walk.desk_edit, walk.diff, walk.undo, walk.agent_works, walk.clean)
    choose = walk.random.choice
    for _ in range(3):
        before = (walk.user_commits, walk.agent_works, choose(user), *walk.random.sample(others, 2))
        for step in (*before, choose((walk.merge, walk.merge, walk.push)), walk.clean):
            if walk.here or step in (*user, walk.agent_works):
                print(step.__name__)  # pytest shows the walk if it fails.
                await step()
                if seed % 2:
                    git(quick_shop, "gc", "--quiet", "--prune=now")
