"""What does small work cost in each workflow? Run `python -m tests.benchmarks.workflow_calls`.

The real OpenCode talks to a scripted model. Every role reads one file before it answers, and the
verifier runs one command. A token is four bytes of a request.
"""

import asyncio
import tempfile
from pathlib import Path

from tests.rig.model import Model
from tests.rig.telegram import Telegram
from tests.support.bot import Bot
from tests.support.builds import INTAKE, build_parts
from tests.support.coding import bash, edit, give_opencode, make_repository, read, steps
from tests.support.drafting import parts
from tests.support.loops import LOOP_PLAN, loop_parts
from tests.support.missions import Parts, order
from tests.support.reviews import council
from tests.support.workflows import CHECK, TEST, answer, cast, role_of

LOOK, CHANGE = read("app.py"), edit("app.py", "price = 1", "price = 2")
CASES = (
    ("`/code`", "/code raise the price"),
    ("`/build`, a small feature", "/build feature: raise the price"),
    ("`/draft`, with no tiers set", "/draft raise the price"),
    ("`/fix`", "/fix 1"),
    ("`/loop`, one change, with a plan rewritten once", "/loop raise the price"),
    ("`/mission`, two small orders", "/mission announce the price"),
)


def roles(model):
    orders = (order("research", "findings"), order("creative", "content", ["research"]))
    cast_ = Parts(model, *(each | {"is_small": True} for each in orders))
    cast_ |= build_parts() | parts() | loop_parts()
    done = answer(summary="Raised it", evidence="app.py:1", completes_part=True)
    cast_ |= dict.fromkeys(("build-implementer", "draft-code", "loop-implementer"), (CHANGE, done))
    cast_["build-intake"] = answer(**INTAKE, is_small=True)
    cast_["loop-planner"] = answer(goal="Raise it", first_change="Edit app.py", **LOOP_PLAN)
    cast_["verifier"] = (bash("grep price app.py"), cast_["verifier"])

    def looking_first(request):
        part = cast_[role_of(request)]
        part = part(request) if callable(part) else part
        return [LOOK, *(part if isinstance(part, list | tuple) else [part])]

    def script(request):
        if not (role := role_of(request)):
            return steps(LOOK, CHANGE, "Raised it.")(request)
        return (council() if role.startswith("review-") else cast({role: looking_first}))(request)

    return script


async def measure(bot, typed):
    """Its calls, model requests and tokens."""
    owner, model = bot.owner, bot.model
    await owner.says("/new")
    if typed.startswith("/fix"):
        owner.send("/review app.py")
        await owner.taps("Start", "Mind the price")
    model.requests.clear()
    owner.send(typed)
    if typed.startswith(("/build", "/loop", "/mission")):
        await owner.taps("Approve")
    await owner.gets("1 file" if typed.startswith("/code") else " calls, which cost $")
    await bot.settled()
    calls = sum(each.body["messages"][-1]["role"] == "user" for each in model.requests)
    return calls, len(model.requests), sum(each.size // 4 for each in model.requests)


async def main():
    with tempfile.TemporaryDirectory(prefix="calls-") as root:
        async with Telegram() as telegram, Model() as model:
            bot, files = Bot(Path(root), telegram, model), {"app.py": "price = 1\n"}
            shop = make_repository(bot.root / "shop", files | {"test_app.py": TEST})
            bot.env["HYDRA_WORKDIR"] = str(shop)
            give_opencode(bot)
            model.script, plain = roles(model), 0
            try:
                await bot.start()
                await bot.owner.says(f"/check {CHECK}")
                print("| | Calls | Model requests | Tokens sent | Times `/code` |")
                print("|---|---:|---:|---:|---:|")
                for name, typed in CASES:
                    calls, requests, tokens = await measure(bot, typed)
                    plain = plain or tokens
                    print(f"| {name} | {calls} | {requests} | {tokens:,} | {tokens / plain:.1f} |")
            finally:
                await bot.stop()


if __name__ == "__main__":
    asyncio.run(main())
