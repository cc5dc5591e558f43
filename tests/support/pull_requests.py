"""Opening a pull request as a user does, with a model that writes its words."""

from hydra_gateway.features.coding.pull_requests.description import TASK
from tests.rig.model import Reply
from tests.support.coding import steps

WORDS = """Here you go!

<commit>
fix: raise the price to two

One did not cover the postage.
</commit>
<title>fix: raise the price to two</title>
<body>
## Why

One did not cover the postage.
</body>"""


def works(*replies, words=WORDS, cost=None):
    """A script that takes these steps in a coding turn, and gives these words for a push."""
    coding = steps(*replies)
    return lambda request: Reply(words, cost=cost) if TASK in request.text else coding(request)


def writers_prompt(model):
    return next(each.text for each in reversed(model.requests) if TASK in each.text)


async def open_pr(person, expecting="Opened #1"):
    await person.taps("Open PR")
    return await person.taps("Open it", expecting)
