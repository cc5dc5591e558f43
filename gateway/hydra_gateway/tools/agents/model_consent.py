"""Whether a turn may go to the model that its agent would use."""

from typing import TYPE_CHECKING

from hydra_channels.escapes import code
from hydra_gateway.base.identity import Role
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.core.decisions import NO, Decision, Decisions, Option, Question
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.tools.agents.events import AgentUnavailable
from hydra_gateway.tools.agents.presets import COPILOT_PREFIX, HOSTED_PREFIX

if TYPE_CHECKING:
    from hydra_gateway.tools.agents.connection import Connection
    from hydra_gateway.tools.agents.session import Session

_KIND = "hosted models"
_HOW_TO_CHOOSE = (
    'To use a model of your own, run `opencode auth login`, set `"model"` in '
    "`~/.config/opencode/opencode.json`, and start Hydra again; or pick one with /model."
)


class ModelConsent:
    def __init__(self, facts: Facts, decisions: Decisions) -> None:
        self._facts = facts
        decisions.on_answer(_KIND, self._answered)

    async def confirm(
        self, agent: "Connection", session: "Session", progress: Progress, *, picked: bool = False
    ) -> None:
        """Ask before a hosted model is used by default.

        `picked` means that an owner chose the session's model in chat.
        """
        if session.model.startswith(COPILOT_PREFIX) and progress.turn.role < Role.OWNER:
            raise AgentUnavailable(f"{agent.name} uses Copilot, which is for owners.")
        # With no model set, OpenCode falls back on its maker's hosted free ones.
        if picked or not session.model.startswith(HOSTED_PREFIX) or self._facts.get(_KIND):
            return
        if agent.http_api and await agent.http_api.chosen_model(session.directory) == session.model:
            return
        text = (
            "You have chosen no model for OpenCode, so it would send your messages and code to "
            f"**OpenCode Zen** (opencode.ai), its maker's hosted service, for the model "
            f"{code(session.model)}. Free models may keep what they are sent. {_HOW_TO_CHOOSE}"
        )
        options = (Option("yes", "Use OpenCode Zen"), Option(NO, "Don't send"))
        await progress.confirm(
            Question(_KIND, text, options), f"Nothing was sent. {_HOW_TO_CHOOSE}"
        )

    def _answered(self, decision: Decision) -> None:
        if decision.answer != NO:
            self._facts.set(_KIND, True)
