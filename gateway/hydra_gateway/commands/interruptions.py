"""[Diff] and [Discard], on the card of a coding turn that was cut off."""

from dataclasses import replace

from hydra_channels.frozen import frozen
from hydra_gateway.commands.declaration import COMMANDS, Request, as_command_turn
from hydra_gateway.commands.origin_policy import OriginPolicy
from hydra_gateway.core.decisions import NO, Decision
from hydra_gateway.core.turns.details import Target
from hydra_gateway.core.turns.endings import LEAVE
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.core.turns.records import Turn, TurnRecords
from hydra_gateway.features.coding.sessions.checkpoints import CHECKPOINT, DIFF, DISCARD


@frozen
class Interruptions:
    policy: OriginPolicy
    records: TurnRecords
    turns: Turns

    def takes(self, request: Request, decision: Decision, choice: str, note: str = "") -> bool:
        """Act on [Diff] or [Discard], and say if it was one. The sender may answer the decision."""
        cut = self.records.get(decision.turn_id or 0)
        if not cut or CHECKPOINT not in decision.details:
            return False
        if choice == DIFF.key:  # Only a look, so the question stays open.
            self.turns.submit(_command("diff", str(cut.session_id), cut, request))
        elif choice == DISCARD.key:
            which = f"{cut.session_id} {decision.details[CHECKPOINT]}"
            # First in the queue, or a follow-up that was held would build on what is to go.
            undo = _command("rollback", which, cut, request)
            details = replace(undo.details, target=Target(cut.session_id))
            self.turns.submit(replace(undo, aside=False, rank=cut.rank - 1, details=details))
            self.policy.answer(request, decision, DISCARD._replace(key=NO))
        elif choice == NO:  # A typed no must not cost anyone their edits.
            self.policy.answer(request, decision, LEAVE, note)
        else:
            return False
        return True


def _command(name: str, arguments: str, cut: Turn, request: Request) -> Turn:
    """A command turn in the interrupted turn's conversation, as /inbox shows its card in others."""
    there = replace(request, conversation=cut.conversation, text=arguments)
    return as_command_turn(COMMANDS[name], there)
