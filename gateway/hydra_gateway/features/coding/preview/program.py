"""A program, run inside a sandbox: it starts a web app and takes pictures of its pages.

It reads one JSON request and prints one JSON answer. The app can tamper with this process, so
Hydra trusts the answer no more than the app.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from base64 import b64encode
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from playwright.sync_api import Browser, ConsoleMessage, Page, ProxySettings

# These would describe the worktree's present state, or have to be written to.
_CACHES = {
    ".angular", ".astro", ".cache", ".docusaurus", ".git", ".next", ".nuxt", ".parcel-cache",
    ".react-router", ".svelte-kit", ".tmp", ".turbo", ".vite", ".vite-temp", "__pycache__",
}  # fmt: skip
_COPIED_FILES, _COPIED_BYTES = 500, 50 * 2**20
_MOST_SCREENS, _MOST_ERRORS = 5, 20
_ADDRESS = re.compile(r"http://(?:localhost|127\.0\.0\.1|0\.0\.0\.0):(\d{2,5})")
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_SIZE = "[document.documentElement.scrollWidth, document.documentElement.scrollHeight]"


class Failed(Exception):
    """In words that follow "It"."""


def borrow(source: Path, target: Path) -> None:
    """Give the copy something that git ignores: as a link if it is large, and so read-only."""
    if source.name in _CACHES or (os.path.lexists(target) and source.name != "node_modules"):
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    is_scope = source.parent.name == "node_modules" and source.name.startswith("@")
    if source.is_symlink():  # A package of the same repository then leads into the copy.
        target.symlink_to(source.readlink())
    elif source.name == "node_modules" or is_scope:
        target.mkdir(exist_ok=True)
        for entry in source.iterdir():
            borrow(entry, target / entry.name)
    elif "node_modules" in target.parts or not _is_small(source):
        target.symlink_to(source)
    elif source.is_dir():
        shutil.copytree(source, target, symlinks=True, ignore=lambda *_: _CACHES)
    elif source.is_file():
        shutil.copy2(source, target)


def _is_small(path: Path) -> bool:
    size, count = path.lstat().st_size, 0
    for folder, _, names in os.walk(path):
        size += sum(Path(folder, name).lstat().st_size for name in names[:_COPIED_FILES])
        if (count := count + len(names) + 1) > _COPIED_FILES:
            return False
    return size <= _COPIED_BYTES


def wait_for_port(server: "subprocess.Popen[bytes]", log: IO[bytes], request: Any) -> int:
    deadline = time.monotonic() + request["seconds"]
    while time.monotonic() < deadline:
        # Where loopback is the sandbox's own, a port that the app names can only be the app's.
        may_differ = "PORT" not in request["line"] and not request["shares_loopback"]
        named = _ADDRESS.findall(_end_of(log)) if may_differ else []
        is_patient = time.monotonic() < deadline - request["seconds"] * 0.8
        for port in (request["port"], *map(int, [] if is_patient else named)):
            with suppress(OSError, OverflowError), socket.create_connection(("localhost", port), 1):
                return int(port)
        if server.poll():
            raise Failed(f"ended with status {server.returncode}")
        time.sleep(0.1)
    raise Failed(f"did not listen on $PORT within {request['seconds']:.0f} seconds")


def _end_of(log: IO[bytes]) -> str:
    start = max(0, os.fstat(log.fileno()).st_size - 8000)
    text = _COLOURS.sub("", os.pread(log.fileno(), 8000, start).decode(errors="replace"))
    return text.partition("\n")[2] if start else text  # It may begin with the end of a secret.


def proxy_for(port: int, shares_loopback: bool) -> "ProxySettings":
    """Everything but the app goes to the sandbox's proxy, which knows the granted hosts."""
    proxy = urlsplit(os.environ["HTTP_PROXY"])
    own = (f"{host}:{port}" if shares_loopback else host for host in ("localhost", "127.0.0.1"))
    return {
        "server": f"http://{proxy.hostname}:{proxy.port}",
        "bypass": ",".join(("<-loopback>", *own)),
        "username": proxy.username,
        "password": proxy.password,
    }


def visit(browser: "Browser", origin: str, path: str, request: Any) -> dict[str, object]:
    from playwright.sync_api import Error

    width, height = request["screen"]
    page = browser.new_page(
        viewport={"width": width, "height": height},
        device_scale_factor=request["scale"],
        is_mobile=True,
        has_touch=True,
        accept_downloads=False,
        reduced_motion="reduce",
    )
    errors: list[str] = []
    hosts: set[str] = set()

    def logged(message: "ConsoleMessage") -> None:
        source, text = message.location["url"], message.text
        if text.startswith("Failed to load resource"):
            text += f": {source}"
        if message.type == "error" and not source.endswith("/favicon.ico"):
            errors.append(text)

    page.on("console", logged)
    page.on("pageerror", lambda error: errors.append(f"Uncaught {error.name}: {error.message}"))
    page.on("request", lambda each: hosts.add(urlsplit(each.url).hostname or ""))
    # A development server reloads the page once it has prepared its dependencies.
    page.on(
        "request",
        lambda r: (
            errors.clear() if r.is_navigation_request() and not r.frame.parent_frame else None
        ),
    )
    page.set_default_timeout(request["seconds"] * 1000)
    page.goto(origin + path, wait_until="domcontentloaded")
    with suppress(Error):  # Some pages are never quiet.
        page.wait_for_load_state("networkidle", timeout=10_000)
    pictures = {}
    for scheme in request["schemes"]:
        page.emulate_media(color_scheme=scheme)
        pictures[scheme] = b64encode(settled_picture(page, width, height)).decode()
    said = dict.fromkeys(error.replace(origin, "")[:4000] for error in errors)
    page.close()
    return {"path": path, **pictures, "errors": [*said][:_MOST_ERRORS], "hosts": sorted(hosts)}


def settled_picture(page: "Page", width: int, height: int) -> bytes:
    """The first picture that is like the one before it, or else the fourth."""
    from playwright.sync_api import Error

    last = b""
    for tries_left in (3, 2, 1, 0):
        try:
            wide, high = page.evaluate(_SIZE)
            wide = min(max(wide, width), 3 * width)
            high = min(max(high, height), _MOST_SCREENS * height)
            picture = page.screenshot(
                full_page=True,
                clip={"x": 0, "y": 0, "width": wide, "height": high},
                animations="disabled",
            )
        except Error:  # It may be reloading.
            if not tries_left:
                raise
            continue
        if picture == last:
            break
        last = picture
        page.wait_for_timeout(150)
    return last


def take_pictures(request: Any, log: IO[bytes]) -> list[dict[str, object]]:
    from playwright.sync_api import Error, sync_playwright

    for name in request["borrowed"]:
        with suppress(OSError):
            borrow(Path(request["original"], name), Path(name))
    server = subprocess.Popen(
        (shutil.which("bash") or "/bin/sh", "-c", request["line"]),
        env={**os.environ, "PORT": str(request["port"]), "BROWSER": "none"},
        stdin=subprocess.PIPE,  # Some servers end when their input does.
        stdout=log,
        stderr=log,
    )
    with sync_playwright() as playwright:
        port = wait_for_port(server, log, request)
        proxy = proxy_for(port, request["shares_loopback"])
        try:
            # Chromium's own sandbox cannot start inside this one.
            browser = playwright.chromium.launch(
                executable_path=request["browser"], proxy=proxy, chromium_sandbox=False
            )
        except Error as error:
            print(json.dumps({"browser_failure": error.message[:1000]}))
            sys.exit()
        try:
            return [
                visit(browser, f"http://localhost:{port}", p, request) for p in request["paths"]
            ]
        except Error as error:
            raise Failed(f"could not be shown ({error.message.splitlines()[0][:200]})") from None


def main() -> None:
    request = json.load(sys.stdin)
    sys.path.append(request["packages"])
    with suppress(OSError):
        os.nice(request["niceness"])
    with tempfile.TemporaryFile() as log:
        try:
            print(json.dumps({"pages": take_pictures(request, log)}))
        except Failed as failure:
            print(json.dumps({"failure": str(failure), "output": _end_of(log)}))


if __name__ == "__main__":
    main()
