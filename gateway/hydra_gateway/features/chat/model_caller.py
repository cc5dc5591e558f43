"""Getting an answer from a model: retries, shrinking, the vision budget and fallback."""

import asyncio
import itertools
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from weakref import WeakKeyDictionary

from hydra_channels.escapes import escape
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.text import duration
from hydra_gateway.base.timing import MINUTE, Timing
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.progress_text import LONGEST_ANSWER
from hydra_gateway.features.chat import spoken_calls
from hydra_gateway.features.chat.provider import (
    ChatError,
    ChatRequest,
    Message,
    Provider,
    Remedy,
    ToolCall,
)
from hydra_gateway.features.chat.provider_order import Choice, ProviderOrder
from hydra_gateway.features.chat.thoughts import Thoughts
from hydra_gateway.features.chat.vision_budget import VisionBudget, VisionBudgetSpent
from hydra_gateway.tools.agents.relay import explained

__all__ = ["ModelCaller", "VisionBudget", "VisionBudgetSpent"]

_TRIES = 4


class _Answer:
    """One attempt's text. White space is held back at the start, so that it counts as nothing."""

    def __init__(self, show: Callable[[str], None] | None) -> None:
        self.pieces: list[str] = []
        self.calls: list[ToolCall] = []
        self._show, self._size = show, 0

    @property
    def was_shown(self) -> bool:
        return bool(self._show and self.pieces)

    def take_back(self, progress: Progress) -> None:
        if self._show:
            progress.shown_text.take_back("".join(self.pieces))
        self.pieces.clear()

    def add(self, piece: str | ToolCall) -> None:
        if isinstance(piece, ToolCall):
            self.calls.append(piece)
            return
        if piece and (self.pieces or piece.strip()):
            self.pieces.append(piece)
            if self._show:
                self._show(piece)

    def count(self, piece: str) -> None:
        self._size += len(piece)
        if self._size > LONGEST_ANSWER:
            raise TurnError(f"The answer passed {LONGEST_ANSWER:,} characters and was cut off.")


class ModelCaller:
    def __init__(
        self,
        provider_order: ProviderOrder,
        budget: VisionBudget,
        redactor: Redactor,
        timing: Timing,
    ) -> None:
        self._provider_order, self._budget = provider_order, budget
        self._redactor, self._timing = redactor, timing
        # The models that have been seen to think without an opening tag.
        self._think_unmarked: set[str] = set()
        # A turn that asks many times falls back once, and says so once.
        self._given_up = WeakKeyDictionary[Progress, set[str]]()

    async def ask(self, system: str, messages: Sequence[Message], progress: Progress) -> str:
        """One whole answer, none of it shown. Raises TurnError, such as VisionBudgetSpent."""
        answer = await self._from_any(ChatRequest(system, tuple(messages)), (), progress, None)
        return "".join(answer.pieces).strip()

    async def calls(self, request: ChatRequest, progress: Progress) -> list[ToolCall]:
        """The tool calls in an answer, none of which is shown."""
        return (await self._from_any(request, (), progress, None)).calls

    async def say(
        self, request: ChatRequest, history: Sequence[Message], progress: Progress
    ) -> list[ToolCall]:
        """Stream the answer into chat, and return its tool calls.

        `history`, in pairs, is cut to what the model takes.
        """
        return (await self._from_any(request, history, progress, progress.say)).calls

    async def _from_any(
        self,
        request: ChatRequest,
        history: Sequence[Message],
        progress: Progress,
        show: Callable[[str], None] | None,
    ) -> _Answer:
        choices = self._provider_order.serving(progress.turn.role)
        given_up = self._given_up.get(progress, set())
        choices = [each for each in choices if each.label not in given_up] or choices
        for choice, following in itertools.pairwise(choices):
            try:
                return await self._from_one(choice, request, history, progress, show)
            except ChatError as error:
                self._given_up.setdefault(progress, set()).add(choice.label)
                progress.tell(
                    f"{escape(choice.title)} failed: {explained(error, self._redactor)} "
                    f"Switching to {escape(following.title)}."
                )
        try:
            return await self._from_one(choices[-1], request, history, progress, show)
        except ChatError as error:
            raise self._explained(error, error.advice or _advice(error)) from None

    async def _from_one(
        self,
        choice: Choice,
        request: ChatRequest,
        history: Sequence[Message],
        progress: Progress,
        show: Callable[[str], None] | None,
    ) -> _Answer:
        if not choice.provider:
            raise ChatError(Remedy.STOP, choice.problem)
        failures = itertools.count(1)
        while True:
            whole = replace(request, messages=(*history, *request.messages))
            if any(message.images for message in whole.messages):
                self._budget.check()
                charge = self._budget.charge
                whole = replace(whole, model=choice.vision_model, before_sending=charge)
            answer, model = _Answer(show), whole.model or choice.provider.name
            thoughts = Thoughts(are_expected=model in self._think_unmarked)
            try:
                return await _attempt(choice.provider, whole, progress, answer, thoughts)
            except ChatError as error:
                if answer.was_shown:  # A second try would repeat what has been read.
                    raise self._explained(error, "The answer above is incomplete.") from None
                if error.remedy is Remedy.SHRINK and history:
                    history = history[(len(history) + 2) // 4 * 2 :]
                elif error.remedy is Remedy.SHRINK and request.tools:
                    request = replace(request, tools=())
                else:
                    await self._wait_out(error, next(failures), progress)
            finally:
                if thoughts.had_bare_end:
                    self._think_unmarked.add(model)

    async def _wait_out(self, error: ChatError, failures: int, progress: Progress) -> None:
        wait = self._timing.backoff(failures + 1) if error.wait is None else error.wait
        if error.remedy is not Remedy.WAIT or failures >= _TRIES or wait > MINUTE:
            raise error
        status = progress.shown_text.status
        if wait > 3:
            progress.status(f"The model is busy. Trying again in {duration(wait)}.")
        await asyncio.sleep(wait)
        progress.status(status)

    def _explained(self, error: ChatError, advice: str) -> TurnError:
        return TurnError(f"{explained(error, self._redactor)} {escape(advice)}".strip())


async def _attempt(
    provider: Provider,
    request: ChatRequest,
    progress: Progress,
    answer: _Answer,
    thoughts: Thoughts,
) -> _Answer:
    tools, in_words = request.tools, not provider.has_tools
    if tools and in_words:
        system = f"{request.system}\n\n{spoken_calls.instructions(tools)}"
        request = replace(request, system=system, tools=())
    # A model with function calling may still copy the calls that its history shows in words.
    spoken = spoken_calls.SpokenCalls(tools, told=in_words)
    async with aclosing(provider.stream(request, progress)) as pieces:
        async for piece in pieces:
            if isinstance(piece, ToolCall):
                answer.add(piece)
                continue
            had_ended, words = thoughts.had_bare_end, thoughts.feed(piece)
            if thoughts.had_bare_end and not had_ended:
                answer.take_back(progress)
                spoken = spoken_calls.SpokenCalls(tools, told=in_words)
            answer.count(piece)
            answer.add(spoken.feed(words))
    for piece in (spoken.feed(thoughts.finish()), *spoken.finish()):
        answer.add(piece)
    if thoughts.are_unfinished and not answer.calls:
        advice = "Ask for less, or give the model a larger context."
        raise ChatError(Remedy.STOP, "The model stopped while still thinking.", advice=advice)
    if not (answer.pieces or answer.calls):
        advice = "Try putting it another way."
        raise ChatError(Remedy.STOP, "The model gave an empty answer.", advice=advice)
    return answer


def _advice(error: ChatError) -> str:
    if error.remedy is Remedy.WAIT:
        long_wait = error.wait and error.wait > MINUTE and duration(error.wait)
        return f"Try again in {long_wait}." if long_wait else "Try again later."
    return "Send something shorter." if error.remedy is Remedy.SHRINK else ""
