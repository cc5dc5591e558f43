"""Every setting, declared once. `.env.example` and the docs' table are generated from this."""

from collections.abc import Callable, Mapping
from dataclasses import field
from enum import StrEnum
from pathlib import Path
from typing import TypeVar
from zoneinfo import ZoneInfo

from hydra_channels.frozen import frozen
from hydra_gateway.base.settings import parsers

T = TypeVar("T")

PLATFORM_TOKENS = ("TELEGRAM_BOT_TOKEN", "DISCORD_TOKEN", "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN")
NEVER_FOR_AGENTS = (*PLATFORM_TOKENS, "GITHUB_TOKEN", "GITEA_TOKEN")


class Part(StrEnum):
    """What a bad setting turns off."""

    NOTHING = "nothing"
    TELEGRAM = "telegram"
    DISCORD = "discord"
    SLACK = "slack"
    VOICE = "voice"
    GITHUB = "github"
    GITEA = "gitea"
    CHAT = "chat"
    CLAUDE = "claude"
    COPILOT = "copilot"
    MODELS = "models"
    """Every turn that calls a model."""
    VISION = "vision"
    SCHEDULE = "schedule"
    CODING = "coding"


@frozen
class Problem:
    part: Part
    message: str


@frozen
class Declaration:
    name: str
    parse: Callable[[str], object]
    part: Part


def _setting(name: str, parse: Callable[[str], T], default: T, part: Part = Part.NOTHING) -> T:
    return field(default=default, metadata={"declaration": Declaration(name, parse, part)})


@frozen
class Settings:
    home: Path
    variables: Mapping[str, str]
    """The environment and the files, merged. Never pass this to a child whole."""
    problems: tuple[Problem, ...] = ()
    secrets: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    """The one that --env-file names, if any."""

    # Telegram
    telegram_token: str = _setting("TELEGRAM_BOT_TOKEN", parsers.telegram_token, "", Part.TELEGRAM)
    """From @BotFather. With no platform's token, scripts/start.sh opens the terminal chat."""
    telegram_url: str = _setting("TELEGRAM_API_URL", parsers.telegram_url, "", Part.TELEGRAM)
    """Only for a self-hosted Bot API server. No /bot at the end."""

    # Discord
    discord_token: str = _setting("DISCORD_TOKEN", parsers.key, "", Part.DISCORD)
    """The bot's token."""
    discord_guild: int | None = _setting("DISCORD_GUILD_ID", parsers.snowflake, None, Part.DISCORD)
    """Your server. Its channels need no /enable."""
    discord_roles: tuple[str, ...] = _setting(
        "DISCORD_ALLOWED_ROLES", parsers.names, (), Part.DISCORD
    )
    """Roles in that server, by name or id, whose holders are members. With none, nobody is."""
    discord_url: str = _setting("DISCORD_API_URL", parsers.url, "", Part.DISCORD)
    """Only for a proxy. Ends in /api/v10."""

    # Slack
    slack_bot_token: str = _setting("SLACK_BOT_TOKEN", parsers.slack_bot_token, "", Part.SLACK)
    """Starts with xoxb-."""
    slack_app_token: str = _setting("SLACK_APP_TOKEN", parsers.slack_app_token, "", Part.SLACK)
    """Starts with xapp-."""
    slack_url: str = _setting("SLACK_API_URL", parsers.url, "", Part.SLACK)
    """Only for a proxy. Ends in /api/."""

    # Access
    owners: frozenset[str] = _setting("HYDRA_OWNER_IDS", parsers.senders, frozenset())
    """Such as telegram:123,discord:456,slack:U789. A bare number means Telegram."""

    # Coding
    workdir: Path | None = _setting("HYDRA_WORKDIR", parsers.folder, None, Part.CODING)
    """A repository, or a folder of them. Default: an empty folder under HYDRA_HOME."""
    agent: tuple[str, ...] = _setting(
        "HYDRA_AGENT", parsers.command_line, ("opencode",), Part.CODING
    )
    """opencode, claude, codex, copilot, gemini, or the command line of any ACP agent."""
    agent_variables: tuple[str, ...] = _setting(
        "HYDRA_AGENT_ENV", parsers.variable_names, (), Part.CODING
    )
    """Names of further variables to pass to the agent, such as OPENAI_API_KEY,JAVA_HOME."""
    sandbox: bool = _setting("HYDRA_SANDBOX", parsers.switch, True, Part.CODING)
    """off runs nothing in a sandbox. Every command then asks first."""
    agent_ready_hours: int = _setting("HYDRA_AGENT_READY_HOURS", parsers.count, 12, Part.CODING)
    """How long after a coding turn the agent is kept started. 0 saves its memory."""
    max_sessions: int = _setting("HYDRA_MAX_SESSIONS", parsers.count, 0, Part.CODING)
    """How many sessions may work at once. Default: one for each 1.5 GB of memory, from 2 to 16."""
    turn_minutes: int = _setting("HYDRA_TURN_MINUTES", parsers.count, 90, Part.CODING)
    """A coding turn pauses and asks after this long. 0 means never."""
    turn_steps: int = _setting("HYDRA_TURN_STEPS", parsers.count, 400, Part.CODING)
    """The same, after this many tool calls."""
    turn_dollars: float = _setting("HYDRA_TURN_DOLLARS", parsers.dollars, 15.0, Part.CODING)
    """The same, after spending this much."""
    opencode_port: int = _setting("OPENCODE_PORT", parsers.port, 0, Part.CODING)
    """OpenCode's own port: always loopback, with a random password. Default: a free one."""
    github_token: str = _setting("GITHUB_TOKEN", parsers.key, "", Part.GITHUB)
    """For pull requests. The agent never sees it."""
    github_url: str = _setting("GITHUB_API_URL", parsers.url, "https://api.github.com", Part.GITHUB)
    """For GitHub Enterprise, such as https://github.example.com/api/v3."""
    gitea_url: str = _setting("GITEA_URL", parsers.url, "", Part.GITEA)
    """Your Gitea or Forgejo, such as https://codeberg.org."""
    gitea_token: str = _setting("GITEA_TOKEN", parsers.key, "", Part.GITEA)
    """For pull requests there. The agent never sees it."""

    # Quick chat
    chat_url: str = _setting("HYDRA_CHAT_BASE_URL", parsers.chat_url, "", Part.CHAT)
    """Any OpenAI-compatible server, such as http://localhost:11434/v1 for Ollama."""
    chat_model: str = _setting("HYDRA_CHAT_MODEL", str, "", Part.CHAT)
    """That server's model. With no chat provider, the coding agent answers, without its tools."""
    chat_key: str = _setting("HYDRA_CHAT_API_KEY", parsers.key, "", Part.CHAT)
    """That server's key, if it needs one."""
    claude_key: str = _setting("ANTHROPIC_API_KEY", parsers.key, "", Part.CLAUDE)
    """For Claude's own API."""
    claude_model: str = _setting("HYDRA_CLAUDE_MODEL", str, "claude-sonnet-4-6", Part.CLAUDE)
    """The model to use there."""
    claude_workspace: str = _setting("ANTHROPIC_WORKSPACE_ID", parsers.key, "", Part.CLAUDE)
    """For a key that is not tied to one workspace."""
    claude_url: str = _setting(
        "ANTHROPIC_BASE_URL", parsers.url, "https://api.anthropic.com", Part.CLAUDE
    )
    """For a proxy."""
    use_copilot: bool = _setting("HYDRA_USE_COPILOT", parsers.switch, False, Part.COPILOT)
    """Your Copilot subscription, for owners only: true, or just send /copilot-login."""
    copilot_model: str = _setting("HYDRA_COPILOT_MODEL", str, "auto", Part.COPILOT)
    """The model to use there. Free and Student plans have only auto."""
    copilot_token: str = _setting("COPILOT_GITHUB_TOKEN", parsers.key, "", Part.COPILOT)
    """A token in place of a Copilot login."""
    github_client_id: str = _setting("HYDRA_GITHUB_CLIENT_ID", parsers.key, "", Part.COPILOT)
    """Your own OAuth app to log in to Copilot with."""
    chat_providers: tuple[str, ...] = _setting(
        "HYDRA_CHAT_PROVIDERS", parsers.providers, (), Part.MODELS
    )
    """The fallback order, from openai, copilot, claude and agent. Default: the first one set up."""

    # Workflows
    model_fast: str = _setting("HYDRA_MODEL_FAST", str, "")
    """[agent:]model, such as anthropic/claude-haiku-4-5. Default: the agent's own."""
    model_standard: str = _setting("HYDRA_MODEL_STANDARD", str, "")
    """The same, for roles that write code."""
    model_strong: str = _setting("HYDRA_MODEL_STRONG", str, "")
    """The same, for roles that plan and verify."""
    model_second: str = _setting("HYDRA_MODEL_SECOND", str, "")
    """Another vendor's, such as codex:gpt-5, for second opinions and as a fallback."""
    otel_url: str = _setting("OTEL_EXPORTER_OTLP_ENDPOINT", parsers.url, "")
    """An OpenTelemetry collector for runs' traces, such as http://localhost:4318."""
    otel_headers: str = _setting("OTEL_EXPORTER_OTLP_HEADERS", str, "")
    """What it needs to let them in, as name=value,name=value."""

    # Pictures and spending
    vision_model: str = _setting("HYDRA_VISION_MODEL", str, "", Part.VISION)
    """Default: the chat model."""
    vision_budget: int = _setting("HYDRA_VISION_BUDGET", parsers.count, 50, Part.VISION)
    """Requests with a picture, each day."""
    daily_budget: float | None = _setting("HYDRA_DAILY_BUDGET", parsers.dollars, None, Part.MODELS)
    """Dollars each day, where the cost is known. Default: no limit."""

    # Voice notes
    voice_url: str = _setting("HYDRA_VOICE_BASE_URL", parsers.url, "", Part.VOICE)
    """An OpenAI-compatible transcription server, such as https://api.openai.com/v1."""
    voice_key: str = _setting("HYDRA_VOICE_API_KEY", parsers.key, "", Part.VOICE)
    """That server's key."""
    voice_model: str = _setting("HYDRA_VOICE_MODEL", str, "", Part.VOICE)
    """With no server, a faster-whisper model (such as base) or its folder, which runs here."""

    # Hydra itself
    timezone: ZoneInfo | None = _setting("HYDRA_TIMEZONE", parsers.zone, None, Part.SCHEDULE)
    """For schedules and daily limits, such as Europe/Berlin. Default: the system's."""
    log_level: str = _setting("HYDRA_LOG_LEVEL", parsers.log_level, "info")
    """debug, info, warning or error."""
    keep_awake: bool = _setting("HYDRA_KEEP_AWAKE", parsers.switch, True)
    """false lets the machine sleep while a turn runs."""

    __repr__ = object.__repr__  # It holds secrets.

    def problem_with(self, part: Part) -> str | None:
        return " ".join(p.message for p in self.problems if p.part is part) or None

    @property
    def wants_a_platform(self) -> bool:
        """Whether a bot token is given, right or wrong."""
        return any(name in self.variables for name in PLATFORM_TOKENS)
