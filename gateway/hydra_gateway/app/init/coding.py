"""Choosing the coding agent and the projects, and saying where their code will go."""

import asyncio
import json
import os
import re
import shlex
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from hydra_gateway.app.init.dialogue import Answers, Dialogue, SetupError
from hydra_gateway.app.init.pending_settings import PendingSettings
from hydra_gateway.base.processes import Children
from hydra_gateway.base.settings import Settings, parsers
from hydra_gateway.tools.agents.presets import (
    OPENCODE,
    Preset,
    find_program,
    presets,
    program_problem,
)
from hydra_gateway.tools.sandbox.probe import backend_for, probe

_USUAL_FOLDERS = ("code", "Code", "projects", "Projects", "src", "dev", "Developer", "repos")
_MAKERS = {"claude": "Anthropic", "codex": "OpenAI", "copilot": "GitHub", "gemini": "Google"}


def choose_agent(pending: PendingSettings, answers: Answers, dialogue: Dialogue) -> None:
    if answers.agent:
        pending.choose({"HYDRA_AGENT": answers.agent})
    else:
        known = presets(pending.settings)
        found = {each.name: each.label for each in known if find_program(each, pending.settings)}
        if pending.current("HYDRA_AGENT") and known[0].name not in found:
            found = {known[0].name: f"{known[0].label} (not installed)", **found}
        if found:
            name = dialogue.choose("Which agent should do the coding?", found, next(iter(found)))
            if name != known[0].name:
                pending.choose({"HYDRA_AGENT": name})
    agent = presets(pending.settings)[0]
    if problem := program_problem(agent, pending.settings):
        dialogue.say(f"! {problem}")
    else:
        dialogue.say(f"The coding agent is {agent.label}: {find_program(agent, pending.settings)}")


def choose_projects(pending: PendingSettings, answers: Answers, dialogue: Dialogue) -> None:
    settings, folder = pending.settings, answers.workdir
    # A guess is only offered: a script must not open folders that nobody named.
    default = str(settings.workdir or (_likely_folder(settings) if dialogue.attended else ""))
    question = "The folder with your projects, or one repository"
    question += "" if settings.workdir else f" ({'- ' if default else 'Enter '}for none)"
    while (folder := folder or dialogue.ask(question, default)) not in ("", "-"):
        try:
            if (path := _as_folder(folder)) != settings.workdir:
                pending.choose({"HYDRA_WORKDIR": str(path)})
            break
        except SetupError as mistake:
            dialogue.reject(str(mistake))
            folder = None
    where = pending.settings.workdir or f"an empty folder under {settings.home}"
    dialogue.say(f"The agent works in {where}.")


def try_sandbox(settings: Settings, dialogue: Dialogue) -> None:
    if not settings.sandbox:
        dialogue.say("HYDRA_SANDBOX is off, so each of the agent's commands asks first.")
        return
    search_path = settings.variables.get("PATH", os.defpath)
    backend = backend_for(search_path)
    with TemporaryDirectory(prefix="hydra-") as folder:
        fault = asyncio.run(probe(backend, Children(Path(folder)), search_path))
    if fault:
        dialogue.say(f"! With no sandbox, each of the agent's commands asks first. {fault}")
    else:
        dialogue.say(f"The agent's commands run in a sandbox ({backend.name}).")


def destination_of_code(settings: Settings) -> str:
    agent = presets(settings)[0]
    return (
        f"{agent.label} sends your requests, and the code it reads, to {_reader(agent, settings)}."
    )


def _reader(agent: Preset, settings: Settings) -> str:
    if maker := _MAKERS.get(agent.name):
        return f"{maker}, unless you have set it up otherwise"
    if agent.label != OPENCODE:
        return "the model that you have set it up with"
    if model := _opencode_model(settings):
        return f"the provider of {model}, which its configuration names"
    return (
        "the provider that you logged in to with `opencode auth login`. With none, it would use "
        "OpenCode's hosted free models, and Hydra asks you first"
    )


def _opencode_model(settings: Settings) -> str | None:
    given = settings.variables
    folder = Path(given.get("XDG_CONFIG_HOME") or _user_home(settings) / ".config", "opencode")
    places = [given.get("OPENCODE_CONFIG"), folder / "opencode.jsonc", folder / "opencode.json"]
    for place in filter(None, places):
        with suppress(OSError, ValueError):
            if isinstance(model := _read_jsonc(Path(place)).get("model"), str):
                return model
    return None


def _read_jsonc(file: Path) -> dict[str, object]:
    string = r'("(?:\\.|[^"\\])*")'
    text = re.sub(rf"{string}|//[^\n]*|/\*.*?(?:\*/|\Z)", r"\1", file.read_text(), flags=re.S)
    config = json.loads(re.sub(rf"{string}|,(?=\s*[\]}}])", r"\1", text))
    return config if isinstance(config, dict) else {}


def _as_folder(typed: str) -> Path:
    spellings = [typed]
    with suppress(ValueError):  # A folder dragged into a terminal arrives escaped for a shell.
        spellings += words if len(words := shlex.split(typed)) == 1 else []
    for spelling in spellings:
        with suppress(ValueError, OSError):
            return parsers.folder(spelling)
    raise SetupError(f"There is no folder {typed}.")


def _likely_folder(settings: Settings) -> str:
    folders = (str(_user_home(settings) / name) for name in _USUAL_FOLDERS)
    return next(filter(os.path.isdir, folders), "")


def _user_home(settings: Settings) -> Path:
    return Path(settings.variables.get("HOME") or Path.home())
