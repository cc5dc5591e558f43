"""A model with no memory of what it has done, so that only Hydra keeps an effect from repeating."""

import itertools
import re
from collections import Counter

from tests.rig.model import Reply, content_of
from tests.support import drafting
from tests.support.coding import bash, edit, steps, tool, write
from tests.support.workflows import answer, cast, role_of

MARKER = re.compile(r"ASK(\d{5})")
LAST_LINE = "the end\n"
FILES = {"app.py": "price = 1\n", "work.txt": LAST_LINE}
_CONFINED = 'git status --short; sleep 900 & sleep 0.4; echo "Its home is $HOME."'


def asks_a_question(marker):
    return int(marker) % 2 == 0


def granted_command(effects):
    return f"sh {effects.with_name('granted.sh')}"


class Script:
    """Each answer has a serial number, which tells work done twice from a message sent twice."""

    def __init__(self, effects):
        self._effects, self._serials = effects, itertools.count(1)
        self.failures, self.homes, self.answers_heard = [], Counter(), set()
        effects.touch()
        effects.with_name("granted.sh").write_text(f"echo granted $1 >> {effects}\n")

    def __call__(self, request):
        if self.failures:
            return Reply(status=self.failures.pop())
        asked = [m for m in request.body["messages"] if m["role"] == "user"]
        words, latest = content_of(asked[-1]), content_of(request.body["messages"][-1])
        self.homes.update(re.findall(r"Its home is (/\S+)\.", latest))
        self.answers_heard.update(re.findall(r"answered: blue(\d{5})", latest))
        has_sandbox = "confined" in request.body or "unconfined" in str(request.body.get("tools"))
        confined = [bash(_CONFINED)] * has_sandbox
        if "TICK code" in words:
            return steps(write("tick.txt", "tick"), *confined, "Ticked.")(request)
        if not (markers := MARKER.findall(words)):
            return Reply(f"TOCK{next(self._serials)}" if "TICK" in words else "Hello.")
        marker = markers[-1]
        if role_of(request):
            return cast(self._roles(marker, "An earlier try" in words, confined))(request)
        tag = f"{marker}x{next(self._serials)}"
        if f"ASK{marker} code" in words:
            question = tool("hydra_ask", question="Which?", options=[f"blue{marker}", "red"])
            asking = [question] * asks_a_question(marker)
            work = (write(f"{marker}.txt", tag), *asking, *confined, self._approved(marker))
            return steps(*work, f"Coded. END{tag}")(request)
        lines = 110 if f"ASK{marker} at length" in words else 3
        body = "\n\n".join(f"Line {n} of ANS{tag}, which is so long." for n in range(lines))
        return Reply(f"{body}\n\nEND{tag}")

    def _approved(self, marker):
        """It leaves a process behind, as a development server would."""
        effect = f"echo approved {marker} >> {self._effects}"
        return bash(f"{effect}; (sleep 900 >/dev/null 2>&1 &); sleep 0.4", unconfined=True)

    def _roles(self, marker, is_continued, confined):
        line = f"line {marker}\n{LAST_LINE}"
        writer = [
            write("work.txt", line) if is_continued else edit("work.txt", LAST_LINE, line),
            *confined,
            bash(f"{granted_command(self._effects)} {marker}", unconfined=True),
            self._approved(marker),
            answer(summary=f"Wrote END{marker}"),
        ]
        return drafting.parts(code=writer, redo=[answer(summary=f"Redid END{marker}")]) | {
            "build-intake": answer(goal=f"ASK{marker}", lane="quick", done_when=["It is there"]),
            "build-planner": answer(summary="A plan", design="Edit it.", changes=["work.txt"]),
            "build-implementer": writer,
            "build-repairer": answer(summary="Nothing to mend"),
            "verifier": answer(outcome="Pass", summary=f"It is there. END{marker}"),
        }
