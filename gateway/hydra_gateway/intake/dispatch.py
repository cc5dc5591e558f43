"""What an admitted message does: run a command, get a hint, or become a turn."""

from collections.abc import Callable
from dataclasses import replace
from inspect import iscoroutinefunction
from typing import cast

from hydra_channels.frozen import frozen
from hydra_gateway.commands import COMMANDS
from hydra_gateway.commands.declaration import Answer, Command, Request, UsageError, as_command_turn
from hydra_gateway.commands.injection import CommandParts
from hydra_gateway.commands.origin_policy import OriginPolicy
from hydra_gateway.commands.parser import Invocation, Mistyped, parse
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.intake.prose import Prose
from hydra_gateway.intake.session_binder import SessionBinder

LONGEST_MESSAGE = 200_000


@frozen
class Dispatch:
    turns: Turns
    binder: SessionBinder
    prose: Prose
    is_the_agents: Callable[[Request], bool]
    """Whether a message starts with a command of the agent's or the project's."""
    policy: OriginPolicy
    parts: CommandParts

    def handle(self, request: Request) -> Answer:
        if len(request.text) + len(request.quoted) > LONGEST_MESSAGE:
            return f"That is over the limit of {LONGEST_MESSAGE:,} characters. Send less at once."
        parsed = parse(request.text, COMMANDS)
        request = self.binder.bind(request, parsed.name if parsed else "")
        is_foreign = request.text.lstrip().startswith("/") and not isinstance(parsed, Invocation)
        if is_foreign and self.is_the_agents(request):
            parsed = Invocation("code", request.text)
        match parsed or parse(self.prose.as_command(request) or "", COMMANDS):
            case Invocation(name, arguments):
                return self._invoke(COMMANDS[name], replace(request, text=arguments))
            case Mistyped() as mistyped:
                return mistyped.advice
        if request.is_empty:
            return "Yes? Write what you need, or see /help."
        if not request.pressed and (meant := self.prose.take(request)):
            return self._invoke(COMMANDS[meant.name], replace(request, text=meant.arguments))
        return None

    def _invoke(self, command: Command, request: Request) -> Answer:
        if refusal := command.refusal(request):
            return refusal
        self.policy.check_command(request, command)
        if iscoroutinefunction(command.handler):
            self.turns.submit(as_command_turn(command, request))
            return None
        try:
            return cast(Answer, self.parts.call(command.handler, request))
        except UsageError:
            raise command.misuse from None
