"""One subject running against both stand-ins, and the questions put to it."""

from __future__ import annotations

import contextlib
import itertools
import json
import shutil
import tempfile
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from tests.rig.chats import Update
from tests.rig.loopback import until
from tests.rig.model import Model
from tests.rig.process import Process
from tests.rig.subjects import SUBJECTS, Setting
from tests.rig.telegram import Telegram

USERS = list(range(500_001, 500_131))


class SubjectError(RuntimeError):
    """The subject did not start or did not answer a plain message."""


@dataclass(frozen=True)
class Question:
    chat_id: int
    marker: str
    update: Update


class Stage:
    process: Process

    def __init__(self, subject: str, telegram: Telegram, model: Model, root: Path) -> None:
        self.telegram, self.chats, self.model = telegram, telegram.chats, model
        self.home, self.log = root / "home", root / "output.log"
        self.home.mkdir()
        self._launch = SUBJECTS[subject](
            Setting(self.home, telegram.url, telegram.token, model.base_url, model.api_key, USERS)
        )
        self._markers = itertools.count(1)
        self._users = iter(USERS)

    def spawn(self) -> None:
        self.process = Process(self._launch, self.home, self.log)

    async def polling(self) -> float:
        """Wait for the process's first getUpdates; return the seconds since it was spawned."""
        since = self.process.started_at
        await until(
            lambda: self.telegram.calls_to("getUpdates", since) or not self.process.alive,
            180,
            0.002,
        )
        if not (polls := self.telegram.calls_to("getUpdates", since)):
            raise self.failure("never polled")
        return polls[0].at - since

    def failure(self, what: str) -> SubjectError:
        tail = self.log.read_text(errors="replace")[-3000:]
        return SubjectError(f"{what}; its output ends:\n{tail}")

    def dump(self, folder: Path) -> None:
        """Keep the evidence: every Bot API call, the transcripts, and the subject's own logs."""
        folder.mkdir(parents=True)
        calls = (json.dumps(vars(call), default=repr) for call in self.telegram.calls)
        (folder / "calls.jsonl").write_text("\n".join(calls))
        transcripts = {chat: self.chats.transcript(chat) for chat in self.chats.messages}
        (folder / "transcripts.json").write_text(json.dumps(transcripts, indent=1))
        for log in (self.log, *self.home.rglob("*.log")):
            shutil.copy(log, folder)

    def ask(self, chat_id: int | None = None) -> Question:
        """Say "hi" with a new marker, in a chat not used before unless one is named."""
        chat_id, marker = chat_id or next(self._users), f"{next(self._markers):05d}"
        return Question(chat_id, marker, self.chats.say(chat_id, f"hi ASK{marker}"))

    async def turn(self, chat_id: int | None = None) -> Question:
        question = self.ask(chat_id)
        if not await self.answered([question], 90):
            raise self.failure("no answer in 90 s")
        return question

    def visible(self, chat_id: int) -> str:
        """All the bot has left in a chat, the contents of its attached documents included."""
        documents = [m["document"] for m in self.chats.bot_messages(chat_id) if "document" in m]
        attached = [self.chats.files[d["file_id"]].decode(errors="replace") for d in documents]
        return "\n".join(self.chats.transcript(chat_id) + attached)

    def copies(self, question: Question) -> int:
        """How many finished answers to ``question`` the user can see."""
        return self.visible(question.chat_id).count(f"END{question.marker}")

    async def answered(self, questions: list[Question], timeout: float) -> bool:
        return await until(lambda: all(map(self.copies, questions)), timeout, step=0.05)

    def first_text_at(self, question: Question) -> float | None:
        """When the start of the answer first showed, in a message or a draft."""
        shown = self.chats.shown[question.chat_id]
        return next((s.at for s in shown if f"ANS{question.marker}" in s.text), None)

    def final_text_at(self, question: Question) -> float | None:
        """When the end of the answer first showed in a real message."""
        lasting = (s for s in self.chats.shown[question.chat_id] if s.kind != "draft")
        return next((s.at for s in lasting if f"END{question.marker}" in s.text), None)

    async def quiet(self, seconds: float, timeout: float = 30) -> None:
        """Wait ``seconds``, and then until no chat has changed for that long."""
        began = time.monotonic()

        def last_change() -> float:
            return max([began, *(shown[-1].at for shown in self.chats.shown.values() if shown)])

        await until(lambda: time.monotonic() - last_change() >= seconds, timeout, step=0.05)


@contextlib.asynccontextmanager
async def staged(subject: str) -> AsyncIterator[Stage]:
    """Spawn ``subject`` in a fresh HOME; on the way out, kill it and remove the HOME."""
    with tempfile.TemporaryDirectory(prefix="rig-", ignore_cleanup_errors=True) as root:
        async with Telegram() as telegram, Model() as model:
            stage = Stage(subject, telegram, model, Path(root))
            stage.spawn()
            try:
                yield stage
            finally:
                await stage.process.kill()
