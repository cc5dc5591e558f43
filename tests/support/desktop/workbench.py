"""Real programs on a private desktop, with files and a web site for them to work on."""

import asyncio
import os
import shutil
import subprocess

from hydra_computer_use.keys import chord
from hydra_computer_use.screen import Role
from tests.support.coding import require
from tests.support.desktop.pages import Site
from tests.support.waits import PATIENCE

DIARY = "".join(f"Day {n}: walked {n * 7 % 13 + 2} km along the river.\n" for n in range(1, 301))
FILES = {
    "diary.txt": DIARY.replace("Day 212: walked", "Day 212: wlaked"),
    "lease.txt": DIARY.replace("Day 240:", "The door code is 7391.\nDay 240:"),
    "list.txt": "milk\n",
    "draft.txt": "a draft\n",
    "costs.csv": "item,cost\nrent,900\nfood,250\n",
}
_FIREFOX = (  # It looks up no name, and so reaches nothing but loopback.
    "'network.dns.disabled', true", "'network.trr.mode', 5", "'network.proxy.type', 0",
    "'browser.aboutwelcome.enabled', false", "'browser.preonboarding.enabled', false",
    "'datareporting.policy.dataSubmissionEnabled', false", "'termsofuse.bypassNotification', true",
)  # fmt: skip


class Workbench:
    def __init__(self, x11):
        self.x11, self.site, self.folder = x11, Site(), x11.home / "Documents"
        self.web_app = None

    def __enter__(self):
        self.folder.mkdir()
        for name, text in FILES.items():
            (self.folder / name).write_text(text)
        return self

    def __exit__(self, *_):
        self.x11.clear()
        self.site.__exit__()
        for name in ("Documents", ".config", ".cache", "Mousepad", "Trash"):
            shutil.rmtree(self.x11.home / name, ignore_errors=True)

    def text(self, name):
        return (self.folder / name).read_text() if (self.folder / name).is_file() else None

    async def browse(self, page):
        """`page` is an address, or the name of one of the site's pages."""
        self.x11.install_browser()
        if page.startswith("chrome://"):  # It opens its own pages only from the address bar.
            await self.browse("blank")
            await self.x11.desktop.press(chord("ctrl+l"))
            await self.until(lambda tree: tree.focus and tree.focus.role is Role.FIELD)
            await self.x11.desktop.type(f"{page}\n")
        else:
            address = page if "://" in page else f"{self.site.url}/{page}"
            await self.x11.desktop.open_document(address, "Chromium")

        def is_shown(tree):
            names = [each.name for each in tree.elements if each.in_page]
            is_there = page.title() in names if "://" not in page else len(names) > 10
            return is_there and not tree.is_loading

        await self.until(is_shown)

    async def browse_in_firefox(self, page):
        (profile := self.x11.home / ".config/firefox").mkdir(parents=True)
        (profile / "user.js").write_text("".join(f"user_pref({each});\n" for each in _FIREFOX))
        await self.start("firefox", "--no-remote", "--profile", profile, f"{self.site.url}/{page}")
        await self.until(lambda tree: any(each.role is Role.FORM for each in tree.elements))

    async def start(self, program, *arguments, **env):
        before = await self.x11.desktop.read()
        command, nowhere = [require(program), *arguments], subprocess.DEVNULL
        output = os.open(self.x11.home / "output", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        env = self.x11.env | {"GSETTINGS_BACKEND": "keyfile"} | env
        self.x11.apps.append(
            subprocess.Popen(command, env=env, cwd=self.folder, stderr=nowhere, stdout=output)
        )
        os.close(output)
        blind = "NO_AT_BRIDGE" in env
        await self.until(lambda tree: tree.app not in ("", before.app) and (blind or tree.elements))

    async def until(self, holds):
        async with asyncio.timeout(2 * PATIENCE):
            previous = None
            while (tree := await self.x11.desktop.read()) != previous or not holds(tree):
                previous = tree
                await asyncio.sleep(0.2)
