"""How a repository writes its commits and pull requests, read from its base branch.

Nothing here comes from the session's own files, which the agent could have changed.
"""

import re

from hydra_channels.frozen import frozen
from hydra_gateway.tools.workspace.git import Git, readable

_FOLDERS = (".forgejo/", ".gitea/", ".github/", "", "docs/")
_TEMPLATES = ("pull_request_template.md", "pull_request_template.txt", "pull_request_template")
_GUIDES = ("contributing.md", "contributing.rst", "contributing", "agents.md", "claude.md")
_ON_TOPIC = re.compile(r"\b(?:commit|pull request|PR|LLM)s?\b|sign.off|\bAI\b", re.IGNORECASE)
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_SIGN_OFF = re.compile(r"^Signed-off-by:", re.MULTILINE)
_EXAMPLES, _LONGEST_EXAMPLE, _LONGEST_TEXT = 12, 500, 6000


@frozen
class Conventions:
    commits: list[str]
    """Recent messages, by people."""
    template: str
    guidance: str
    """The paragraphs of its guides that speak of commits or pull requests."""
    sign_off: str
    """The user's own trailer, where nearly every commit has one."""


def conventions_at(git: Git, commit: str) -> Conventions:
    """Blocks."""
    log = git.paths("log", "-z", "-60", "--no-merges", "--format=%an%n%B", commit)
    by_author = (readable(each).partition("\n") for each in log if each)
    messages = [text.strip() for author, _, text in by_author if not author.endswith("[bot]")]
    messages = messages[:_EXAMPLES]
    places = (*(each or "." for each in _FOLDERS),)
    files = {
        name.lower(): name for name in git.paths("ls-tree", "-z", "--name-only", commit, *places)
    }

    def texts(names: tuple[str, ...]) -> list[str]:
        found = filter(None, (files.get(folder + name) for folder in _FOLDERS for name in names))
        read = (git.maybe("cat-file", "blob", f"{commit}:{each}") for each in found)
        return [readable(each).replace("\r\n", "\n") for each in read if each]

    paragraphs = (each for text in texts(_GUIDES) for each in re.split(r"\n\s*\n", text))
    guidance = sorted(
        dict.fromkeys(filter(_ON_TOPIC.search, paragraphs)),
        key=lambda each: not re.search(r"message|title|subject|disclos", each, re.IGNORECASE),
    )
    signs_off = sum(map(bool, map(_SIGN_OFF.search, messages))) > 0.7 * len(messages)
    user = git.maybe("var", "GIT_COMMITTER_IDENT") if signs_off else None
    return Conventions(
        [each[:_LONGEST_EXAMPLE] for each in messages],
        _FRONT_MATTER.sub("", next(iter(texts(_TEMPLATES)), ""))[:_LONGEST_TEXT],
        "\n\n".join(guidance)[:_LONGEST_TEXT],
        f"Signed-off-by: {user.rpartition('>')[0]}>" if user else "",
    )
