"""Pictures of one state of a web app, from a copy of its files in a sandbox of their own.

The worktree is only read, so a turn can go on there meanwhile.
"""

import asyncio
import errno
import json
import socket
import sys
from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from hydra_channels.escapes import block, escape
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.text import duration
from hydra_gateway.base.timing import Timing, run_to_end
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.features.coding.preview.browser import GET_A_BROWSER, Browser, find_browser
from hydra_gateway.features.coding.sandbox.host_permissions import is_granted
from hydra_gateway.features.coding.sandbox.policy import Openings, prepare_policy
from hydra_gateway.features.coding.sandbox.sandboxes import Sandboxes
from hydra_gateway.features.coding.sessions.rules import PermissionRules
from hydra_gateway.features.coding.sessions.secret_files import (
    project_secrets,
    withdraw_secret_files,
)
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.sandbox.addresses import Destination
from hydra_gateway.tools.sandbox.policy import ORIGINAL, Policy, SandboxError
from hydra_gateway.tools.sandbox.proxy import Refused
from hydra_gateway.tools.sandbox.sandbox import Sandbox
from hydra_gateway.tools.workspace import lfs, trees
from hydra_gateway.tools.workspace.copies import discard_copy, export_tree, new_copy_folder
from hydra_gateway.tools.workspace.folders import links_in
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.submodules import files_of

SCREEN, SCALE = (390, 844), 2
LIGHT, DARK = "light", "dark"
_PROGRAM = Path(__file__).with_name("program.py").resolve()
_LARGEST_ANSWER, _AT_ONCE = 64 * 2**20, 3
_PORTS = range(4300, 4400)  # Among those that a sandbox on a Mac may always connect to.


@frozen
class Page:
    path: str
    pictures: dict[str, bytes]
    """For each colour scheme, a PNG of its first few screens, if the app has not tampered."""
    errors: list[str]
    refused: list[str]
    """Hosts that it wanted, and has no grant for."""


class AppFailed(TurnError):
    """The app did not start, or gave no page."""

    def __init__(self, reason: str, output: str = "") -> None:
        end = "\n".join(output.strip().splitlines()[-15:])[-1200:]
        super().__init__(f"The app {escape(reason)}.\n{block(end) if end else ''}".strip())


class PreviewCaptures:
    def __init__(
        self,
        settings: Settings,
        sandboxes: Sandboxes,
        rules: PermissionRules,
        outbox: Outbox,
        redactor: Redactor,
        timing: Timing,
    ) -> None:
        self._settings, self._sandboxes, self._rules = settings, sandboxes, rules
        self._outbox, self._redactor, self._timing = outbox, redactor, timing
        self._room = asyncio.Semaphore(_AT_ONCE)
        self._ports_in_use: set[int] = set()

    async def browser_for(self, place: Workplace) -> Browser:
        """Raises TurnError if no pictures can be taken here, whatever the app does."""
        if not await self._sandboxes.covers(place):
            raise TurnError("A preview runs only in the sandbox, and there is none. See /sandbox.")
        return await asyncio.to_thread(find_browser, self._settings)

    async def take(
        self,
        place: Workplace,
        tree: str | None,
        paths: Sequence[str],
        schemes: Sequence[str] = (LIGHT, DARK),
        *,
        in_background: bool = False,
    ) -> list[Page]:
        """`tree` is None for a folder without git. Raises TurnError, such as AppFailed."""
        browser, refused = await self.browser_for(place), set[Destination]()
        if place.worktree and not place.session.trusted:
            for notice in await asyncio.to_thread(withdraw_secret_files, place.worktree):
                here, number = place.session.conversation, place.session.id
                self._outbox.post(here, notice, notify=False, session_id=number)

        async def permit(destination: Destination) -> None:
            if not is_granted(self._rules, place.session, destination):
                refused.add(destination)
                raise Refused(f"The user has not allowed this sandbox to reach {destination}.")

        seconds = self._timing.preview_start * (1 + len(paths))
        async with self._room, AsyncExitStack() as cleanup:
            folder = new_copy_folder(self._settings.home).resolve()
            cleanup.callback(discard_copy, folder)
            policy, borrowed = await run_to_end(
                asyncio.to_thread(self._prepare, place, tree, folder, browser)
            )
            original = policy.directory / ORIGINAL if policy.stand_in else place.directory.resolve()
            request = {
                "line": place.project.preview,
                "port": cleanup.enter_context(self._port(policy)),
                "paths": paths,
                "schemes": schemes,
                "screen": SCREEN,
                "scale": SCALE,
                "seconds": self._timing.preview_start,
                "original": str(original),
                "borrowed": borrowed,
                "browser": str(browser.program),
                "packages": str(browser.packages),
                "shares_loopback": self._sandboxes.backend.shares_loopback,
                "niceness": 10 if in_background else 0,
            }
            command = (str(Path(sys.executable).resolve()), "-IS", str(_PROGRAM))
            try:
                sandbox = Sandbox(self._sandboxes.backend, policy, folder / "scratch")
                await self._sandboxes.start(sandbox, permit, cleanup)
                async with asyncio.timeout(seconds):
                    done = await sandbox.call(
                        command, json.dumps(request).encode(), _LARGEST_ANSWER
                    )
            except TimeoutError:
                raise AppFailed(f"gave no picture in {duration(seconds)}") from None
            except (SandboxError, OSError) as error:
                raise TurnError(f"The preview's sandbox failed: {escape(str(error))}") from None
        secrets = Redactor(await asyncio.to_thread(project_secrets, place.directory))
        try:
            return self._pages(json.loads(done.output), paths, schemes, refused, secrets)
        except (ValueError, LookupError, TypeError, AttributeError):
            said = secrets.clean(self._redactor.clean(done.complaint))
            raise AppFailed("gave no picture", said) from None

    def _prepare(
        self, place: Workplace, tree: str | None, folder: Path, browser: Browser
    ) -> tuple[Policy, list[str]]:
        """Makes the copy. Also returns what it has to borrow from the worktree. Blocks."""
        (copy := folder / "files").mkdir()
        if (worktree := place.worktree) and tree:
            checkout = worktree.checkout()
            tree = _with_submodules(checkout, worktree.setup_output.put_back(checkout, tree, ()))
            export_tree(lfs.with_lfs(checkout), tree, copy, to_run=True)
            with worktree.git() as git:
                ignored = ("--others", "--ignored", "--exclude-standard", "--directory")
                borrowed = git.paths("ls-files", "-z", *ignored)
        else:
            borrowed = [entry.name for entry in place.directory.iterdir()]
        openings = Openings.of(place, self._rules, place.project.preview)
        own = prepare_policy(self._settings, place, openings, folder / "scratch")
        own = replace(own, layers=tuple(replace(each, work=None) for each in own.layers))
        readable = (*own.readable, _PROGRAM, browser.installation, browser.packages)
        if self._sandboxes.backend.shares_loopback:  # With no namespaces, nothing can be mounted.
            readable += (own.directory,)
            return replace(own, directory=copy, readable=readable, git_directory=None), borrowed
        for path in (copy / ORIGINAL.parent, copy / ORIGINAL):  # Either could be a tracked link.
            if path.is_symlink() or path.is_file():
                path.unlink()
            path.mkdir(exist_ok=True)
        return replace(own, stand_in=copy, readable=readable, git_directory=None), borrowed

    @contextmanager
    def _port(self, policy: Policy) -> Iterator[int]:
        """The first that is free, so that a page which shows its address does not seem changed."""
        is_shared = self._sandboxes.backend.shares_loopback
        taken = {*policy.local_ports, *(self._ports_in_use if is_shared else ())}
        free = (port for port in _PORTS if port not in taken and not (is_shared and _is_busy(port)))
        if not (port := next(free, None)):
            raise TurnError(f"A preview needs a free port from {_PORTS[0]} to {_PORTS[-1]}.")
        self._ports_in_use.add(port)
        try:
            yield port
        finally:
            self._ports_in_use.discard(port)

    def _pages(
        self,
        answer: Any,
        paths: Sequence[str],
        schemes: Sequence[str],
        refused: set[Destination],
        secrets: Redactor,
    ) -> list[Page]:
        def clean(text: object) -> str:
            return secrets.clean(self._redactor.clean(str(text)))

        if said := answer.get("browser_failure"):
            raise TurnError(f"The browser did not start. {GET_A_BROWSER}\n{block(clean(said))}")
        if failure := answer.get("failure"):
            is_early = not failure.startswith("could not be shown")  # No browser has run yet.
            wanted = ", ".join(sorted(map(str, refused))[:5])
            hint = f", and was not allowed to reach {wanted}" if wanted and is_early else ""
            raise AppFailed(clean(failure)[:300] + hint, clean(answer["output"]))
        pages = []
        for path, page in zip(paths, answer["pages"], strict=True):
            # The browser's own calls are refused too, and are no news.
            hosts = sorted({str(each) for each in refused if each.host in page["hosts"]})
            errors = [
                error
                for error in map(clean, page["errors"][:20])
                if not (error.startswith("Failed to load") and any(h in error for h in hosts))
            ]
            pictures = {scheme: b64decode(page[scheme]) for scheme in schemes}
            pages.append(Page(path, pictures, errors, hosts))
        return pages


def _with_submodules(git: Git, tree: str) -> str:
    folders = {
        path: trees.Entry(trees.FOLDER, _with_submodules(git, files))
        for path, commit in links_in(git, tree).items()
        if (files := files_of(git, commit))
    }
    return trees.with_entries(git, tree, folders)


def _is_busy(port: int) -> bool:
    for family, host in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
        try:
            with socket.socket(family) as trial:
                trial.bind((host, port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return True
    return False
