"""Pictures of a project's web app: after a turn, when asked for, and for the agent itself."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from typing import Any

from hydra_channels.escapes import block, code, shorten
from hydra_channels.protocol import Button, File
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.records import State, Turn, TurnRecords
from hydra_gateway.features.coding.agent.turn_tools import TurnContext, refusals_for_the_model
from hydra_gateway.features.coding.preview.capture import (
    DARK,
    LIGHT,
    AppFailed,
    Page,
    PreviewCaptures,
)
from hydra_gateway.features.coding.sessions.checkpoints import Checkpoints
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.features.coding.sessions.workplaces import Workplace, Workplaces
from hydra_gateway.tools.agents.toolbox import (
    AgentTool,
    ToolFailed,
    ToolResult,
    Tools,
    define,
    text_argument,
)
from hydra_gateway.tools.workspace.state_files import read_state, write_state

log = logging.getLogger(__name__)

_DUE = "turns whose pictures are due"
_MOST_DUE, _PAGES_KEPT, _ERRORS_SHOWN = 20, 2, 5
_SCREENSHOT = define(
    "See a page of this project's web app as the files are now, at phone width, with its console "
    "errors. It starts the app by itself. After your turn the user is sent before and after "
    "pictures of / and of the last pages that you looked at, so do not send any.",
    0,
    path=("string", "The page's address from the site's root, such as /settings. By default /"),
    dark=("boolean", "With the phone in dark mode"),
)


def is_page(word: str) -> bool:
    return word.startswith("/") and word.isprintable() and " " not in word and len(word) <= 500


class Previews:
    def __init__(
        self,
        captures: PreviewCaptures,
        sessions: Sessions,
        workplaces: Workplaces,
        checkpoints: Checkpoints,
        records: TurnRecords,
        database: Database,
        facts: Facts,
        outbox: Outbox,
    ) -> None:
        self._captures, self._sessions, self._workplaces = captures, sessions, workplaces
        self._checkpoints, self._records = checkpoints, records
        self._database, self._facts, self._outbox = database, facts, outbox
        self._has_work = asyncio.Event()
        self._told: dict[str, str] = {}
        """Why each project's last pictures could not be taken, so that it is said only once."""

    async def now(self, place: Workplace, path: str | None, role: Role) -> list[Reply]:
        """The whole session's before and after, or a single picture where they look the same."""
        paths = [path] if path else _pages_of(place)
        change = await asyncio.to_thread(place.change) if place.worktree else None
        after = await self._captures.take(place, change.now.tree if change else None, paths)
        before = await self._before(place, change.base, paths) if change and change.files else []
        _remember(place, paths[0])
        return await asyncio.to_thread(_replies, place, role, before, after, is_asked=True)

    def turn_ended(self, _: Turn, turn: Turn) -> None:
        """Its pictures are noted with its end, so they follow its card and outlive a restart."""
        if turn.state is State.DONE and turn.route is Route.CODE and self._change_of(turn):
            self._facts.set(_DUE, [*self._due(), turn.id][-_MOST_DUE:])
            self._database.after_commit(self._has_work.set)

    async def run(self) -> None:
        """One turn's pictures at a time, since each needs a server and a browser."""
        while True:
            self._has_work.clear()
            if not (due := self._due()):
                await self._has_work.wait()
                continue
            turn = self._records.get(due[0])
            try:
                replies = await self._after_turn(turn) if turn else []
            except Exception:
                log.exception("The pictures after a turn failed")
                replies = [Reply("No pictures: something broke. `hydra-bot logs` has the details.")]
            with self._database.transaction():
                self._facts.set(_DUE, [each for each in self._due() if each != due[0]])
                if turn and self._change_of(turn):  # It may have been undone meanwhile.
                    for reply in replies:
                        shown = Reply(turn.labelled(reply.text), reply.buttons, file=reply.file)
                        self._outbox.post(turn.address, shown, notify=False, turn_id=turn.id)

    def tools(self, context: TurnContext) -> Tools:
        place = context.place

        async def screenshot(arguments: Mapping[str, Any]) -> ToolResult:
            from hydra_gateway.features.coding.preview.pictures import first_screens

            if not is_page(path := text_argument(arguments, "path", 500, least=0) or "/"):
                raise ToolFailed("Give `path` as an address from the site's root, such as /cart.")
            scheme = DARK if arguments.get("dark") is True else LIGHT
            with refusals_for_the_model():
                now = await asyncio.to_thread(place.worktree.snapshot) if place.worktree else None
                try:
                    async with asyncio.timeout(context.tool_seconds):
                        (page,) = await self._captures.take(
                            place, now and now.tree, [path], [scheme]
                        )
                except TimeoutError:
                    line = place.project.preview
                    raise ToolFailed(
                        f"The app gave no page in time. It starts with: {line}"
                    ) from None
                picture = await asyncio.to_thread(first_screens, page, scheme, 2)
            _remember(place, path)
            errors = "\n".join(shorten(error, 1000) for error in page.errors) or "None."
            refused = f"\nNot allowed to reach: {', '.join(page.refused[:10])}" * bool(page.refused)
            text = f"{path}, 390 px wide, up to two screens.{refused}\nConsole errors:\n{errors}"
            return ToolResult(text, (("image/png", picture),))

        return {"screenshot": AgentTool(_SCREENSHOT, screenshot)} if place.project.preview else {}

    def _due(self) -> list[int]:
        return list(self._facts.get(_DUE) or ())

    def _change_of(self, turn: Turn) -> tuple[Workplace, str, str] | None:
        """Where it worked and the trees before and after, if they differ and can be previewed."""
        checkpoint = self._checkpoints.of_turn(turn.session_id, turn.id)
        session = self._sessions.get(turn.session_id) if turn.session_id else None
        if not checkpoint or not checkpoint.after or not session:
            return None
        place = self._workplaces.of(session)
        is_possible = place.project.preview and place.in_git().exists
        return (place, checkpoint.before.tree, checkpoint.after) if is_possible else None

    async def _after_turn(self, turn: Turn) -> list[Reply]:
        if not (change := self._change_of(turn)):
            return []
        place, old, new = change
        paths, project = _pages_of(place), place.project.key
        try:
            after = await self._captures.take(place, new, paths, in_background=True)
            before = await self._before(place, old, paths, in_background=True)
            self._told.pop(project, None)
            return await asyncio.to_thread(
                _replies, place, turn.role, before, after, is_asked=False
            )
        except TurnError as error:
            if not isinstance(error, AppFailed) and self._told.get(project) == str(error):
                return []
            self._told[project] = str(error)
            return [Reply(f"No pictures. {error}")]

    async def _before(
        self, place: Workplace, tree: str, paths: Sequence[str], *, in_background: bool = False
    ) -> list[Page] | None:
        """None if the app did not run then, as when the turn has made it or mended it."""
        try:
            return await self._captures.take(place, tree, paths, in_background=in_background)
        except AppFailed:
            return None


def _pages_of(place: Workplace) -> list[str]:
    return ["/", *(read_state(place.worktree.state / "pages", []) if place.worktree else ())]


def _remember(place: Workplace, path: str) -> None:
    if place.worktree and path != "/":
        others = [each for each in _pages_of(place)[1:] if each != path]
        write_state(place.worktree.state / "pages", [*others, path][-_PAGES_KEPT:])


def _replies(
    place: Workplace, role: Role, before: list[Page] | None, after: list[Page], *, is_asked: bool
) -> list[Reply]:
    """Unasked, a page is left out if it looks the same and has no new error. Blocks."""
    from hydra_gateway.features.coding.preview.pictures import before_and_after, first_screens

    # A grant by /sandbox is for trusted code alone.
    replies, can_allow = [], role is Role.OWNER and place.session.trusted
    for index, page in enumerate(after):
        earlier = before[index] if before else None
        name = "The home page" if page.path == "/" else code(page.path)
        new_errors = [each for each in page.errors if not earlier or each not in earlier.errors]
        picture = before_and_after(earlier, page) if earlier else None
        if picture:
            text = f"{name}, before and after."
        elif earlier and not is_asked and not new_errors:
            continue
        elif earlier:
            text = f"{name} looks as it did before."
            picture = first_screens(page, LIGHT) if is_asked else None
        else:
            text = f"{name} now." + " Before, the app did not run." * (before is None)
            picture = first_screens(page, LIGHT)
        text += _errors(page.errors, new_errors if earlier else None)
        hosts = page.refused[:3]
        if hosts:
            text += f"\nIt was not allowed to reach {', '.join(map(code, hosts))}."
        allow = [
            Button(f"Allow {host}", f"/sandbox host {host}") for host in hosts if ":" not in host
        ]
        file = File(f"preview-{index + 1}.png", picture, is_picture=True) if picture else None
        replies.append(Reply(text, tuple(allow) if can_allow else (), file=file))
    return replies


def _errors(errors: list[str], new: list[str] | None) -> str:
    if not errors:
        return " No console errors."
    count = f"{len(errors)} console error{'s' * (len(errors) > 1)}"
    count += "" if new is None else f", {len(new) or 'none'} new"
    first = sorted(errors, key=lambda error: error not in (new or ()))[:_ERRORS_SHOWN]
    return f" {count}:\n" + block("\n".join(shorten(error, 300) for error in first))
