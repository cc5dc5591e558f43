"""Having the agent write a change's description, in a session of its own with no tools."""

import asyncio
import re
import shutil
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import asdict, replace

from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Settings
from hydra_gateway.core.decisions import Decision
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import TurnRecords, clipped
from hydra_gateway.features.budgets.balances import Balances
from hydra_gateway.features.coding.pull_requests.conventions import conventions_at
from hydra_gateway.features.coding.pull_requests.description import (
    Description,
    issues_in,
    read_description,
    request_for,
    revision_of,
    with_closing,
)
from hydra_gateway.features.coding.sessions.agent_choice import AgentChoice
from hydra_gateway.features.coding.ship.shipper import Shipment, Shipper
from hydra_gateway.tools.agents.events import AgentError, Mode
from hydra_gateway.tools.agents.model_consent import ModelConsent
from hydra_gateway.tools.agents.relay import ProgressWatcher, explained, refuse, relay
from hydra_gateway.tools.workspace import diffs
from hydra_gateway.tools.workspace.copies import new_copy_folder
from hydra_gateway.tools.workspace.git import readable
from hydra_gateway.tools.workspace.state_files import read_state, write_state

_LONGEST_PATCH, _LONGEST_ANSWER, _LONGEST_REQUESTS, _FILES_LISTED = 60_000, 100_000, 8000, 100
_FORM_AGAIN = "That was not in the form that I asked for. Give it again, with exactly those tags."


@frozen
class Order:
    """What is to be described."""

    shipment: Shipment
    base: str
    """The tip of the branch that it is for, whose conventions it follows."""
    repository: str | None
    """Given for a new pull request, which needs a title and a body too."""
    notes: Sequence[Decision] = ()
    """The user's requests to revise it."""


@frozen
class DescriptionWriter:
    settings: Settings
    agent_choice: AgentChoice
    conversations: Conversations
    records: TurnRecords
    model_consent: ModelConsent
    balances: Balances
    shipper: Shipper
    redactor: Redactor

    async def describe(self, order: Order) -> tuple[Description, str]:
        """With what went wrong, if Hydra had to do without the agent.

        It is kept for as long as the change stays the same, so each answer runs no model again.
        """
        shipment, turn = order.shipment, order.shipment.progress.turn
        file, key = shipment.place.in_git().state / "description", _key(order)
        kept = read_state(file, {})
        is_usable = kept.get("key") == key and (kept["turn"] == turn.id or not kept["fault"])
        draft = Description(**kept["draft"]) if is_usable else None
        heard = kept["heard"] if is_usable else 0
        notes = [each for each in order.notes if each.id > heard]
        if draft and not notes:
            return draft, kept["fault"]
        fault = ""
        try:
            draft = await self._write(order, draft, [each.note for each in notes])
        except TurnError as error:
            fault = f"The agent could not {'revise' if draft else 'write'} this: {error}"
            draft = draft or self._plain(order)
        heard = max([heard, *(each.id for each in notes)])
        stored = {"key": key, "turn": turn.id, "heard": heard, "fault": fault}
        write_state(file, stored | {"draft": asdict(draft)})
        return draft, fault

    def keep_for(self, order: Order) -> None:
        """Let the description stand for the change as it is now, after hooks have tidied it."""
        if kept := read_state(file := order.shipment.place.in_git().state / "description"):
            write_state(file, kept | {"key": _key(order)})

    async def _write(self, order: Order, last: Description | None, notes: list[str]) -> Description:
        shipment, whole = order.shipment, bool(order.repository)
        git, issues = shipment.place.in_git().checkout(), self._issues(order)
        shipment.progress.status(f"Writing the {'pull request' if whole else 'commit message'}…")
        conventions = await asyncio.to_thread(conventions_at, git, order.base)
        material = await asyncio.to_thread(self._change, order)
        material = [*self._history(order), *material]
        if notes:
            material.append(revision_of(last or self._plain(order), notes))
        said = " ".join(each.note for each in order.notes)
        closable = {*map(str, self._named_issues(order)), *re.findall(r"\d+", said)}
        prompt = request_for(conventions, material, () if notes else issues, whole=whole)
        draft = await self._ask(prompt, closable, whole, shipment.progress)
        return replace(
            draft,
            commit=f"{draft.commit}\n\n{conventions.sign_off}".strip(),
            body=draft.body if notes else with_closing(draft.body, issues),
            combines=bool(notes) and (draft.combines or bool(last and last.combines)),
        )

    async def _ask(
        self, prompt: str, closable: set[str], whole: bool, progress: Progress
    ) -> Description:
        turn = progress.turn
        if any(each.is_full for each in self.balances.for_turn(turn)):
            raise TurnError("A budget is used up.")
        agent, folder = self.agent_choice.agent_for(turn), new_copy_folder(self.settings.home)
        model, cost_before = self.conversations.get(turn.conversation).model, progress.usage.cost
        try:
            async with agent.lease() as connection, connection.temporary_session(folder) as session:
                if model:
                    await connection.set_model(session, model)
                await self.model_consent.confirm(connection, session, progress, picked=bool(model))
                for text in (self.redactor.clean(prompt), _FORM_AGAIN):
                    events, answer = connection.prompt(session, Mode.READ, text), ""
                    spent = (progress.usage.cost or 0) - (cost_before or 0)
                    watcher = ProgressWatcher(progress)
                    words = relay(events, watcher, self.redactor, folder, refuse, spent)
                    async with aclosing(words):
                        async for piece in words:
                            if len(answer := answer + piece) > _LONGEST_ANSWER:
                                raise TurnError("Its answer was far too long.")
                    if found := read_description(
                        self.redactor.clean(answer), closable, whole=whole
                    ):
                        return found
        except AgentError as error:
            raise TurnError(explained(error, self.redactor)) from None
        finally:
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
        raise TurnError("Its answer was not in the form that I asked for.")

    def _change(self, order: Order) -> list[str]:
        """A commit alone is described by what it adds. Blocks."""
        place, change = order.shipment.place, order.shipment.change
        git, pushed = place.in_git().checkout(), place.session.pushed
        parent = self.shipper.outgoing(order.shipment, pushed).parents[0]
        start = change.base if order.repository or order.shipment.onto else parent
        files = diffs.changes(git, start, change.now.tree)
        listed = "\n".join(readable(each.path) for each in files[:_FILES_LISTED])
        patch = clipped(diffs.readable_patch(git, start, change.now.tree), _LONGEST_PATCH)
        sections = [f"The files ({diffs.totals(files)}):\n{listed}", f"The final diff:\n{patch}"]
        is_partly_committed = start != parent and not order.shipment.onto
        if is_partly_committed and (rest := diffs.changes(git, parent, change.now.tree)):
            names = ", ".join(readable(each.path) for each in rest[:_FILES_LISTED])
            sections.append(f"Part is committed already. The new commit changes only: {names}")
        return sections

    def _history(self, order: Order) -> list[str]:
        turns = self.records.of_session(order.shipment.place.session.id)
        if not order.repository and order.shipment.place.session.pushed:
            turns = turns[-1:]
        asked = "\n".join(f"- {clipped(each.text, 2000)}" for each in turns)
        told = "\n---\n".join(clipped(each.answer, 3000) for each in turns[-3:])
        background = order.shipment.place.session.background if order.repository else ""
        return [
            clipped(background, _LONGEST_REQUESTS),
            f"What the user asked for:\n{clipped(asked, _LONGEST_REQUESTS)}",
            f"Notes from the work, for the reasons only. The diff overrules them:\n{told}",
        ]

    def _named_issues(self, order: Order) -> dict[int, bool]:
        turns = self.records.of_session(order.shipment.place.session.id)
        return issues_in((t.text for t in turns), order.repository) if order.repository else {}

    def _issues(self, order: Order) -> list[int]:
        """Those to close. Of one that was only mentioned, the agent decides."""
        return [number for number, is_the_task in self._named_issues(order).items() if is_the_task]

    def _plain(self, order: Order) -> Description:
        """What Hydra can say by itself."""
        place, files = order.shipment.place, order.shipment.change.files
        subject = self.shipper.message(place).partition("\n")[0]
        listed = "\n".join(f"- `{readable(each.path)}`" for each in files[:20])
        body = with_closing(f"Changes {diffs.totals(files)}:\n\n{listed}", self._issues(order))
        return Description(subject, place.session.title, body)


def _key(order: Order) -> str:
    start = order.repository or order.shipment.place.session.pushed
    return f"{order.shipment.change.key} {start}"
