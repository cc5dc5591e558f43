"""A script in which every role of /loop does its job, for tests to vary."""

from tests.support.coding import edit, read
from tests.support.workflows import answer, key_of

PART = {"name": "Price", "aim": "Raise it", "done_when": "It costs 2"}
LOOP_PLAN = {"done_when": ["It costs 2"], "parts": [PART]}
YES, NO = answer(verdict="approve", reason="fine"), answer(verdict="revise", reason="too wide")


def move(intent, **more):
    return answer(observe="seen", orient=f"time to {intent}", intent=intent, action="act", **more)


def loop_parts(*moves):
    """The navigator makes these moves in order."""
    left = list(moves)

    def implementer(request):
        old, new = ("-2", "2") if "not greater than 0" in request.text else ("= 1", "= -2")
        return [edit("app.py", old, new), answer(summary="Edited", evidence="app.py:1")]

    def planner(request):
        goal = "Hardened" if key_of(request).endswith("hardened") else "Draft"
        return answer(goal=goal + " in cents" * ("use cents" in request.text), **LOOP_PLAN)

    return {
        "loop-planner": planner,
        "loop-critic": answer(objections=["It ignores the sign"]),
        "loop-part-planner": answer(approach="Edit it", steps=["edit"], evidence="tests"),
        "loop-navigator": lambda _: move(each) if isinstance(each := left.pop(0), str) else each,
        "loop-prober": [read("app.py"), answer(summary="Found", evidence="app.py:1 price = 1")],
        "loop-implementer": implementer,
        "loop-advocate": YES,
        "loop-sceptic": YES,
        "verifier": answer(outcome="pass", summary="It costs 2."),
    }
