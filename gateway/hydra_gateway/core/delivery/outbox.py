"""The outbox. A post is stored with the change that caused it, and sent after the commit."""

import asyncio
import json
import logging
import time
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import astuple, replace

from sqlalchemy import Text, cast, func, select

from hydra_channels.command_spelling import spell_commands
from hydra_channels.escapes import escape, verbatim
from hydra_channels.protocol import Button, Channel, File, Limits
from hydra_gateway.base.identity import channel_of, place_of
from hydra_gateway.base.redaction import Redactor, masked_notice
from hydra_gateway.base.store.database import Database, Sync
from hydra_gateway.base.store.prepared import Prepared, Row
from hydra_gateway.base.store.tables.core import outbox
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.delivery.leftovers import Leftovers
from hydra_gateway.core.delivery.moved_groups import MovedGroups
from hydra_gateway.core.delivery.post import Post, PostState, Priority, Reply, SentPart
from hydra_gateway.core.delivery.rate_limits import (
    FIRST_WORDS_WAIT,
    ChannelRateLimiters,
    RateLimiter,
    first_text_delay,
)
from hydra_gateway.core.delivery.reconciler import Reconciler

log = logging.getLogger(__name__)

_UNDELIVERABLE = "could not be delivered in full"
_COUNT_PENDING = Prepared(select(func.count()).where(outbox.c.state == PostState.PENDING))


class Outbox:
    def __init__(
        self,
        database: Database,
        channels: Mapping[str, Channel],
        moved_groups: MovedGroups,
        leftovers: Leftovers,
        redactor: Redactor,
        timing: Timing,
        commands: Container[str],
    ) -> None:
        self._commands = commands
        self._database, self._channels = database, channels
        self._redactor, self._timing = redactor, timing
        self._moved_groups, self._leftovers = moved_groups, leftovers
        self._rate_limiters = {
            name: ChannelRateLimiters(each.limits) for name, each in channels.items()
        }
        self._reconcilers: dict[str, tuple[Reconciler, asyncio.Task[None]]] = {}
        self._closed = False

    def post(
        self,
        conversation: str,
        reply: Reply | str,
        *,
        notify: bool = True,
        priority: Priority = Priority.NORMAL,
        delay: float = 0,
        decision_id: int | None = None,
        turn_id: int | None = None,
        session_id: int | None = None,
    ) -> int:
        """Queue a reply and return its post's id.

        If withdrawn within `delay` seconds, it is never seen. An answer to it goes to the session
        that it names, or to its turn's.
        """
        reply = Reply(reply) if isinstance(reply, str) else reply
        session_id = session_id or reply.session_id
        reply = self._spelled(conversation, self._cleaned(reply))
        about = {"decision_id": decision_id, "turn_id": turn_id, "session_id": session_id}
        post_id = self._insert(conversation, reply, notify, priority, PostState.PENDING, about)
        post = Post(post_id, conversation, reply, notify, priority, due=time.monotonic() + delay)
        post.turn_id = turn_id
        self._database.after_commit(lambda: self._dispatch(post))
        return post_id

    def reserve(self, conversation: str, turn_id: int, *, notify: bool) -> int:
        """Store an empty post, to `stream` into and then `rewrite` with its finished text."""
        state, about = PostState.GROWING, {"turn_id": turn_id}
        return self._insert(conversation, Reply(), notify, Priority.NORMAL, state, about)

    def stream(
        self, conversation: str, post_id: int, source: Callable[[], Reply]
    ) -> Callable[[], None]:
        """Mirror `source` into a reserved post. Call the result whenever the source changes."""
        post = self._find(conversation, post_id)
        assert post, "a reserved post is never pruned"
        post.source = lambda: self._cleaned(source(), unfinished=True)
        if channel := self._channels.get(name := channel_of(conversation)):
            busy = len(self._reconcilers) + self._rate_limiters[name].count_kept()
            post.due = time.monotonic() + first_text_delay(channel.limits, busy)
        reconciler = self._dispatch(post)
        if reconciler:
            reconciler.expect_text()

        def changed() -> None:
            if reconciler and post.source and not post.stale:
                if not post.parts:
                    post.due = max(post.due, time.monotonic() + FIRST_WORDS_WAIT)
                reconciler.take(post)

        return changed

    def rewrite(
        self, conversation: str, post_id: int, reply: Reply, *, is_urgent: bool = False
    ) -> None:
        """Replace what a post shows, sent or not. An empty reply withdraws it."""
        reply = self._spelled(conversation, self._cleaned(reply))
        columns = _columns(reply) | ({"priority": Priority.COMMAND} if is_urgent else {})
        self._database.update(outbox, post_id, state=PostState.PENDING, **columns)

        def show() -> None:
            if post := self._find(conversation, post_id):
                post.reply, post.source, post.due = reply, None, 0.0
                post.priority = Priority.COMMAND if is_urgent else post.priority
                self._dispatch(post)

        self._database.after_commit(show)

    def limits(self, conversation: str) -> Limits:
        return self._channels[channel_of(conversation)].limits

    def spelled(self, conversation: str, markdown: str) -> str:
        """The text with its commands as they are sent there. Posting does this by itself."""
        channel = self._channels.get(channel_of(conversation))
        return spell_commands(markdown, self._commands, channel.limits) if channel else markdown

    def command_for(self, channels: Iterable[str], command: str) -> str:
        """Markdown for a command that is to be sent on one of these channels, wherever shown."""
        where: dict[str, str] = {}
        for name in sorted(channels, key=lambda name: self._channels[name].limits.command_prefix)[
            ::-1
        ]:
            limits = self._channels[name].limits
            where.setdefault(spell_commands(f"`{command}`", self._commands, limits), name)
        usual, *others = where or [f"`{command}`"]
        return verbatim(usual + "".join(f", or on {where[o].capitalize()} {o}" for o in others))

    def text_shown(self, post_id: int) -> str:
        """The text that a streamed post had reached when the last process ended."""
        row = self._database.get(outbox, post_id)
        return str(row["text"]) if row else ""

    def cards_of(self, decision_id: int) -> list[Row]:
        return list(self._database.all(outbox.select().where(outbox.c.decision_id == decision_id)))

    def shown_as(self, conversation: str, message_id: str) -> Row | None:
        """The post that a platform's message is a part of."""
        spelled = cast(outbox.c.parts, Text).contains(
            f", {json.dumps(message_id)}, ", autoescape=True
        )
        query = select(outbox.c.turn_id, outbox.c.session_id, outbox.c.decision_id)
        query = query.where(outbox.c.conversation == conversation, spelled)
        return self._database.first(query.order_by(outbox.c.id.desc()).limit(1))

    def backlog(self) -> int:
        return int(self._database.value(_COUNT_PENDING))

    def has_unsent(self, conversation: str) -> bool:
        pair = self._reconcilers.get(conversation)
        return any(not post.source for post in pair[0].posts.values()) if pair else False

    def resume(self) -> None:
        """Send what the last process left unsent, and clear what it left unrecorded."""
        self._leftovers.suspect_unfinished()
        for conversation in self._leftovers.before:
            self._reconciler_of(conversation)
        pending = outbox.select().where(outbox.c.state == PostState.PENDING).order_by(outbox.c.id)
        for row in self._database.all(pending):
            self._dispatch(_post(row))

    def retry_now(self, channel: str) -> None:
        for conversation, (reconciler, _) in self._reconcilers.items():
            if channel_of(conversation) == channel:
                reconciler.retry_now()

    async def close(self, grace: float) -> None:
        """Stop sending, giving calls under way `grace` seconds to finish.

        One that is cut off might be sent again at the next start.
        """
        self._closed = True

        async def stop_reconciler(reconciler: Reconciler, task: asyncio.Task[None]) -> None:
            try:
                async with asyncio.timeout(grace):
                    await reconciler.writing.acquire()
            finally:
                task.cancel()
                await asyncio.wait([task])

        await asyncio.gather(
            *(stop_reconciler(*pair) for pair in self._reconcilers.values()), return_exceptions=True
        )

    def _insert(
        self,
        conversation: str,
        reply: Reply,
        notify: bool,
        priority: Priority,
        state: PostState,
        about: Mapping[str, int | None],
    ) -> int:
        values = {"conversation": conversation, "notify": notify, "priority": priority}
        rest: dict[str, object] = {"state": state, "parts": [], **about}
        created = {"created_at": self._timing.now()}
        return self._database.insert(outbox, values | rest | created | _columns(reply))

    def _cleaned(self, reply: Reply, *, unfinished: bool = False) -> Reply:
        clean = self._redactor.clean
        text = self._redactor.clean_unfinished(reply.text) if unfinished else clean(reply.text)
        footer = reply.footer
        if file := reply.file:
            if (data := self._redactor.clean_bytes(file.data)) != file.data:
                footer = f"{footer}\n\n{masked_notice(file.name)}".strip()
            file = replace(file, name=well_formed(clean(file.name)), data=data)
        buttons = tuple(
            replace(button, label=well_formed(clean(button.label)))
            for button in reply.buttons
            if clean(button.command) == button.command  # Masked, it would do something else.
        )
        return Reply(well_formed(text), buttons, well_formed(clean(footer)), file)

    def _spelled(self, conversation: str, reply: Reply) -> Reply:
        text, footer = (self.spelled(conversation, each) for each in (reply.text, reply.footer))
        return replace(reply, text=text, footer=footer)

    def _find(self, conversation: str, post_id: int) -> Post | None:
        if (pair := self._reconcilers.get(conversation)) and post_id in pair[0].posts:
            return pair[0].posts[post_id]
        row = self._database.get(outbox, post_id)
        return _post(row) if row else None

    def _dispatch(self, post: Post) -> Reconciler | None:
        """Hand a post to its conversation's reconciler.

        If the channel is off, the post stays stored until it is on again.
        """
        if reconciler := self._reconciler_of(post.conversation):
            post.delay_notice = post.delay_notice or self._leftovers.delay_notices.get(str(post.id))
            reconciler.take(post)
        return reconciler

    def _reconciler_of(self, conversation: str) -> Reconciler | None:
        name = channel_of(conversation)
        if name not in self._channels or self._closed:
            return None
        if conversation not in self._reconcilers:
            limiters = self._rate_limiters[name]
            reconciler = Reconciler(
                conversation,
                self._channels[name],
                own := limiters.own(conversation),
                limiters.shared_by(conversation),
                self._moved_groups,
                self._timing,
                self._record,
                self._database.synced,
                self._leftovers,
                self._in_place,
            )
            task = asyncio.create_task(self._run_reconciler(conversation, reconciler, own))
            self._reconcilers[conversation] = (reconciler, task)
        return self._reconcilers[conversation][0]

    def _in_place(self, conversation: str) -> list[Reconciler]:
        place = place_of(conversation) or conversation
        at_work = self._reconcilers.items()
        return [pair[0] for each, pair in at_work if (place_of(each) or each) == place]

    async def _run_reconciler(
        self, conversation: str, reconciler: Reconciler, own: RateLimiter
    ) -> None:
        try:
            await reconciler.run()
        except Exception:
            log.exception("Delivery to %s stopped; the next start takes it up", conversation)
        finally:
            del self._reconcilers[conversation]
            self._rate_limiters[channel_of(conversation)].keep(conversation, own)

    def _record(self, post: Post, state: PostState | None, refusal: str) -> None:
        values: dict[str, object] = {"parts": post.parts, "sends": post.sends}
        if state:
            values |= {"state": state, "text": "", "file_data": None}
        elif post.source:
            values["text"] = post.reply.text
        with self._database.transaction(Sync.LATER if post.source else Sync.SOON):
            self._database.update(outbox, post.id, **values)
            if refusal and _UNDELIVERABLE not in post.reply.text:
                notice = f"{post.reply.name} {_UNDELIVERABLE}: {refusal}"
                self.post(post.conversation, escape(notice))


def well_formed(text: str) -> str:
    """The text with split surrogate pairs rejoined and lone halves replaced.

    A stream can cut an emoji in half.
    """
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _columns(reply: Reply) -> dict[str, object]:
    return {
        "text": reply.text,
        "footer": reply.footer,
        "buttons": [astuple(button) for button in reply.buttons],
        "file_name": reply.file.name if reply.file else None,
        "file_data": reply.file.data if reply.file else None,
        "file_is_picture": bool(reply.file and reply.file.is_picture),
    }


def _post(row: Row) -> Post:
    file = None
    if row["file_name"]:
        file = File(row["file_name"], row["file_data"] or b"", row["file_is_picture"])
    buttons = tuple(Button(*button) for button in row["buttons"])
    return Post(
        row["id"],
        row["conversation"],
        Reply(row["text"], buttons, row["footer"], file),
        row["notify"],
        Priority(row["priority"]),
        [SentPart(*part) for part in row["parts"]],
        row["sends"],
        turn_id=row["turn_id"],
    )
