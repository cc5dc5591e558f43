"""Outgoing messages, as Discord's request bodies."""

import hashlib
import io
from collections.abc import Mapping
from typing import Any

import discord
from discord.http import MultipartParameters, handle_message_parameters
from discord.utils import MISSING

from hydra_channels.discord import dialect
from hydra_channels.escapes import shorten
from hydra_channels.protocol import Outgoing, Refused

MOST_BUTTONS = 25
_NONCE_LENGTH = 25
_LABEL_LENGTH = 80


def new(message: Outgoing, reply_to: int | None) -> MultipartParameters:
    # An embed would have Discord fetch an address that a model wrote.
    flags = discord.MessageFlags(suppress_embeds=True, suppress_notifications=not message.notify)
    reference: Any = {"message_id": reply_to, "fail_if_not_exists": True} if reply_to else MISSING
    return _parameters(message, nonce=_nonce(message.key), flags=flags, message_reference=reference)


def changed(message: Outgoing) -> MultipartParameters:
    return _parameters(message)


def shows(sent: Mapping[str, Any], message: Outgoing) -> bool:
    buttons = {
        button["custom_id"]: button["label"]
        for row in sent.get("components", ())
        for button in row["components"]
    }
    return buttons == _labels(message) and sent["content"] == dialect.content(message.body)


def _parameters(message: Outgoing, **more: Any) -> MultipartParameters:
    file = message.file
    return handle_message_parameters(
        dialect.content(message.body),
        attachments=[discord.File(io.BytesIO(file.data), file.name)] if file else [],
        view=_buttons(message),
        allowed_mentions=discord.AllowedMentions.none(),
        mention_author=False,
        **more,
    )


def _labels(message: Outgoing) -> dict[str, str]:
    """The buttons' labels by command, since Discord refuses two buttons with one id."""
    return {button.command: shorten(button.label, _LABEL_LENGTH) for button in message.buttons}


def _buttons(message: Outgoing) -> discord.ui.View | None:
    """The buttons as a view, which is used only for its layout.

    A press carries its command, so nothing waits in memory.
    """
    if not (labels := _labels(message)):
        return None
    if len(labels) > MOST_BUTTONS:
        raise Refused(f"Discord allows {MOST_BUTTONS} buttons on a message")
    view = discord.ui.View(timeout=None)
    for command, label in labels.items():
        view.add_item(discord.ui.Button(label=label, custom_id=command))
    return view


def _nonce(key: str) -> str | None:
    if len(key) > _NONCE_LENGTH:
        return hashlib.blake2b(key.encode(), digest_size=_NONCE_LENGTH // 2).hexdigest()
    return key or None
