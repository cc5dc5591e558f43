"""Where a message may be showing that no post has on record.

A platform can take a message whose id Hydra never learns: it is killed first, or the answer is
lost. Nothing would ever update that copy, so it would say "Working…" or offer its buttons for good.
It lies just before the next message that gets through, and is looked for from there.
"""

from collections.abc import Iterable

from sqlalchemy import select

from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import is_disk_full
from hydra_gateway.base.identity import place_of
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.base.store.tables.core import outbox
from hydra_gateway.core.delivery.post import PostState, SentPart

_NAME = "leftovers"
_IS_UNFINISHED = outbox.c.state.in_([PostState.GROWING, PostState.PENDING])


@frozen
class Recorded:
    own: set[str]
    """The ids of a conversation's messages."""
    in_place: set[str]
    """Those of every conversation in its place, each as `bare` gives it."""


class Leftovers:
    def __init__(self, database: Database, facts: Facts) -> None:
        self._database, self._facts = database, facts
        stored = facts.get(_NAME) or {}
        self._suspected: set[str] = set(stored.get("suspected", ()))
        """The conversations in which nothing has got through since."""
        self.before: dict[str, list[str]] = stored.get("before", {})
        """By conversation, the messages before which to look."""
        self.delay_notices: dict[str, str] = stored.get("delay notices", {})
        """By post, the message which says that it is held up."""
        self._is_saved = True

    def suspect_unfinished(self) -> None:
        """At a start: any post that is not finished may have been on its way."""
        unfinished = select(outbox.c.conversation).where(_IS_UNFINISHED).distinct()
        self.suspect(*(row["conversation"] for row in self._database.all(unfinished)))

    def suspect(self, *conversations: str) -> None:
        if not self._suspected.issuperset(conversations):
            self._suspected.update(conversations)
            self._save()

    def note_sent(self, conversation: str, message_id: str) -> None:
        if conversation in self._suspected:
            self._suspected.remove(conversation)
            self.before.setdefault(conversation, []).append(message_id)
            self._save()

    def note_cleared(self, conversation: str) -> None:
        """The look before the conversation's first noted message is over."""
        del self.before[conversation][0]
        if not self.before[conversation]:
            del self.before[conversation]
        self._save()

    def note_delay(self, post_id: int, notice: str | None) -> None:
        self.delay_notices.pop(str(post_id), None)
        if notice:
            self.delay_notices[str(post_id)] = notice
        self._save()

    def recorded(self, conversation: str, unsaved: Iterable[SentPart]) -> Recorded:
        here = outbox.c.conversation == conversation
        if place := place_of(conversation):
            threads = outbox.c.conversation.startswith(f"{place}/", autoescape=True)
            here = threads | (outbox.c.conversation == place)
        found = Recorded(set(), {bare(part.message_id) for part in unsaved})
        for row in self._database.all(select(outbox.c.conversation, outbox.c.parts).where(here)):
            ids = [SentPart(*part).message_id for part in row["parts"]]
            found.in_place.update(map(bare, ids))
            found.own.update(ids if row["conversation"] == conversation else ())
        return found

    def change_keys(self, conversation: str) -> None:
        """Or a platform that drops repeats could answer a send with a message that is deleted."""
        unfinished = outbox.update().where(_IS_UNFINISHED, outbox.c.conversation == conversation)
        self._database.run(unfinished.values(sends=outbox.c.sends + 1))

    def ensure_saved(self) -> None:
        """Before a post is recorded, since a look goes back only to the last recorded message."""
        if not self._is_saved:
            state = {"suspected": sorted(self._suspected), "before": self.before}
            self._facts.set(_NAME, state | {"delay notices": self.delay_notices})
            self._is_saved = True

    def _save(self) -> None:
        self._is_saved = False
        try:
            self.ensure_saved()
        except Exception as error:  # The post cannot be finished either, so a start suspects it.
            if not is_disk_full(error):
                raise


def bare(message_id: str) -> str:
    return message_id.rpartition("/")[2]
