"""Three things before breakfast: one chat, two projects, the real OpenCode, and a forge."""

import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from hydra_gateway.features.coding.pull_requests.description import TASK
from tests.rig.gitea import WORKFLOW
from tests.rig.model import Reply, content_of
from tests.support.coding import (
    bash,
    branches,
    commit,
    edit,
    git,
    make_repository,
    require,
    steps,
    tool,
)
from tests.support.pull_requests import WORDS
from tests.support.sandbox import questions, web_server
from tests.support.waits import eventually

PAGE = '<meta name="viewport" content="width=device-width"><body bgcolor=white><button>Add</button>'
LOG = "app.py:1: error: Name 'full' is not defined\nFound 1 error in 1 file"
STEPS = ("reading the issue", "writing the test", "fixing it", "running the tests")
TODOS = [
    {"content": step, "status": status, "priority": "high"}
    for step, status in zip(STEPS, ("completed", "in_progress", "pending", "pending"), strict=True)
]
UNTIL_TOLD = "until [ -e node_modules/go ]; do sleep 0.1; done"
CHOICE = tool(
    "hydra_ask",
    question="Refuse the order, or charge full price?",
    options=["Refuse", "Full price"],
)


def script_for(package_host):
    plans = {
        "fix issue": (
            tool("todowrite", todos=TODOS),
            Reply(tool_calls=[("bash", {"command": f"ls | head -{n}"}) for n in range(1, 12)]),
            *[bash(f"cat .env node_modules/a news.txt; {UNTIL_TOLD}")] * 11,
            CHOICE,
        ),
        "They answered: Full price": (edit("app.py", "1", "full"), "It charges the full price."),
        "is not defined": (edit("app.py", "full", "2"), bash("sleep 900 &"), "Defined."),
        "app dark": (
            bash(f"curl -sf {package_host} && curl -sf {package_host}/more"),
            edit("index.html", "white", "black"),
            "It is dark.",
        ),
        "too pale": (edit("index.html", "<button", "<button style=background:red"), "Bolder."),
    }

    def script(request):
        if TASK in request.text:
            return Reply(WORDS)
        asked = content_of([m for m in request.body["messages"] if m["role"] == "user"][-1])
        known = (plans[words] for words in reversed(plans) if words in asked)
        return steps(*next(known, ["Hello."]))(request)

    return script


def works_in(process, folder):
    with suppress(psutil.Error):
        return process.cwd().startswith(str(folder))


@pytest.fixture
def package_host():
    with web_server("127.0.0.2") as port:
        yield f"127.0.0.2:{port}"


@pytest.fixture
async def hydra(unstarted, shop, gitea, package_host):
    require("bwrap"), require("chromium")
    commit(shop, {".gitignore": ".env\nnode_modules\n", ".worktreeinclude": ".env\n", **WORKFLOW})
    commit(shop, {"news.txt": "only on the forge\n"})
    gitea.push(shop, "main")
    git(shop, "reset", "--quiet", "--hard", "HEAD~")
    (shop / ".env").write_text("CURRENCY=eur\n")
    make_repository(shop.with_name("todo"), {"index.html": PAGE})
    unstarted.env["HYDRA_WORKDIR"] = str(shop.parent)
    unstarted.model.script = script_for(package_host)
    owner = (await unstarted.start()).owner
    await owner.says("/project shop", "works on shop")
    await owner.says("/project setup mkdir node_modules; echo installed > node_modules/a")
    await owner.says("/check echo 212 passed")
    await owner.says("/project todo", "works on todo")
    await owner.says(
        f"/preview {Path(sys.executable).resolve()} -m http.server $PORT", "will follow"
    )
    return unstarted


@pytest.mark.slow
async def test_three_things_before_breakfast(hydra, shop, gitea, model, package_host):
    owner = hydra.owner
    issue = await gitea.open_issue("Expired coupon", "Checkout crashes.", by=gitea.own_login)

    def was_told(words):
        return any(words in request.text for request in model.requests)

    owner.send(f"fix issue #{issue} in shop")
    progress = await owner.card("Stop", "2 of 4: writing the test")
    assert "shop · expired-coupon" in progress.text and progress.silent
    assert was_told("Checkout crashes.")
    coupon = hydra.worktree

    owner.send("/new make the todo app dark")
    host = await owner.card("Allow here", package_host)
    assert host.text.startswith("todo · ") and not host.silent
    assert host.labels == ["Allow here", "Deny"]  # Only a public host can be allowed everywhere.
    assert len(questions(hydra)) == 1
    dark = hydra.worktree
    await owner.taps("Allow here", "Done. 1 file")
    result = await owner.card("Undo", "todo · ")
    pictures = await owner.sees("before and after")
    assert pictures.startswith("todo · ") and "no console errors" in pictures.lower()
    assert git(dark, "status", "--short") == "M index.html"

    (coupon / "node_modules/go").touch()
    choice = await owner.card("Full price", "Refuse the order, or charge full price?")
    assert choice.text.startswith("shop · expired-coupon") and not choice.silent
    assert was_told("CURRENCY=eur\ninstalled\nonly on the forge")
    assert len(questions(hydra)) == 2

    so_far = branches(shop)
    await owner.says("remind me at 3pm to call the bank", "call the bank")
    assert not was_told("call the bank") and branches(shop) == so_far

    await hydra.restart()
    done = await owner.taps("Full price", "shop · expired-coupon. Done.")
    assert "212 passed" in done
    fixed = await owner.card("Open PR", "shop · ")
    owner.press_data(fixed.buttons["Diff"], on=fixed)
    await owner.gets("app.py")
    assert (await owner.replies("the button is too pale", "Done.", to=result)).startswith("todo · ")
    assert "background:red" in (dark / "index.html").read_text()

    owner.press_data(fixed.buttons["Open PR"], on=fixed)
    preview = (await owner.card("Open it")).text
    number, branch = issue + 1, "hydra/expired-coupon"
    await owner.taps("Open it", f"Opened #{number}")
    pull = await gitea.pull(number)
    assert f"Closes #{issue}" in pull["body"]
    pushed = git(gitea.bare, "log", "--format=%s", f"main..{branch}")
    assert all(each in preview for each in (pull["title"], pull["body"], "into main", pushed))

    await gitea.run_job(gitea.tip(branch), LOG, passes=False)
    red = await owner.card("Fix it", "CI failed")
    assert red.text.startswith("shop · expired-coupon") and "is not defined" in red.text
    await owner.taps("Fix it", "Done. 1 file")
    await owner.taps(f"Push to #{number}", "Pushed to")
    await gitea.run_job(gitea.tip(branch), "Success", passes=True)
    await gitea.review(number, "approve")
    await owner.card(f"Merge #{number}", "it is approved")
    assert any(works_in(each, coupon) for each in hydra.children())
    await owner.taps(f"Merge #{number}", "Merged")
    assert git(gitea.bare, "show", "main:app.py") == "price = 2"

    inbox = await owner.says("/inbox", "Spent")
    assert inbox.splitlines()[:-1] == ["todo · make-todo-app-dark: ready to ship"]
    assert not coupon.exists()
    await eventually(lambda: not [each for each in hydra.children() if works_in(each, coupon)])
