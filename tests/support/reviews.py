"""A script in which every member of the review council does its job, for tests to vary."""

from tests.support.coding import write
from tests.support.workflows import answer, cast

ADVISORS = ("failures", "readability", "security")
OTHERS = ("simplicity", "architecture", "performance")
EXAMINERS = ("contradictions", "priorities", "devils-advocate")


def point(title, **more):
    return {"title": title, "severity": "high", "path": "app.py", "line": 1, **more}


def advice(*points):
    return answer(summary="Looked.", findings=points)


def ruling(*actions, verdict="fix first", **more):
    return answer(verdict=verdict, summary="Mind the price.", actions=actions, **more)


def council(**parts):
    """Members with nothing to say, unless given a part, and a draft that writes `fixed.py`."""
    quiet = dict.fromkeys((*ADVISORS, *OTHERS, *EXAMINERS), advice())
    members = quiet | {"chair": ruling(point("Check the price"))} | parts
    draft = {
        "draft-code": [write("fixed.py", "ok = True\n"), answer(summary="Fixed it")],
        "draft-reviewer": answer(verdict="accept"),
    }
    return cast({f"review-{name}": part for name, part in members.items()} | draft)
