"""The log: redacted, and rotated under a fixed size."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import RotatingFileHandler

from hydra_gateway.redaction import Redactor
from hydra_gateway.settings import Settings

_FILE_BYTES = 2 * 2**20
_OLD_FILES = 3
_OURS = ("hydra_gateway", "hydra_channels")


class _RedactingFormatter(logging.Formatter):
    def __init__(self, redactor: Redactor) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")
        self._redactor = redactor

    def format(self, record: logging.LogRecord) -> str:
        return self._redactor.clean(super().format(record))


@contextmanager
def logging_to_file(settings: Settings, redactor: Redactor, *, echo: bool) -> Iterator[None]:
    """Libraries stay at warnings whatever the level: below that they log addresses and bodies."""
    folder = settings.home / "logs"
    folder.mkdir(mode=0o700, exist_ok=True)
    handlers: list[logging.Handler] = [
        RotatingFileHandler(folder / "gateway.log", "a", _FILE_BYTES, _OLD_FILES, "utf-8")
    ]
    if echo:
        handlers.append(logging.StreamHandler())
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
