"""The text of a prompt: the sender's words, after whatever the agent has not been told yet."""

from collections.abc import Sequence
from pathlib import Path

from hydra_channels.frozen import frozen
from hydra_gateway.base.identity import Role
from hydra_gateway.core.decisions import NO, Decision
from hydra_gateway.core.turns.records import Exchange, Turn, TurnRecords, clipped, with_quote
from hydra_gateway.features.coding.agent.permissions import PERMISSION
from hydra_gateway.features.coding.agent.questions import told_answers
from hydra_gateway.features.coding.sandbox.host_permissions import host_verdicts
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.features.memory.notebook import Notebook
from hydra_gateway.features.memory.notes import Notes
from hydra_gateway.tools.agents.project_config import ProjectConfig
from hydra_gateway.tools.workspace.projects import Project

_RECENT_CHARACTERS = 16_000
_REQUEST_CHARACTERS = 100_000
_LONGEST_INSTRUCTIONS = 64_000
_CHAT_STYLE = (
    "The user is reading this in a chat app, probably on a phone. "
    "End with a short account of what you did."
)
_IN_A_WORKTREE = (
    " You work in a git worktree of your own. The user commits, merges, pushes and opens pull "
    "requests with buttons under your answer, so leave those to them unless they insist. Agent "
    "settings, such as .claude/, .opencode/ and opencode.json, are in git but not on this disk: "
    "read one with `git show :PATH`, and change it by writing the whole file."
)
# An agent keeps what it was told, so leaving a dropped note out would not be enough.
_ONLY_THESE_NOTES = "Any saved notes and standing rules that you were given before are withdrawn."


@frozen
class PromptBuilder:
    records: TurnRecords
    notes: Notes
    notebook: Notebook

    def instructions(self, turn: Turn, place: Workplace) -> str:
        """The agent's standing instructions: style, the project's rules and saved notes.

        OpenCode drops AGENTS.md with the project's configuration, so Hydra passes it on.
        """
        style = _CHAT_STYLE + (_IN_A_WORKTREE if place.worktree else "")
        if place.worktree and (root := place.project.above):
            style += (
                f"\nThe project is the folder {place.project.path.relative_to(root)}/ of this "
                "repository. Work there, unless the task needs more."
            )
        notes = self.notes_and_rules(turn, place) or "There are none now."
        return f"{style}{rules_for(place)}\n\n{_ONLY_THESE_NOTES} {notes}"

    def notes_and_rules(self, turn: Turn, place: Workplace) -> str:
        rules = self.notebook.rules_for_prompt(place.session.project)
        return f"{self.notes.for_turn(turn)}\n{rules}".strip()

    def lessons(self, turn: Turn, place: Workplace) -> str:
        return self.notebook.lessons_for_prompt(place.session.project, turn.text)

    def catch_up(self, turn: Turn, place: Workplace, briefed_to: int) -> tuple[str, int]:
        """The history that the agent has missed since `briefed_to`, and its newest turn's id."""
        recent = self.records.history(turn, _RECENT_CHARACTERS)
        # The words of a lower role must not steer an agent that acts with a higher one's rights.
        unseen = [past for past in recent if past.id > briefed_to and past.role >= turn.role]
        unseen = [past for past in unseen if past.session_id in (None, place.session.id)]
        sections: list[str] = []
        if not briefed_to:
            sections += (place.session.background, self._requests(turn, place, unseen))
        if unseen:
            told = "\n".join(f"User: {past.text}\nAssistant: {past.answer}" for past in unseen)
            sections.append(f"Earlier in this conversation:\n{told}")
        newest = max([turn.id, briefed_to, *(past.id for past in recent)])
        return "\n\n".join(filter(None, sections)), newest

    def _requests(self, turn: Turn, place: Workplace, quoted: list[Exchange]) -> str:
        """All that was asked in the session, since any of it may be a rule that still holds."""
        whole = {(past.id, past.text) for past in quoted}
        # The last agent heard a member's words here, and the session is untrusted for that.
        least = turn.role if place.session.trusted else Role.MEMBER
        asked = [
            past.text if past.role >= turn.role else f"(a {past.role.word}'s words) {past.text}"
            for past in self.records.of_session(place.session.id)
            if past.id != turn.id and past.role >= least and (past.id, past.text) not in whole
        ]
        if not asked:
            return ""
        share = max(500, _REQUEST_CHARACTERS // len(asked))
        listed = clipped("\n".join(f"- {clipped(t, share)}" for t in asked), _REQUEST_CHARACTERS)
        return (
            "You are taking over work that is under way in this folder. The user has asked for "
            f"these things so far, and any constraint among them still holds:\n{listed}"
        )


def prompt_text(turn: Turn, preamble: Sequence[str], answers: Sequence[Decision]) -> str:
    sections = list(preamble)
    if turn.begun:
        sections.append(
            "The work on the message below was interrupted. See what is already done before you "
            "go on, and do not repeat it."
        )
        sections += (*verdicts(answers), *told_answers(answers))
    # Never first: an agent takes a prompt that starts with a slash for a command.
    words = with_quote(turn.text, turn.quoted) or "(no words, only what is attached)"
    sections.append(f"The user's message:\n{words}")
    return "\n\n".join(filter(None, sections))


def rules_for(place: Workplace) -> str:
    return project_rules(place.project) if place.worktree else _rules_in(place.project.path)


def project_rules(project: Project) -> str:
    """From the checkout, so that neither a pull request nor an agent gets to write them."""
    return "".join(map(_rules_in, filter(None, (project.above, project.path))))


def _rules_in(checkout: Path) -> str:
    texts = ProjectConfig(checkout).instructions.items()
    whole = "".join(f"\n\nThe project's instructions, from {name}:\n{text}" for name, text in texts)
    return whole[:_LONGEST_INSTRUCTIONS]


def verdicts(answers: Sequence[Decision]) -> list[str]:
    """Prompt sections for the permission requests answered while the turn was parked."""
    unheard = [each for each in answers if each.kind == PERMISSION and not each.used]
    return [*map(_verdict, unheard), *host_verdicts(answers)]


def _verdict(decision: Decision) -> str:
    asked = f"Your last tool call did not run, because the user had to be asked:\n{decision.text}\n"
    if decision.answer == NO:
        return f"{asked}They refused. Do not try it again."
    return f"{asked}They allowed it. Make exactly that call again now."
