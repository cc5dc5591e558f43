"""Gives the desktop loop a turn's models, questions and progress."""

import hashlib

from hydra_channels.escapes import block, code, escape, shorten
from hydra_channels.markdown import render
from hydra_channels.protocol import File
from hydra_computer_use.host import Approval, OutOfVision
from hydra_computer_use.safety import Concern
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.core.decisions import NO, Option, Question
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.chat.model_caller import ModelCaller
from hydra_gateway.features.chat.provider import Message, Picture
from hydra_gateway.features.chat.vision_budget import VisionBudget, VisionBudgetSpent
from hydra_gateway.features.desktop.consent import STEP

_LONGEST_SHOWN = 1200
_FOR_THE_TASK = "task"


class ChatHost:
    def __init__(
        self,
        progress: Progress,
        model_caller: ModelCaller,
        budget: VisionBudget,
        redactor: Redactor,
    ) -> None:
        self._progress, self._model_caller = progress, model_caller
        self._budget, self._redactor = budget, redactor

    @property
    def can_look(self) -> bool:
        return self._budget.left() > 0

    async def ask(self, rules: str, question: str, jpeg: bytes | None) -> str:
        images = (Picture("image/jpeg", jpeg),) if jpeg else ()
        message = Message("user", self._redactor.clean(question), images)
        try:
            return await self._model_caller.ask(rules, [message], self._progress)
        except VisionBudgetSpent as spent:
            raise OutOfVision(f"This needs a screenshot. {render(str(spent)).text}") from None

    async def approve(self, concern: Concern) -> Approval:
        lines = [code(concern.what), block(concern.exactly) if concern.exactly else ""]
        showing, file = self._redactor.clean(concern.showing), None
        if len(showing) > _LONGEST_SHOWN:
            file = File("window.txt", showing.encode(errors="replace"))
            lines.append("What the window holds is in the file above.")
        elif showing:
            lines += ("The window holds:", block(showing))
        lines.append(escape(concern.why))
        options = [Option("once", "Allow"), Option(NO, "Refuse")]
        if concern.scope:
            lines.append(escape(f"“Allow for this task” also allows {concern.scope}."))
            options.insert(1, Option(_FOR_THE_TASK, "Allow for this task"))
        text = "\n".join(filter(None, ("Allow this step?", *lines)))
        subject = hashlib.sha256(repr(concern).encode()).hexdigest()
        question = Question(STEP, text, tuple(options), subject, file=file)
        answer = (await self._progress.ask(question, hold=True)).answer
        if answer == NO:
            return Approval.REFUSED
        return Approval.FOR_THE_TASK if answer == _FOR_THE_TASK else Approval.ONCE

    def begin(self) -> None:
        self._progress.begin()

    def report(self, number: int, line: str) -> None:
        self._progress.status("")
        self._progress.step(str(number), escape(shorten(line, 150)))
