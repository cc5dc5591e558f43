"""Pictures of a web app, through the real sandbox and the real Chromium."""

import io
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from hydra_gateway.features.coding.preview.capture import AppFailed, Page
from hydra_gateway.features.coding.preview.pictures import before_and_after
from hydra_gateway.features.coding.preview.program import borrow
from tests.support.coding import (
    add_submodule,
    commit,
    git,
    make_repository,
    require,
    steps,
    tool,
    tool_results,
    write,
)
from tests.support.groups import GROUP, in_group
from tests.support.sandbox import web_server
from tests.support.waits import eventually
from tests.support.workflows import give_quick_agent

SERVE = f"{Path(sys.executable).resolve()} -m http.server $PORT"
RED, BLUE, WHITE = (255, 0, 0), (0, 0, 255), (255, 255, 255)


def html(colour, more=""):
    return f'<meta name="viewport" content="width=device-width"><body bgcolor={colour}>{more}'


def halves(png):
    image = Image.open(io.BytesIO(png))
    return [image.getpixel((image.width * part // 4, image.height // 2)) for part in (1, 3)]


def due(bot):
    return bot.query("SELECT value FROM facts WHERE name LIKE '%are due' AND value != '[]'")


@pytest.fixture
def site(quick_shop):
    require("bwrap"), require("chromium")
    commit(quick_shop, {"index.html": html("red"), ".gitignore": ".env\n"})
    return quick_shop


@pytest.mark.slow
async def test_pictures_follow_the_card_and_hold_nothing_up(unstarted, site, model):
    bot = await unstarted.start()
    owner = bot.owner
    await owner.says("/project setup echo API_KEY=k9x2k9x2k9x2q > .env")
    # It also writes where it runs, and tries the worktree itself.
    await owner.says(f"/preview touch junk node_modules/.worktree/junk; {SERVE}", "will follow")
    with web_server() as mine, web_server() as granted:
        await owner.says(f"/sandbox port {granted}")
        script = f"""<img src="http://fonts.example/a.png"><script>
            fetch(".env").then(answer => answer.text()).then(console.error);
            for (const [name, port] of [["mine", {mine}], ["granted", {granted}]])
              fetch(`http://127.0.0.1:${{port}}`, {{mode: "no-cors"}})
                .then(() => console.error("reached", name), () => {{}});
        </script>"""
        model.script = steps(write("index.html", html("blue", script)), "ok")
        await owner.says("/code make it blue", "Done. 1 file")
        model.script = steps(write("notes.txt", "nothing to see\n"), "ok")
        await owner.says("/code take notes", "Whole session")
        assert not owner.files()

        said = await owner.sees("The home page, before and after")
        assert "API_KEY=[secret]" in said and "not allowed to reach fonts.example" in said
        assert "reached granted" in said and "reached mine" not in said
        assert halves(owner.files()["preview-1.png"]) == [RED, BLUE]
        await eventually(lambda: not due(bot))
    await bot.settled()

    assert sum("home page" in text for text in owner.transcript) == 1
    assert git(bot.worktree, "status", "--short") == "M index.html\n?? notes.txt"
    await eventually(lambda: not list((bot.worktree.parents[1] / "run" / "copies").iterdir()))


@pytest.mark.slow
async def test_the_agent_looks_at_a_page(unstarted, site, model):
    dark = "<style>@media (prefers-color-scheme: dark) { body { background: blue } }</style>"
    commit(site, {"cart.html": html("red", f"{dark}<script>total()</script>")})
    owner = (await unstarted.start()).owner
    await owner.says("/preview", "python3 -m http.server $PORT")
    await owner.says(f"/preview {SERVE}", "will follow")
    elsewhere = tool("hydra_screenshot", path="@shop.example")
    model.script = steps(elsewhere, tool("hydra_screenshot", path="/cart.html", dark=True), "Seen.")

    await owner.says("/code look at the cart", "Seen.")

    refused, seen = tool_results(model)
    assert "from the site's root" in refused and "total is not defined" in seen
    await owner.says("/preview /cart.html", "/cart.html now. 1 console error")
    assert halves(owner.files()["preview-1.png"]) == [RED, RED]


@pytest.mark.slow
async def test_an_app_that_does_not_start_is_reported_even_after_a_restart(unstarted, site, model):
    bot = await unstarted.start()
    await bot.owner.says("/preview sleep 600", "does not name $PORT")
    model.script = steps(write("index.html", html("blue")), "ok")
    await bot.owner.says("/code make it blue", "Done")
    await bot.owner.says("/preview echo no module named shop; exit 3")

    await bot.restart()

    assert "no module named shop" in await bot.owner.sees(
        "No pictures. The app ended with status 3"
    )


@pytest.mark.slow
async def test_a_member_and_untrusted_code_get_no_secrets(unstarted, site, model):
    add_submodule(site, make_repository(unstarted.root / "lib", {"theme": "light"}), "lib")
    bot = await unstarted.start()
    owner, member = bot.owner, bot.person(7)
    await bot.admit(member)
    await owner.says("/project share")
    await owner.says("/preview cat lib/theme .env node_modules/.worktree/.env; exit 1")
    model.script = steps(write("lib/theme", "dark theme\n"), "ok")
    await in_group(owner, "/enable")
    await in_group(owner, "/code edit the theme", "Done")
    await eventually(lambda: not due(bot))
    (bot.worktree / ".env").write_text("NAME=private\n")
    await in_group(member, "/preview /.env", "only an owner can choose the page")
    await in_group(owner, "/diff theme", "lib/theme +1 -1")
    sessions = bot.hydra.core.sessions
    sessions.change(sessions.get(1), trusted=False)

    await in_group(member, "/preview", "The app ended with status 1")

    shown = "\n".join(owner.at((GROUP, None)).transcript)
    assert "dark theme" in shown and "private" not in shown
    assert "may not have secrets" in shown


@pytest.mark.slow
async def test_a_folder_without_git_is_pictured_as_it_is(unstarted, plain_folder, model):
    require("bwrap"), require("chromium")
    (plain_folder / "index.html").write_text(html("blue"))
    give_quick_agent(unstarted)
    owner, model.script = (await unstarted.start()).owner, steps("Nothing to do.")
    await owner.says("/code look around", "Nothing to do.")
    await owner.says(f"/preview touch junk; {SERVE}")

    await owner.taps("Take pictures", "The home page now. No console errors.")

    assert halves(owner.files()["preview-1.png"]) == [BLUE, BLUE]
    assert sorted(each.name for each in plain_folder.iterdir()) == ["app.py", "index.html"]


async def test_with_no_sandbox_nothing_runs_and_that_is_said_once(unstarted, quick_shop, model):
    unstarted.env["HYDRA_SANDBOX"] = "off"
    bot = await unstarted.start()
    await bot.owner.says(f"/preview touch {bot.root}/ran")
    for price in "23":
        model.script = steps(write("app.py", price), "ok")
        await bot.owner.says("/code raise prices", "Done")
        await eventually(lambda: not due(bot))
    await bot.settled()

    assert sum("only in the sandbox" in text for text in bot.owner.transcript) == 1
    assert not (bot.root / "ran").exists()


async def test_only_an_owner_sets_the_command(quick_coder):
    member = quick_coder.person(7)
    await quick_coder.admit(member)
    await quick_coder.owner.says("/project share")

    for line in ("/preview ./serve", "/preview /bin/sh x", "/preview off"):
        await member.says(line, "is for owners")
    await member.says("/preview", "An owner sets one")


def page(light, dark=None):
    def png(spot):
        image = Image.new("RGB", (780, 6000), WHITE)
        if spot:
            image.paste(BLUE, (0, spot, 780, spot + 1200))
        image.save(data := io.BytesIO(), "PNG", compress_level=1)
        return data.getvalue()

    return Page("/", {"light": png(light), "dark": png(dark)}, [], [])


@pytest.mark.slow
def test_a_change_is_found_below_the_first_screen_or_in_dark_mode_alone():
    plain = page(None)

    assert before_and_after(plain, plain) is None
    assert halves(before_and_after(plain, page(4000))) == [WHITE, BLUE]
    assert halves(before_and_after(plain, page(None, dark=500))) == [WHITE, BLUE]
    with pytest.raises(AppFailed):
        before_and_after(plain, replace(plain, pictures={"light": b"<html>"}))


def test_borrowed_packages_lead_into_the_copy_and_bring_no_cache(tmp_path):
    original, copy = tmp_path / "original", tmp_path / "copy"
    for name in ("node_modules/react", "node_modules/.vite", "node_modules/@shop"):
        (original / name).mkdir(parents=True)
    (original / "node_modules/@shop/ui").symlink_to("../../ui")

    borrow(original / "node_modules", copy / "node_modules")

    found = {each.name: each.resolve() for each in (copy / "node_modules").iterdir()}
    assert found.keys() == {"react", "@shop"} and found["react"].is_relative_to(original)
    assert (copy / "node_modules/@shop/ui").resolve() == copy / "ui"
