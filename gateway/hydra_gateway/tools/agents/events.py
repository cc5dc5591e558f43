"""What an agent does during a prompt, in Hydra's own terms."""

import asyncio
from dataclasses import field
from enum import StrEnum

from hydra_channels.frozen import frozen


class AgentError(Exception):
    """An agent failed. The message is plain text that says what happened."""


class AgentUnavailable(AgentError):
    """The agent is not installed or did not start."""


class LoginExpired(AgentError):
    pass


class OutOfQuota(AgentError):
    def __init__(self, reason: str, until: float | None = None) -> None:
        super().__init__(reason)
        self.until = until


class Mode(StrEnum):
    SANDBOXED = "sandboxed"
    """Its shell and file tools are Hydra's, which run in a sandbox. Any other tool asks."""
    TRY = "try"
    """Like sandboxed, with only the shell and the tools that read."""
    WORK = "work"
    """Asks before it edits or runs anything."""
    WARY = "wary"
    """Also asks before it reads, since a link in untrusted code can lead anywhere."""
    EDIT = "edit"
    """Like wary, with no shell and no network."""
    READ = "read"
    CONSULT = "consult"
    """Like read, and may ask to use the web and MCP servers."""
    CHAT = "chat"
    """Has no tools."""


class Action(StrEnum):
    SHELL = "shell"
    EDIT = "edit"
    READ = "read"
    OTHER = "other"


@frozen
class Text:
    text: str


@frozen
class Step:
    call_id: str
    verb: str
    target: str


@frozen
class Picture:
    media_type: str
    data: bytes


@frozen
class ToDo:
    """The item of its own list that the agent is at. None is left once `number` passes `total`."""

    number: int
    total: int
    text: str


@frozen
class Asked:
    """A question of the agent's own. It waits for `answer`: an option, other words, or None."""

    text: str
    options: tuple[str, ...]
    answer: asyncio.Future[str | None] = field(default_factory=asyncio.Future, compare=False)


@frozen
class Retrying:
    """The agent's model failed and it is trying again; an empty reason means it has recovered."""

    reason: str


@frozen
class Spent:
    session_dollars: float


@frozen
class CallCost:
    """Of one model call, while the prompt goes on. A later `Spent` includes it."""

    dollars: float


@frozen
class Counted:
    """Token counts, as the agent reports them. OpenCode's cover only a prompt's last model call."""

    tokens_in: int
    tokens_out: int


@frozen
class ToolRequest:
    """An agent's request to use a tool. The agent waits until `allowed` is set."""

    call_id: str
    action: Action
    title: str
    command: str = ""
    folder: str = ""
    """Where the command runs, if the agent named a folder."""
    paths: tuple[str, ...] = ()
    diff: str = ""
    include: str = ""
    """A search's pattern for file names, which also reaches ignored files."""
    tool: str = ""
    """The name of any other tool."""
    unconfined: bool = False
    """A command that is to run outside the sandbox that its agent has."""
    allowed: asyncio.Future[bool] = field(default_factory=asyncio.Future, compare=False)


Event = Text | Picture | Step | ToDo | Asked | Retrying | Spent | CallCost | Counted | ToolRequest
