"""Sandboxes for trying code that nobody vouches for: a copy of a tree, and little else."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path

from hydra_channels.frozen import frozen
from hydra_gateway.base.timing import Timing, run_to_end
from hydra_gateway.features.coding.sandbox.policy import plain_policy, programs_in
from hydra_gateway.features.coding.sandbox.sandboxes import Sandboxes
from hydra_gateway.features.coding.sandbox.shared_packages import SharedPackages
from hydra_gateway.features.coding.sessions.records import SessionRecord
from hydra_gateway.tools.agents.toolbox import ToolFailed
from hydra_gateway.tools.sandbox.addresses import Destination
from hydra_gateway.tools.sandbox.layers import stored_at
from hydra_gateway.tools.sandbox.policy import Policy, SandboxError
from hydra_gateway.tools.sandbox.proxy import Refused
from hydra_gateway.tools.sandbox.sandbox import Sandbox
from hydra_gateway.tools.sandbox.shell import Shell, ShellResult
from hydra_gateway.tools.workspace.copies import discard_copy, export_tree, new_copy_folder
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.projects import Project
from hydra_gateway.tools.workspace.worktree import Worktree

RunLine = Callable[[str], Awaitable[ShellResult]]
"""Raises ToolFailed if the sandbox fails."""
_MODULES = "node_modules"
_BUILD_CACHES = (".cache", ".vite", ".tmp")  # They hold the project's own code, as it really is.


@frozen
class ThrowawaySandboxes:
    sandboxes: Sandboxes
    shell: Shell
    timing: Timing

    async def cover(self, project: Project) -> bool:
        return self.sandboxes.is_wanted(project) and not await self.sandboxes.fault()

    @asynccontextmanager
    async def lend(
        self, project: Project, session: SessionRecord | None, git: Git, tree: str
    ) -> AsyncIterator[RunLine]:
        """It starts with its first command, and borrows the session's or the checkout's packages.

        It gets no host, port, grant or shared cache, and none of git's objects.
        """
        started: list[Sandbox] = []
        one_at_a_time = asyncio.Lock()

        async def start() -> Sandbox:
            folder = new_copy_folder(self.shell.settings.home).resolve()
            cleanup.callback(discard_copy, folder)
            prepare = asyncio.to_thread(self._prepare, project, session, git, tree, folder)
            sandbox = Sandbox(self.sandboxes.backend, await run_to_end(prepare), folder / "scratch")
            await self.sandboxes.start(sandbox, _refuse, cleanup)
            return sandbox

        async def run(line: str) -> ShellResult:
            async with one_at_a_time:
                try:
                    if not (started and started[-1].alive):
                        started.append(await start())
                    sandbox, seconds = started[-1], self.timing.agent_mcp_call * 0.9
                    return await self.shell.run(line, sandbox.policy.directory, seconds, sandbox)
                except (SandboxError, OSError) as error:
                    raise ToolFailed(f"The sandbox failed: {error}") from None

        async with AsyncExitStack() as cleanup:
            yield run

    def _prepare(
        self, project: Project, session: SessionRecord | None, git: Git, tree: str, folder: Path
    ) -> Policy:
        (copy := folder / "files").mkdir()
        export_tree(git, tree, copy)
        root, inside = project.root.resolve(), project.path.relative_to(project.root)
        # Untrusted code may have pointed its own environment at anything.
        homes = [Path(session.directory).resolve()] if session and session.trusted else []
        shared = (SharedPackages(Worktree(root, home, "", {})) for home in homes)
        layers = tuple(replace(layer, work=None) for each in shared for layer in each.layers())

        def exists(path: Path) -> bool:
            return stored_at(path, layers).exists()

        def first_real(names: tuple[str, ...], marker: str) -> Path | None:
            folders = (home / inside / name for home in (*homes, root) for name in names)
            return next((f for f in folders if exists(f / marker) and f.resolve() == f), None)

        venv, modules = first_real((".venv", "venv"), "pyvenv.cfg"), first_real((_MODULES,), "")
        programs = programs_in(project.check)
        if venv and venv.is_relative_to(root):  # A command may have relinked a worktree's.
            programs += (str((venv / "bin" / "python").resolve()),)
        policy = plain_policy(
            self.shell.settings, project, copy, folder / "scratch", folder / "caches", programs
        )
        borrowed = [each for each in (venv, modules) if each]
        own = copy / inside
        for each in borrowed:
            if own.is_dir() and not (own / each.name).exists():
                (own / each.name).symlink_to(each)
        # A folder of the checkout that is on PATH would show its files unmasked.
        tools = (
            path
            for path in policy.readable
            if not path.is_relative_to(root) or (path / "pyvenv.cfg").exists()
        )
        path = [str(each / ("bin" if each is venv else ".bin")) for each in borrowed]
        variables = {
            "PATH": ":".join((*path, policy.environment["PATH"])),
            # An editable install points at the checkout, and the copy is what is to be tried.
            "PYTHONPATH": f"{own / 'src'}:{own}",
        }
        caches = (modules / name for name in _BUILD_CACHES) if modules else ()
        return replace(
            policy,
            readable=(*tools, *borrowed),
            hidden=(*policy.hidden, root, *filter(exists, caches)),
            layers=layers,
            environment={**policy.environment, **variables},
        )


async def _refuse(destination: Destination) -> None:
    raise Refused("This sandbox has no network.")
