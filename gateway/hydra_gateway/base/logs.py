"""The log: redacted, and rotated under a fixed size."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Settings

_FILE_BYTES = 2 * 2**20
_OLD_FILES = 3
_LONGEST_ENTRY = 20_000
_OURS = ("hydra_gateway", "hydra_channels", "hydra_computer_use")
FILE_ONLY = {"file_only": True}
"""Pass as `extra` to keep an entry off the terminal, where the command line prints its own."""


def log_file(home: Path) -> Path:
    return home / "logs" / "gateway.log"


class _RedactingFormatter(logging.Formatter):
    def __init__(self, redactor: Redactor) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")
        self._redactor = redactor

    def format(self, record: logging.LogRecord) -> str:
        entry, half = self._redactor.clean(super().format(record)), _LONGEST_ENTRY // 2
        return entry if len(entry) <= _LONGEST_ENTRY else f"{entry[:half]} […] {entry[-half:]}"


class _LogFile(RotatingFileHandler):
    """The rotating log file. On a full disk, entries are dropped."""

    def handleError(self, record: logging.LogRecord) -> None:
        """Drop the entry. The library would print it, with its secrets unmasked."""

    def close(self) -> None:
        with suppress(OSError):
            super().close()


@contextmanager
def logging_to_file(settings: Settings, redactor: Redactor, *, echo: bool) -> Iterator[None]:
    """Send the log to its file.

    Libraries stay at warnings whatever the level: below that they log addresses and bodies.
    """
    file = log_file(settings.home)
    file.parent.mkdir(mode=0o700, exist_ok=True)
    handlers: list[logging.Handler] = [
        _LogFile(file, "a", _FILE_BYTES, _OLD_FILES, "utf-8", errors="replace")
    ]
    if echo:
        handlers.append(logging.StreamHandler())
        handlers[-1].addFilter(lambda record: not FILE_ONLY.keys() & vars(record))
    for name in _OURS:
        logging.getLogger(name).setLevel(settings.log_level.upper())
    for handler in handlers:
        handler.setFormatter(_RedactingFormatter(redactor))
        logging.root.addHandler(handler)
    try:
        yield
    finally:
        for handler in handlers:
            logging.root.removeHandler(handler)
            handler.close()
