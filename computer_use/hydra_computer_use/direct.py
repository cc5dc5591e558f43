"""The requests that need no model."""

import asyncio
import re
from collections.abc import Callable

from hydra_computer_use.desktop import Desktop, NoSuchApp
from hydra_computer_use.host import Host, Result, TaskResult
from hydra_computer_use.screen import same_name
from hydra_computer_use.self_test import self_test

_POLITE = re.compile(r"^((please|can you|could you) )+|,? please$|( right)? now$", re.IGNORECASE)
_SCREENSHOT = re.compile(
    r"((take|grab|get|send|give|show)( me)? )?(an? |the )?(screen ?shot|screen ?grab)"
    r"( of (the|my) (screen|desktop))?|(show|capture)( me)? (the|my) (screen|desktop)"
)
_FRONT = re.compile(
    r"(what|which) (app|application|program) is (in front|active|focused|frontmost|on top)"
    r"|(what.?s |what is )?(the )?(front|frontmost|active) (app|application)"
)
_RUNNING = re.compile(
    r"(what|which) (apps|applications|programs) are (open|running)|what(.?s| is) (open|running)"
    r"|((list|show)( me)? )?(the |my )?((open|running) )?(apps|applications|programs)"
)
_APP = re.compile(
    r"(?:(?P<open>open|launch|start|switch to)|quit|close|exit) (?:the )?"
    r"(?P<name>\w[\w .+-]{0,50}?)(?: app)?",
    re.IGNORECASE,
)
_WAIT_SECONDS = 8


def _bare(task: str) -> str:
    return _POLITE.sub("", " ".join(task.split()).rstrip(".!?"))


def wants_screenshot(task: str) -> bool:
    return bool(_SCREENSHOT.fullmatch(_bare(task).lower()))


async def answer_directly(task: str, desktop: Desktop, host: Host) -> TaskResult | None:
    """Do a task that needs no model. None unless the whole task is one such request."""
    words = _bare(task).lower()
    if _FRONT.fullmatch(words):
        front = await desktop.front_app()
        return TaskResult(Result.DONE, f"{front} is in front." if front else "No app is in front.")
    if _RUNNING.fullmatch(words):
        apps = ", ".join(await desktop.apps())
        return TaskResult(
            Result.DONE, f"These apps are running: {apps}." if apps else "No app is running."
        )
    if re.fullmatch("self.?test", words):
        findings = await self_test(desktop)
        result = Result.DONE if all(each.passed for each in findings) else Result.FAILED
        return TaskResult(result, "\n".join(("I tested desktop control.", *map(str, findings))))
    if (asked := _APP.fullmatch(_bare(task))) and not re.search(" (and|then) ", words):
        try:
            return await (_open if asked["open"] else _quit)(asked["name"], desktop, host)
        except NoSuchApp:  # "Close the dialog", "open my last invoice".
            return None
    return None


async def _open(name: str, desktop: Desktop, host: Host) -> TaskResult:
    before, front = set(await desktop.apps()), await desktop.front_app()
    host.begin()
    await desktop.open_app(name)
    # An app may run under another name than the one it is opened by.
    is_raised = await desktop.front_app() != front
    if is_raised or await _soon(desktop, lambda apps: _has(apps, name) or bool(set(apps) - before)):
        return TaskResult(Result.DONE, f"I opened {name}.")
    return TaskResult(
        Result.UNCONFIRMED, f"I started {name}, but none of its windows has appeared."
    )


async def _quit(name: str, desktop: Desktop, host: Host) -> TaskResult:
    running = next((each for each in await desktop.apps() if same_name(each, name)), None)
    if not running:
        raise NoSuchApp
    host.begin()
    await desktop.quit_app(running)
    if await _soon(desktop, lambda apps: running not in apps):
        return TaskResult(Result.DONE, f"{running} has quit.")
    return TaskResult(Result.FAILED, f"{running} is still open. It may be asking whether to save.")


def _has(apps: list[str], name: str) -> bool:
    return any(same_name(each, name) for each in apps)


async def _soon(desktop: Desktop, holds: Callable[[list[str]], bool]) -> bool:
    deadline = asyncio.get_running_loop().time() + _WAIT_SECONDS
    while not holds(await desktop.apps()):
        if asyncio.get_running_loop().time() > deadline:
            return False
        await asyncio.sleep(0.15)
    return True
