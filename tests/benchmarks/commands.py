"""Every declared command, and the chat and vision routes, on every platform and in the terminal.

python -m tests.benchmarks.commands [--repeats N] [NAME...]
"""

import argparse
import asyncio
import statistics
import time
from functools import partial

from hydra_channels.escapes import escape, shorten
from hydra_gateway.commands import COMMANDS
from tests.benchmarks.harness import ANSWER, Terminal, milliseconds, timed, watched
from tests.rig.goals import markdown_table
from tests.rig.model import Reply
from tests.support.coding import make_repository, steps, write
from tests.support.pictures import picture
from tests.support.platform import Upload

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


async def main(repeats, wanted):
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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="commands, chat or vision; default: all")
    parser.add_argument("--repeats", type=int, default=3)
    asked = parser.parse_args()
    asyncio.run(main(asked.repeats, asked.names))
