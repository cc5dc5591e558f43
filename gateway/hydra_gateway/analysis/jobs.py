"""The child process: it reads one job at a time from its input, and ends when that is closed."""

import os
import pickle
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

from hydra_gateway.analysis import guard
from hydra_gateway.analysis.reports import GuardReport
from hydra_gateway.analysis.sources import Repository
from hydra_gateway.turns.runner import TurnError


class Jobs:
    def guard_change(self, folder: Path, base: str, head: str | None) -> GuardReport:
        repository = Repository(folder, os.environ)
        return guard.in_change(repository.at(base), repository.at(head))

    def guard_files(self, folder: Path, paths: Sequence[str]) -> GuardReport:
        return guard.in_files(Repository(folder, os.environ), paths)

    def guard_text(self, text: str, name: str) -> GuardReport:
        return guard.in_text(text, name)


def serve(jobs: Jobs) -> None:
    while True:
        try:
            name, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        try:
            outcome = getattr(jobs, name)(*arguments)
        except TurnError as error:
            outcome = TurnError(str(error))
        except Exception as error:  # Its message could quote a secret, so only its place is told.
            where = "".join(traceback.format_tb(error.__traceback__))
            outcome = RuntimeError(f"{type(error).__name__} in the analysis process:\n{where}")
        answer = pickle.dumps(outcome)
        sys.stdout.buffer.write(len(answer).to_bytes(8) + answer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve(Jobs())
