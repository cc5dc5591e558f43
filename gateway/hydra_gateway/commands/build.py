"""Commands that start long work with gates."""

from dataclasses import replace

from hydra_gateway.base.identity import Role
from hydra_gateway.commands.declaration import AsTask, Request, command
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.workflows.first_word import opening
from hydra_gateway.workflows.lifecycle import RunLifecycle
from hydra_gateway.workflows.limits import Limits

LANES = ("feature", "quick", "research")
BUILD_LIMITS = Limits(calls=40, minutes=120, dollars=20)
LOOP_LIMITS = Limits(calls=80, minutes=180, dollars=30)


@command(
    "build",
    "[feature|quick|research] <request>",
    summary="Plan, build and verify, with your approval",
    role=Role.OWNER,
    as_task=AsTask.ALWAYS,
)
def build(request: Request, lifecycle: RunLifecycle) -> str | None:
    """It works in a worktree of its own. With no lane, it chooses one."""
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
