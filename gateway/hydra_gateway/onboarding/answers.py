"""What was said in advance, with flags. None means that it was not."""

from dataclasses import dataclass


@dataclass(frozen=True, repr=False)
class Answers:
    platform: str | None
    tokens: tuple[str | None, ...]
    owner: str | None
    claim: bool
    claim_seconds: int
    agent: str | None
    workdir: str | None
    chat: str | None
    chat_url: str | None
    chat_model: str | None
    chat_key: str | None
