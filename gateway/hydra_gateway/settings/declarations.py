"""Every setting, declared once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TypeVar
from zoneinfo import ZoneInfo

from hydra_gateway.settings import parsers

T = TypeVar("T")

PLATFORM_TOKENS = ("TELEGRAM_BOT_TOKEN", "DISCORD_TOKEN", "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN")


class Part(StrEnum):
    """What a bad setting turns off."""

    NOTHING = "nothing"
    TELEGRAM = "telegram"
    DISCORD = "discord"
    SLACK = "slack"
    VOICE = "voice"
    GITHUB = "github"
    CHAT = "chat"
    CLAUDE = "claude"
    COPILOT = "copilot"
    MODELS = "models"
    """Every turn that calls a model."""
    VISION = "vision"
    SCHEDULE = "schedule"
    CODING = "coding"


@dataclass(frozen=True)
class Problem:
    part: Part
    message: str


@dataclass(frozen=True)
class Declaration:
    name: str
    parse: Callable[[str], object]
    part: Part


def _setting(name: str, parse: Callable[[str], T], default: T, part: Part = Part.NOTHING) -> T:
    return field(default=default, metadata={"declaration": Declaration(name, parse, part)})


@dataclass(frozen=True, repr=False)
class Settings:
    home: Path
    variables: Mapping[str, str]
    """The environment and the files, merged. Never pass this to a child whole."""
    problems: tuple[Problem, ...] = ()
    secrets: tuple[str, ...] = ()

    owners: frozenset[str] = _setting("HYDRA_OWNER_IDS", parsers.senders, frozenset())
    log_level: str = _setting("HYDRA_LOG_LEVEL", parsers.log_level, "info")
    keep_awake: bool = _setting("HYDRA_KEEP_AWAKE", parsers.switch, True)

    telegram_token: str = _setting("TELEGRAM_BOT_TOKEN", parsers.telegram_token, "", Part.TELEGRAM)
    telegram_url: str = _setting("TELEGRAM_API_URL", parsers.telegram_url, "", Part.TELEGRAM)

    discord_token: str = _setting("DISCORD_TOKEN", parsers.key, "", Part.DISCORD)
    discord_guild: int | None = _setting("DISCORD_GUILD_ID", parsers.snowflake, None, Part.DISCORD)
    discord_roles: tuple[str, ...] = _setting(
        "DISCORD_ALLOWED_ROLES", parsers.names, (), Part.DISCORD
    )
    discord_url: str = _setting("DISCORD_API_URL", parsers.url, "", Part.DISCORD)

    slack_bot_token: str = _setting("SLACK_BOT_TOKEN", parsers.slack_bot_token, "", Part.SLACK)
    slack_app_token: str = _setting("SLACK_APP_TOKEN", parsers.slack_app_token, "", Part.SLACK)
    slack_url: str = _setting("SLACK_API_URL", parsers.url, "", Part.SLACK)

    voice_url: str = _setting("HYDRA_VOICE_BASE_URL", parsers.url, "", Part.VOICE)
    voice_key: str = _setting("HYDRA_VOICE_API_KEY", parsers.key, "", Part.VOICE)
    voice_model: str = _setting("HYDRA_VOICE_MODEL", str, "", Part.VOICE)

    github_token: str = _setting("GITHUB_TOKEN", parsers.key, "", Part.GITHUB)
    github_url: str = _setting("GITHUB_API_URL", parsers.url, "https://api.github.com", Part.GITHUB)

    chat_url: str = _setting("HYDRA_CHAT_BASE_URL", parsers.chat_url, "", Part.CHAT)
    chat_key: str = _setting("HYDRA_CHAT_API_KEY", parsers.key, "", Part.CHAT)
    chat_model: str = _setting("HYDRA_CHAT_MODEL", str, "", Part.CHAT)

    chat_providers: tuple[str, ...] = _setting(
        "HYDRA_CHAT_PROVIDERS", parsers.providers, (), Part.MODELS
    )
    claude_key: str = _setting("ANTHROPIC_API_KEY", parsers.key, "", Part.CLAUDE)
    claude_url: str = _setting(
        "ANTHROPIC_BASE_URL", parsers.url, "https://api.anthropic.com", Part.CLAUDE
    )
    claude_model: str = _setting("HYDRA_CLAUDE_MODEL", str, "claude-sonnet-4-6", Part.CLAUDE)
    use_copilot: bool = _setting("HYDRA_USE_COPILOT", parsers.switch, False, Part.COPILOT)
    copilot_model: str = _setting("HYDRA_COPILOT_MODEL", str, "claude-sonnet-4.6", Part.COPILOT)
    copilot_token: str = _setting("COPILOT_GITHUB_TOKEN", parsers.key, "", Part.COPILOT)
    github_client_id: str = _setting("HYDRA_GITHUB_CLIENT_ID", parsers.key, "", Part.COPILOT)

    vision_model: str = _setting("HYDRA_VISION_MODEL", str, "", Part.VISION)
    vision_budget: int = _setting("HYDRA_VISION_BUDGET", parsers.count, 50, Part.VISION)
    daily_budget: float | None = _setting("HYDRA_DAILY_BUDGET", parsers.dollars, None, Part.MODELS)
    timezone: ZoneInfo | None = _setting("HYDRA_TIMEZONE", parsers.zone, None, Part.SCHEDULE)

    workdir: Path | None = _setting("HYDRA_WORKDIR", parsers.folder, None, Part.CODING)
    agent: tuple[str, ...] = _setting(
        "HYDRA_AGENT", parsers.command_line, ("opencode",), Part.CODING
    )
    agent_variables: tuple[str, ...] = _setting(
        "HYDRA_AGENT_ENV", parsers.variable_names, (), Part.CODING
    )
    opencode_port: int = _setting("OPENCODE_PORT", parsers.port, 0, Part.CODING)

    model_fast: str = _setting("HYDRA_MODEL_FAST", str, "")
    model_standard: str = _setting("HYDRA_MODEL_STANDARD", str, "")
    model_strong: str = _setting("HYDRA_MODEL_STRONG", str, "")
    model_second: str = _setting("HYDRA_MODEL_SECOND", str, "")

    otel_url: str = _setting("OTEL_EXPORTER_OTLP_ENDPOINT", parsers.url, "")
    otel_headers: str = _setting("OTEL_EXPORTER_OTLP_HEADERS", str, "")

    def problem_with(self, part: Part) -> str | None:
        return " ".join(p.message for p in self.problems if p.part is part) or None

    @property
    def wants_a_platform(self) -> bool:
        """Whether a bot token is given, right or wrong."""
        return any(name in self.variables for name in PLATFORM_TOKENS)
