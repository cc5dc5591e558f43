"""Whether a sandbox may reach a host: by a rule, or by an owner's answer while it waits."""

import asyncio
from collections.abc import Sequence
from functools import partial

from hydra_channels.escapes import code
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.core.decisions import NO, Decision, Decisions, Option, Question
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.runner import Parked
from hydra_gateway.features.coding.sessions.records import SessionRecord
from hydra_gateway.features.coding.sessions.rules import (
    EVERYWHERE,
    HOST,
    PRIVATE_HOST,
    PermissionRules,
    RuleScope,
    rules_home,
)
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.sandbox.addresses import Destination

_KIND = "host"
_HERE = Option("here", "Allow here")
_EVERYWHERE = Option("everywhere", "Allow everywhere")
_ANY = Option("any", "Any host this turn")
_DENY = Option(NO, "Deny")
_MOST_OPEN = 5


def _remember(rules: PermissionRules, decision: Decision) -> None:
    """Hears each answer about a host, however late it comes."""
    if decision.answer in (_HERE.key, _EVERYWHERE.key) and decision.answered_by:
        home = decision.details["home"] if decision.answer == _HERE.key else EVERYWHERE
        scope = RuleScope(home, Role.OWNER, decision.details["rule"])
        rules.add(scope, [decision.details["host"]], decision.answered_by)


def hear_host_answers(decisions: Decisions, rules: PermissionRules) -> None:
    decisions.on_answer(_KIND, partial(_remember, rules))


def is_granted(rules: PermissionRules, session: SessionRecord, destination: Destination) -> bool:
    homes = (rules_home(session), EVERYWHERE) if session.trusted else (rules_home(session),)
    return any(str(destination) in rules.subjects(home, _rule(destination)) for home in homes)


def host_verdicts(answers: Sequence[Decision]) -> list[str]:
    """For a prompt: what was answered about hosts while the agent was away."""
    return [
        f"The user {'refused' if each.answer == NO else 'has now allowed'} the connection to "
        f"{each.details['host']} that your last command waited for."
        for each in answers
        if each.kind == _KIND and not each.used
    ]


class HostQuestions:
    """One turn's. Connections that want the same host wait for the same answer."""

    def __init__(self, place: Workplace, progress: Progress) -> None:
        self.parked = asyncio.Event()
        """Set once a question has gone unanswered for too long to hold the turn."""
        self.outcomes: list[tuple[Destination, bool]] = []
        """Each host that was asked about or refused, in order, and whether it was allowed."""
        self._place, self._progress = place, progress
        self._open: dict[Destination, asyncio.Task[bool]] = {}
        self.awaited: set[Destination] = set()
        """The open ones that hold the work up. The rest are for hosts that it did without."""

    @property
    def is_waiting(self) -> bool:
        return bool(self.awaited)

    async def allows(self, destination: Destination) -> bool:
        question = self._question(destination)
        answers = [each for each in self._progress.answers() if each.kind == _KIND]
        is_denied = any(each.is_about(question) and each.answer == NO for each in answers)
        if not is_denied and not destination.private and any(a.answer == _ANY.key for a in answers):
            return True
        if destination not in self._open:
            if is_denied or len(self.awaited) >= _MOST_OPEN:
                self.outcomes.append((destination, False))
                return False
            self._open[destination] = asyncio.create_task(self._ask(destination, question))
        self.awaited.add(destination)
        # The question stays if the client gives up.
        return await asyncio.shield(self._open[destination])

    async def settled(self) -> None:
        while self.awaited:
            await asyncio.wait([self._open[each] for each in self.awaited])

    def close(self) -> None:
        for task in self._open.values():
            task.cancel()
        self.awaited.clear()

    async def _ask(self, destination: Destination, question: Question) -> bool:
        allowed = False
        try:
            allowed = (await self._progress.ask(question, hold=True)).answer != NO
        except Parked:
            if destination in self.awaited:
                self.parked.set()
            return False
        except TurnError:  # No owner can be reached.
            pass
        finally:
            del self._open[destination]
            self.awaited.discard(destination)
        self.outcomes.append((destination, allowed))
        return allowed

    def _question(self, destination: Destination) -> Question:
        session, host = self._place.session, str(destination)
        text = f"A command wants to reach {code(host)}."
        options = [_HERE, _EVERYWHERE, _ANY, _DENY]
        if not session.trusted:
            text += " Its code is untrusted, so a yes holds for this session alone."
            options.remove(_EVERYWHERE)
        if destination.private:
            text += " That is on this machine or your private network."
            options = [_HERE, _DENY]
        details = {"home": rules_home(session), "rule": _rule(destination), "host": host}
        return Question(_KIND, text, tuple(options), f"{_rule(destination)} {host}", details)


def _rule(destination: Destination) -> str:
    return PRIVATE_HOST if destination.private else HOST
