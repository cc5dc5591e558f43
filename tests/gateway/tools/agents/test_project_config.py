"""Reading what a project adds to an agent."""

import json

import pytest

from hydra_gateway.tools.agents.command_templates import fill_in_template
from hydra_gateway.tools.agents.project_config import AgentCommand, ProjectConfig


def config_of(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return ProjectConfig(folder)


def test_nothing_outside_the_checkout_and_no_secret_file_is_read(tmp_path):
    (tmp_path / "diary.md").write_text("private")
    settings = {
        "instructions": ["../diary.md", str(tmp_path / "diary.md"), ".env", "", "./ok.md"],
        "command": {"a": {"template": "{file:../diary.md} {file:.env} {file:ok.md}"}},
    }
    settings["instructions"].append(".claude/**")
    files = {"opencode.json": json.dumps(settings), ".env": "KEY=private", "ok.md": "fine"}
    config = config_of(tmp_path / "shop", files | {".claude/commands/git/push.md": "Push"})
    (tmp_path / "shop" / ".claude" / "commands" / "b.md").symlink_to(tmp_path / "diary.md")

    assert config.instructions == {"ok.md": "fine", ".claude/commands/git/push.md": "Push"}
    assert {name: each.template for name, each in config.commands.items()} == {
        "a": "{file:../diary.md} {file:.env} fine",
        "git:push": "Push",
    }


def test_what_is_malformed_is_named_and_the_rest_is_kept(tmp_path):
    servers = (
        '{"mcp": {"docs": {"url": "http://x//y"}, /* old */ "hydra": {"command": "x"}, "n": 1,},}'
    )
    config = config_of(
        tmp_path,
        {
            "opencode.jsonc": servers,
            ".mcp.json": "[",
            ".gemini/commands/bad.toml": "prompt = ",
            ".gemini/commands/good.toml": 'prompt = "On {{args}}: !{git log}"',
            ".claude/agents/a.md": "---\nname: reader\ntools: Read, Bash(git *)\n---\nRead.",
        },
    )

    assert [(name, each.url) for name, each in config.servers.items()] == [("docs", "http://x//y")]
    assert config.commands["good"].template == "On $ARGUMENTS: !`git log`"
    assert config.sub_agents["reader"].denied == ("edit", "webfetch")
    assert [each.split()[0] for each in config.problems] == [
        *(".mcp.json", "The", "The"),
        ".gemini/commands/bad.toml",
    ]


def test_a_change_to_a_servers_script_changes_the_fingerprint(tmp_path):
    servers = json.dumps({"mcpServers": {"db": {"command": "node", "args": ["tools/db.js"]}}})
    before = config_of(tmp_path, {".mcp.json": servers, "tools/db.js": "1"}).fingerprint

    assert config_of(tmp_path, {"README.md": "Hello"}).fingerprint == before
    assert config_of(tmp_path, {"tools/db.js": "2"}).fingerprint != before


@pytest.mark.parametrize(
    ("template", "arguments", "filled"),
    [
        ("Fix $1: $2", "“the cart” it's $1 slow", "Fix the cart: it's $1 slow"),
        ("Fix $1 and $2.", "a", "Fix a and ."),
        ("It costs $10", "now", "It costs $10\n\nnow"),
        ("!`git log`", "", "(run this for its output: git log)"),
    ],
)
async def test_a_template_is_filled_in_once(template, arguments, filled):
    assert await fill_in_template(AgentCommand("", template), arguments, None) == filled
