"""Every declared command and every feature, on every platform and in the terminal.

python -m tests.benchmarks.commands [--commands [NAME...]] [--features [GROUP...]]
"""

import argparse
import asyncio
import contextlib
import statistics
import time
from functools import partial

from hydra_channels.escapes import escape, shorten
from hydra_gateway.commands import COMMANDS
from tests.benchmarks.features import GROUPS
from tests.benchmarks.harness import ANSWER, Terminal, milliseconds, timed, watched
from tests.benchmarks.projects import files_of, libraries, seats_in
from tests.rig.goals import markdown_table
from tests.rig.model import Reply
from tests.support.coding import make_repository, steps, write
from tests.support.desktop.x11 import X11
from tests.support.pictures import picture
from tests.support.platform import Upload
from tests.support.sandbox import web_server

PLACES = ("Telegram", "Discord", "Slack", "Terminal")
REST = 1.1  # For each message in a conversation, so that no flood limit is what gets measured.
# These go first and in this order, so that each finds something to work on. Any other goes bare.
ARGUMENTS = {
    "remember": "the shop opens at nine",
    "fast": "hi",
    "search": "shop",
    "schedule": "0 9 1 1 * say hello",
    "check": "true",
    "code": "raise the price",
    "diff": "",
    "get": "app.py",
    "verify": "",
    "rollback": "",
    "redo": "",
    "steer": "hi",
    "handoff": "nowhere",
    "approve": "telegram AAAAAAAA",
    "revoke": "telegram 7",
    "task": "1",
    "unschedule": "1",
}
LAST = ("merge", "new", "forget")
LEFT_OUT = {"restart"}  # It is a cold start, which scripts/bench.sh times.


def command_lines():
    declared = sorted({each.name for each in COMMANDS.values()} - LEFT_OUT)
    names = [*ARGUMENTS, *(name for name in declared if name not in (*ARGUMENTS, *LAST)), *LAST]
    return [f"/{name} {ARGUMENTS.get(name, '')}".strip() for name in names if name in declared]


def script(request):
    """The agent edits a file, and the chat model only answers."""
    if request.body["messages"][0]["role"] == "system":
        return Reply(ANSWER)
    return steps(write("app.py", f"price = {time.time_ns()}\n"), ANSWER)(request)


async def measure(stage, terminal, people, text, uploads=()):
    """Each platform's owners take one turn each."""
    asks = {
        name: [partial(timed, each, text, uploads=uploads) for each in owners]
        for name, owners in people.items()
    }
    asks["terminal"] = [] if uploads else [partial(terminal.timed, text)]
    began, cells, answers = time.monotonic(), [], []
    shown = len(people["telegram"][0].messages)
    for each in asks.values():
        results = []
        for ask in each:
            results.append(await ask())
            await stage.settled()
        answers += [answer for _, answer in results]
        cells.append(milliseconds(statistics.median(r[0] for r in results)) if results else "-")
    stalls = stage.longest_stall(began)
    writes = len(people["telegram"][0].messages) - shown
    await asyncio.sleep(REST * max(1, writes) + 2 * REST * (time.monotonic() - began > REST))
    return [*cells, *map(milliseconds, stalls), escape(shorten(answers[0], 40)) or "(a file)"]


async def time_commands(repeats, wanted):
    async with watched() as stage:
        shop = make_repository(stage.root / "shop", {"app.py": "price = 1\n"})
        stage.env |= {"HYDRA_WORKDIR": str(shop), "HYDRA_VISION_BUDGET": "1000"}
        stage.model.script, numbers = script, range(4001, 4001 + repeats)
        for name in stage.platforms:
            stage.add_owners(name, numbers)
        await stage.spawn()
        people = {name: [stage.person(n).on(name) for n in numbers] for name in stage.platforms}
        photo = Upload("photo.jpg", "image/jpeg", picture())
        cases = {"Chat": ("hi",), "Vision": ("what is this?", [photo])}
        cases |= {f"`{line}`": (line,) for line in command_lines()}
        async with Terminal(stage) as terminal:
            rows = [
                [title, *await measure(stage, terminal, people, *case)]
                for title, case in cases.items()
                if not wanted or title.strip("`/").split()[0].lower() in wanted
            ]
    places = [name.capitalize() for name in (*people, "terminal")]
    print(markdown_table(["", *places, "Longest stall", "Of which CPU", "The answer begins"], rows))


async def time_features(groups, sources):
    """A cell has a figure for each source of a project. CPU is the median, children included."""
    print(markdown_table(["In ms", *PLACES, "CPU", "Longest stall", "Of which CPU"], []))
    async with contextlib.AsyncExitStack() as stack:
        x11 = stack.enter_context(X11()) if "computer" in groups else None
        server = f"127.0.0.2:{stack.enter_context(web_server('127.0.0.2'))}"
        sizes = [await stack.enter_async_context(seats_in(each, x11, server)) for each in sources]
        for title, take in (step for group in groups for step in GROUPS[group]):
            figures = [await _take_at_each(seats, take) for seats in sizes]
            cells = [" / ".join(map(_figure, each)) for each in zip(*figures, strict=True)]
            if title:
                print(f"| {' | '.join([title, *cells])} |", flush=True)
        print("\nFiles:", " / ".join(f"{len(seats[0].project.names):,}" for seats in sizes))


async def _take_at_each(seats, take):
    stage, began, times, costs = seats[0].stage, time.monotonic(), [], []
    for seat in seats:
        await seat.rest()
        cpu = stage.process.cpu_seconds()
        times.append(await take(seat))
        await stage.settled()
        costs.append(stage.process.cpu_seconds() - cpu)
        seat.tire()
    return [*times, statistics.median(costs), *stage.longest_stall(began)]


def _figure(seconds):
    return "-" if seconds is None else f"{1000 * seconds:,.0f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commands", nargs="*", help="only these commands, or all, and no feature")
    parser.add_argument("--features", nargs="*", choices=GROUPS, help="likewise, by group")
    parser.add_argument("--repeats", type=int, default=3, help="of each command")
    parser.add_argument("--size", choices=("small", "large", "both"), default="both")
    parser.add_argument("--repository", help="a git repository to use as the large project")
    asked = parser.parse_args()
    if asked.commands is not None or asked.features is None:
        asyncio.run(time_commands(asked.repeats, asked.commands))
    if asked.features is not None or asked.commands is None:
        source = partial(files_of, asked.repository) if asked.repository else libraries
        sources = {"small": [None], "large": [source], "both": [None, source]}[asked.size]
        asyncio.run(time_features(asked.features or GROUPS, sources))
