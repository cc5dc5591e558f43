"""Running another program's own device login, and passing its code on to chat."""

import asyncio
import json
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from subprocess import PIPE, STDOUT
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from hydra_gateway.base.processes import Children, child_environment
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.terminal_codes import TERMINAL_CODE
from hydra_gateway.base.timing import Timing
from hydra_gateway.features.chat.copilot.device_flow import CODE_LIFETIME, EXPIRED
from hydra_gateway.features.chat.copilot.login import (
    PUBLIC_SITE,
    DeviceCode,
    Login,
    LoginError,
    Source,
    site_of,
)
from hydra_gateway.tools.agents.pool import empty_folder

_TERMINAL_CODES = re.compile(TERMINAL_CODE + "|[│┌└◆◇●○■▲◒◐◓◑]")
_OFFER = re.compile(r"(https?://\S{1,300}+)\s++(?:and )?enter code:? ([A-Z0-9-]+)\s", re.I)
_KEPT_BYTES = 8192
_ENTER, _DOWN = "\r", "\x1b[B"
_GITHUB_VARIABLES = ("GITHUB_TOKEN", "GH_TOKEN", "COPILOT_GITHUB_TOKEN")


def tokenless_environment(settings: Settings) -> dict[str, str]:
    """The environment without GitHub tokens, which would displace the login."""
    passed = child_environment(settings)
    return {name: value for name, value in passed.items() if name not in _GITHUB_VARIABLES}


class RelayedLogin:
    def __init__(self, settings: Settings, children: Children, timing: Timing) -> None:
        self._settings, self._children, self._timing = settings, children, timing
        self._site = site_of(settings)

    async def by_cli(self, program: Path, show: Callable[[DeviceCode], None]) -> Login:
        """Log in through Copilot's CLI. The token goes back to it, as the SDK's runtime."""
        with TemporaryDirectory(dir=empty_folder(self._settings).parent) as folder:
            # A daemon cannot count on a keychain, and without one the CLI drops the token.
            Path(folder, "settings.json").write_text('{"storeTokenPlaintext": true}')
            command = (str(program), "--no-auto-update", "login", "--device-code")
            variables = {"COPILOT_HOME": folder, "COPILOT_DISABLE_KEYTAR": "1"}
            said = await self._run((*command, "--host", self._site), variables, {}, show)
            try:
                text = re.sub(r"(?m)^//.*", "", Path(folder, "config.json").read_text())
                token = next(iter(json.loads(text)["authTokens"].values()))["token"]
            except (OSError, ValueError, LookupError, TypeError, StopIteration):
                raise LoginError(f"The Copilot CLI did not log in: {said}") from None
        return Login(Source.CLI, self._site, token)

    async def by_opencode(
        self, program: Path, data: Path, show: Callable[[DeviceCode], None]
    ) -> Login:
        """OpenCode keeps the token, in `data`. Hydra reads it to hide it and name its account."""
        command = (str(program), "auth", "login", "--pure", "--provider", "github-copilot")
        keys = {"deployment type": _ENTER}
        if self._site != PUBLIC_SITE:
            host = urlsplit(self._site).netloc
            keys = {"deployment type": _DOWN + _ENTER, "URL or domain": host + _ENTER}
        variables = {"XDG_DATA_HOME": str(data), "OPENCODE_DISABLE_AUTOUPDATE": "1"}
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
        said = await self._run(command, variables, keys, show)
        try:
            if "Login successful" in said:
                saved = json.loads((data / "opencode" / "auth.json").read_text())
                return Login(Source.OPENCODE, self._site, saved["github-copilot"]["refresh"])
        except (OSError, ValueError, LookupError, TypeError):
            said = "it saved no token."
        raise LoginError(f"OpenCode did not log in: {said}")

    async def _run(
        self,
        command: Sequence[str],
        variables: Mapping[str, str],
        keys: dict[str, str],
        show: Callable[[DeviceCode], None],
    ) -> str:
        """Type `keys` at the prompts that they are listed under. Returns the last words printed."""
        environment = {**tokenless_environment(self._settings), **variables, "NO_COLOR": "1"}
        pipes: dict[str, Any] = {"stdin": PIPE, "stdout": PIPE, "stderr": STDOUT}
        try:
            child = await self._children.start(
                command, environment, empty_folder(self._settings), **pipes
            )
        except OSError as error:
            raise LoginError(f"{command[0]} did not start: {error.strerror}.") from None
        assert child.process.stdin and child.process.stdout
        printed, text, offer = b"", "", None
        try:
            async with asyncio.timeout(self._timing.agent_start) as limit:
                while more := await child.process.stdout.read(_KEPT_BYTES):
                    printed = (printed + more)[-2 * _KEPT_BYTES :]
                    text = _TERMINAL_CODES.sub(" ", printed.decode(errors="replace"))
                    for prompt in [prompt for prompt in keys if prompt in text]:
                        child.process.stdin.write(keys.pop(prompt).encode())
                    if not offer and (found := _OFFER.search(text)):
                        show(offer := DeviceCode(*found.groups()))
                        limit.reschedule(asyncio.get_running_loop().time() + CODE_LIFETIME)
        except TimeoutError:
            raise LoginError(EXPIRED if offer else f"{command[0]} showed no code.") from None
        finally:
            await child.stop()
        ending = text.rpartition(offer.code)[2] if offer else text
        return " ".join(re.sub(r"Waiting for authorization\.*|manually\.", "", ending).split())[
            -300:
        ]
