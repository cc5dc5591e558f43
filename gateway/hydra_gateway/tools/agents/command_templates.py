"""Filling in a command's template. OpenCode would run its shell lines unconfined."""

import re
import shlex
from collections.abc import Awaitable, Callable

from hydra_gateway.tools.agents.project_config import AgentCommand

_PLACE = re.compile(r"!`([^`\n]+)`|\$(ARGUMENTS|[1-9])(?!\d)")
_WORD = re.compile(r'"([^"]*)"|“([^“”]*)”|(\S+)')


async def fill_in_template(
    command: AgentCommand, arguments: str, run: Callable[[str], Awaitable[str]] | None
) -> str:
    """With no `run`, shell lines are left for the agent. The user's words are never expanded."""
    template = command.template or ""
    words = ["".join(groups) for groups in _WORD.findall(arguments)]
    used = re.findall(r"\$(ARGUMENTS|[1-9])(?!\d)", template)
    last = max((int(each) for each in used if each.isdecimal()), default=0)
    if 0 < last < len(words):  # The last one takes all the rest.
        words[last - 1 :] = [" ".join(words[last - 1 :])]
    pieces, end = [], 0
    for place in _PLACE.finditer(template):
        pieces.append(template[end : place.start()])
        end, line = place.end(), place[1]
        if line:
            if "$" in line:
                line = f"set -- {shlex.join(words)}; ARGUMENTS={shlex.quote(arguments)}; {line}"
            pieces.append(await run(line) if run else f"(run this for its output: {line})")
        elif place[2].isdecimal():
            pieces += words[int(place[2]) - 1 : int(place[2])]
        else:
            pieces.append(arguments)
    sections = ["".join((*pieces, template[end:])), "" if used else arguments]
    if command.agent not in ("", "build", "plan"):
        sections.append(f"Have the sub-agent {command.agent} do this, if you have it.")
    return "\n\n".join(filter(None, sections))
