"""A reasoning model's thoughts, which many servers pass on as the start of the answer."""

import re

_MARKS = {
    **{f"<{tag}>": f"</{tag}>" for tag in ("think", "thinking", "thought", "reasoning")},
    **{f"<{maker}:think>": f"</{maker}:think>" for maker in ("seed", "mm")},
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}
# What some models put around the answer that follows a thought.
_WRAPPERS = {
    **{f"<{tag}>": f"</{tag}>" for tag in ("answer", "response")},
    "<|START_RESPONSE|>": "<|END_RESPONSE|>",
    "<|begin_of_solution|>": "<|end_of_solution|>",
}
_END = "</think>"
_BARE_END = re.compile(r"""(?<![ `'"“‘(])</think>|</think>\n""")


class Thoughts:
    """Takes thoughts off the front of a streamed answer. Later on, such a tag is only text.

    Some chat templates open the thought themselves, so that only its end is seen. What was passed
    on until then has to be taken back, unless `are_expected` had it held.
    """

    def __init__(self, *, are_expected: bool = False) -> None:
        self.had_bare_end = False
        self._are_expected, self._may_end = are_expected, True
        self._held, self._passed, self._closer = "", "", ""
        self._wrappers: dict[str, str] = {}
        self._wrapper_end = ""

    @property
    def are_unfinished(self) -> bool:
        return bool(self._closer)

    def feed(self, text: str) -> str:
        """The part of the text that is answer."""
        if self._wrapper_end:
            return self._unwrapped(text)
        if self._passed:
            return self._within_answer(text)
        self._held += text
        while True:
            if self._closer:
                _, closed, after = self._held.partition(self._closer)
                if not closed:
                    self._held = self._held[-len(self._closer) :]
                    return ""
                self._held, self._closer, self._wrappers = after, "", _WRAPPERS
            start = self._held = self._held.lstrip()
            if not (opener := next(filter(start.startswith, _MARKS), None)):
                break
            self._held, self._closer = start[len(opener) :], _MARKS[opener]
            self._may_end = self._are_expected = False
        if opener := next(filter(start.startswith, self._wrappers), None):
            self._held, self._wrapper_end = "", _WRAPPERS[opener]
            return self._unwrapped(start[len(opener) :])
        if any(mark.startswith(start) for mark in (*_MARKS, *self._wrappers, _END)):
            return ""
        self._held, self._passed = "", "\n"
        return self._within_answer(start)

    def finish(self) -> str:
        """What was held back, and proved to be no thought."""
        return "" if self._closer else self._held + self._passed[1:] * self._are_expected

    def _unwrapped(self, text: str) -> str:
        text = (self._held + text).replace(self._wrapper_end, "")
        start = text.rfind("<")
        cut = start if start >= 0 and self._wrapper_end.startswith(text[start:]) else len(text)
        self._held = text[cut:]
        return text[:cut]

    def _within_answer(self, text: str) -> str:
        if not self._may_end:
            return text
        since = max(0, len(self._passed) - len(_END))
        self._passed += text
        if found := _BARE_END.search(self._passed, since):
            before, after = self._passed[: found.start()], self._passed[found.end() :]
            if "<think>" not in before and before.count("```") % 2 == 0:
                self.had_bare_end, self._passed, self._wrappers = True, "", _WRAPPERS
                self._may_end = self._are_expected = False
                return self.feed(after)
        return "" if self._are_expected else text


def without_thoughts(answer: str) -> str:
    if answer[:1].isalnum() and _END not in answer:  # Each turn asks this of its whole history.
        return answer
    thoughts = Thoughts(are_expected=True)
    return thoughts.feed(answer) + thoughts.finish()
