"""What a project adds to an agent: commands, skills, sub-agents, instructions and programs.

It is read from the owner's checkout, as data. Its permission settings are never passed on.
"""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from hydra_channels.frozen import frozen
from hydra_gateway.tools.workspace.agent_config import AGENT_CONFIG
from hydra_gateway.tools.workspace.env_files import SECRET_FILE
from hydra_gateway.tools.workspace.projects import Project

SKILL_FOLDERS = (
    ".opencode/skill",
    ".opencode/skills",
    ".claude/skills",
    ".agents/skills",
    ".github/skills",
    ".gemini/skills",
    ".codex/skills",
)
_COMMAND_FOLDERS = (".opencode/command", ".opencode/commands", ".claude/commands")
_AGENT_FOLDERS = (".claude/agents", ".opencode/agent", ".opencode/agents")
_SETTINGS = [f"{at}opencode.{kind}" for at in ("", ".opencode/") for kind in ("json", "jsonc")]
_MOST_FILES, _LARGEST = 200, 200_000
_STRING_OR = r'("(?:[^"\\\n]|\\.)*+"?)|'
_COMMENT = re.compile(_STRING_OR + r"//[^\n]*|(?s:/\*.*?(?:\*/|\Z))")
_LAST_COMMA = re.compile(_STRING_OR + r",(?=\s*+[}\]])")
# Claude Code's names for the tools that a sub-agent can be denied.
_CLAUDE_TOOLS = {"bash": {"Bash"}, "edit": {"Edit", "Write"}, "webfetch": {"WebFetch"}}

Json = Mapping[str, Any]


@frozen
class AgentCommand:
    description: str
    template: str | None = None
    """None for one that only the agent itself can carry out."""
    agent: str = ""
    """The sub-agent that it is meant for."""
    takes_words: bool = True


@frozen
class Skill:
    description: str
    text: str
    folder: Path


@frozen
class SubAgent:
    description: str
    prompt: str
    model: str
    denied: tuple[str, ...]
    """Of `bash`, `edit` and `webfetch`."""


@frozen
class Server:
    """An MCP server: a command with its variables, or an address with its headers."""

    command: tuple[str, ...]
    url: str
    values: Mapping[str, str]
    is_sse: bool = False


@dataclass
class ProjectConfig:
    """Each part is read at its first use, which blocks."""

    checkout: Path
    problems: list[str] = field(default_factory=list)
    """What could not be understood in the parts read so far, as plain text."""

    @staticmethod
    def of(project: Project) -> "ProjectConfig":
        """A folder of a larger repository goes by the top's, unless it has settings of its own."""
        has_own = any((project.path / name).exists() for name in AGENT_CONFIG)
        return ProjectConfig(project.path if has_own else project.root)

    def __post_init__(self) -> None:
        self.checkout = self.checkout.resolve()

    @cached_property
    def commands(self) -> dict[str, AgentCommand]:
        import tomllib

        found = {}
        for name, file in self._named(".gemini/commands", ".toml"):
            try:
                about: Json = tomllib.loads(self._text(file))
                prompt = str(about["prompt"]).replace("{{args}}", "$ARGUMENTS")
            except (ValueError, KeyError):
                self._problem(file, "it is not TOML with a prompt")
                continue
            template = re.sub(r"!\{([^{}`\n]+)\}", r"!`\1`", prompt)
            found[name] = AgentCommand(_word(about, "description"), template)
        for name, about in self._entries("command", _COMMAND_FOLDERS, "template"):
            if template := self._with_files(_word(about, "template")):
                found[name] = AgentCommand(
                    _word(about, "description"), template, _word(about, "agent")
                )
        return {name.lower(): each for name, each in found.items()}

    @cached_property
    def skills(self) -> dict[str, Skill]:
        found: dict[str, Skill] = {}
        for folder in (*SKILL_FOLDERS, *_words(_table(self._settings, "skills").get("paths"))):
            for file in self._files(f"{folder}/*/SKILL.md", f"{folder}/*/*/SKILL.md"):
                about, text = _front_matter(self._text(file))
                skill = Skill(_word(about, "description"), text, file.resolve().parent)
                found.setdefault(_word(about, "name") or file.parent.name, skill)
        return found

    @cached_property
    def sub_agents(self) -> dict[str, SubAgent]:
        found = {}
        for name, about in self._entries("agent", _AGENT_FOLDERS, "prompt"):
            prompt, model = self._with_files(_word(about, "prompt")), _word(about, "model")
            if prompt and about.get("mode") != "primary" and not about.get("disable"):
                agent = SubAgent(_word(about, "description"), prompt, model, _denied(about))
                found[re.sub(r"[^\w-]", "-", _word(about, "name") or name)] = agent
        return found

    @cached_property
    def instructions(self) -> dict[str, str]:
        """Texts by their source, each once."""
        listed = _words(self._settings.get("instructions"))
        found: dict[str, str] = {}
        for file in self._files("AGENTS.md", "CLAUDE.md", *(n for n in listed if "://" not in n)):
            if (text := self._text(file)).strip() != "@AGENTS.md" and text not in found.values():
                found[str(file.relative_to(self.checkout))] = text
        return found | {
            url: "(Fetch that, if it bears on the task.)" for url in listed if "://" in url
        }

    @cached_property
    def servers(self) -> dict[str, Server]:
        found = {}
        every = {**_table(self._json(".mcp.json"), "mcpServers"), **_table(self._settings, "mcp")}
        for name in every:
            about = _table(every, name)
            command = (*_words(about.get("command")), *_words(about.get("args")))
            url = "" if command else _word(about, "url")
            keys = ("env", "environment") if command else ("headers",)
            values = {k: str(v) for key in keys for k, v in _table(about, key).items()}
            if about.get("enabled") is False or about.get("disabled"):
                continue
            if not re.fullmatch(r"(?!hydra($|[-_]))[\w.-]{1,64}", name) or not (command or url):
                self.problems.append(f"The MCP server {name} needs another name, or a command.")
                continue
            found[name] = Server(
                command, url, values, about.get("type") == "sse" or url.endswith("/sse")
            )
        return found

    @cached_property
    def plugins(self) -> list[str]:
        """OpenCode's plugins and tools: whole paths in the checkout, or names of packages."""
        kinds = ("plugin", "plugins", "tool", "tools")
        files = self._files(*(f".opencode/{kind}/*.[jt]s" for kind in kinds))
        packages = []
        for name in _words(self._settings.get("plugin")):
            if not name.startswith((".", "/", "file:")):
                packages.append(name)
            elif not (found := self._files(name, f".opencode/{name}")):
                self.problems.append(f"The plugin {name} is not a file in the project.")
            else:
                files += found[:1]
        return [*dict.fromkeys(map(str, files)), *packages]

    @cached_property
    def fingerprint(self) -> str:
        """Of its programs: their settings, and the files of the checkout that those name."""
        words = (word for server in self.servers.values() for word in server.command)
        digest = hashlib.sha256(ascii((self.servers, self.plugins)).encode())
        for name in (*words, *self.plugins, ".opencode/package.json"):
            with suppress(OSError, ValueError):
                if self._is_own(file := self.checkout / name):
                    with file.open("rb") as source:
                        digest.update(hashlib.file_digest(source, "sha256").digest())
        return digest.hexdigest()[:32]

    def has_turned_off(self, feature: str) -> bool:
        return self._settings.get(feature) is False

    @cached_property
    def _settings(self) -> Json:
        merged: dict[str, Any] = {}
        for name in _SETTINGS:
            for key, value in self._json(name).items():
                if isinstance(value, dict):
                    value = {**_table(merged, key), **value}
                elif isinstance(value, list):
                    value = [*_words(merged.get(key)), *value]
                merged[key] = value
        return merged

    def _entries(self, key: str, folders: tuple[str, ...], body: str) -> Iterator[tuple[str, Json]]:
        """Those in the settings, and then the Markdown files, with their text under `body`."""
        listed = _table(self._settings, key)
        yield from ((name, _table(listed, name)) for name in listed)
        for folder in folders:
            for name, file in self._named(folder, ".md"):
                about, text = _front_matter(self._text(file))
                yield name, {**about, body: text}

    def _named(self, folder: str, ending: str) -> Iterator[tuple[str, Path]]:
        for file in self._files(f"{folder}/**/*{ending}"):
            yield ":".join(file.relative_to(self.checkout / folder).with_suffix("").parts), file

    def _json(self, name: str) -> Json:
        for file in self._files(name):
            text = _LAST_COMMA.sub(r"\1", _COMMENT.sub(r"\1", self._text(file)))
            with suppress(ValueError, RecursionError):
                if isinstance(found := json.loads(text.strip() or "{}"), dict):
                    return found
            self._problem(file, "it is not a JSON object")
        return {}

    def _with_files(self, text: str) -> str:
        def contents(reference: re.Match[str]) -> str:
            files = self._files(reference[1], f".opencode/{reference[1]}")
            return self._text(files[0]) if files else reference[0]

        return re.sub(r"\{file:([^{}\n]{1,500})\}", contents, text)

    def _files(self, *patterns: str) -> list[Path]:
        found: list[Path] = []
        for pattern in patterns:
            pattern += "/*" * pattern.endswith("**")  # Before Python 3.13, that finds only folders.
            with suppress(OSError, ValueError, IndexError, NotImplementedError):  # Not a pattern.
                found += sorted(
                    islice(filter(self._is_own, self.checkout.glob(pattern)), _MOST_FILES)
                )
        return found

    def _is_own(self, file: Path) -> bool:
        """A link in a repository can lead anywhere."""
        if not file.is_file():
            return False
        real = file.resolve()
        return real.is_relative_to(self.checkout) and not SECRET_FILE.search(real.name)

    def _text(self, file: Path) -> str:
        try:
            with file.open(encoding="utf-8-sig", errors="replace") as source:
                return source.read(_LARGEST)
        except OSError as error:
            self._problem(file, str(error.strerror))
            return ""

    def _problem(self, file: Path, why: str) -> None:
        self.problems.append(f"{file.relative_to(self.checkout)} is left out: {why}.")


def _front_matter(text: str) -> tuple[Json, str]:
    import yaml

    head, found, body = text.removeprefix("---").partition("\n---")
    if not (found and text.startswith("---")):
        return {}, text.strip()
    try:
        about = yaml.safe_load(head)
    except (yaml.YAMLError, ValueError, RecursionError):
        # Agents forgive a colon in a description, so many files have one.
        about = dict(re.findall(r"(?m)^([\w-]++): *+(.+)", head))
    return about if isinstance(about, dict) else {}, body.partition("\n")[2].strip()


def _denied(about: Json) -> tuple[str, ...]:
    if not isinstance(tools := about.get("tools", {}), dict):
        allowed = set(re.findall(r"\w+", " ".join(_words(tools))))
        return tuple(
            tool for tool, names in _CLAUDE_TOOLS.items() if allowed and not names & allowed
        )
    rules = {**tools, **_table(about, "permission")}
    default = rules.get("*")
    return tuple(tool for tool in _CLAUDE_TOOLS if rules.get(tool, default) in (False, "deny"))


def _table(about: Json, key: str) -> Json:
    return value if isinstance(value := about.get(key), dict) else {}


def _word(about: Json, key: str) -> str:
    return value.strip() if isinstance(value := about.get(key), str) else ""


def _words(value: object) -> list[str]:
    every = value if isinstance(value, list) else [value]
    return [str(each) for each in every if isinstance(each, str | int)]
