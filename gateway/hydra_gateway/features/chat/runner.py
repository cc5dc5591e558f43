"""A chat turn, with or without pictures."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.core.routing import Route
from hydra_gateway.core.routing.reminders import asks_for_a_note, asks_for_a_reminder, names_a_time
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import Exchange, Turn, TurnRecords, with_quote
from hydra_gateway.features.chat.attachments import picture_in_question, pictures_in, quotation
from hydra_gateway.features.chat.model_caller import ModelCaller
from hydra_gateway.features.chat.provider import ChatRequest, Message, Picture, ToolCall
from hydra_gateway.features.chat.thoughts import without_thoughts
from hydra_gateway.features.chat.tools import HAND_OVER, REMEMBER, SCHEDULE, ChatTools
from hydra_gateway.features.chat.vision_budget import VisionBudget, VisionBudgetSpent
from hydra_gateway.features.memory.notes import Notes
from hydra_gateway.tools.files.attachments import Attachments

HISTORY_CHARACTERS = 32_000
_SYSTEM = (
    "You are Hydra, an assistant that people reach from a chat app, often on a phone. "
    "Be brief and direct. Markdown is shown. You see only what is sent to you, and cannot open "
    "files or run anything yourself. Never claim to have set or saved something without a tool. "
    "The user lists and removes reminders with /tasks, and notes with /memory."
)
_READ_A_TIME = (
    "The message says when to do something, and what. Use schedule, once for each cron line that "
    "it takes, with run true unless it asks to be reminded. Keep every limit on the time. If it "
    "gives no time, or the tool cannot express it, answer only: unclear."
)
_REFUSED = "Hydra refused that call: {} Call it again, corrected, if the message allows."
_NONE_SET = "\n\n*No reminder has been set. /schedule sets one.*"
_NONE_KEPT = "\n\n*No note has been saved. /remember saves one.*"
_MOST_CALLS = 5
_SCHEDULED = "The user scheduled the last message for this moment. If it is a reminder, give it."
_NO_CAPTION = "Describe what this shows, and anything in it that I should notice."
_PICTURE_GONE = "[A picture came with this. It is no longer shown; if you need it, ask for it.]"


@frozen
class ChatRunner:
    model_caller: ModelCaller
    tools: ChatTools
    budget: VisionBudget
    records: TurnRecords
    notes: Notes
    attachments: Attachments

    async def run(self, turn: Turn, progress: Progress) -> None:
        if turn.details.unread_time:
            return await self._propose_a_time(turn, progress)
        pictures = await self._take_attachments(turn, progress)
        turn = progress.turn
        history = self.records.history(turn, HISTORY_CHARACTERS)
        request = self._request(turn, progress.spelled(_SYSTEM), pictures)
        if recalled := await self._recall(turn, history):
            # If the budget runs out meanwhile, words alone are still answered.
            with suppress(VisionBudgetSpent):
                return await self._answer(request, history, recalled, progress)
        return await self._answer(request, history, {}, progress)

    async def _answer(
        self,
        request: ChatRequest,
        history: Sequence[Exchange],
        recalled: Mapping[int, tuple[Picture, ...]],
        progress: Progress,
    ) -> None:
        calls = await self.model_caller.say(request, list(_told(history, recalled)), progress)
        if refusal := await self._act(calls, request, history, progress):
            raise TurnError(f"The model's request could not be used, and is not stored. {refusal}")
        if not calls and (note := _left_undone(progress.turn.text, request)):
            progress.say(progress.spelled(note))

    async def _propose_a_time(self, turn: Turn, progress: Progress) -> None:
        """Have the model read what /schedule could not. Only its calls count, not its words."""
        system = f"{_READ_A_TIME} {self.tools.situation(turn)}"
        request = ChatRequest(system, (Message("user", turn.text),), (SCHEDULE,))
        with suppress(TurnError):  # With no model, the parser's advice is still of use.
            calls = await self.model_caller.calls(request, progress)
            calls = [call for call in calls if call.name == SCHEDULE.name]
            if calls and not await self._act(calls, request, (), progress):
                return
        but = " else" if progress.turn.answer else ""
        raise TurnError(f"{turn.details.unread_time} Nothing{but} was scheduled.")

    async def _act(
        self,
        calls: Sequence[ToolCall],
        request: ChatRequest,
        history: Sequence[Exchange],
        progress: Progress,
    ) -> str:
        """Carry out the calls. The model may mend each once; returns why one still failed."""
        refusal = f"Only {_MOST_CALLS} are taken at once." if len(calls) > _MOST_CALLS else ""
        # A hand-over ends the turn, so it comes last.
        for call in sorted(calls[:_MOST_CALLS], key=lambda call: call.name == HAND_OVER):
            if not (reason := self._use(call, history, progress)):
                continue
            tried = Message("assistant", f"{call.name} {call.arguments[:2000]}")
            told = Message("user", _REFUSED.format(reason))
            again = replace(request, messages=(*request.messages, tried, told))
            with suppress(TurnError):
                mended = await self.model_caller.calls(again, progress)
                if same := [each for each in mended if each.name == call.name]:
                    reason = self._use(same[0], history, progress)
            refusal = refusal or reason
        return refusal

    def _use(self, call: ToolCall, history: Sequence[Exchange], progress: Progress) -> str:
        """Carry out one call. Returns why it was refused, if it was."""
        try:
            used = self.tools.use(call, progress.turn, history)
        except TurnError as error:
            return str(error)
        # It is not shown, but the model must know of it when the user says "no, at ten".
        progress.note(answer=f"{progress.turn.answer}\n{used}".strip())
        return ""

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

    def _request(self, turn: Turn, role: str, pictures: tuple[Picture, ...]) -> ChatRequest:
        text = _NO_CAPTION if pictures and not turn.text.strip() else turn.text
        scheduled = _SCHEDULED if turn.task_id else ""
        # The time comes last, so that a server can cache what is before it.
        system = (role, scheduled, self.notes.for_turn(turn), self.tools.situation(turn))
        return ChatRequest(
            "\n\n".join(filter(None, system)),
            (Message("user", with_quote(text, turn.quoted), pictures),),
            self.tools.offered(turn),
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


def _left_undone(text: str, request: ChatRequest) -> str:
    """Small models promise a reminder or a note without calling anything."""
    if SCHEDULE in request.tools and asks_for_a_reminder(text) and names_a_time(text):
        return _NONE_SET
    is_a_question = any(mark in text for mark in "?？؟")
    is_a_note = asks_for_a_note(text, while_coding=False) and not is_a_question
    return _NONE_KEPT if REMEMBER in request.tools and is_a_note else ""


def _told(
    history: Sequence[Exchange], recalled: Mapping[int, tuple[Picture, ...]]
) -> Iterator[Message]:
    for past in history:
        pictures = recalled.get(past.id, ())
        gone = past.route is Route.VISION and not pictures
        text = f"{_PICTURE_GONE}\n{past.text}".strip() if gone else past.text
        yield Message("user", text or "…", pictures)
        yield Message("assistant", without_thoughts(past.answer) or "…")
