"""Reading the Markdown files in which users write roles and squads."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from hydra_channels.escapes import code, escape
from hydra_gateway.base.errors import TurnError
from hydra_gateway.tools.agents.answer_tool import complaints

Model = TypeVar("Model", bound=BaseModel)

LARGEST_FILE = 200_000
_FRONT = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)


class BadFile(TurnError):
    def __init__(self, file: Path, fault: str) -> None:
        super().__init__(f"{code(str(file))} {escape(fault)}")


class _PlainLoader(yaml.SafeLoader):
    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError("references such as *name are not supported")
        return super().compose_node(parent, index)


def read_text(file: Path) -> str:
    """Without line-end or byte-order marks, so that saving it again changes nothing."""
    try:
        if file.stat().st_size > LARGEST_FILE:
            raise BadFile(file, f"is over the limit of {LARGEST_FILE // 1000} KB.")
        with suppress(UnicodeDecodeError):
            if "\0" not in (text := file.read_text(encoding="utf-8-sig")):
                return text
    except OSError as error:
        raise BadFile(file, f"cannot be read: {error.strerror}.") from None
    raise BadFile(file, "is not in the UTF-8 encoding (UTF-16, perhaps). Save it as UTF-8.")


def front_matter(file: Path) -> tuple[dict[str, Any], str]:
    """The YAML between two `---` lines at the top, if there is any, and the text below."""
    text = read_text(file)
    if not (found := _FRONT.match(text)):
        if text.lstrip().startswith(("---", "—")):
            raise BadFile(file, "needs a line of three hyphens above and below its settings.")
        return {}, text
    settings = found[1].replace("\xa0", " ").expandtabs(2)
    try:
        stated = yaml.load(settings, _PlainLoader) or {}
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark, above = getattr(error, "problem_mark", None), text[: found.start(1)].count("\n")
        where = f" near line {above + mark.line + 1}" if mark else ""
        raise BadFile(file, f"is not YAML{where}: {getattr(error, 'problem', error)}.") from None
    if not isinstance(stated, dict):
        raise BadFile(
            file, "must give its settings as `name: value`, with a space after the colon."
        )
    return {str(name).lower(): value for name, value in stated.items()}, text[found.end() :]


def checked(model: type[Model], fields: dict[str, Any], file: Path) -> Model:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise BadFile(file, f"needs a change. {complaints(error)}") from None
