"""A prompt that stays usable while answers stream in above it."""

import itertools
import shutil

from prompt_toolkit import PromptSession, print_formatted_text
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.formatted_text import FormattedText
from prompt_toolkit.patch_stdout import patch_stdout

from hydra_channels.protocol import Limits, Listener, Outgoing
from hydra_channels.styled import Style, Styled
from hydra_channels.terminal.channel import TerminalChannel, footer, printable, typed

_LOOKS = {
    Style.BOLD: "bold",
    Style.ITALIC: "italic",
    Style.STRIKE: "strike",
    Style.CODE: "ansicyan",
    Style.BLOCK: "ansicyan",
    Style.LINK: "underline",
    Style.QUOTE: "ansibrightblack",
}


class InteractiveTerminal(TerminalChannel):
    limits = Limits(length=10_000_000, edit_interval=0.03, opens_pages=False)

    def __init__(self) -> None:
        super().__init__()
        self._growing: dict[str, Styled] = {}
        self._session: PromptSession[str] = PromptSession(self._prompt, erase_when_done=True)

    async def listen(self, listener: Listener) -> None:
        listener.connected()
        commands = WordCompleter([f"/{entry.name}" for entry in listener.menu], sentence=True)
        print("Hydra. /help lists the commands; Ctrl-C stops an answer, Ctrl-D leaves.\n")
        with patch_stdout(raw=True):
            while True:
                try:
                    line = await self._session.prompt_async(
                        completer=commands, complete_while_typing=False, handle_sigint=False
                    )
                except EOFError:
                    return
                except KeyboardInterrupt:
                    if not self._growing:
                        return
                    line = "/stop"
                if line.strip():
                    print_formatted_text(FormattedText([("bold", f"> {line}")]))
                    listener.receive(typed(line))

    async def edit(self, conversation: str, target: str, message: Outgoing) -> None:
        if message.growing:
            self._growing[target] = message.body
        else:
            self._growing.pop(target, None)
            await super().edit(conversation, target, message)
        self._session.app.invalidate()

    async def delete(self, conversation: str, target: str) -> None:
        self._growing.pop(target, None)
        self._session.app.invalidate()
        await super().delete(conversation, target)

    def show(self, message: Outgoing) -> None:
        ending = ("ansiyellow", printable(footer(message)) + "\n")
        print_formatted_text(FormattedText([*_fragments(message.body), ending]))

    def _prompt(self) -> FormattedText:
        """The end of each unfinished answer, as much as the window holds, and then the caret."""
        columns, rows = shutil.get_terminal_size()
        shown: list[tuple[str, str]] = []
        for body in self._growing.values():
            lines = body.text[-columns * (rows // 3) :].split("\n")[-(rows // 3) :]
            size = len(body.text)
            shown += [*_fragments(body.cut(size - len("\n".join(lines)), size)), ("", "\n\n")]
        return FormattedText([*shown, ("bold", "> ")])


def _fragments(body: Styled) -> list[tuple[str, str]]:
    looks = [""] * len(body.text)
    letters = list(printable(body.text))
    for span in body.spans:
        for index in range(span.start, span.end):
            looks[index] += f" {_LOOKS[span.style]}"
        if span.style is Style.LINK:
            letters[span.end - 1] += f" ({printable(span.detail)})"
    runs = itertools.groupby(zip(looks, letters, strict=True), key=lambda pair: pair[0])
    return [(look, "".join(letter for _, letter in run)) for look, run in runs]
