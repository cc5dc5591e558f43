"""The people's side of the Discord stand-in: servers, channels and what is written in them."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

Json = dict[str, Any]

BOT_ID = 700_000_000_000_000_001
BOT: Json = {
    "id": str(BOT_ID), "username": "Hydra", "discriminator": "0", "avatar": None, "bot": True,
}  # fmt: skip
TEXT, DIRECT, THREAD, PRIVATE_THREAD = 0, 1, 11, 12
PERMISSIONS = {
    "View Channel": 1 << 10,
    "Send Messages": 1 << 11,
    "Attach Files": 1 << 15,
    "Read Message History": 1 << 16,
    "Create Public Threads": 1 << 35,
    "Send Messages in Threads": 1 << 38,
}
_EPOCH = 1_420_070_400_000
_DATE = "2025-01-01T00:00:00+00:00"


def user(user_id: int) -> Json:
    if user_id == BOT_ID:
        return BOT
    return {"id": str(user_id), "username": f"user{user_id}", "discriminator": "0", "avatar": None}


@dataclass
class Guild:
    id: int
    bot_role: int
    roles: dict[int, str] = field(default_factory=dict)
    members: dict[int, list[int]] = field(default_factory=dict)  # Each one's roles.
    denied: set[str] = field(default_factory=set)  # Permissions that the bot lacks.

    def member(self, user_id: int) -> Json:
        roles = [self.bot_role] if user_id == BOT_ID else self.members.get(user_id, [])
        return {"user": user(user_id), "roles": [str(role) for role in roles], "flags": 0}


@dataclass
class Channel:
    id: int
    type: int
    guild: Guild | None = None
    parent: int | None = None
    recipient: int | None = None
    name: str = "general"
    archived: bool = False
    locked: bool = False
    messages: dict[int, Json] = field(default_factory=dict)

    def payload(self) -> Json:
        last = str(max(self.messages)) if self.messages else None
        common = {"id": str(self.id), "type": self.type, "last_message_id": last}
        if not self.guild:
            return common | {"recipients": [user(self.recipient)]}
        common |= {"guild_id": str(self.guild.id), "name": self.name, "position": 0}
        if not self.parent:
            return common
        state = {"archived": self.archived, "locked": self.locked, "archive_timestamp": _DATE}
        return common | {
            "parent_id": str(self.parent),
            "owner_id": str(BOT_ID),
            "message_count": len(self.messages),
            "member_count": 1,
            "thread_metadata": state | {"auto_archive_duration": 1440},
        }


@dataclass
class Interaction:
    id: int
    at: float = field(default_factory=time.monotonic)
    response: Json | None = None


class World:
    def __init__(self, dispatch: Callable[[str, Json], None]) -> None:
        self.guilds: dict[int, Guild] = {}
        self.channels: dict[int, Channel] = {}
        self.files: dict[str, bytes] = {}
        self.interactions: dict[int, Interaction] = {}
        self.files_url = ""
        self._dispatch = dispatch
        self._last_id = 0

    def new_id(self) -> int:
        self._last_id = max(self._last_id + 1, (int(time.time() * 1000) - _EPOCH << 22) + 1)
        return self._last_id

    def new_guild(self) -> Guild:
        guild = Guild(self.new_id(), self.new_id())
        self.guilds[guild.id] = guild
        self._dispatch("GUILD_CREATE", self.guild_payload(guild))
        return guild

    def new_role(self, guild: Guild, name: str, *holders: int) -> int:
        guild.roles[role := self.new_id()] = name
        for holder in holders:
            guild.members.setdefault(holder, []).append(role)
        announced = {"guild_id": str(guild.id), "role": {"id": str(role), "name": name}}
        self._dispatch("GUILD_ROLE_CREATE", announced)
        return role

    def new_channel(self, guild: Guild) -> Channel:
        return self._open(Channel(self.new_id(), TEXT, guild), "CHANNEL_CREATE")

    def new_thread(self, parent: Channel, message: int | None = None, name: str = "t") -> Channel:
        """Without a message to start from, it is private."""
        kind = THREAD if message else PRIVATE_THREAD
        thread = Channel(message or self.new_id(), kind, parent.guild, parent.id, name=name)
        return self._open(thread, "THREAD_CREATE")

    def set_archived(self, thread: Channel, archived: bool) -> None:
        thread.archived = archived
        self._dispatch("THREAD_UPDATE", thread.payload())

    def direct(self, user_id: int) -> Channel:
        for channel in self.channels.values():
            if channel.recipient == user_id:
                return channel
        channel = Channel(self.new_id(), DIRECT, recipient=user_id)
        self.channels[channel.id] = channel
        return channel

    def guild_payload(self, guild: Guild) -> Json:
        allowed = sum(bit for name, bit in PERMISSIONS.items() if name not in guild.denied)
        own = {"id": str(guild.bot_role), "name": "Hydra", "managed": True}
        own |= {"tags": {"bot_id": str(BOT_ID)}, "permissions": str(allowed)}
        named = {guild.id: "@everyone"} | guild.roles
        inside = [each for each in self.channels.values() if each.guild is guild]
        return {
            "id": str(guild.id),
            "name": "Workshop",
            "unavailable": False,
            "member_count": len(guild.members) + 1,
            "roles": [own, *({"id": str(role), "name": name} for role, name in named.items())],
            "members": [guild.member(BOT_ID)],
            "channels": [each.payload() for each in inside if not each.parent],
            "threads": [each.payload() for each in inside if each.parent and not each.archived],
        }

    def attach(self, name: str, media_type: str, data: bytes) -> Json:
        file_id = str(self.new_id())
        self.files[file_id] = data
        url = f"{self.files_url}/{file_id}"
        described = {"filename": name, "content_type": media_type, "size": len(data)}
        return described | {"id": file_id, "url": url, "proxy_url": url}

    def say(
        self, sender: int, channel: Channel, text: str, reply_to: Json | None = None, **extra: Any
    ) -> Json:
        """`extra` adds or replaces fields of the message."""
        if channel.archived:
            self.set_archived(channel, False)
        message = {
            "id": str(self.new_id()),
            "channel_id": str(channel.id),
            "author": user(sender),
            "content": text,
            "type": 0,
            "mentions": [user(int(each)) for each in re.findall(r"<@!?(\d+)>", text)],
            "mention_roles": re.findall(r"<@&(\d+)>", text),
            "mention_everyone": "@everyone" in text,
            "attachments": [],
        }
        if reply_to:
            reference = {"message_id": reply_to["id"], "channel_id": reply_to["channel_id"]}
            earlier = {key: value for key, value in reply_to.items() if key != "referenced_message"}
            message |= {"type": 19, "message_reference": reference, "referenced_message": earlier}
        message |= extra
        channel.messages[int(message["id"])] = message
        self._dispatch("MESSAGE_CREATE", message | _live(channel, sender))
        return message

    def edit(self, channel: Channel, message: Json, text: str | None = None, **extra: Any) -> None:
        """Without `text` it is Discord that changes the message, as when it adds a preview."""
        if text is not None:
            extra |= {"content": text, "edited_timestamp": datetime.now(UTC).isoformat()}
        message |= extra
        self._dispatch("MESSAGE_UPDATE", message | _live(channel, int(message["author"]["id"])))

    def delete(self, channel: Channel, message: Json) -> None:
        del channel.messages[int(message["id"])]
        where = {"guild_id": str(channel.guild.id)} if channel.guild else {}
        self._dispatch(
            "MESSAGE_DELETE", {"id": message["id"], "channel_id": str(channel.id)} | where
        )

    def forward(self, sender: int, channel: Channel, text: str, files: Iterable[Json] = ()) -> Json:
        snapshot = {"type": 0, "content": text, "attachments": list(files), "embeds": []}
        snapshot |= {"timestamp": _DATE, "edited_timestamp": None}
        origin = {"type": 1, "message_id": "1", "channel_id": "2"}
        snapshots = [{"message": snapshot}]
        return self.say(sender, channel, "", message_reference=origin, message_snapshots=snapshots)

    def press(self, sender: int, channel: Channel, message: Json, data: str) -> Interaction:
        pressed = {"custom_id": data, "component_type": 2}
        return self._interact(sender, channel, type=3, data=pressed, message=message)

    def slash(self, sender: int, channel: Channel, name: str, text: str = "") -> Interaction:
        data = {"id": "1", "name": name, "type": 1}
        if text:
            data["options"] = [{"name": "text", "type": 3, "value": text}]
        return self._interact(sender, channel, type=2, data=data)

    def _interact(self, sender: int, channel: Channel, **fields: Any) -> Interaction:
        interaction = Interaction(self.new_id())
        self.interactions[interaction.id] = interaction
        fields |= {"id": str(interaction.id), "application_id": str(BOT_ID), "token": "t"}
        fields |= {"version": 1, "attachment_size_limit": 10 * 2**20, "channel": channel.payload()}
        if channel.guild:
            fields |= {"guild_id": str(channel.guild.id), "member": channel.guild.member(sender)}
        else:
            fields["user"] = user(sender)
        self._dispatch("INTERACTION_CREATE", fields)
        return interaction

    def _open(self, channel: Channel, event: str) -> Channel:
        self.channels[channel.id] = channel
        self._dispatch(event, channel.payload())
        return channel


def _live(channel: Channel, sender: int) -> Json:
    """The fields that a message has on the socket, and not in the history."""
    guild = channel.guild
    return {"guild_id": str(guild.id), "member": guild.member(sender)} if guild else {}


def readable(message: Json, in_guild: bool, has_intent: bool) -> Json:
    """The message as a bot is given it."""
    about_the_bot = BOT in (message["author"], *message["mentions"])
    if has_intent or not in_guild or about_the_bot:
        return message
    return message | {"content": "", "attachments": [], "embeds": [], "components": []}
