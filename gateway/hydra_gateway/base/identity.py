"""Who is speaking, and where. Senders and conversations are both written `channel:id`."""

from enum import IntEnum

TERMINAL = "terminal"


class Role(IntEnum):
    STRANGER = 0
    GUEST = 1
    MEMBER = 2
    OWNER = 3

    @property
    def word(self) -> str:
        return self.name.lower()


def qualified(channel: str, local_id: str) -> str:
    return f"{channel}:{local_id}"


def channel_of(key: str) -> str:
    return key.partition(":")[0]


def place_of(conversation: str) -> str | None:
    """The group that a conversation is in; None for a direct one."""
    return conversation.partition("/")[0] if local_id(conversation).startswith("#") else None


def local_id(key: str) -> str:
    return key.partition(":")[2]
