"""An agent's questions to the person whose turn it is, as decisions."""

import asyncio
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from hydra_channels.escapes import escape, shorten
from hydra_channels.frozen import frozen
from hydra_gateway.core.decisions import NO, REVISE, Decision, Option, Question
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.runner import Parked
from hydra_gateway.features.coding.agent.turn_tools import TurnContext
from hydra_gateway.features.coding.stored_names import AGENT_QUESTION
from hydra_gateway.tools.agents.toolbox import (
    AgentTool,
    ToolFailed,
    ToolResult,
    Tools,
    define,
    text_argument,
)

_MOST_OPTIONS, _LONGEST_OPTION, _LONGEST_LABEL = 12, 300, 40
_SKIPPED = "The user chose not to answer. Use your own judgement, and say what you assumed."
_ASK = define(
    "Ask the user one question, and wait for the answer. They tap an option or type their own. "
    "Use it for a choice that is theirs to make, not for leave to run something.",
    1,
    question=("string", "Whole in itself: they may see nothing else"),
    options=("array", f"Up to {_MOST_OPTIONS} short answers, the best first"),
)


@frozen
class AgentQuestions:
    progress: Progress

    async def ask(self, text: str, options: Sequence[str]) -> str | None:
        """The chosen option or the typed words; None if it was skipped. May raise Parked."""
        turn, shown = self.progress.turn, escape(text)
        labels = list(options[:_MOST_OPTIONS])
        if len(options) > len(labels) or any(len(each) > _LONGEST_LABEL for each in labels):
            shown += "\n" + "".join(f"\n{n}: {escape(o)}" for n, o in enumerate(options, 1))
            labels = [shorten(f"{n}: {each}", _LONGEST_LABEL) for n, each in enumerate(labels, 1)]
        choices = (Option(str(number), label) for number, label in enumerate(labels, 1))
        question = Question(
            AGENT_QUESTION,
            f"The agent asks:\n{shown}",
            (*choices, Option(REVISE, "Type an answer"), Option(NO, "Skip")),
            hashlib.sha256(ascii((text, *options)).encode()).hexdigest(),
            {"question": text, "options": list(options)},
            turn.role,
            turn.sender,
        )
        return _answer(await self.progress.ask(question, hold=True))


def ask_tool(context: TurnContext) -> Tools:
    async def ask(arguments: Mapping[str, Any]) -> ToolResult:
        text, options = text_argument(arguments, "question", 3000), arguments.get("options") or []
        if not isinstance(options, list) or len(options) > _MOST_OPTIONS:
            raise ToolFailed(f"Give `options` as a list of up to {_MOST_OPTIONS} strings.")
        options = [
            text_argument(
                {"options": str(each) if isinstance(each, int | float) else each},
                "options",
                _LONGEST_OPTION,
            )
            for each in options
        ]
        try:
            async with asyncio.timeout(context.tool_seconds):
                answer = await AgentQuestions(context.progress).ask(text, options)
        except TimeoutError:  # Or the agent would give up, and go on without the answer.
            raise Parked from None
        return ToolResult(_SKIPPED if answer is None else f"The user answered: {answer}")

    return {"ask": AgentTool(_ASK, ask, shows_a_card=True)}


def told_answers(answers: Sequence[Decision]) -> list[str]:
    """Prompt sections for the questions of a turn that was parked.

    Those that it had heard are repeated, since one call can ask several.
    """
    return [
        f"You asked the user: {each.details['question']}\n"
        + (_SKIPPED if (answer := _answer(each)) is None else f"They answered: {answer}")
        for each in answers
        if each.kind == AGENT_QUESTION
    ]


def _answer(decision: Decision) -> str | None:
    if decision.answer in (None, NO, REVISE):
        return decision.note or None
    return str(decision.details["options"][int(decision.answer) - 1])
