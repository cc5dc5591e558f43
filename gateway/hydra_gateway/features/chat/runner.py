"""A chat turn, with or without pictures."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from hydra_gateway.base.errors import TurnError
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import Exchange, Turn, TurnRecords, with_quote
from hydra_gateway.core.turns.runner import ROUTES, HandOver
from hydra_gateway.features.chat import tools
from hydra_gateway.features.chat.attachments import picture_in_question, pictures_in, quotation
from hydra_gateway.features.chat.model_caller import ModelCaller
from hydra_gateway.features.chat.provider import ChatRequest, Message, Picture
from hydra_gateway.features.chat.vision_budget import VisionBudget, VisionBudgetSpent
from hydra_gateway.features.memory.notes import Notes
from hydra_gateway.tools.files.attachments import Attachments

HISTORY_CHARACTERS = 32_000
_SYSTEM = (
    "You are Hydra, an assistant that people reach from a chat app, often on a phone. "
    "Be brief and direct. Markdown is shown. You see only what is sent to you, and cannot open "
    "files or run anything yourself."
)
_SCHEDULED = "The user scheduled the last message for this moment. If it is a reminder, give it."
_NO_CAPTION = "Describe what this shows, and anything in it that I should notice."
_PICTURE_GONE = "[A picture came with this. It is no longer shown; if you need it, ask for it.]"


@dataclass(frozen=True)
class ChatRunner:
    model_caller: ModelCaller
    budget: VisionBudget
    records: TurnRecords
    notes: Notes
    attachments: Attachments

    async def run(self, turn: Turn, progress: Progress) -> None:
        pictures = await self._take_attachments(turn, progress)
        turn = progress.turn
        history = self.records.history(turn, HISTORY_CHARACTERS)
        request = self._request(turn, pictures)
        if recalled := await self._recall(turn, history):
            # If the budget runs out meanwhile, words alone are still answered.
            with suppress(VisionBudgetSpent):
                return await self._answer(request, list(_told(history, recalled)), progress)
        return await self._answer(request, list(_told(history, {})), progress)

    async def _answer(self, request: ChatRequest, told: list[Message], progress: Progress) -> None:
        for call in await self.model_caller.say(request, told, progress):
            raise HandOver(tools.destination(call, _destinations(progress.turn)))

    async def _take_attachments(self, turn: Turn, progress: Progress) -> tuple[Picture, ...]:
        """Text files become part of the message, and so of the history."""
        if not turn.attachments:
            return ()
        if turn.has("image"):
            self.budget.check()
        files = (await self.attachments.receive(turn)).files
        if not turn.details.files_read_in:
            progress.note(
                quoted=quotation(turn.quoted, files),
                details=replace(turn.details, files_read_in=True),
                route=Route.VISION if turn.has("image") else Route.CHAT,  # For follow-ups to find.
            )
        return await pictures_in(files)

    def _request(self, turn: Turn, pictures: tuple[Picture, ...]) -> ChatRequest:
        text = _NO_CAPTION if pictures and not turn.text.strip() else turn.text
        return ChatRequest(
            "\n\n".join(
                filter(
                    None, (_SYSTEM, _SCHEDULED if turn.task_id else "", self.notes.for_turn(turn))
                )
            ),
            (Message("user", with_quote(text, turn.quoted), pictures),),
            (tools.hand_over(allowed),) if (allowed := _destinations(turn)) else (),
        )

    async def _recall(
        self, turn: Turn, history: Sequence[Exchange]
    ) -> dict[int, tuple[Picture, ...]]:
        """The earlier pictures that this turn needs, by the turn that brought them."""
        past = picture_in_question(turn, history)
        if past and self.budget.left() and (sent := self.records.get(past.id)):
            with suppress(TurnError):  # They have expired, and the platform no longer has them.
                return {past.id: await pictures_in((await self.attachments.receive(sent)).files)}
        return {}


def _destinations(turn: Turn) -> list[Route]:
    return [to for to in tools.DESTINATIONS if turn.unsure and turn.role >= ROUTES[to].role]


def _told(
    history: Sequence[Exchange], recalled: Mapping[int, tuple[Picture, ...]]
) -> Iterator[Message]:
    for past in history:
        pictures = recalled.get(past.id, ())
        gone = past.route is Route.VISION and not pictures
        text = f"{_PICTURE_GONE}\n{past.text}".strip() if gone else past.text
        yield Message("user", text or "…", pictures)
        yield Message("assistant", past.answer or "…")
