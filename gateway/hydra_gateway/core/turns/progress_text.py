"""What a running turn has said and done, as the reply that shows it."""

from hydra_channels.escapes import verbatim
from hydra_channels.protocol import Button
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.conversations import Verbosity

LONGEST_ANSWER = 1_000_000


class ProgressText:
    def __init__(self) -> None:
        self.verbosity = Verbosity.NORMAL
        self.status = self.label = ""
        self.size = self._size_at_last_step = 0
        self._shown: list[str] = []
        self._said: list[str] = []
        self._steps: dict[str, str] = {}
        self._new_paragraph = False

    @property
    def answer(self) -> str:
        """All the words, with no tool activity."""
        return "".join(self._said).strip()

    @property
    def closing_words(self) -> str:
        """Those after the last tool activity, without the remarks made on the way."""
        return "".join(self._said)[self._size_at_last_step :].strip()

    def say(self, text: str) -> None:
        if self._new_paragraph:
            text, self._new_paragraph = f"\n\n{text}", False
        self._shown.append(text)
        self._said.append(text)
        self.size += len(text)

    def substitute(self, old: str, new: str) -> None:
        """Change what is shown. The answer keeps the words as they were said."""
        self._shown = [self._text().replace(old, new)]

    def take_back(self, text: str) -> None:
        """Remove the words that were said last."""
        self._shown = ["".join(self._shown).removesuffix(text)]
        self._said = ["".join(self._said).removesuffix(text)]

    def preface(self, line: str) -> None:
        """Show a line above the answer, without making it part of the answer."""
        self._shown.insert(0, f"{line}\n\n")

    def step(self, key: str, line: str) -> None:
        if self.verbosity is Verbosity.VERBOSE and key not in self._steps:
            self._shown.append(("\n" if self._new_paragraph else "\n\n") + f"› {line}")
        self._steps[key], self._size_at_last_step = line, self.size
        self._new_paragraph = True

    def growing(self, stop: Button) -> Reply:
        footer = "\n".join(filter(None, (self._activity(), self._labelled(self.status))))
        return Reply(self._text(), (stop,), footer)

    def finished(self, note: str = "") -> Reply:
        lines = (verbatim(self._activity()), self._labelled(note))
        footer = "\n".join(filter(None, lines)) if self._text() or lines[0] or note else ""
        return Reply(verbatim(self._text()), footer=footer)

    def start_new_message(self) -> None:
        """Go on in an empty reply."""
        self._shown, self._steps = [], {}

    def _labelled(self, line: str) -> str:
        return ". ".join(filter(None, (self.label, line)))

    def _text(self) -> str:
        self._shown = ["".join(self._shown)]
        return self._shown[0]

    def _activity(self) -> str:
        if not self._steps or self.verbosity is not Verbosity.NORMAL:
            return ""
        latest, earlier = next(reversed(self._steps.values())), len(self._steps) - 1
        return f"› {latest}" + (f" (+{earlier} earlier)" if earlier else "")
