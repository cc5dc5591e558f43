"""How far Hydra has read, kept across restarts."""

from hydra_channels.bounded import keep
from hydra_channels.protocol import Listener

_NAME = "bookmark"
_DISORDER_SECONDS = 60  # Events do not arrive strictly in the order of their stamps.
_FURTHEST_SECONDS = 7 * 86400
_MOST_SEEN = 200
_MOST_THREADS = 50


class Bookmark:
    """A read position: all up to `since` is handled, as are the few later messages it names."""

    def __init__(self, listener: Listener, now: float) -> None:
        self._listener = listener
        stored = listener.recall(_NAME) or {}
        self.since: float = max(stored.get("since", now), now - _FURTHEST_SECONDS)
        self.threads: list[str] = list(stored.get("threads", ()))
        """The conversations in groups that were used last, oldest first."""
        self.caught_up = False
        """Until this is set, a new message says nothing about those before it."""
        self._seen: dict[str, float] = dict(stored.get("seen", {}))
        self._stored = stored

    def has(self, message_id: str) -> bool:
        return message_id in self._seen

    def add(self, message_id: str, stamp: float) -> None:
        keep(self._seen, message_id, stamp, _MOST_SEEN)

    def follow(self, thread: str) -> None:
        self.threads = [*(each for each in self.threads if each != thread), thread][-_MOST_THREADS:]

    def save(self) -> None:
        """Store the bookmark, if it has changed."""
        if self.caught_up and self._seen:
            self.since = max(self.since, max(self._seen.values()) - _DISORDER_SECONDS)
        seen = {key: stamp for key, stamp in self._seen.items() if stamp > self.since}
        state = {"since": self.since, "seen": seen, "threads": self.threads}
        if state != self._stored:
            self._listener.remember(_NAME, state)
            self._stored = state
