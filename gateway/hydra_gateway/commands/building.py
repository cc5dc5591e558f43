"""Commands that start long work with gates."""

from dataclasses import replace

from hydra_gateway.commands.declaration import AsTask, Request, command
from hydra_gateway.identity import Role
from hydra_gateway.workflows.control import RunControl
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
def build(request: Request, control: RunControl) -> str | None:
    """It works in a worktree of its own. With no lane, it chooses one."""
    lane, rest = request.leading(LANES)
    # "feature flags for checkout" loses its meaning without its first word.
    keeps_word = lane and not request.text.lstrip()[len(lane) :].startswith((":", ",", "\n"))
    turn = replace(request, text=rest).as_turn()
    turn = replace(turn, text=request.text) if keeps_word and rest else turn
    return control.start("build", turn, BUILD_LIMITS, word=lane)


@command(
    "loop",
    "[auto] <goal>",
    summary="Work towards a goal until its check passes",
    role=Role.OWNER,
    as_task=AsTask.ALWAYS,
)
def loop(request: Request, control: RunControl) -> str | None:
    """With `auto`, two reviewers approve routine plans for you."""
    auto, rest = request.leading(("auto",))
    return control.start("loop", replace(request, text=rest).as_turn(), LOOP_LIMITS, word=auto)
