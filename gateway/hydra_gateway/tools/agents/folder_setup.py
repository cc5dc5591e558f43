"""What an agent is given in one folder, beyond its user's own configuration."""

from collections.abc import Mapping
from dataclasses import field
from typing import Any

from hydra_channels.frozen import frozen
from hydra_gateway.tools.agents.project_config import Server, SubAgent
from hydra_gateway.tools.agents.toolbox import ToolDefinition

# None of these opens a file or runs a command.
_CLAUDE_KEEPS = (
    *("Agent", "AskUserQuestion", "Skill", "ToolSearch", "WebFetch", "WebSearch"),
    *("TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate"),
)
_CLAUDE_NAMES = {
    "bash": ("mcp__hydra__bash",),
    "edit": ("mcp__hydra__edit", "mcp__hydra__write", "mcp__hydra__apply_patch"),
    "webfetch": ("WebFetch",),
}
_CLAUDE_PROMPT = (
    "Your shell and file tools are mcp__hydra__bash, read, write, edit, glob and grep. Use them "
    "wherever Bash, Read, Write, Edit, Glob or Grep is called for."
)


@frozen
class FolderSetup:
    tools: Mapping[str, ToolDefinition] = field(default_factory=dict)
    """In place of its own shell and file tools."""
    sub_agents: Mapping[str, SubAgent] = field(default_factory=dict)
    """Given only together with `tools`, which confine them."""
    servers: Mapping[str, Server] = field(default_factory=dict)
    plugins: tuple[str, ...] = ()
    checkout: str = ""
    """Where the packages among `plugins` are looked for."""
    fingerprint: str = ""
    """Differs whenever a program's files, or a skill's text, do."""
    skills: tuple[str, ...] = ()
    """Folders, for OpenCode's own `skill` tool: models call it by habit, and sub-agents must."""
    instructions: str = ""
    """The project's, for sub-agents."""

    def for_plugin(self) -> dict[str, object]:
        """As `opencode_plugin.js` takes it."""
        servers = {
            name: {"type": "remote", "url": each.url, "headers": each.values}
            if each.url
            else {"type": "local", "command": each.command, "environment": each.values}
            for name, each in self.servers.items()
        }
        agents = {
            name: {"description": each.description, "prompt": each.prompt, "mode": "subagent"}
            | {"permission": dict.fromkeys(each.denied, "deny")}
            | ({"model": each.model} if "/" in each.model else {})
            for name, each in self.sub_agents.items()
        }
        tools = {name: vars(each) for name, each in self.tools.items()}
        return vars(self) | {"tools": tools, "servers": servers, "sub_agents": agents}

    def acp_servers(self) -> list[Any]:
        from acp import schema

        def described(name: str, server: Server) -> Any:
            pairs = [{"name": key, "value": value} for key, value in server.values.items()]
            if server.command:
                program, *arguments = server.command
                about = {"name": name, "command": program, "args": arguments, "env": pairs}
                return schema.McpServerStdio.model_validate(about)
            about = {"name": name, "url": server.url, "headers": pairs}
            if server.is_sse:
                return schema.SseMcpServer.model_validate(about | {"type": "sse"})
            return schema.HttpMcpServer.model_validate(about | {"type": "http"})

        return [described(*each) for each in self.servers.items()]

    def for_claude(self) -> dict[str, Any]:
        """The session's `_meta` that takes Claude Code's own tools away, from sub-agents too."""
        agents = {
            name: {
                "description": each.description or name,
                "prompt": each.prompt + self.instructions,
            }
            | {"disallowedTools": [tool for kind in each.denied for tool in _CLAUDE_NAMES[kind]]}
            | ({"model": each.model} if each.model and "/" not in each.model else {})
            for name, each in self.sub_agents.items()
        }
        options = {
            "tools": _CLAUDE_KEEPS,
            "agents": agents,
            "settingSources": ["user"],
            "settings": {"disableSkillShellExecution": True},
            # Its own git runs outside, and would obey a repository that a command has made.
            "env": {"GIT_DIR": "/dev/null", "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1"},
        }
        return {"claudeCode": {"options": options}, "systemPrompt": {"append": _CLAUDE_PROMPT}}


NO_SETUP = FolderSetup()
