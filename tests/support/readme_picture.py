"""Draws the README's picture from a real exchange: python -m tests.support.readme_picture

Hydra, OpenCode, git and the check are real, and the model is scripted. It needs Chromium and a
font with emoji.
"""

import asyncio
import html
import io
import tempfile
from pathlib import Path

from PIL import Image
from playwright.async_api import async_playwright

from tests.rig.chats import text_of
from tests.rig.model import Model
from tests.rig.telegram import Telegram
from tests.support.bot import Bot
from tests.support.coding import bash, edit, give_opencode, make_repository, require, steps

PICTURE = Path(__file__).parents[2] / "docs/exchange.png"
_FILES = {
    ".gitignore": "__pycache__/\n",
    "cart.py": "def total(price, coupon):\n    return price - coupon\n",
    "test_cart.py": """import unittest
from cart import total

class Total(unittest.TestCase):
    def test_coupon(self):
        self.assertEqual(total(20, 5), 15)
""",
}
_TEST = "\n\n    def test_big_coupon(self):\n        self.assertEqual(total(5, 20), 0)"
_PAGE = """<meta charset="utf-8"><style>
body {{ display: inline-flex; gap: 16px; margin: 0; padding: 16px; background: #d9dde3;
  color: #1c2128; font: 14px/1.35 "Liberation Sans", Arial, sans-serif; }}
main, iframe {{ width: 390px; box-sizing: border-box; border: 0; border-radius: 12px; }}
main {{ display: flex; flex-direction: column; gap: 8px; padding: 12px; background: #f4f5f7; }}
p {{ margin: 0; padding: 8px 11px; max-width: 94%; align-self: start; border-radius: 10px;
  background: #fff; white-space: pre-wrap; overflow-wrap: anywhere; }}
p.mine {{ align-self: end; background: #3b4454; color: #fff; }}
nav {{ display: flex; gap: 4px; margin-top: -4px; }}
nav b {{ padding: 6px 13px; border-radius: 8px; background: #dfe3ea; font-size: 13px; }}
</style><main>{chat}</main><iframe srcdoc="{diff}"></iframe>"""


async def converse(root):
    """The chat from the request on, and the diff page that Hydra sent."""
    async with Model() as model, Telegram() as telegram:
        bot = Bot(root, telegram, model)
        bot.env["HYDRA_WORKDIR"] = str(make_repository(root / "shop", _FILES))
        give_opencode(bot)
        model.script = steps(
            edit("cart.py", "price - coupon", "max(price - coupon, 0)"),
            edit("test_cart.py", "15)", "15)" + _TEST),
            bash("python3 -m unittest"),
            "The total now stops at zero. I added a test.",
        )
        try:
            owner = (await bot.start()).owner
            await owner.says("/check python3 -m unittest", "unittest")
            await owner.says("/quiet")
            messages = telegram.chats.messages[owner.where]
            earlier = set(messages)
            await owner.says("fix the coupon bug: totals can go negative", "Done.")
            await owner.taps("Diff")
            await owner.taps("Merge", "Merged")
            seen = {each.id: each for each in owner.messages}
            chat = [
                bubble(message, seen.get(str(number)))
                for number, message in messages.items()
                if number not in earlier
            ]
            (page,) = (data for name, data in owner.files().items() if name.endswith(".html"))
            return "".join(chat), page.decode()
        finally:
            await bot.stop()


def bubble(message, seen):
    if not seen:
        return f'<p class="mine">{html.escape(text_of(message))}</p>'
    text = seen.text or "".join(f"📎 {name}" for name in seen.files)
    buttons = "".join(f"<b>{html.escape(label)}</b>" for label in seen.labels)
    return f"<p>{html.escape(text)}</p>" + (f"<nav>{buttons}</nav>" if buttons else "")


async def main():
    with tempfile.TemporaryDirectory() as folder:
        chat, diff = await converse(Path(folder).resolve())
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=require("chromium"))
        page = await browser.new_page(device_scale_factor=2)
        await page.set_content(_PAGE.format(chat=chat, diff=html.escape(diff)))
        shot = await page.locator("body").screenshot()
        await browser.close()
    picture = Image.open(io.BytesIO(shot)).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        PICTURE, optimize=True
    )


if __name__ == "__main__":
    asyncio.run(main())
