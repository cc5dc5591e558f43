"""What a sandbox may touch, and what each system's back end has to provide."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from hydra_channels.frozen import frozen
from hydra_gateway.tools.sandbox.layers import Layer

if TYPE_CHECKING:
    import psutil

ORIGINAL = Path("node_modules", ".worktree")
"""Bundlers want packages inside the project, and their watchers pass this folder over."""


class SandboxError(Exception):
    """The sandbox did not start, or has ended. Plain text."""


@frozen
class Policy:
    """Paths are real ones, with no link in them. Where they nest, the deepest one decides."""

    directory: Path
    """Where commands run. It is writable."""
    writable: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    """Beyond the system's own folders, which each back end knows."""
    hidden: tuple[Path, ...] = ()
    git_directory: Path | None = None
    """What git must use for `directory`, whatever the `.git` file there says. It is writable."""
    local_ports: tuple[int, ...] = ()
    """Ports of the user's own servers on this machine that it may connect to."""
    environment: Mapping[str, str] = field(default_factory=dict)
    stand_in: Path | None = None
    """A folder that is shown in place of `directory`, which is then read-only, at `ORIGINAL` in it.

    Only for a back end that does not share loopback, since it takes namespaces too.
    """
    layers: tuple[Layer, ...] = ()
    """Likewise only for such a back end."""


@frozen
class Launch:
    prefix: Sequence[str]
    """Runs the command that follows it, confined."""
    temporary: Path
    """The private temporary folder, as it is called inside."""
    environment: Mapping[str, str] = field(default_factory=dict)
    mark: str | None = None
    """What its processes are found by, if the back end has put that where they cannot drop it."""
    folders: tuple[Path, ...] = ()
    """Made for it outside `scratch`, and deleted with that."""


class Backend(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def shares_loopback(self) -> bool:
        """True where a sandbox has no network of its own, so its ports are the machine's."""

    def launch(self, policy: Policy, scratch: Path, proxy_port: int) -> Launch:
        """Blocks. `scratch` is fresh; its `tmp` and `home` must be writable, and no more of it.

        `proxy_port` counts only where loopback is shared. Raises SandboxError.
        """

    def paused(
        self, processes: Callable[[], list["psutil.Process"]]
    ) -> AbstractContextManager[None]:
        """Keep all of a sandbox's processes from running. Blocks; raises SandboxError."""

    def cure(self, complaint: str) -> str:
        """What to do about a probe that failed with these words."""
