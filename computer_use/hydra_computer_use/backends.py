"""Choosing the back end. Only the chosen one is imported."""

from collections.abc import Mapping

from hydra_computer_use.desktop import Desktop, Unavailable


def desktop_for(platform: str, variables: Mapping[str, str]) -> Desktop:
    """The back end for a `sys.platform`. Raises Unavailable, saying what is missing."""
    try:
        if platform == "darwin":
            from hydra_computer_use.macos.desktop import MacDesktop

            return MacDesktop(variables)
        if platform == "linux":
            from hydra_computer_use.linux.desktop import LinuxDesktop

            return LinuxDesktop(variables)
    except ImportError as error:
        raise Unavailable(
            f"The Python module {error.name} is missing. Install Hydra again on this machine."
        ) from None
    raise Unavailable("Desktop control works on macOS, and on Linux with X11.")
