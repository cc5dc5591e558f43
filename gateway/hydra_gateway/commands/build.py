"""Commands that start long work with gates."""

import re
from dataclasses import replace

from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.commands.declaration import AsTask, Request, command
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.workflows.first_word import opening
from hydra_gateway.workflows.lifecycle import RunLifecycle
from hydra_gateway.workflows.limits import Limits

LANES = ("feature", "quick", "research")
_NUMBERS = {"two": 2, "three": 3, "four": 4, "five": 5}
_BEST_OF = re.compile(
    rf"(?ai)\W*best[ -]of[ -]?(\d{{1,9}}|{'|'.join(_NUMBERS)})[\"'”’`:,.]*(?:\s+[-–—])?(?:\s+|$)"
)
BUILD_LIMITS = Limits(calls=40, minutes=120, dollars=20)
LOOP_LIMITS = Limits(calls=80, minutes=180, dollars=30)


@command(
    "build",
    "[feature|quick|research|best of N] <request>",
    summary="Plan, build and verify, with your approval",
    role=Role.OWNER,
    as_task=AsTask.ALWAYS,
)
def build(request: Request, lifecycle: RunLifecycle) -> str | None:
    """It works in a worktree of its own. With no lane, it chooses one. With `best of 3`, three
    models attempt it at once, and you take one result.
    """
    if best_of := _BEST_OF.match(request.text):
        count = _NUMBERS.get(best_of[1].lower()) or int(best_of[1])
        if count not in _NUMBERS.values():
            raise TurnError("It takes 2 to 5 attempts, as in `/build best of 3 <request>`.")
        turn = replace(request, text=request.text[best_of.end() :]).as_turn()
        limits = Limits(calls=4 * count + 4, minutes=45 * count, dollars=7 * count)
        return lifecycle.start("best_of", turn, limits, count=count)
    lane, turn = _with_word(request, LANES)
    return lifecycle.start("build", turn, BUILD_LIMITS, word=lane)


@command(
    "loop",
    "[auto] <goal>",
    summary="Work towards a goal until its check passes",
    role=Role.OWNER,
    as_task=AsTask.ALWAYS,
)
def loop(request: Request, lifecycle: RunLifecycle) -> str | None:
    """With `auto`, two reviewers approve routine plans for you."""
    auto, turn = _with_word(request, ("auto",))
    return lifecycle.start("loop", turn, LOOP_LIMITS, word=auto)


def _with_word(request: Request, choices: tuple[str, ...]) -> tuple[str | None, Turn]:
    word, rest, is_set_off = opening(request.text, choices)
    turn = replace(request, text=rest).as_turn()
    # "feature flags for checkout" and "auto save loses edits" need their first words.
    return word, replace(turn, text=request.text) if rest and not is_set_off else turn
