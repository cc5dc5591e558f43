"""Groups that a platform has given a new id.

Everything stays stored under the first id, and is translated on the way in and on the way out.
"""

from hydra_gateway.base.identity import place_of
from hydra_gateway.base.store.facts import Facts


class MovedGroups:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._latest: dict[str, str] = facts.get("moved places") or {}

    def record(self, old: str, new: str) -> None:
        latest = self._latest | {self.stored_id(old): new}
        self._facts.set("moved places", latest)
        self._latest = latest

    def stored_id(self, conversation: str) -> str:
        return _renamed(conversation, {new: old for old, new in self._latest.items()})

    def current_id(self, conversation: str) -> str:
        return _renamed(conversation, self._latest)


def _renamed(conversation: str, names: dict[str, str]) -> str:
    place = place_of(conversation)
    return names[place] + conversation[len(place) :] if place and place in names else conversation
