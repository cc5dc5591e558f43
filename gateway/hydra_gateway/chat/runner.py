"""A chat turn."""

import asyncio
import itertools
from contextlib import aclosing

from hydra_channels.quoting import code, escape
from hydra_gateway.agents.relaying import explained
from hydra_gateway.chat import hand_over
from hydra_gateway.chat.provider import ChatError, ChatRequest, Message, Provider, Remedy
from hydra_gateway.files.receiving import Files
from hydra_gateway.redaction import Redactor
from hydra_gateway.routing import Route
from hydra_gateway.timing import MINUTE, Timing, duration
from hydra_gateway.turns.progress import Progress
from hydra_gateway.turns.records import Exchange, Turn, TurnRecords, with_quote
from hydra_gateway.turns.runner import ROLE_NEEDED, HandOver, TurnError

HISTORY_CHARACTERS = 32_000
LONGEST_FILES = 200_000
NO_PICTURES = "Only the coding agent can look at pictures here. Send it with the caption /code."
_READ_IN = "files read in"
_TRIES = 4
_SYSTEM = (
    "You are Hydra, an assistant that people reach from a chat app, often on a phone. "
    "Be brief and direct. Markdown is shown. You cannot see files or run anything yourself."
)


class Chat:
    def __init__(
        self,
        provider: Provider,
        records: TurnRecords,
        files: Files,
        redactor: Redactor,
        timing: Timing,
    ) -> None:
        self.provider = provider
        self._records, self._files = records, files
        self._redactor, self._timing = redactor, timing

    async def run(self, turn: Turn, progress: Progress) -> None:
        turn = await self._with_files(turn, progress)
        history = self._records.history(turn, HISTORY_CHARACTERS)
        failures = itertools.count(1)
        while True:
            try:
                return await self._answer(turn, history, progress)
            except ChatError as error:
                if progress.narration.size:  # A second try would repeat what has been read.
                    raise self._explained(error, "The answer above is incomplete.") from None
                if error.remedy is Remedy.SHRINK and history:
                    history = history[(len(history) + 1) // 2 :]
                else:
                    await self._wait_out(error, next(failures), progress)

    async def _with_files(self, turn: Turn, progress: Progress) -> Turn:
        """Text files become part of the message, and so of the history."""
        if not turn.attachments or _READ_IN in turn.details:
            return turn
        texts = [turn.quoted]
        for file in (await self._files.receive(turn)).files:
            if file.is_image:
                raise TurnError(NO_PICTURES)
            if file.text is None:
                raise TurnError(f"{code(file.name)} is not text, so only /code can open it.")
            texts.append(f"The file {file.name}:\n{file.text}")
        if len(quoted := "\n\n".join(filter(None, texts))) > LONGEST_FILES:
            raise TurnError(
                f"That is over chat's limit of {LONGEST_FILES:,} characters. Send it with /code."
            )
        progress.note(quoted=quoted, details={**turn.details, _READ_IN: True})
        return progress.turn

    async def _answer(self, turn: Turn, history: list[Exchange], progress: Progress) -> None:
        allowed = (to for to in hand_over.DESTINATIONS if turn.role >= ROLE_NEEDED[to])
        routes = tuple(allowed) if turn.unsure else ()
        by_tool = self.provider.has_tools
        messages: list[Message] = []
        for past in history:
            messages += (
                Message("user", past.text or "…"),
                Message("assistant", past.answer or "…"),
            )
        request = ChatRequest(
            _SYSTEM + hand_over.instructions(routes, by_tool=by_tool),
            (*messages, Message("user", with_quote(turn.text, turn.quoted))),
            routes if by_tool else (),
        )
        spoken = hand_over.SpokenHandOver(() if by_tool else routes)
        async with aclosing(self.provider.stream(request, progress)) as pieces:
            async for piece in pieces:
                _show(piece if isinstance(piece, Route) else spoken.feed(piece), progress)
        _show(spoken.finish(), progress)
        if not progress.narration.answer:
            raise TurnError("The model gave an empty answer. Try putting it another way.")

    async def _wait_out(self, error: ChatError, failures: int, progress: Progress) -> None:
        if error.remedy is not Remedy.WAIT:
            advice = {
                Remedy.REFRESH: "Check HYDRA_CHAT_API_KEY.",
                Remedy.SHRINK: "Send something shorter.",
            }
            raise self._explained(error, advice.get(error.remedy, ""))
        wait = self._timing.backoff(failures + 1) if error.wait is None else error.wait
        if failures >= _TRIES or wait > MINUTE:
            when = f"in {duration(wait)}" if wait > MINUTE else "later"
            raise self._explained(error, f"Try again {when}.")
        if wait > 3:
            progress.status(f"The model is busy. Trying again in {duration(wait)}.")
        await asyncio.sleep(wait)
        progress.status("")

    def _explained(self, error: ChatError, advice: str) -> TurnError:
        return TurnError(f"{explained(error, self._redactor)} {escape(advice)}".strip())


def _show(piece: str | Route, progress: Progress) -> None:
    if isinstance(piece, Route):
        raise HandOver(piece)
    if piece:
        progress.say(piece)
