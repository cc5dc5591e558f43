"""Each feature from its message or tap to its result, for `tests.benchmarks.commands`.

A step is taken at every seat in turn, and may rely on those before it in its group.
"""

import io
import sys
import time
import zipfile
from html import escape
from pathlib import Path
from pydoc_data.topics import topics

from tests.benchmarks.harness import ANSWER
from tests.rig.model import Reply
from tests.support.builds import build_parts
from tests.support.coding import commit, steps, tool, write
from tests.support.desktop.scripted import follow
from tests.support.desktop.tasks import TASKS
from tests.support.drafting import parts
from tests.support.loops import LOOP_PLAN, loop_parts
from tests.support.missions import Parts, order
from tests.support.platform import Upload
from tests.support.pull_requests import works
from tests.support.reviews import council
from tests.support.workflows import answer, cast, role_of

GROUPS = {}
DOCUMENTS = Path(__file__).parents[1] / "fixtures" / "documents"
MANUAL = "\n".join(topics.values())[:150_000]
CARD = r"Done\. \d+ file"
RUN_ENDS = r" calls, "


def step(group, title=None):
    """One with no title prepares the next, and is not timed. It returns seconds, or None."""

    def add(function):
        GROUPS.setdefault(group, []).append((title, function))
        return function

    return add


def says(group, title, text, expecting):
    step(group, title)(lambda seat: seat.says(text, expecting))


def taps(group, title, label, expecting):
    async def tap(seat):
        play_every_role(seat)
        return await seat.taps(label, expecting)

    step(group, title)(tap)


def runs(group, title, text, expecting, *, after="/new"):
    async def run(seat):
        play_every_role(seat)
        return await seat.says(text, expecting)

    if after:
        says(group, None, after, ".")
    step(group, title)(run)


def play_every_role(seat):
    """Whoever is to edit makes the project's change, and every judge is content."""
    model, change = seat.stage.model, seat.project.change(seat)
    roles = Parts(model, order("research", "findings"), order("creative", "content", ["research"]))
    roles |= build_parts() | parts() | loop_parts()
    done = answer(summary="Reworded", evidence="app.py:1", completes_part=True)
    editors = ("build-implementer", "draft-code", "loop-implementer")
    editors += ("attempt-1", "attempt-2", "attempt-3")
    roles |= {role: [change, done] for role in editors}
    roles["build-documenter"] = answer(summary="Nothing to add")
    roles["loop-planner"] = answer(goal="Reword", first_change="Reword", **LOOP_PLAN)
    roles["best-of-judge"] = answer(ranking=[{"attempt": n, "reason": "Good"} for n in (1, 2, 3)])
    plain, reviewing, others = works(change, ANSWER), council(), cast(roles)

    def script(request):
        role = role_of(request)
        return (
            (reviewing if role.startswith("review-") else others)(request)
            if role
            else plain(request)
        )

    model.script = script


says("chat", "A reminder in plain English", "remind me tomorrow at 9 to deploy", "09:00")


@step("chat", "A reminder that the model reads, to its card")
async def reminder(seat):
    seat.stage.model.script = steps(tool("schedule", text="Deployment", cron="0 9 * * 1"))
    return await seat.says("erinnere mich montags um 9 ans Deployment", r"\[Schedule it")


taps("chat", "[Schedule it]", "Schedule it", "09:00")


@step("chat", "A question about a Word document")
async def document(seat):
    data = (DOCUMENTS / "letter.docx").read_bytes()
    data = with_paragraphs(data, MANUAL.split("\n\n")) if seat.project.is_large else data
    upload = Upload("letter.docx", "application/octet-stream", data)
    seat.stage.model.script = steps(ANSWER)
    if seat.takes_files:
        return await seat.says("what is the total in letter.docx?", "END", [upload])
    return None


def with_paragraphs(docx, paragraphs):
    more = "".join(f"<w:p><w:r><w:t>{escape(each)}</w:t></w:r></w:p>" for each in paragraphs)
    with (
        zipfile.ZipFile(io.BytesIO(docx)) as old,
        zipfile.ZipFile(data := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"<w:body>", f"<w:body>{more}".encode()))
    return data.getvalue()


runs("session", "A new session, to its card", "/new reword the comments", CARD, after="")
runs("session", "A further turn, to its card", "/code reword them again", CARD, after="")
says("session", "`/diff`, to its page", "/diff", r"\.html|^diff --git")
runs("session", "`/plan`, to its card", "/plan reword them once more", r"\[Go\]", after="")
taps("session", "[Go], to its card", "Go", CARD)
says("session", "`/inbox`", "/inbox", "Spent")


@step("session", "An agent's question")
async def question(seat):
    # Real agents announce each call, and Hydra keeps a card back until they have.
    announce = ("update", {"kind": "tool_call", "toolCallId": "ask", "title": "hydra_ask"})
    ask = ("hydra_ask", {"question": "Which?", "options": ["Dark", "Light"]})
    seat.stage.model.script = steps(Reply(tool_calls=[announce, ask]))
    seconds = await seat.says("/code restyle it", r"\[Dark\]")
    seat.stage.model.script = steps(ANSWER)
    await seat.taps("Dark", "END")
    return seconds


@step("session", "An agent's file")
async def file(seat):
    path = seat.project.files_of(seat)[0]
    seat.stage.model.script = steps(tool("hydra_send_file", path=path), ANSWER)
    return await seat.says("/code send me that file", "END")


@step("session", "`/sync`")
async def sync(seat):
    folder = seat.project.folder
    commit(folder, {f"from-{seat.name}.txt": "A colleague's work\n"})
    seat.project.github.push(folder, "main")
    return await seat.says("/sync", "Brought in")


runs("session", "`/pr`, to its preview", "/pr", r"\[Open it", after="")
taps("session", "[Open it]", "Open it", "Opened #")


@step("session", "Failed CI, to its card, with the wait for a poll")
async def failed_ci(seat):
    project = seat.project
    theirs = f"SELECT branch FROM sessions WHERE conversation LIKE '{seat.name}:%' ORDER BY id"
    (branch,) = seat.stage.query(theirs)[-1]
    log, tip = MANUAL if project.is_large else "error: no", project.github.tip(branch)
    return await seat.timed(lambda: project.github.run_job(tip, log, passes=False), r"\[Fix it")


@step("issue", '"fix issue #1", to its card')
async def issue(seat):
    github = seat.project.github
    text = MANUAL[:60_000] if seat.project.is_large else "They are unclear."
    number = await github.open_issue("Reword the comments", text, by=github.own_login)
    play_every_role(seat)
    return await seat.says(f"fix issue #{number}", CARD)


says("issue", "`/merge`", "/merge", "Merged")
runs("sandbox", None, "/new reword the comments", CARD, after="")


@step("sandbox")
async def check_that_reaches_out(seat):
    await seat.says(f"/check curl -fsS http://{seat.project.server}/", "curl")


@step("sandbox", "`/verify`, to the sandbox's card for a host")
async def sandbox_card(seat):
    seconds = await seat.says("/verify", r"\[Deny")
    await seat.taps("Deny", "failed")
    return seconds


says("sandbox", None, "/check true", "true")
SERVE = f"{Path(sys.executable).resolve()} -m http.server $PORT"
says("preview", None, f"/preview {SERVE}", "will follow")


@step("preview", "A turn, to its pictures before and after")
async def preview(seat):
    page = f"<h1>Sale</h1><p>{escape(MANUAL) if seat.project.is_large else time.time()}"
    seat.stage.model.script = steps(write("index.html", page), ANSWER)
    return await seat.says("/code announce the sale", r"preview-1\.png")


says("preview", None, "/preview off", ".")
runs("draft", "`/draft`", "/draft reword the comments", RUN_ENDS)
runs("draft", "`/review`, to its estimate", "/review", r"\[Start", after="")
taps("draft", "[Start], to the verdict", "Start", "Mind the price")
runs("draft", "`/fix`", "/fix 1", RUN_ENDS, after="")
runs("build", "`/build`, to its spec", "/build feature: reword the comments", r"\[Approve")
taps("build", "[Approve], to its plan", "Approve", "Approve the technical plan")
taps("build", "[Approve], to its result", "Approve", RUN_ENDS)
runs("loop", "`/loop`, to its plan", "/loop reword the comments", r"\[Approve")
taps("loop", "[Approve], to its result", "Approve", RUN_ENDS)
runs("mission", "`/mission`, to its plan", "/mission announce the price", r"\[Approve")
taps("mission", "[Approve], to its result", "Approve", RUN_ENDS)
runs("best", None, "/build best of 3 reword the comments", r"\[Start")
taps("best", "`/build best of 3`, from [Start] to the choice", "Start", r"\[Take")
taps("best", "[Take], to its card", "Take", "You took attempt")


@step("computer", "`/computer`, a form filled in and saved")
async def computer(seat):
    task, x11 = TASKS["form"], seat.project.x11
    app, earlier = await x11.show(task.program), x11.output
    follow(seat.stage.model, task.plan)
    seconds = await seat.says(f"/computer {task.words}", "vision call")
    assert x11.output == earlier + task.output
    app.kill()
    app.wait()
    return seconds


@step("clone", "`/project clone`")
async def clone(seat):
    github = seat.project.github
    (github.bare.parent / f"{seat.name}.git").symlink_to(github.bare)
    return await seat.says(f"/project clone {github.url}/acme/{seat.name}.git", "works on")
