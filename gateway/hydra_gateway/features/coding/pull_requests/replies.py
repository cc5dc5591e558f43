"""The agent's replies to review comments: found in its answer, shown, and sent on a tap."""

import re

from hydra_channels.escapes import code, escape
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.text import counted
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.records import OPEN, State, TurnRecords
from hydra_gateway.features.coding.pull_requests.standing import is_reply, reply_digest
from hydra_gateway.features.coding.pull_requests.watches import PullWatches, Watch

HOW_TO_REPLY = (
    "End your answer with a short, courteous reply to each comment that needs one, each as a "
    "paragraph of its own that starts `Reply 1:`, with the comment's number. The user reads them "
    "and then sends them in their own name."
)
_START = re.compile(
    r"^[ \t>#*_`-]*(?:\d+\. +[*_`]*)?Reply(?: to)?(?: comment)? #?(\d{1,3})"
    r"(?: ?\([^)\n]*\))?[*_`]*(?::| [-\u2013\u2014]|$)(?:[*_`]+(?=\s))?",
    re.MULTILINE | re.IGNORECASE,
)
_PARAGRAPH = re.compile(r"(?:\s*+```.*?```|[^\S\n]++|\n(?![^\S\n]*+\n)|\S)*", re.DOTALL)
_LONGEST = 2000


@frozen
class Replies:
    database: Database
    watches: PullWatches
    records: TurnRecords

    def collect(self, watch: Watch) -> None:
        """Show the replies in the turns that have ended since. A later turn may reword one."""
        seen = watch.seen
        if not seen.addressed or not watch.session:
            return
        turns = [
            t for t in self.records.of_session(watch.session.id) if t.id > seen.replies_to_turn
        ]
        if not turns or any(each.state in OPEN for each in turns):
            return
        written = {
            seen.addressed[number - 1]: text
            for turn in turns
            if turn.state is State.DONE
            for number, text in replies_in(turn.answer).items()
            if 0 < number <= len(seen.addressed)
        }
        with self.database.transaction():
            watch = self.watches.change(watch, replies_to_turn=turns[-1].id)
            if written:
                replies = seen.replies | written
                watch = self.watches.change(watch, replies=replies, replies_card=turns[-1].id)
                self.watches.tell(watch, self.card(watch), notify=False)

    def card(self, watch: Watch) -> Reply:
        seen = watch.seen
        shown = (
            f"To {code(place)}:\n> " + escape(seen.replies[key]).replace("\n", "\n> ")
            for key, place in zip(seen.addressed, seen.places, strict=True)
            if key in seen.replies
        )
        heading = (
            f"Replies for #{watch.number}. They go out in your name, after any work that is not "
            "pushed yet. To change one, tell the agent."
        )
        return Reply("\n\n".join((heading, *shown)), (watch.replies_button,))

    async def send(self, watch: Watch) -> str:
        """Each is sent once, also if an earlier try broke off."""
        forge, replies = watch.forge, watch.seen.replies
        comments = {each.key: each for each in (await forge.discussion(watch.number)).comments}
        sent = 0
        for key, text in replies.items():
            digest, to = reply_digest(text), comments.get(key)
            newer = [c for c in comments.values() if c.key not in watch.seen.addressed]
            was_tried = watch.seen.sending == key
            watch = self.watches.change(watch, sent=[*watch.seen.sent, digest], sending=key)
            if to and not (
                was_tried and any(is_reply(c, digest) and c.thread == to.thread for c in newer)
            ):
                try:
                    await forge.reply(watch.number, to, text)
                except TurnError as error:
                    raise TurnError(f"{error} `/pr reply` sends the rest.") from None
            sent += bool(to)
            left = {k: v for k, v in watch.seen.replies.items() if k != key}
            watch = self.watches.change(watch, replies=left, sending="")
        gone = f" {counted(len(replies) - sent, 'comment')} had been deleted." * (
            sent < len(replies)
        )
        return f"Replied to {counted(sent, 'comment')} on #{watch.number}.{gone}"


def replies_in(answer: str) -> dict[int, str]:
    """By the comment's number. Each ends with its paragraph, as a summary may follow."""
    _, *pieces = _START.split(answer)
    found = {}
    for number, rest in zip(pieces[::2], pieces[1::2], strict=True):
        paragraph = _PARAGRAPH.match(rest.strip())
        text = re.sub(r"^> ?", "", paragraph[0] if paragraph else "", flags=re.MULTILINE).strip()
        if text:
            found[int(number)] = text[:_LONGEST]
    return found
