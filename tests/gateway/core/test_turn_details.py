"""A turn's details, as every release has stored them."""

import json

from hydra_gateway.core.turns.details import TurnDetails

STORED = {
    "piece": {"album": "7", "glue": None, "sent_at": 1.0},
    "received": {"image": True, "binary": False, "document": True},
    "card": {"text": "Done.", "buttons": [["Diff", "/diff 1"]]},
    "held by a budget": ["overall", 2.0],
    "granted": ["npm test"],
    "command": "fix",
    "project": "/shop",
    "run": 1,
    "session": 2,
    "checkpoint": 3,
    "review": 4,
    **dict.fromkeys(("pressed", "commanded", "shell", "edited", "counted"), True),
    "spoken": 5,
    "files read in": True,
    "fix started": True,
}


def test_every_stored_key_is_read_into_its_type_and_written_back_the_same():
    details = TurnDetails.from_stored(STORED)

    assert details.card.buttons[0].label == "Diff"
    assert (details.piece.album, details.received.image) == ("7", True)
    assert (details.budget_hold, details.granted) == (("overall", 2.0), ("npm test",))
    assert json.loads(json.dumps(details.stored())) == STORED
