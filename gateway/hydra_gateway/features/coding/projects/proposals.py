"""The card that proposes a project's setup, check, preview and `.env` files."""

import asyncio
import hashlib
from dataclasses import astuple, replace

from hydra_channels.escapes import block, escape, shorten
from hydra_channels.frozen import frozen
from hydra_channels.protocol import Button
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.features.coding.projects.checkout_files import (
    INCLUDE_FILE,
    env_files,
    included_files,
)
from hydra_gateway.features.coding.sessions.workplaces import Workplaces
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.merges import named
from hydra_gateway.tools.workspace.projects import Project, Projects
from hydra_gateway.tools.workspace.suggested_commands import (
    runnable_check,
    suggested_check,
    suggested_commands,
)
from hydra_gateway.tools.workspace.web_apps import suggested_preview

_PURPOSES = {
    "setup": "Setup, in each new worktree and outside the sandbox",
    "check": "Check, after each change",
    "preview": "Preview",
}


@frozen
class Proposal:
    """Only what the project has none of yet."""

    setup: str = ""
    check: str = ""
    preview: str = ""
    env: tuple[str, ...] = ()

    @property
    def commands(self) -> dict[str, str]:
        return {kind: line for kind in _PURPOSES if (line := getattr(self, kind))}

    @property
    def mark(self) -> str:
        """Stands for it in a button, so that a tap accepts what its card showed."""
        return _mark(repr(astuple(self)))


@frozen
class ProjectProposals:
    settings: Settings
    projects: Projects
    workplaces: Workplaces
    facts: Facts

    async def first_card(self, project: Project) -> Reply | None:
        """The card once, and again only for `.env` files that have never been offered."""
        offered = self.facts.get(fact := f"offers made for {project.path}") or []
        if "env" in offered and "commands" in offered:
            return None
        proposal = await self._proposal(project, commands="commands" not in offered)
        proposal = replace(proposal, env=()) if "env" in offered else proposal
        made = ["commands"] * bool(proposal.commands) + ["env"] * bool(proposal.env)
        if made:
            self.facts.set(fact, [*offered, *made])
        return self._card(project, proposal)

    async def card(self, project: Project) -> Reply | None:
        return self._card(project, await self._proposal(project, commands=True))

    def shown(self, project: Project, mark: str) -> Proposal | None:
        if stored := self.facts.get(f"proposal {mark} for {project.path}"):
            return Proposal(stored[0], stored[1], stored[2], tuple(stored[3]))
        check = Proposal(check=suggested_check(project, self.settings) or "")
        return check if check.mark == mark else None

    def accept(self, project: Project, proposal: Proposal) -> None:
        """What an owner has set since the card was shown stays."""
        if new := {k: line for k, line in proposal.commands.items() if not getattr(project, k)}:
            self.projects.change(project, **new)
        if proposal.env:
            self.copy_env(project, sorted({*self.copied_env(project), *proposal.env}))

    def copied_env(self, project: Project) -> list[str]:
        return list(self.facts.get(env_fact(str(project.path))) or ())

    def copy_env(self, project: Project, names: list[str]) -> None:
        self.facts.set(env_fact(str(project.path)), names)

    async def files_to_copy(self, project: Project, checkout: Git) -> list[str]:
        included = await asyncio.to_thread(included_files, checkout)
        return self.copied_env(project) if included is None else included

    async def _proposal(self, project: Project, *, commands: bool) -> Proposal:
        copied = self.copied_env(project)

        def look() -> Proposal:
            checkout, found = Git(project.root, self.workplaces.git_environment), Proposal()
            if project.is_repository and not (checkout.folder / INCLUDE_FILE).is_file():
                names = env_files(checkout, project.path)
                found = Proposal(env=tuple(name for name in names if name not in copied))
            if not commands:
                return found
            setup, check = suggested_commands(project, self.settings)
            if project.setup or not project.is_repository:  # Only a worktree is set up.
                setup, check = "", runnable_check(check, project, self.settings) or ""
            preview = "" if project.preview else suggested_preview(project.path) or ""
            return Proposal(setup, "" if project.check else check, preview, found.env)

        return await asyncio.to_thread(look)

    def _card(self, project: Project, proposal: Proposal) -> Reply | None:
        if proposal == Proposal():
            return None
        lines = [f"The files of {escape(project.name)} suggest:"] * bool(proposal.commands)
        lines += (f"{_PURPOSES[k]}:\n{block(line, 'sh')}" for k, line in proposal.commands.items())
        choices = {"Use these" if proposal.commands else "Copy it": proposal}
        if proposal.env:
            lines.append(
                f"New worktrees do not have your {named(proposal.env)}. "
                "I can copy that into each trusted one, where the agent's commands can read it."
            )
            if proposal.commands:
                choices["Without .env"] = replace(proposal, env=())
                choices["Only .env"] = Proposal(env=proposal.env)
        for each in choices.values():
            self.facts.set(f"proposal {each.mark} for {project.path}", astuple(each))
        buttons = (Button(k, f"/setup {project.key} {each.mark}") for k, each in choices.items())
        return Reply("\n".join(lines), tuple(buttons))


def check_button(project: Project, settings: Settings) -> tuple[Button, ...]:
    """For a project with no check: a button that sets the likely one and runs it, if any can."""
    setup, check = suggested_commands(project, settings)
    if check and setup and not project.setup and project.is_repository:
        return (Button("Set up a check", f"/setup {project.key}"),)
    if not (guess := runnable_check(check, project, settings)):
        return ()
    label = shorten(f"Check with {guess}", 48)
    return (Button(label, f"/setup {project.key} {Proposal(check=guess).mark}"),)


def env_fact(project: str) -> str:
    return f"env files of {project}"


def _mark(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
