"""Reading settings: the environment first, then --env-file, then $HYDRA_HOME/.env."""

import io
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from dotenv.parser import parse_stream

from hydra_channels.frozen import frozen
from hydra_gateway.base.redaction import is_ordinary
from hydra_gateway.base.settings import parsers
from hydra_gateway.base.settings.declarations import (
    NEVER_FOR_AGENTS,
    Declaration,
    Part,
    Problem,
    Settings,
)

DECLARATIONS: dict[str, Declaration] = {
    field.name: field.metadata["declaration"] for field in fields(Settings) if field.metadata
}
NAMES = ("HYDRA_HOME", *(declaration.name for declaration in DECLARATIONS.values()))
_GO_TOGETHER = (
    (Part.CHAT, ("HYDRA_CHAT_API_KEY",), ("HYDRA_CHAT_BASE_URL", "HYDRA_CHAT_MODEL")),
    (Part.GITEA, ("GITEA_TOKEN",), ("GITEA_URL",)),
    (Part.SLACK, (), ("SLACK_BOT_TOKEN", "SLACK_APP_TOKEN")),
)
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_PUBLIC_NAME = re.compile(r"(PUBLIC|PUBLISHABLE)_?KEY$", re.IGNORECASE)
_CREDENTIAL_KEY = re.compile(
    r"API|SECRET|PRIVATE|ACCESS|AUTH|SIGN|CRYPT|LICEN|MASTER|ADMIN|APP|JWT", re.IGNORECASE
)
_PATHS = ("workdir", "agent", "voice_model")
_VARIABLE = re.compile(r"^\$(?:\{(\w+)\}|(\w+))")  # Further in, a dollar may be part of a name.
_URL_PASSWORD = re.compile(r"://[^/:@]*:([^/\s]+)@")
# What a phone or a word processor wraps around a pasted value.
STRAY = "\u200b\u200c\u200d\u200e\u200f\u2060\ufeff\xa0 “”‘’„"


class SettingsError(Exception):
    """An error in the settings that keeps Hydra from running at all."""


@frozen
class _Value:
    text: str
    origin: str = ""


def load_settings(environment: Mapping[str, str], env_file: Path | None = None) -> Settings:
    problems: list[Problem] = []
    values = {name: _Value(text) for name, text in environment.items() if text.strip()}
    if env_file:
        if not _exists(env_file):
            raise SettingsError(f"{env_file} does not exist. Check the path after --env-file.")
        values = _read(env_file, problems) | values
    home = _home(values, problems)
    if _exists(home / ".env") and not (env_file and env_file.samefile(home / ".env")):
        values = _read(home / ".env", problems) | values

    parsed: dict[str, Any] = {}
    for attribute, declared in DECLARATIONS.items():
        if (value := values.get(declared.name)) and (text := value.text.strip().strip(STRAY)):
            named = f"{declared.name}{value.origin}"
            try:
                is_path = attribute in _PATHS
                parsed[attribute] = declared.parse(_expanded(text, values) if is_path else text)
            except ValueError as error:
                problems.append(Problem(declared.part, f"{named} {error}."))
                if isinstance(error, parsers.PartlyWrong):
                    parsed[attribute] = error.rest
            else:
                if text != value.text.strip():
                    cleaned = "had curly quotes or invisible characters around it, now ignored."
                    problems.append(Problem(Part.NOTHING, f"{named} {cleaned}"))
    variables = {name: value.text for name, value in values.items()}
    problems += _conflicts(variables, parsed)
    files = (env_file.resolve(),) if env_file else ()
    return Settings(home, variables, tuple(problems), tuple(secrets_in(variables)), files, **parsed)


def _exists(file: Path) -> bool:
    try:
        return file.exists()
    except OSError as error:  # As in a folder that a start under sudo made.
        raise SettingsError(
            f"Cannot look in {file.parent}: {error.strerror}. Check its owner and its mode."
        ) from None


def _home(values: Mapping[str, _Value], problems: list[Problem]) -> Path:
    if not (given := values.get("HYDRA_HOME")):
        return parsers.path(str(Path(values["HOME"].text if "HOME" in values else "~", ".hydra")))
    text = given.text.strip(STRAY)
    try:
        # Up to 0.2.0 the name was taken as written, and what was stored there must still open.
        if _VARIABLE.search(text) and _exists((old := parsers.path(text)) / "hydra.db"):
            advice = f"Hydra's data is in {old}. Stop Hydra and move that folder to {text}."
            problems.append(Problem(Part.NOTHING, advice))
            return old
        return parsers.path(_expanded(text, values))
    except ValueError as error:
        raise SettingsError(f"HYDRA_HOME {error}.") from None


def _expanded(path: str, values: Mapping[str, _Value]) -> str:
    """A path with the variable that it starts with filled in, as a shell would."""

    def fill(found: re.Match[str]) -> str:
        if (name := found[1] or found[2]) not in values:
            raise ValueError(f"names ${name}, which is not set. Write the whole path")
        return values[name].text

    return _VARIABLE.sub(fill, path)


def _read(file: Path, problems: list[Problem]) -> dict[str, _Value]:
    not_utf8 = f"{file} is not in the UTF-8 encoding (UTF-16, perhaps). Save it as UTF-8."
    try:
        source = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SettingsError(not_utf8) from None
    except OSError as error:
        raise SettingsError(f"Cannot read {file}: {error.strerror}.") from None
    if "\0" in source:
        raise SettingsError(not_utf8)
    values = {}
    for binding in parse_stream(io.StringIO(source)):
        text = binding.original.string
        line = binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
        origin = f" (line {line} of {file})"
        if binding.error or (binding.key and binding.value is None):
            problems.append(_unreadable(text, origin))
        elif binding.key and binding.value and binding.value.strip():
            name = binding.key.strip(STRAY)
            values[name] = _Value(binding.value, origin)
            if name not in NAMES and (meant := get_close_matches(name.upper(), NAMES, 1, 0.87)):
                hint = f"{name}{origin} is not a setting. Did you mean {meant[0]}?"
                problems.append(Problem(Part.NOTHING, hint))
    return values


def _unreadable(line: str, origin: str) -> Problem:
    named = next((each for each in DECLARATIONS.values() if each.name in line), None)
    message = f"{origin} cannot be read. Write it as NAME=value, and close any quote."
    if named:
        return Problem(named.part, named.name + message)
    return Problem(Part.NOTHING, "A setting" + message)


def _conflicts(variables: Mapping[str, str], parsed: Mapping[str, Any]) -> Iterator[Problem]:
    for part, given, needed in _GO_TOGETHER:
        missing = [name for name in needed if name not in variables]
        if missing and (present := [name for name in (*given, *needed) if name in variables]):
            yield Problem(part, f"{present[0]} also needs {' and '.join(missing)} to be set.")
    for name in NEVER_FOR_AGENTS:
        if name in parsed.get("agent_variables", ()):
            refusal = f"HYDRA_AGENT_ENV names {name}, which no agent may have. Take it out."
            yield Problem(Part.CODING, refusal)


def secrets_in(variables: Mapping[str, str]) -> Iterator[str]:
    """The secret values among these variables. A common word or a file's path is none."""
    for name, text in variables.items():
        value = text.strip().strip(STRAY)
        if _SECRET_NAME.search(name) and not _PUBLIC_NAME.search(name):
            # A sort key or a cache key is a name, which may have several words.
            is_name = name.upper().endswith("KEY") and not _CREDENTIAL_KEY.search(name)
            is_path = value.startswith(("/", "~/")) and os.path.exists(os.path.expanduser(value))  # noqa: PTH110, PTH111
            if not is_path and not is_ordinary(value, 4 if is_name else 1):
                yield value
        encoded = _URL_PASSWORD.findall(text)
        if name.startswith("OTEL_") and name.endswith("_HEADERS"):
            encoded += (_credential(header) for header in text.split(","))
        yield from (each for each in (*encoded, *map(unquote, encoded)) if not is_ordinary(each))


def _credential(header: str) -> str:
    """The secret in a `name=value` header, without a scheme such as Bearer."""
    return re.split(r"\s|%20", header.partition("=")[2].strip())[-1]
