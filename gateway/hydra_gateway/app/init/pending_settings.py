"""The settings as they will be, once what has been chosen is saved."""

from collections.abc import Mapping
from pathlib import Path

from hydra_gateway.app.init.dialogue import SetupError
from hydra_gateway.base.settings import Settings, load_settings
from hydra_gateway.base.settings.loader import DECLARATIONS, STRAY
from hydra_gateway.base.settings.writer import save_settings

_BY_NAME = {declared.name: declared for declared in DECLARATIONS.values()}


class PendingSettings:
    def __init__(self, environment: Mapping[str, str], env_file: Path | None) -> None:
        self._environment, self._env_file = environment, env_file
        self._chosen: dict[str, str] = {}
        self.settings = load_settings(environment, env_file)
        self.file = self.settings.home / ".env"

    def current(self, name: str) -> str:
        return self.settings.variables.get(name, "")

    def trying(self, values: Mapping[str, str]) -> Settings:
        """The settings as they would be with these values.

        Raises SetupError for a value that its setting cannot have.
        """
        wanted = {**self._environment, **self._chosen, **checked(values)}
        return load_settings(wanted, self._env_file)

    def choose(self, values: Mapping[str, str]) -> None:
        self.settings = self.trying(values)
        self._chosen |= checked(values)

    def save(self) -> None:
        save_settings(self.file, self._chosen)

    def overridden(self) -> list[str]:
        """What was saved in vain, because a source that comes first says otherwise."""
        seen = load_settings(self._environment, self._env_file).variables
        return [
            f"{name} is also set in "
            f"{'this shell' if self._environment.get(name, '').strip() else self._env_file}, "
            f"which wins over {self.file}. Remove it there."
            for name, value in self._chosen.items()
            if _cleaned(seen.get(name, "")) != value
        ]


def checked(values: Mapping[str, str]) -> dict[str, str]:
    cleaned = {name: _cleaned(value) for name, value in values.items()}
    for name, value in cleaned.items():
        if not value:
            raise SetupError(f"{name} cannot be blank.")
        try:
            _BY_NAME[name].parse(value)
        except ValueError as error:
            raise SetupError(f"{name} {error}.") from None
    return cleaned


def _cleaned(value: str) -> str:
    return value.strip().strip(STRAY)
