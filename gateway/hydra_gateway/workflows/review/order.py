"""What the words after /review ask for."""

import re
from dataclasses import replace
from enum import StrEnum

from hydra_channels.escapes import code, shorten
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.tools.forges.mentions import mention_in
from hydra_gateway.tools.workspace.named_paths import WORD


class Kind(StrEnum):
    CHANGES = "changes"
    CHECKOUT = "checkout"
    BRANCH = "branch"
    PULL = "pull"
    PATHS = "paths"
    QUESTION = "question"


FOCUSES = ("security", "perf", "readability", "architecture", "reliability")
_NEEDS_DEEP = ("perf", "architecture")
_DASH = r"[\s_‐‑–—-]?"
_END = r"[\"'“”‘’`,.:;]*(?:\s+|$)"
_START = r"[\"'“”‘’`–—-]*"
_MODIFIER = re.compile(
    rf"{_START}(deep|standard|auto|transcript|one{_DASH}vendor|no{_DASH}cross"
    rf"|(?:focus[:= ]\s*(?:on\s+)?)({'|'.join(FOCUSES)})(?:ormance)?"
    rf"|(again)(?:\s+(\d{{1,15}}))?){_END}",
    re.IGNORECASE,
)
_PULL = re.compile(
    rf"{_START}(?:(?:PR|pull request)\s*#?|#)(\d{{1,9}}){_END}|<?https?://\S+/pulls?/\d\S*\s*",
    re.IGNORECASE,
)
_NAMED = re.compile(rf"{_START}(changes|checkout|branch|\d{{1,15}}){_END}", re.IGNORECASE)


@frozen
class Order:
    kind: Kind | None = None
    """None if no word said: then `rest` decides, or the review that it repeats."""
    number: int | None = None
    """Of a pull request, or of a session."""
    name: str = ""
    """Of a branch, or of a pull request's repository."""
    rest: str = ""
    """Paths, a question, or a remark on the subject."""
    mode: str = ""
    focus: str = ""
    one_vendor: bool = False
    no_cross: bool = False
    transcript: bool = False
    again: bool = False
    earlier: int | None = None

    @property
    def is_deep(self) -> bool:
        return self.mode == "deep" or self.focus in _NEEDS_DEEP

    def after(self, earlier: "Order") -> "Order":
        """A second look keeps the terms of the first, unless it gives its own."""
        return replace(
            self,
            mode=self.mode or earlier.mode,
            focus=self.focus or earlier.focus,
            one_vendor=self.one_vendor or earlier.one_vendor,
            no_cross=self.no_cross or earlier.no_cross,
        )


def read_order(text: str) -> Order:
    """Parse the words after /review.

    Modifiers go before or after the subject; the first word that is neither starts the rest.
    """
    order, rest = Order(), text.strip()
    while step := _take(order, rest):
        order, rest = step
    if re.fullmatch(r"focus\b\W*+\w*\W*", rest, re.IGNORECASE):
        raise TurnError(f"A focus is one of {', '.join(map(code, FOCUSES))}.")
    if not order.kind and re.fullmatch(r"(PR|pull request)\W*", rest, re.IGNORECASE):
        raise TurnError("Give its number too, as in `/review PR #12`.")
    return replace(order, rest=rest)


def with_modifiers(order: Order, rest: str) -> Order:
    """Apply the modifiers that follow paths, which only the repository can tell from prose."""
    while found := _MODIFIER.match(rest):
        order, rest = _modified(order, found), rest[found.end() :]
    return replace(order, rest=rest)


def _take(order: Order, rest: str) -> tuple[Order, str] | None:
    if found := _MODIFIER.match(rest):
        return _modified(order, found), rest[found.end() :]
    if order.kind is Kind.BRANCH and not order.name and (found := WORD.match(rest)):
        if len(name := found[1] or found[2].rstrip(",:")) > 200:
            raise TurnError(f"There is no branch {code(shorten(name, 40))}.")
        return replace(order, name=name), rest[found.end() :]
    if order.kind:
        return None
    if found := _PULL.match(rest):
        if not (mention := mention_in(f"PR #{found[1]}" if found[1] else found[0])):
            return None
        pull = replace(order, kind=Kind.PULL, number=mention.number, name=mention.repository or "")
        return pull, rest[found.end() :]
    if not (found := _NAMED.match(rest)):
        return None
    word, rest = found[1].lower(), rest[found.end() :]
    if not word.isdecimal():
        return replace(order, kind=Kind(word)), rest
    if with_modifiers(order, rest).rest:  # Such as "3 retries or 5?"
        return None
    return replace(order, kind=Kind.CHANGES, number=int(word)), rest


def _modified(order: Order, found: re.Match[str]) -> Order:
    word = found[1].lower()
    if found[2]:
        return replace(order, focus=found[2].lower())
    if found[3]:
        return replace(order, again=True, earlier=int(found[4]) if found[4] else None)
    if word in ("deep", "standard", "auto"):
        return replace(order, mode=word)
    if word == "transcript":
        return replace(order, transcript=True)
    return replace(order, one_vendor=True) if "vendor" in word else replace(order, no_cross=True)
