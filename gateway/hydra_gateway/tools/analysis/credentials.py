"""Recognising secrets. Only detect-secrets' matching is used: its scans send what they find out."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from pathlib import PurePosixPath

_DETECTORS = {
    "aws": "AWSKeyDetector",
    "azure_storage_key": "AzureStorageKeyDetector",
    "discord": "DiscordBotTokenDetector",
    "github_token": "GitHubTokenDetector",
    "gitlab_token": "GitLabTokenDetector",
    "jwt": "JwtTokenDetector",
    "mailchimp": "MailchimpDetector",
    "npm": "NpmDetector",
    "openai": "OpenAIDetector",
    "private_key": "PrivateKeyDetector",
    "pypi_token": "PypiTokenDetector",
    "sendgrid": "SendGridDetector",
    "slack": "SlackDetector",
    "square_oauth": "SquareOAuthDetector",
    "stripe": "StripeDetector",
    "telegram_token": "TelegramBotTokenDetector",
    "twilio": "TwilioKeyDetector",
}
_OUR_OWN = {
    "Slack app token": re.compile(r"\bxapp-\d-[\w-]{10,}"),
    "GitHub token": re.compile(r"\bgithub_pat_\w{20,}"),
    "Anthropic key": re.compile(r"\bsk-ant-[\w-]{16,}"),
    "OpenAI or OpenRouter key": re.compile(r"\bsk-(?:proj|svcacct|or-v1)-[\w-]{30,}"),
    "Google API key": re.compile(r"\bAIza[\w-]{35}"),
}
# Most lines cannot hold a token, and most changes need not even load the detectors.
_MAY_BE_A_TOKEN = re.compile(r"[\w+/=-]{20}|PRIVATE KEY|xox.-|hooks\.slack|_authToken|eyJ")
_MAY_BE_NAMED = re.compile(r"(?i)(?:key|pass|pwd|secret|contrase).{0,200}?[=:\"']")
_IN_A_URL = re.compile(r"://[^\s:/@]*:([^\s/@]+)@")
_NAMED_TOKEN = re.compile(r"""(?i)token["']?\s*[:=]+\s*["']([\w.+/=-]{20,})["']""")
_PLACEHOLDER = re.compile(
    r"(?i)example|change.?(me|this)|your|dummy|fake|sample|placeholder|redacted|xxx|\*\*\*|\.\.\."
    r"|^[$%<{\[]|[$#]\{|\{\w*\}|\s|^(pass(word)?|secret|test\w*|postgres|root|admin|guest)$"
)
_WORDS = re.compile(r"[A-Za-z_./:-]+")
_UNQUOTED = {".env", ".ini", ".cfg", ".conf", ".properties", ".yaml", ".yml", ".sh", ""}


def secret_in(line: str, path: str) -> str | None:
    """What kind of secret the line seems to hold."""
    if _MAY_BE_A_TOKEN.search(line):
        for kind, pattern in _OUR_OWN.items():
            if pattern.search(line):
                return kind
        for kind, find in _detectors():
            if any(find(line)):
                return kind
        if any(map(_looks_real, _NAMED_TOKEN.findall(line))):
            return "a token written out"
    if "://" in line and any(not _PLACEHOLDER.search(each) for each in _IN_A_URL.findall(line)):
        return "a password in a URL"
    if _MAY_BE_NAMED.search(line) and any(map(_looks_real, _named_values(line, path))):
        return "a password or key written out"
    return None


def _looks_real(value: str) -> bool:
    """Whether a value looks like a real secret.

    `password_field = "user_password"` is far commoner than a password of letters only.
    """
    is_words = _WORDS.fullmatch(value) and len(re.findall("[a-z][A-Z]", value)) * 5 < len(value)
    return len(value) >= 6 and not is_words and not _PLACEHOLDER.search(value)


def _named_values(line: str, path: str) -> Iterable[str]:
    from detect_secrets.plugins import keyword

    name = PurePosixPath(path)
    yield from keyword.KeywordDetector().analyze_string(line)
    if name.suffix in _UNQUOTED or name.name.startswith(".env"):
        bare = keyword.KeywordDetector().analyze_string(
            line, keyword.CONFIG_DENYLIST_REGEX_TO_GROUP
        )
        yield from (value for value in bare if not re.search(r"[(\[]", value))
    elif name.suffix == ".go":
        go = keyword.GOLANG_DENYLIST_REGEX_TO_GROUP
        yield from keyword.KeywordDetector().analyze_string(line, go) if '"' in line else ()


@cache
def _detectors() -> list[tuple[str, Callable[[str], Iterable[str]]]]:
    detectors = (
        getattr(import_module(f"detect_secrets.plugins.{module}"), name)()
        for module, name in _DETECTORS.items()
    )
    return [(each.secret_type, each.analyze_string) for each in detectors]
