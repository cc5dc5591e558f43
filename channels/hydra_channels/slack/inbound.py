"""Slack's messages, presses and slash commands, as Incoming messages."""

import re
import time
from collections.abc import Collection
from difflib import get_close_matches

from hydra_channels.protocol import Incoming, Listener, group_conversation
from hydra_channels.slack import content
from hydra_channels.slack.api import Json
from hydra_channels.source_text import paragraphs
from hydra_channels.unreadable import NOTHING_READABLE

_FIRST_WORD = re.compile(r"([!/]?)([a-z][\w–—-]{0,31})[.,:!?]?(?:\s+|$)", re.IGNORECASE)
_NEAR = 0.75
_WRITTEN_BY_PEOPLE = (None, "file_share", "thread_broadcast", "me_message")
_SLACKBOT = "USLACKBOT"
_THROUGH_AN_APP = (
    "Hydra skipped a Slack message that an app posted in a person's name. "
    "It acts only on what people send from Slack itself."
)


def without_mention(text: str, user: str) -> tuple[str, bool]:
    """Still-encoded text without its mentions of the user, and whether it had any."""
    mention = rf"<@{user}(?:\|[^<>]*)?>"
    rest, count = re.subn(rf"\A\s*{mention}[:,]?|[ \xa0]?{mention}", "", text)
    return rest, count > 0


def as_command(text: str, names: Collection[str], *, forgiving: bool) -> str | None:
    """`!name` or `/name` as `/name`. A near miss counts if `forgiving`; "!important" never does."""
    found = _FIRST_WORD.match(text)
    if found and found[1] and _is_known(found[2], names, forgiving):
        return "/" + text[1:]
    return None


def after_slash_command(text: str, names: Collection[str]) -> str:
    """What follows `/hydra`: a command with or without its mark, or else prose."""
    if not text:
        return "/help"
    found = _FIRST_WORD.match(text)
    if found and not found[1] and _is_known(found[2], names, found.end() == len(text)):
        return "/" + text
    return as_command(text, names, forgiving=True) or text


def _is_known(word: str, names: Collection[str], forgiving: bool) -> bool:
    name = re.sub("[_–—]", "-", word.lower())
    alike = [each for each in names if forgiving and each[0] == name[0]]  # "hello" is no "shell".
    return name in names or bool(get_close_matches(name, alike, 1, _NEAR))


def is_direct(channel: str) -> bool:
    return channel.startswith("D")


def message_id(event: Json) -> str:
    return f"{event['channel']}:{event['ts']}"


def is_written(message: Json) -> bool:
    """Whether it is no notice. Whatever its subtype, a client gives an id to what was typed."""
    subtype = message.get("subtype")
    return subtype in _WRITTEN_BY_PEOPLE or ("client_msg_id" in message and subtype != "tombstone")


def message(event: Json, bot_user: str, listener: Listener) -> Incoming | None:
    """The event as an Incoming, with the sender's name left blank.

    None if it is not meant for Hydra.
    """
    sender, channel, ts = event.get("user"), event["channel"], event["ts"]
    if not sender or sender in (bot_user, _SLACKBOT) or not is_written(event):
        return None
    if event.get("bot_id"):
        if is_direct(channel):  # An answer each time could go back and forth with the app.
            listener.notify_owners(_THROUGH_AN_APP)
        return None
    encoded, mentioned = without_mention(event.get("text") or "", bot_user)
    if is_direct(channel):
        conversation, addressed = sender, True
    else:
        conversation = group_conversation(channel, event.get("thread_ts") or ts)
        addressed = (
            mentioned
            # A reply that is also sent to the channel names its thread's author only in `root`.
            or bot_user in (event.get("parent_user_id"), event.get("root", {}).get("user"))
            or ("thread_ts" in event and listener.takes_part_in(conversation))
        )
    text = content.decode(encoded).strip()
    if text.startswith(("!", "/")):
        # Among other people's talk, a near miss may well be meant for another bot.
        command = as_command(text, _names(listener), forgiving=addressed)
        text, addressed = command or text, addressed or bool(command)
    if not addressed:
        return None
    text = paragraphs([text, content.beside_the_text(event)])
    files, quoted, thread = content.files(event), content.shared(event), _thread_of(event)
    # Where Hydra takes part, it has been given what people said. A mention asks for the rest.
    is_news = thread and (
        mentioned or is_direct(channel) or not listener.takes_part_in(conversation)
    )
    if not (text or files or quoted):
        text, files = ("/help", ()) if mentioned else ("", NOTHING_READABLE)
    return Incoming(
        message_id(event),
        conversation,
        sender,
        "",
        text,
        float(ts),
        attachments=files,
        quoted=quoted,
        reply_to=thread,
        # In a channel its thread is a whole conversation, all of which replies to it.
        replied_as=ts if is_direct(channel) else None,
        thread=f"{channel}:{thread}" if is_news else None,
    )


def press(body: Json) -> Incoming:
    user, channel, action = body["user"], body["channel"]["id"], body["actions"][0]
    under = body.get("message", {})
    return Incoming(
        f"press:{channel}:{user['id']}:{action['action_ts']}",
        user["id"] if is_direct(channel) else group_conversation(channel, _thread_of(under)),
        user["id"],
        user.get("name") or user["id"],
        action.get("value", ""),
        time.time(),
        pressed=True,
        reply_to=under.get("ts"),
    )


def slash_command(body: Json, listener: Listener) -> Incoming:
    user, channel = body["user_id"], body["channel_id"]
    text = content.decode(body.get("text") or "").strip()
    return Incoming(
        f"slash:{body['trigger_id']}",
        user if is_direct(channel) else group_conversation(channel),
        user,
        body.get("user_name") or user,
        after_slash_command(text, _names(listener)),
        time.time(),
    )


def _thread_of(message: Json) -> str | None:
    # A message that has been replied to names itself as its thread.
    return message.get("thread_ts") if message.get("thread_ts") != message.get("ts") else None


def _names(listener: Listener) -> list[str]:
    return [name for entry in listener.menu for name in entry.names]
