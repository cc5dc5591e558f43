"""A project worth mapping, and the parts of a /draft run on it."""

from tests.support.coding import commit, write
from tests.support.workflows import answer

PRICES = "def total(cents):\n    return cents\n"
WITH_TAX = "def total(cents, tax=0):\n    return cents + tax\n"
RENAMED = "def gross(cents):\n    return cents\n"
ACCEPT = answer(verdict="Accept")
REDO = answer(verdict="redo", problems=["total is gone, and cart.py needs it"])


def stock(repository):
    """`prices.py` gets five importers, which makes it a file of high risk."""
    users = ("cart.py", "till.py", "bill.py", "refund.py", "test_prices.py")
    commit(repository, {"prices.py": PRICES} | dict.fromkeys(users, "from prices import total\n"))


def jobs(*kinds, routine=False):
    briefs = ({"kind": k, "brief": f"part {n}", "routine": routine} for n, k in enumerate(kinds, 1))
    return answer(jobs=list(briefs))


def leads(*paths):
    return answer(files=[{"path": path, "why": "it is here"} for path in paths])


def writes(path, content, summary="Did it"):
    return [write(path, content), answer(summary=summary)]


def parts(*kinds, **roles):
    """For `cast`: a draft that is accepted, but for the roles given."""
    usual = {
        "classifier": jobs(*kinds or ["code"]),
        "scout": leads("app.py"),
        "code": writes("app.py", "price = 2\n"),
        "docs": writes("README.md", "The price is 2.\n"),
        "reviewer": ACCEPT,
        **{
            kind: answer(answer=f"{kind} says so")
            for kind in ("explore", "analysis", "git", "tests")
        },
    }
    return {f"draft-{role}": part for role, part in (usual | roles).items()}
