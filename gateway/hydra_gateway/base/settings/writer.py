"""Changing some values in a settings file, and leaving the rest of it byte for byte."""

import io
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from hydra_gateway.base.disk import flush_to_disk
from hydra_gateway.base.settings.loader import SettingsError

_BOM = "\ufeff"
_QUOTED = r"""[ \t]*(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
_UP_TO_COMMENT = r"(?:\S|[ \t]+[^\s#])*"
_VALUE = re.compile(f"=(?:({_QUOTED})|{_UP_TO_COMMENT})", re.DOTALL)


def save_settings(file: Path, values: Mapping[str, str]) -> None:
    """Write values into a file that `load_settings` can read, and make it private to its user."""
    file = file.resolve()  # A link into someone's dotfiles stays a link.
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        source = file.read_bytes().decode() if file.exists() else ""
        text = _changed(source, values)
        if _held(text) != {**_held(source), **values}:
            raise SettingsError(f"{file} has a quote that is never closed. Close it first.")
        descriptor, name = tempfile.mkstemp(prefix=f"{file.name}.", dir=file.parent)
        try:
            with os.fdopen(descriptor, "wb") as temporary:
                temporary.write(text.encode())
                temporary.flush()
                flush_to_disk(descriptor)
            Path(name).replace(file)
        finally:
            Path(name).unlink(missing_ok=True)
    except OSError as error:
        raise SettingsError(f"Cannot write {file}: {error.strerror}.") from None
    except UnicodeError:
        raise SettingsError(f"Cannot write {file}: it or a new value is not UTF-8.") from None


def _changed(source: str, values: Mapping[str, str]) -> str:
    pieces, missing = [_BOM if source.startswith(_BOM) else ""], dict(values)
    for binding in _bindings(source):
        piece = binding.original.string
        if binding.key and binding.key in values and (old := _VALUE.search(piece)):
            new = _spelled(values[binding.key], quoted=bool(old[1]))
            piece = f"{piece[: old.start()]}={new}{piece[old.end() :]}"
            missing.pop(binding.key, None)
        pieces.append(piece)
    newline = "\r\n" if "\r\n" in source else "\n"
    if missing and source.removeprefix(_BOM) and not source.endswith("\n"):
        pieces.append(newline)
    added = (f"{name}={_spelled(value)}{newline}" for name, value in missing.items())
    return "".join((*pieces, *added))


def _bindings(source: str) -> Iterator[Binding]:
    return parse_stream(io.StringIO(source.removeprefix(_BOM), newline=""))


def _held(source: str) -> dict[str, str | None]:
    return {binding.key: binding.value for binding in _bindings(source) if binding.key}


def _spelled(value: str, *, quoted: bool = False) -> str:
    if not quoted and re.fullmatch(r"[\w:/.,@+=~-]+", value):
        return value
    escaped = re.sub(r'["\\]', r"\\\g<0>", value)
    return '"' + escaped.replace("\n", r"\n").replace("\r", r"\r") + '"'
