"""Choosing what answers ordinary questions and looks at pictures."""

import shutil
from urllib.parse import urlsplit

import httpx

from hydra_gateway.app.init.dialogue import Answers, Dialogue, SetupError
from hydra_gateway.app.init.pending_settings import PendingSettings, checked
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.settings.parsers import PROVIDERS
from hydra_gateway.features.chat.copilot.login import read_login
from hydra_gateway.features.chat.copilot.programs import find

_URL, _MODEL, _KEY = "HYDRA_CHAT_BASE_URL", "HYDRA_CHAT_MODEL", "HYDRA_CHAT_API_KEY"
_MOST_MODELS = 20


def choose_chat(pending: PendingSettings, answers: Answers, dialogue: Dialogue) -> None:
    settings = pending.settings
    name = answers.chat or ("openai" if answers.chat_url or answers.chat_model else None)
    if name and name not in PROVIDERS:
        raise SetupError(f"--chat should be one of {', '.join(PROVIDERS)}.")
    server = settings.chat_url or _ollama(settings)
    question = "What should answer questions that are not about code?"
    name = name or dialogue.choose(question, _options(settings, server), _in_use(settings))
    if name == "openai":
        _set_up_server(pending, answers, dialogue, server)
    elif name == "copilot":
        pending.choose({"HYDRA_USE_COPILOT": "true"})
        if not (settings.copilot_token or read_login(settings)):
            dialogue.say("Once Hydra runs, log in by sending it /copilot-login.")
    elif name == "claude":
        key = dialogue.given_secret(answers.chat_key) if answers.chat_key else settings.claude_key
        _ask_until_valid(
            pending, dialogue, "ANTHROPIC_API_KEY", key, "Anthropic API key", "--chat-key"
        )
    if name != _in_use(pending.settings):
        order = dict.fromkeys((name, *settings.chat_providers))
        pending.choose({"HYDRA_CHAT_PROVIDERS": ",".join(order)})


def destination_of_chat(settings: Settings) -> str:
    readers = {
        "openai": f"{settings.chat_model} at {urlsplit(settings.chat_url).hostname}",
        "copilot": "GitHub Copilot",
        "claude": f"Claude's API at {urlsplit(settings.claude_url).hostname}, paid by use",
        "agent": "the coding agent's model",
    }
    order = ", or failing that ".join(map(readers.__getitem__, _order(settings)))
    return f"Other messages, and pictures, go to {order}."


def _order(settings: Settings) -> tuple[str, ...]:
    return settings.chat_providers or (_in_use(settings),)


def _in_use(settings: Settings) -> str:
    """The chat provider that the daemon would ask first."""
    logged_in = read_login(settings) and not settings.copilot_token
    ranked = (
        *((name, True) for name in settings.chat_providers),
        ("copilot", settings.use_copilot or logged_in),
        ("openai", settings.chat_url),
        ("copilot", settings.copilot_token),
        ("claude", settings.claude_key),
    )
    return next((name for name, is_set_up in ranked if is_set_up), "agent")


def _options(settings: Settings, server: str) -> dict[str, str]:
    has_copilot = settings.copilot_token or read_login(settings) or find("copilot", settings)
    return {
        "agent": "The coding agent, with nothing more to set up",
        "openai": "Ollama or another OpenAI-compatible server"
        + f" (found at {urlsplit(server).hostname})" * bool(server),
        "copilot": "Your GitHub Copilot subscription" + " (found)" * bool(has_copilot),
        "claude": "Claude's API, paid by use" + " (key found)" * bool(settings.claude_key),
    }


def _set_up_server(
    pending: PendingSettings, answers: Answers, dialogue: Dialogue, found: str
) -> None:
    before = pending.settings
    url = answers.chat_url or dialogue.ask("The server's address", found)
    _ask_until_valid(pending, dialogue, _URL, url, "The server's address", "--chat-url")
    same_server = pending.settings.chat_url == before.chat_url
    if answers.chat_key:
        key = dialogue.given_secret(answers.chat_key)
    elif same_server:
        key = before.chat_key
    else:
        key = dialogue.ask_secret("Its API key, or Enter for none")
    if key:
        _ask_until_valid(pending, dialogue, _KEY, key, "Its API key", "--chat-key")
    elif before.chat_key:
        raise SetupError(
            f"{_KEY} is the key for another server, and would be sent to this one. Remove it first."
        )

    model = answers.chat_model or (before.chat_model if same_server else "")
    if dialogue.attended and not answers.chat_model:
        offered = _models(pending.settings.chat_url, pending.settings.chat_key)
        if not model and 0 < len(offered) <= _MOST_MODELS:
            model = dialogue.choose("Which model?", {each: each for each in offered}, offered[0])
        else:
            model = dialogue.ask("The model's name", model)
    _ask_until_valid(pending, dialogue, _MODEL, model, "The model's name", "--chat-model")


def _ask_until_valid(
    pending: PendingSettings, dialogue: Dialogue, name: str, value: str, ask: str, flag: str
) -> None:
    """Ask until the setting has a value that it can hold."""
    while True:
        value = value or (dialogue.ask_secret if name.endswith("_KEY") else dialogue.ask)(ask)
        if not value and not dialogue.attended:
            raise SetupError(f"Pass {flag}, or set {name}.")
        try:
            if checked({name: value})[name] != pending.current(name):
                pending.choose({name: value})
            return
        except SetupError as mistake:
            dialogue.reject(str(mistake))
            value = ""


def _ollama(settings: Settings) -> str:
    """Ollama's address, if it is installed and has a model."""
    if not shutil.which("ollama", path=settings.variables.get("PATH")):
        return ""
    host = settings.variables.get("OLLAMA_HOST", "127.0.0.1").rstrip("/")
    if "://" not in host:
        host = f"http://{host}" if ":" in host else f"http://{host}:11434"
    return f"{host}/v1" if _models(f"{host}/v1", "") else ""


def _models(url: str, key: str) -> list[str]:
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        answer = httpx.get(f"{url}/models", headers=headers, timeout=5).raise_for_status()
        return [str(model["id"]) for model in answer.json()["data"]]
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, KeyError, TypeError):
        return []
