"""Discord's messages and interactions, as Incoming messages."""

import re
from typing import Any

import discord

from hydra_channels.discord import content
from hydra_channels.protocol import Attachment, Incoming, Listener, group_conversation, group_parts
from hydra_channels.source_text import lines
from hydra_channels.unreadable import NOTHING_READABLE

_WRITTEN = (discord.MessageType.default, discord.MessageType.reply)
_COMMAND = re.compile(r"\s*/([\w-]+)(?!\S)")


def home_of(message: discord.Message) -> str:
    """The conversation of the channel that a message is in."""
    if isinstance(message.channel, discord.Thread):
        return group_conversation(message.channel.parent_id, message.channel.id)
    return group_conversation(message.channel.id) if message.guild else str(message.author.id)


def translate(message: discord.Message, bot: int, listener: Listener) -> Incoming | None:
    """The message as an Incoming; None if it is not meant for Hydra."""
    if message.author.bot or message.webhook_id or message.type not in _WRITTEN:
        return None
    answered = message.reference.resolved if message.reference else None
    if message.type is not discord.MessageType.reply or not isinstance(answered, discord.Message):
        answered = None
    if not (conversation := _conversation(message, answered, bot, listener)):
        return None
    fields = content.as_json(message)
    text = lines([_without_mention(message, bot), content.poll(fields)])
    attachments, quoted = content.files(fields), content.forwarded(fields)
    if message.content or text or attachments or quoted:
        quoted = lines([quoted, content.stickers(fields)])
    elif message.stickers:
        attachments = (Attachment("", "sticker", ""),)
    elif message.guild and not (message.message_snapshots or message.activity):
        return None  # All are empty there, without the content intent.
    else:
        attachments = NOTHING_READABLE
    if answered:
        quoted, brought = _quotation(content.as_json(answered))
        attachments += brought
    # Where Hydra takes part, it has been given what people said. A mention asks for the rest.
    is_news = isinstance(message.channel, discord.Thread) and (
        _mentions(message, bot) or not listener.takes_part_in(conversation)
    )
    return Incoming(
        str(message.id),
        conversation,
        str(message.author.id),
        message.author.display_name,
        text,
        message.created_at.timestamp(),
        attachments=attachments,
        quoted=quoted,
        thread=str(message.channel.id) if is_news else None,
        reply_to=_message_id(conversation, message.channel.id, answered),
        replied_as=_message_id(conversation, message.channel.id, message),
    )


def translate_interaction(interaction: discord.Interaction) -> Incoming | None:
    data: dict[str, Any] = dict(interaction.data or {})
    channel, user = interaction.channel, interaction.user
    pressed = interaction.type is discord.InteractionType.component
    if not channel or not (
        pressed or interaction.type is discord.InteractionType.application_command
    ):
        return None
    if isinstance(channel, discord.Thread):
        conversation = group_conversation(channel.parent_id, channel.id)
    elif interaction.guild_id:
        conversation = _continuing(channel.id, interaction.message)
    elif isinstance(channel, discord.DMChannel):
        conversation = str(user.id)
    else:
        return None
    if pressed:
        text = data["custom_id"]
    else:
        text = " ".join([f"/{data['name']}", *(str(o["value"]) for o in data.get("options", ()))])
    return Incoming(
        f"interaction:{interaction.id}",
        conversation,
        str(user.id),
        user.display_name,
        text,
        interaction.created_at.timestamp(),
        pressed=pressed,
        reply_to=_message_id(conversation, channel.id, interaction.message),
    )


def _message_id(conversation: str, channel: int, message: discord.Message | None) -> str | None:
    """The id that the Poster gives a message of this conversation in this channel."""
    if not message:
        return None
    _, thread = group_parts(conversation) or (None, None)
    return f"{channel}/{message.id}" if thread and int(thread) != channel else str(message.id)


def _conversation(
    message: discord.Message, answered: discord.Message | None, bot: int, listener: Listener
) -> str | None:
    home = home_of(message)
    if not message.guild:
        return home
    to_the_bot = answered is not None and answered.author.id == bot
    mentioned = _mentions(message, bot)
    if isinstance(message.channel, discord.Thread):
        if to_the_bot or mentioned or listener.takes_part_in(home):
            return home
    elif to_the_bot:
        return _continuing(message.channel.id, answered)
    elif mentioned:  # A thread has the id of the message that it starts from.
        return group_conversation(message.channel.id, message.id)
    return home if _is_command(message.content, listener) else None


def _continuing(channel: int, ours: discord.Message | None) -> str:
    """The conversation that a reply to one of Hydra's messages continues.

    Where no thread could be opened, Hydra's messages are replies to the mention.
    """
    return group_conversation(channel, ours and ours.reference and ours.reference.message_id)


def _is_command(text: str, listener: Listener) -> bool:
    """Whether the text starts with one of Hydra's commands.

    Any other word after a slash may be a path, or meant for another bot.
    """
    if not (found := _COMMAND.match(text)):
        return False
    name = found[1].lower().replace("_", "-")
    return any(each.replace("_", "-") == name for entry in listener.menu for each in entry.names)


def _without_mention(message: discord.Message, bot: int) -> str:
    role = message.guild.self_role if message.guild else None
    names = f"!?{bot}|&{role.id}" if role else f"!?{bot}"
    return re.sub(f"<@(?:{names})>[,:]? ?", "", message.content).strip()


def _quotation(answered: content.Json) -> tuple[str, tuple[Attachment, ...]]:
    """The words and the readable files of a message that is replied to.

    Other files are only named, so that a reply to a video is not refused because of it.
    """
    files = content.files(answered)
    brought = tuple(file for file in files if not file.media_type.startswith(("video/", "audio/")))
    left_out = (f"[Not passed on: {file.name}]" for file in files if file not in brought)
    return lines([content.words(answered), *left_out]), brought


def _mentions(message: discord.Message, bot: int) -> bool:
    # Autocomplete offers the bot's role beside the bot, under the same name.
    role = message.guild and message.guild.self_role
    return any(user.id == bot for user in message.mentions) or role in message.role_mentions
