"""The answers given as options, and asking the person at the terminal for the rest.

With nobody there, each question takes its default.
"""

import getpass
import sys
from collections.abc import Mapping

from hydra_channels.frozen import frozen


@frozen
class Answers:
    """What was said in advance, with flags. None means that it was not."""

    platform: str | None
    tokens: tuple[str | None, ...]
    owner: str | None
    claim: bool
    claim_seconds: int
    agent: str | None
    workdir: str | None
    github_token: str | None
    chat: str | None
    chat_url: str | None
    chat_model: str | None
    chat_key: str | None

    __repr__ = object.__repr__  # It holds secrets.


class SetupError(Exception):
    """The set-up cannot go on. The text says what to do."""


@frozen
class Dialogue:
    attended: bool

    def say(self, text: str = "") -> None:
        # Names come from platforms and from strangers, and must not drive the terminal.
        print("".join(c if c.isprintable() or c == "\n" else " " for c in text), flush=True)

    def reject(self, mistake: str) -> None:
        """Report a bad answer. Returns only if there is someone to ask again."""
        if not self.attended:
            raise SetupError(mistake)
        self.say(mistake)

    def ask(self, question: str, default: str = "") -> str:
        if not self.attended:
            return default
        return input(f"{question} [{default}]: " if default else f"{question}: ").strip() or default

    def ask_secret(self, question: str) -> str:
        return getpass.getpass(f"{question} (hidden): ").strip() if self.attended else ""

    def given_secret(self, flag: str) -> str:
        """A secret that was given as an option.

        A dash reads a line instead, since other users can see a process's arguments.
        """
        if flag != "-":
            return flag.strip()
        return (getpass.getpass("Secret: ") if sys.stdin.isatty() else sys.stdin.readline()).strip()

    def confirm(self, question: str, *, default: bool) -> bool:
        while True:
            answer = self.ask(f"{question} [{'Y/n' if default else 'y/N'}]").lower()
            if answer in ("", "y", "yes", "n", "no"):
                return answer.startswith("y") if answer else default
            self.say("Answer y or n.")

    def choose(self, question: str, options: Mapping[str, str], default: str) -> str:
        """Ask for one of `options`, which are descriptions by name.

        A name, or its number, picks one.
        """
        if not self.attended or len(options) == 1:
            return default
        numbered = {str(number): name for number, name in enumerate(options, start=1)}
        self.say(question)
        for number, name in numbered.items():
            self.say(f"  {number}. {options[name]}")
        while True:
            answer = self.ask("Number", str(list(options).index(default) + 1)).lower()
            if (name := numbered.get(answer, answer)) in options:
                return name
            self.say(f"Answer with a number from 1 to {len(options)}.")
