"""The way in to the map, the sentinel, the guard and the probes."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

from hydra_channels.frozen import frozen
from hydra_gateway.tools.analysis.reports import CodeMap, GuardReport, Probe, SentinelReport
from hydra_gateway.tools.analysis.workers import Workers


@frozen
class Analyst:
    """Nothing here calls a model, writes to the folder or runs its code. Failures are `TurnError`.

    A change runs from `base`, a commit or tree, to `head`. By default that is the folder's present
    state: all that is not ignored, committed or not. Anything else works without git too.
    """

    workers: Workers

    async def map(
        self, folder: Path, paths: Sequence[str] | None = None, *, rebuild: bool = False
    ) -> CodeMap:
        """The code map, with entries for `paths` or by default for the ten most imported files."""
        asked = None if paths is None else tuple(paths)
        return cast(CodeMap, await self.workers.do("map", folder, asked, rebuild))

    async def sentinel(self, folder: Path, base: str, head: str | None = None) -> SentinelReport:
        return cast(SentinelReport, await self.workers.do("sentinel", folder, base, head))

    async def probes(self, folder: Path) -> tuple[Probe, ...]:
        """Run preflight's probes.

        Give it the folder that has the ignored files: `.env`, `.venv` and `node_modules`.
        """
        return cast(tuple[Probe, ...], await self.workers.do("probes", folder))

    async def guard_change(self, folder: Path, base: str, head: str | None = None) -> GuardReport:
        """Scan the lines that a change adds for secrets and dangerous patterns."""
        return cast(GuardReport, await self.workers.do("guard_change", folder, base, head))

    async def secrets_in_change(self, folder: Path, base: str, head: str) -> GuardReport:
        """Without the dangerous patterns, which take most of a scan's time."""
        return cast(GuardReport, await self.workers.do("secrets_in_change", folder, base, head))

    async def guard_paths(self, folder: Path, words: list[str]) -> tuple[list[str], GuardReport]:
        """The files that these paths, folders or patterns name, and a scan of all their lines."""
        found = await self.workers.do("guard_paths", folder, words)
        return cast(tuple[list[str], GuardReport], found)

    async def guard_text(self, text: str, name: str = "") -> GuardReport:
        """Scan a text likewise.

        `name` becomes the findings' path, and its ending says which language this is.
        """
        return cast(GuardReport, await self.workers.do("guard_text", text, name))

    async def diff_page(
        self, folder: Path, title: str, notes: Sequence[str], patch: bytes
    ) -> bytes:
        """A redacted patch of the folder's repository as an HTML page, with syntax colours."""
        return cast(bytes, await self.workers.do("diff_page", folder, title, notes, patch))
