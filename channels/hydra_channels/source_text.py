"""The parts of an incoming message that are not plain words, written as text for a model."""

from collections.abc import Iterable
from datetime import UTC, datetime

from hydra_channels.escapes import longer_fence


def linked(label: str, address: str | None) -> str:
    if not address or address == label:
        return label
    return f"{label} ({address})" if label else address


def fenced(text: str, language: str | None = None) -> str:
    fence = longer_fence(text, 3)
    return f"{fence}{language or ''}\n{text}\n{fence}"


def quoted(text: str) -> str:
    return "> " + text.replace("\n", "\n> ")


def table(rows: Iterable[Iterable[str]]) -> str:
    cells = [[" ".join(cell.replace("|", "\\|").split("\n")) for cell in row] for row in rows]
    ruled = [*cells[:1], *(["---"] * len(head) for head in cells[:1]), *cells[1:]]
    return "\n".join(f"| {' | '.join(row)} |" for row in ruled)


def moment(timestamp: float) -> str:
    try:
        return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M} UTC"
    except (OverflowError, OSError, ValueError):
        return str(timestamp)


def poll(question: str, options: Iterable[str]) -> str:
    return lines([f"Poll: {question}", *(f"- {option}" for option in options)])


def lines(parts: Iterable[str | None]) -> str:
    return "\n".join(filter(None, parts))


def paragraphs(parts: Iterable[str | None]) -> str:
    return "\n\n".join(filter(None, parts))
