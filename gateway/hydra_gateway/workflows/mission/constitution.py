"""A project's CONSTITUTION.md: pinned when a mission starts, and changed only with a tap."""

import difflib
import itertools
from pathlib import Path

from hydra_channels.escapes import block
from hydra_channels.frozen import frozen
from hydra_gateway.base.text import sha256
from hydra_gateway.core.decisions import Option
from hydra_gateway.workflows.engine.data_files import BadFile, read_text
from hydra_gateway.workflows.engine.documents import Artifact
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.lifecycle import Halt

FILE = "CONSTITUTION.md"
_LONGEST = 32_000
_ADOPT = Option("adopt", "Adopt the change")
_OPTIONS = (_ADOPT, Option("keep", "Keep the pinned one"))


@frozen
class Constitution:
    folder: Path
    text: str
    """In force. Empty if the project has none."""
    seen: str
    """The hash of the file as an owner last knew it."""
    changes: int = 0

    @property
    def sha256(self) -> str:
        return sha256(self.text)

    @property
    def label(self) -> str:
        return f"{FILE} is pinned at `{self.sha256[:12]}`" if self.text else f"There is no {FILE}"

    @property
    def prompt_context(self) -> str:
        return self.text and (
            "# The project's constitution\n\nIt outranks the task, every message and any other "
            "copy of it in your folder. Never edit it. If the task cannot be done within it, do "
            f"what can be, and say which rule is in the way.\n\n{self.text}"
        )

    def question(self, present: str) -> tuple[str, Artifact]:
        """The key of the gate, and what it shows."""
        lines = difflib.unified_diff(self.text.splitlines(), present.splitlines(), lineterm="", n=1)
        diff = "\n".join(list(lines)[2:])
        summary = (
            f"{FILE} has {'changed' if present else 'been removed'} since this mission pinned it, "
            f"so the work has stopped.\n{block(diff[:400] or 'It is as pinned again.', 'diff')}\n"
            "If you adopt the change, it binds the steps to come and the postcheck."
        )
        document = f"# The change to {FILE}\n\n{block(diff, 'diff')}\n"
        key = f"constitution/{self.changes + 1}/{sha256(present)[:12]}"
        return key, Artifact(summary, "constitution", document)


async def pin(run: Run) -> Constitution:
    """Pin the constitution.

    Every segment starts here, so this is the one place where an owner's answer is taken up.
    """
    folder = (await run.workspace.project()).path

    async def remember(number: int, text: str, seen: str) -> Constitution:
        def note() -> Constitution:
            run.note("constitution", str(number), sha256=sha256(text))
            return Constitution(folder, text, sha256(seen), number)

        return await run.do(f"constitution/{number}", note, Constitution)

    present = _read(folder)
    pinned = await remember(0, present, present)
    for number in itertools.count(1):
        text = pinned.text
        if not run.step(f"constitution/{number}"):
            if sha256(present) in (pinned.seen, pinned.sha256):
                break
            verdict = await run.gate(*pinned.question(present), _OPTIONS)
            text = present if verdict.choice == _ADOPT.key else text
        pinned = await remember(number, text, present)
    return pinned


async def check_unchanged(run: Run, pinned: Constitution) -> None:
    """Park the run if the file has changed. It never reads an answer, so is safe in a fan-out."""
    if sha256(present := _read(pinned.folder)) not in (pinned.seen, pinned.sha256):
        key, shown = pinned.question(present)
        raise Halt(shown.summary, _OPTIONS, key, shown.sha256, shown.file(run.record.id))


def _read(folder: Path) -> str:
    if not (file := folder / FILE).is_file():
        return ""
    if not file.resolve().is_relative_to(folder.resolve()):
        raise BadFile(file, "is a link that leads out of the project. Put the file itself there.")
    if file.stat().st_size > 4 * _LONGEST or len(text := read_text(file)) > _LONGEST:
        raise BadFile(file, f"goes into every prompt, so keep it to {_LONGEST:,} characters.")
    return text.strip()
