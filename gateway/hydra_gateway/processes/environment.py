"""The environment of a child process: a fixed list of names, and those that the owner added."""

from hydra_gateway.settings import Settings

_ALWAYS = (
    "HOME", "USER", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ",
    "LANG", "LC_ALL", "LC_CTYPE",
    "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS",
    "HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy",
    "OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR",
)  # fmt: skip


def child_environment(settings: Settings) -> dict[str, str]:
    given = settings.variables
    passed = {name: given[name] for name in (*_ALWAYS, *settings.agent_variables) if name in given}
    direct = (given.get("NO_PROXY") or given.get("no_proxy"), "127.0.0.1,localhost")
    return passed | dict.fromkeys(("NO_PROXY", "no_proxy"), ",".join(filter(None, direct)))
