"""Scripting a workflow's roles, and a quick agent to run them with."""

import json
import os
import re
import shlex
import sys
from collections import Counter

from tests.rig import acp_agent
from tests.rig.model import Reply, content_of
from tests.support.coding import make_repository, require, steps

CHECK = f"{sys.executable} -B -m unittest -q"
TEST = """import unittest, app
class Price(unittest.TestCase):
    def test_is_positive(self):
        self.assertGreater(app.price, 0)
"""
_HEADING = re.compile(r"Your role: (\S+)\. This step: (\S+)\.\n")


def give_quick_agent(bot):
    """In OpenCode's place. It offers the models fake/m1 to fake/m3, and other/m4."""
    bot.env["HYDRA_AGENT"] = shlex.join(
        (sys.executable, "-I", acp_agent.__file__, bot.model.base_url)
    )
    bot.env["PATH"] = os.pathsep.join((str(require("git").parent), os.defpath))


class _Answer(Reply):
    """`cast` hands it in through the tool where one is listed, as OpenCode does; else as text."""


def answer(cost=None, **fields):
    """`cost` reaches Hydra through the quick agent only; OpenCode works out its own."""
    return _Answer(json.dumps(fields), cost=cost)


def role_of(request):
    return found[1] if (found := _HEADING.search(request.text)) else None


def key_of(request):
    return found[2] if (found := _HEADING.search(request.text)) else None


def cast(parts):
    """A script from a dict by step key or by role.

    A part is a reply, a list of them (one for each tool result), or a function of the request
    that gives either.
    """

    def script(request):
        part = parts.get(key_of(request)) or parts[role_of(request)]
        part = part(request) if callable(part) else part
        reply = steps(*part)(request) if isinstance(part, list) else steps(part)(request)
        tool = next((name for name in request.tools if name.endswith("_answer")), None)
        if not tool or not isinstance(reply, _Answer):
            return reply
        if content_of(request.body["messages"][-1]).startswith(("Taken.", "Not taken.")):
            return Reply("Handed in.")
        return Reply(tool_calls=[(tool, json.loads(reply.text))])

    return script


def prompts(model, name=None):
    """The request that opened each session: all, or those of one role or step key."""
    opening = (r for r in model.requests if r.body["messages"][-1]["role"] == "user")
    first = [r for r in opening if _HEADING.search(content_of(r.body["messages"][-1]))]
    return [r for r in first if name in (None, role_of(r), key_of(r))]


def times_asked(model):
    return Counter(map(key_of, prompts(model)))


def give_shop(bot):
    bot.shop = make_repository(bot.root / "shop", {"app.py": "price = 1\n"})
    bot.env["HYDRA_WORKDIR"] = str(bot.shop)
    give_quick_agent(bot)
    return bot
