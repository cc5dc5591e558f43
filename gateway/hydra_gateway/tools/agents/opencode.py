"""What is particular to OpenCode: the rules laid over the user's own, and its HTTP API."""

import asyncio
import json
import logging
import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import httpx

from hydra_channels.full_http_client import full_http_client
from hydra_gateway.base.processes import Child
from hydra_gateway.tools.agents.events import AgentUnavailable, Mode
from hydra_gateway.tools.agents.presets import OPENCODE_MODES
from hydra_gateway.tools.agents.project_config import AgentCommand

log = logging.getLogger(__name__)

_PLUGIN = Path(__file__).with_name("opencode_plugin.js")


def _read_permissions(secret_files: str) -> dict[str, object]:
    read = {"*": "allow", "*.env": secret_files, "*.env.*": secret_files, "*.env.example": "allow"}
    return {"read": read, "grep": "allow", "glob": "allow"}


_ASKS_TO_READ = dict.fromkeys(("read", "grep", "glob"), "ask")
_NOT_FOR_CONSULTING = ("edit", "bash", "task", "question", "skill", "todowrite")
# OpenCode's own prompt is about writing code in a terminal, and would be sent with every request.
_FOR_A_ROLE = (
    "You examine a software project, in the role that the message gives you. Look with your tools "
    "rather than guess, and make independent calls together."
)
# The last rule that matches wins, so the order of these keys matters.
_AGENTS: dict[str, dict[str, Any]] = {
    # The tools that Hydra's plugin puts in place of OpenCode's own do not go by these rules.
    OPENCODE_MODES[Mode.SANDBOXED]: {
        "mode": "primary",
        "permission": {
            "*": "ask",
            "todowrite": "allow",
            "task": {"*": "deny", "hydra-explore": "allow"},
            "question": "deny",
        },
    },
    OPENCODE_MODES[Mode.WORK]: {
        "mode": "primary",
        "permission": {
            "*": "ask",
            **_read_permissions("ask"),
            "todowrite": "allow",
            "task": {"*": "deny", "hydra-explore": "allow"},
            "question": "deny",
        },
    },
    OPENCODE_MODES[Mode.WARY]: {
        "mode": "primary",
        "permission": {"*": "ask", "todowrite": "allow", "task": "deny", "question": "deny"},
    },
    OPENCODE_MODES[Mode.EDIT]: {
        "mode": "primary",
        "permission": {"*": "deny", **_ASKS_TO_READ, "edit": "ask", "todowrite": "allow"},
    },
    OPENCODE_MODES[Mode.READ]: {
        "mode": "primary",
        "prompt": _FOR_A_ROLE,
        "permission": {"*": "deny", **_ASKS_TO_READ},
    },
    OPENCODE_MODES[Mode.TRY]: {
        "mode": "primary",
        "prompt": _FOR_A_ROLE,
        "permission": {"*": "deny", **_ASKS_TO_READ, "bash": "ask"},
    },
    OPENCODE_MODES[Mode.CONSULT]: {
        "mode": "primary",
        "permission": {"*": "ask", **dict.fromkeys(_NOT_FOR_CONSULTING, "deny")},
    },
    OPENCODE_MODES[Mode.CHAT]: {
        "mode": "primary",
        "prompt": "You are Hydra, a helpful assistant.",
        "permission": {"*": "deny"},
    },
    # The plugin adds other sub-agents, where their tools are confined.
    "hydra-explore": {
        "mode": "subagent",
        "description": "Searches and reads the project to answer a question. Changes nothing.",
        "permission": {"*": "deny", **_read_permissions("deny")},
    },
}

# No session sees Hydra's tools until a rule of its own allows them.
_HIDDEN = {"hydra_*": "deny", "hydra-*_*": "deny"}


def arguments(wanted_port: int) -> tuple[str, ...]:
    return ("acp", "--hostname", "127.0.0.1", "--port", str(_free_port(wanted_port)), "--no-mdns")


def environment(
    passed: Mapping[str, str], shell: Path, password: str, tool_server: str
) -> dict[str, str]:
    try:
        theirs = dict(json.loads(passed.get("OPENCODE_CONFIG_CONTENT", "{}")))
    except (ValueError, TypeError):
        raise AgentUnavailable("OPENCODE_CONFIG_CONTENT is not a JSON object.") from None
    ours = {
        "autoupdate": False,
        "share": "disabled",
        "snapshot": False,
        # Language servers and formatters run a project's own code without asking.
        "lsp": False,
        "formatter": False,
        "shell": str(shell),
        "experimental": {"continue_loop_on_deny": True},
        "default_agent": OPENCODE_MODES[Mode.WORK],
        "agent": {
            "title": {"disable": True},
            **{n: a | {"permission": a["permission"] | _HIDDEN} for n, a in _AGENTS.items()},
        },
        "plugin": [*theirs.get("plugin", ()), _PLUGIN.as_uri()],
    }
    return {
        "OPENCODE_CONFIG_CONTENT": json.dumps(theirs | ours),
        "OPENCODE_SERVER_PASSWORD": password,
        "HYDRA_TOOL_SERVER": tool_server,
        "OPENCODE_DISABLE_PROJECT_CONFIG": "1",  # A repository's config could switch off asking.
        # Before it loads any plugin it waits for npm to install a library, which ours does not use.
        # Where npm cannot be reached, that would stall every folder that it opens for minutes.
        "npm_config_fetch_retries": "0",
        "npm_config_fetch_timeout": "10000",
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        "OPENCODE_DISABLE_EMBEDDED_WEB_UI": "1",
    }


def _free_port(wanted: int) -> int:
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", wanted))
        except OSError:
            log.warning("OPENCODE_PORT %d is taken; using a free port instead", wanted)
            probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class ListedModel(NamedTuple):
    price: tuple[float, float] | None = None
    """Dollars for a million tokens read, and written. None if unlisted or free."""
    released: str = ""
    can_work: bool = True
    """It calls tools, answers in text, and is not being retired."""


def _listed(model: Mapping[str, Any]) -> ListedModel:
    cost, can = model.get("cost") or {}, model.get("capabilities") or {}
    price = (float(cost.get("input") or 0), float(cost.get("output") or 0))
    makes = {kind for kind, does in (can.get("output") or {}).items() if does}
    can_work = can.get("toolcall", True) and makes <= {"text"}
    return ListedModel(
        price if any(price) else None,
        model.get("release_date") or "",
        can_work and model.get("status") != "deprecated",
    )


class OpenCodeHttpApi:
    """OpenCode's HTTP API, which reports what ACP does not. Every call may give None."""

    def __init__(self, child: Child, password: str) -> None:
        self._child = child
        self._port: int | None = None
        self._client = full_http_client(auth=("opencode", password), trust_env=False)

    async def retry(self, directory: Path, session: str) -> tuple[str, float] | None:
        """Why the session's model call is being tried again, and the epoch of the next try."""
        status = (await self._call("GET", "/session/status", directory) or {}).get(session, {})
        if status.get("type") != "retry":
            return None
        return str(status.get("message", "")), status.get("next", 0) / 1000

    async def unanswered(self, directory: Path) -> list[dict[str, Any]] | None:
        """The permission requests that wait for an answer."""
        listed = await self._call("GET", "/permission", directory)
        return None if listed is None else list(listed)

    async def arguments(self, directory: Path, request: Mapping[str, Any]) -> dict[str, Any]:
        """Those of the tool call that a permission request is about."""
        tool = request.get("tool") or {}
        path = f"/session/{request['sessionID']}/message/{tool.get('messageID')}"
        parts = (await self._call("GET", path, directory) or {}).get("parts", ())
        calls = (each for each in parts if "callID" in each and each["callID"] == tool["callID"])
        return dict(next((each["state"].get("input") or {} for each in calls), {}))

    async def commands(self, directory: Path) -> dict[str, AgentCommand]:
        found = {"compact": AgentCommand("summarise the session", takes_words=False)}
        for each in await self._call("GET", "/command", directory, seconds=90) or ():
            template = each["template"] if isinstance(each.get("template"), str) else None
            about = (each.get("description") or "", template, each.get("agent") or "")
            found[each["name"]] = AgentCommand(*about)
        return found

    async def answer(self, directory: Path, request: str, *, allowed: bool) -> None:
        reply = {"reply": "once" if allowed else "reject"}
        await self._call("POST", f"/permission/{request}/reply", directory, reply)

    async def chosen_model(self, directory: Path) -> str | None:
        model = (await self._call("GET", "/config", directory) or {}).get("model")
        return str(model) if model else None

    async def tokens(self, directory: Path, session: str) -> tuple[int, int] | None:
        """The tokens read and written by all of a session's model calls."""
        messages = await self._call("GET", f"/session/{session}/message", directory) or ()
        if not (counts := [used for each in messages if (used := each["info"].get("tokens"))]):
            return None
        return (
            sum(each["input"] + sum(each["cache"].values()) for each in counts),
            sum(each["output"] + each["reasoning"] for each in counts),
        )

    async def models(self, directory: Path) -> dict[str, ListedModel]:
        """Those of the providers that it can use, by their whole names."""
        listed = (await self._call("GET", "/config/providers", directory) or {}).get("providers")
        return {
            f"{provider['id']}/{name}": _listed(model)
            for provider in listed or ()
            for name, model in provider["models"].items()
        }

    async def open(self, directory: Path, seconds: float) -> None:
        """Have it load its plugins for a folder."""
        await self._call("GET", "/experimental/tool/ids", directory, seconds=seconds)

    async def add_server(
        self, directory: Path, name: str, url: str, headers: Mapping[str, str]
    ) -> bool:
        """Connect an MCP server, or connect it again so that its tools are listed afresh."""
        config = {"type": "remote", "url": url, "headers": headers, "oauth": False}
        body = {"name": name, "config": config | {"timeout": 60_000}}
        # It first starts the user's own servers for the folder.
        states = await self._call("POST", "/mcp", directory, body, seconds=90) or {}
        return bool(states.get(name, {}).get("status") == "connected")

    async def allow_only_server(self, directory: Path, session: str, name: str) -> bool:
        """Let a session use this one of Hydra's servers. Sub-agents inherit only the refusals."""
        actions = (*_HIDDEN.items(), (f"{name}_*", "allow"))
        rules = [{"permission": tool, "pattern": "*", "action": to} for tool, to in actions]
        body = {"permission": rules}
        return bool(await self._call("PATCH", f"/session/{session}", directory, body, seconds=30))

    async def dispose(self, directory: Path) -> None:
        await self._call("POST", "/instance/dispose", directory)

    async def delete(self, directory: Path, session: str) -> None:
        await self._call("DELETE", f"/session/{session}", directory)

    async def close(self) -> None:
        await self._client.aclose()

    async def _call(
        self, method: str, path: str, directory: Path, body: object = None, seconds: float = 5
    ) -> Any:
        self._port = self._port or await asyncio.to_thread(self._own_port)
        if not self._port:
            return None
        address = f"http://127.0.0.1:{self._port}{path}"
        try:
            answer = await self._client.request(
                method, address, params={"directory": str(directory)}, json=body, timeout=seconds
            )
            return answer.raise_for_status().json()
        except (httpx.HTTPError, ValueError) as error:
            log.debug("OpenCode did not answer %s %s: %s", method, path, error)
            return None

    def _own_port(self) -> int | None:
        """The API's port, read from the process itself so that the password goes to nobody else."""
        import psutil

        for process in sorted(self._child.family(), key=lambda each: each.create_time()):
            with suppress(psutil.Error):
                for connection in process.net_connections("tcp"):
                    if connection.status == psutil.CONN_LISTEN and connection.laddr:
                        return connection.laddr.port
        return None
